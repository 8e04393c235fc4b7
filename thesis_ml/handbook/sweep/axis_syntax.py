"""Split an axis, from the command line or a YAML file, into unconverted items."""

import re
from pathlib import Path
from typing import NamedTuple

lazy import yaml

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.conversion import TEXT_TYPE_NAMES, is_quoted, split_items
from thesis_ml.handbook.notebooks.literals import parse_literal
from thesis_ml.handbook.notebooks.parameters import Parameter

_MAX_FILE_BYTES = 2**22
_MAX_NESTING_DEPTH = 20
_TAG_PREFIX = "tag:yaml.org,2002:"
_CONTAINER_TEMPLATES = {"seq": "[{}]", "python/tuple": "({})", "map": "{{{}}}", "set": "{{{}}}"}


class AxisItem(NamedTuple):
    """The text of one value or range, without the quotes that `is_quoted` records."""

    text: str
    is_quoted: bool


def parse_axis(text: str) -> list[AxisItem]:
    """Return the comma-separated items of `text`."""
    items = split_items(text)
    return [AxisItem(item[1:-1] if is_quoted(item) else item, is_quoted(item)) for item in items]


def read_yaml_axes(path: Path, notebook: Notebook) -> list[tuple[Parameter, list[AxisItem]]]:
    """Return each parameter of `notebook` that the YAML file names, with its items."""
    if not path.is_file():
        raise UsageError(f"--sweep takes NAME=VALUES or a YAML file; there is no file {path}.")
    if path.stat().st_size > _MAX_FILE_BYTES:
        raise UsageError(f"{path} exceeds the grid size limit of {_MAX_FILE_BYTES // 2**20} MB.")
    try:
        # Nodes preserve the source text. Loading would read 0:30 as 30, 010 as 8 and no as False.
        document = yaml.compose(path.read_bytes(), yaml.SafeLoader)
    except (yaml.YAMLError, RecursionError) as error:
        raise UsageError(f"{path} is not valid YAML: {error}") from None
    if not isinstance(document, yaml.MappingNode) or not document.value:
        raise UsageError(f"{path} must map parameters to values, as in 'seed: 0:30'.")
    axes = [(notebook.get_parameter(str(key.value)), node) for key, node in document.value]
    return [(parameter, _read_items(node, parameter)) for parameter, node in axes]


def _read_items(node: yaml.Node, parameter: Parameter) -> list[AxisItem]:
    if not isinstance(node, yaml.SequenceNode) or _get_tag(node) != "seq":
        item = _read_item(node, parameter)
        return [item] if item.is_quoted else parse_axis(item.text)
    items: list[AxisItem] = []
    is_in_tuple = False
    for child in node.value:
        if is_in_tuple:
            # YAML splits the flow sequence [(1, 2), (3, 4)] at every comma.
            items[-1] = AxisItem(f"{items[-1].text}, {_format_node(child, parameter)}", False)
        else:
            items.append(_read_item(child, parameter))
        text, is_quoted_item = items[-1]
        is_unclosed = text.startswith("(") and text.count("(") > text.count(")")
        is_in_tuple = bool(node.flow_style) and not is_quoted_item and is_unclosed
    return items


def _get_tag(node: yaml.Node) -> str:
    return node.tag.removeprefix(_TAG_PREFIX)


def _make_node_error(node: yaml.Node, parameter: Parameter, problem: str) -> UsageError:
    return UsageError(f"Line {node.start_mark.line + 1} of the grid: {parameter.name} {problem}.")


def _read_item(node: yaml.Node, parameter: Parameter) -> AxisItem:
    if not isinstance(node, yaml.ScalarNode):
        return AxisItem(_format_node(node, parameter), is_quoted=False)
    tag, text = _get_tag(node), node.value
    implicit_tag = yaml.resolver.Resolver().resolve(yaml.ScalarNode, text, (not node.style, False))
    if tag == "merge" or (node.tag != implicit_tag and tag != "str"):
        raise _make_node_error(node, parameter, f"has the unsupported tag {tag!r}")
    if not parameter.accepts_type(*TEXT_TYPE_NAMES):
        if tag == "null" and text:
            text = "None"
        elif tag == "float":
            text = re.sub(r"\.(inf|nan)", r"\1", text.lower())
    return AxisItem(text, is_quoted=bool(node.style) or node.tag != implicit_tag)


def _format_node(node: yaml.Node, parameter: Parameter, depth: int = 0) -> str:
    """Return a container, or a scalar inside one, as a Python literal."""
    if isinstance(node, yaml.ScalarNode):
        text, is_string = _read_item(node, parameter)
        # A parenthesis belongs to a tuple, of which this scalar may be only a fragment.
        if not is_string and not text.startswith("(") and not text.endswith(")"):
            try:
                is_string = isinstance(parse_literal(text), tuple)
            except ValueError:
                is_string = True
        return repr(text) if is_string else text

    tag = _get_tag(node)
    if tag not in _CONTAINER_TEMPLATES or (tag in ("map", "set")) != isinstance(
        node, yaml.MappingNode
    ):
        raise _make_node_error(node, parameter, f"has the unsupported tag {tag!r}")
    if depth >= _MAX_NESTING_DEPTH:
        raise _make_node_error(node, parameter, f"is nested over {_MAX_NESTING_DEPTH} levels deep")
    items, total_length = [], 0
    for entry in node.value:
        children = entry if tag == "map" else entry[:1] if tag == "set" else [entry]
        items.append(": ".join(_format_node(child, parameter, depth + 1) for child in children))
        # Aliases can expand exponentially.
        if (total_length := total_length + len(items[-1]) + 1) > _MAX_FILE_BYTES:
            raise _make_node_error(node, parameter, f"expands to over {_MAX_FILE_BYTES} characters")
    if tag == "set" and not items:
        return "set()"
    trailing_comma = "," if tag == "python/tuple" and len(items) == 1 else ""
    return _CONTAINER_TEMPLATES[tag].format(", ".join(items) + trailing_comma)
