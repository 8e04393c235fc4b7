"""Parse the declarations in a notebook's ``parameters`` cell, without executing it."""

import ast
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.annotations import (
    get_type_name,
    infer_annotation,
    iterate_union_members,
    parse_annotation,
)
from thesis_ml.handbook.notebooks.conversion import OPENING_BRACKETS, convert_text, is_untyped
from thesis_ml.handbook.notebooks.literals import parse_literal


@dataclass(frozen=True)
class Parameter:
    """One assignment in the ``parameters`` cell. `annotation` and `default` are source text."""

    name: str
    annotation: str
    default: str
    description: str = ""
    is_annotated: bool = True

    def accepts_type(self, *type_names: str) -> bool:
        """Return whether the annotation has one of the lowercase `type_names` as a member."""
        members = iterate_union_members(parse_annotation(self.annotation))
        return any(get_type_name(member) in type_names for member in members)

    def convert_text(self, text: str, is_quoted: bool = False) -> Any:
        """Convert `text` to the parameter's type, or raise `UsageError`.

        `is_quoted` says that the caller removed quotes from `text`. An untyped parameter then
        receives a string, unless `text` is a container literal, whose commas the quotes protect.
        """
        annotation = parse_annotation(self.annotation)
        keeps_string = is_quoted and is_untyped(annotation)
        # A list or tuple default does not restrict the type of a container literal.
        keeps_container = not self.is_annotated and self.accepts_type("list", "tuple")
        if (keeps_string or keeps_container) and text.startswith(OPENING_BRACKETS):
            with suppress(ValueError):
                if isinstance(value := parse_literal(text), list | tuple | set | dict):
                    return value
        if keeps_string:
            return text
        try:
            return convert_text(text, annotation)
        except ValueError as error:
            message = f"Parameter {self.name} takes {self.annotation}; got {text!r}. {error}"
            raise UsageError(message.strip()) from None


def parse_parameters(source: str) -> dict[str, Parameter]:
    """Return the parameters that `source` declares. A missing annotation is inferred."""
    # IPython magics and shell escapes are not valid Python.
    source = re.sub(r"^[%!].*", "", source, flags=re.MULTILINE)
    try:
        statements = ast.parse(source).body
    except SyntaxError as error:
        raise UsageError(f"The parameters cell is not valid Python: {error}") from None
    # Column offsets in the syntax tree count UTF-8 bytes.
    lines, parameters = source.encode().splitlines(), {}
    for node in statements:
        match node:
            case ast.AnnAssign(target=ast.Name(id=name), value=ast.expr() as default):
                annotation = ast.unparse(parse_annotation(ast.unparse(node.annotation)))
            case ast.Assign(targets=[ast.Name(id=name)], value=default):
                annotation = infer_annotation(default)
            case _:
                continue
        trailing_text = lines[(node.end_lineno or 1) - 1][node.end_col_offset :].decode()
        comment = trailing_text.partition("#")[2].strip()
        is_annotated = isinstance(node, ast.AnnAssign)
        parameters[name] = Parameter(name, annotation, ast.unparse(default), comment, is_annotated)
    return parameters
