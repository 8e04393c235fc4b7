"""Convert command-line text to a value of an annotated type, without executing either."""

import ast
import math
import re
from contextlib import suppress
from decimal import Decimal, InvalidOperation
from pathlib import Path
from typing import Any

from thesis_ml._core.validation import check_choice
from thesis_ml.handbook.notebooks.annotations import (
    get_type_arguments,
    get_type_name,
    iterate_union_members,
)
from thesis_ml.handbook.notebooks.literals import parse_literal
from thesis_ml.io.functions import split_reference

OPENING_BRACKETS = ("[", "(", "{")
TEXT_TYPE_NAMES = ("str", "path")
_BOOLEANS = {"true": True, "yes": True, "on": True, "1": True}
_BOOLEANS |= {"false": False, "no": False, "off": False, "0": False}
_COLLECTION_TYPES = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
_COLLECTION_BRACKETS = {"list": "[", "tuple": "(", "set": "{", "frozenset": "{"}
_SCALAR_TYPE_NAMES = (*TEXT_TYPE_NAMES, "int", "float", "bool", "none", "literal")
_KNOWN_TYPE_NAMES = (*_SCALAR_TYPE_NAMES, *_COLLECTION_TYPES, "sequence", "dict")
_MAX_INTEGER_DIGITS = 100
# A quoted string, in which a backslash is an escape or else literal, or any single character.
_TOKEN_PATTERN = re.compile(
    r"""(?<!\w)b?(?:(['"])(?:\\.|(?!\1)[^\\])*\1(?!\w)|'[^']*'|"[^"]*")|.""", re.DOTALL
)


def split_items(text: str) -> list[str]:
    """Split `text` at the commas that are outside brackets and quotes.

    >>> split_items("a, [1, 2], 'b,c'")
    ['a', '[1, 2]', "'b,c'"]
    """
    items, depth = [""], 0
    for token in (match[0] for match in _TOKEN_PATTERN.finditer(text)):
        depth += (token in "[({") - (token in "])}")
        if token == "," and depth == 0:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]


def is_quoted(text: str) -> bool:
    """Return whether `text` starts and ends with the same quotation mark."""
    return len(text) > 1 and text[0] == text[-1] and text[0] in "'\""


def is_untyped(annotation: ast.expr) -> bool:
    """Return whether `annotation` has a member without a converter, which accepts any literal."""
    members = iterate_union_members(annotation)
    return any(get_type_name(member) not in _KNOWN_TYPE_NAMES for member in members)


def convert_text(text: str, annotation: ast.expr) -> Any:
    """Convert `text` to the first member of `annotation` that accepts it, or raise ValueError."""

    def get_priority(member: ast.expr) -> tuple[bool, bool]:
        # Text types accept anything, so they are last. Brackets select among collection types.
        type_name = get_type_name(member)
        return type_name in TEXT_TYPE_NAMES, _COLLECTION_BRACKETS.get(type_name) != text[:1]

    hints = []
    for member in sorted(iterate_union_members(annotation), key=get_priority):
        try:
            return _convert_to_type(text, member)
        except ValueError as error:
            hints.append(str(error))
    raise ValueError(" ".join(filter(None, hints)))


def _convert_to_type(text: str, annotation: ast.expr) -> Any:
    type_name, keyword = get_type_name(annotation), text.strip().lower()
    if type_name == "str":
        return text
    if type_name == "path":
        # The kernel has its own working directory, so a relative path is resolved here.
        filename, function_suffix = split_reference(text)
        path = Path(filename).expanduser()
        return f"{path.absolute()}{function_suffix}" if text and path.exists() else text
    if type_name in ("int", "float"):
        return _convert_number(text, is_integer=type_name == "int")
    if type_name == "bool" and keyword in _BOOLEANS:
        return _BOOLEANS[keyword]
    if type_name == "none" and keyword in ("none", "null"):
        return None
    if type_name in ("bool", "none"):
        raise ValueError("Expected true or false." if type_name == "bool" else "")
    if type_name == "literal":
        values = map(ast.literal_eval, get_type_arguments(annotation))
        choices = {str(value): value for value in values}
        check_choice("value", text, choices)
        return choices[text]
    if type_name in (*_COLLECTION_TYPES, "sequence"):
        return _convert_collection(text.strip(), annotation)
    value = _convert_untyped(text)
    if type_name == "dict" and not isinstance(value, dict):
        raise ValueError("Expected a dict literal, such as {'key': 1}.")
    return value


def _convert_number(text: str, is_integer: bool) -> int | float:
    try:
        number = Decimal(text)
    except InvalidOperation:
        raise ValueError("Use a decimal point." if re.fullmatch(r"\d+,\d+", text) else "") from None
    if number.is_nan():
        raise ValueError("NaN is accepted only by an untyped parameter.")
    if number.is_finite() and math.isinf(number):
        raise ValueError("The value overflows a float.")
    if not is_integer:
        return float(number)
    is_too_large = number.is_infinite() or number.adjusted() > _MAX_INTEGER_DIGITS
    if is_too_large or number != number.to_integral():
        raise ValueError("Expected an integer.")
    return int(number)


def _convert_collection(text: str, annotation: ast.expr) -> Any:
    type_name, brackets = get_type_name(annotation), text[:1] + text[-1:]
    is_set = type_name in ("set", "frozenset")
    if is_set and (call := re.fullmatch(r"(?:frozen)?set\((.*)\)", text, re.DOTALL)):
        return _convert_collection(call[1].strip(), annotation)
    is_enclosed = brackets in ("[]", "()") or (is_set and brackets == "{}")
    is_enclosed &= len(split_items(text)) == 1
    if is_enclosed:
        text = text[1:-1].strip()
    if type_name == "sequence":
        type_name = "tuple" if is_enclosed and brackets == "()" else "list"

    items = split_items(text.removesuffix(",")) if text else []
    item_types = get_type_arguments(annotation)
    is_variadic = not item_types or ast.unparse(item_types[-1]) == "..."
    if is_variadic or get_type_name(annotation) != "tuple":
        item_types = (item_types[:1] or [ast.Name("Any")]) * len(items)
    if len(item_types) != len(items):
        raise ValueError(f"Expected {len(item_types)} items; got {len(items)}.")
    values = list(map(_convert_item, items, item_types, strict=True))
    try:
        return _COLLECTION_TYPES[type_name](values)
    except TypeError:
        raise ValueError("The items of a set must be hashable.") from None


def _convert_item(text: str, annotation: ast.expr) -> Any:
    """Convert an item of a collection. A quoted item stays a string if its type allows that."""
    if not is_quoted(text):
        return convert_text(text, annotation)
    string = text[1:-1]
    # Backslashes in a path are separators, not escapes.
    members = {get_type_name(member): member for member in iterate_union_members(annotation)}
    if "path" in members:
        return _convert_to_type(string, members["path"])
    with suppress(ValueError):
        string = parse_literal(text)
    is_string = "str" in members or is_untyped(annotation)
    return string if is_string else convert_text(string, annotation)


def _convert_untyped(text: str) -> Any:
    """Return the value of `text` if it is a literal, and `text` unless it is a malformed one."""
    try:
        return parse_literal(text)
    except ValueError:
        if text.lstrip().startswith(OPENING_BRACKETS):
            raise ValueError("Expected a Python literal, with its strings in quotes.") from None
        return text
