"""Syntactic inspection of type annotations, which are never evaluated."""

import ast
from collections.abc import Iterator
from contextlib import suppress


def parse_annotation(source: str) -> ast.expr:
    """Return the syntax tree of an annotation, unwrapping a quoted one."""
    node = ast.parse(source, mode="eval").body
    if isinstance(node, ast.Constant) and isinstance(node.value, str):
        with suppress(SyntaxError):
            return parse_annotation(node.value)
    return node


def infer_annotation(default: ast.expr) -> str:
    """Return the annotation that the expression `default` implies."""
    match default:
        case ast.Constant(value=value) if value is not None:
            return type(value).__name__
        case ast.UnaryOp(operand=operand):
            return infer_annotation(operand)
        case ast.List():
            return "list"
        case ast.Tuple():
            return "tuple"
        case ast.Call(func=function) if get_type_name(function) == "path":
            return "Path"
    return "Any"


def get_type_name(node: ast.expr) -> str:
    """Return the unqualified, lowercase name of a type: "list" for ``typing.List[int]``."""
    return ast.unparse(node).partition("[")[0].rpartition(".")[2].lower()


def get_type_arguments(node: ast.expr) -> list[ast.expr]:
    """Return the subscripts of a generic type."""
    if not isinstance(node, ast.Subscript):
        return []
    return node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]


def iterate_union_members(node: ast.expr) -> Iterator[ast.expr]:
    """Yield the members of a union, or `node` itself if it is not a union."""
    if isinstance(node, ast.BinOp):
        yield from iterate_union_members(node.left)
        yield from iterate_union_members(node.right)
    elif get_type_name(node) in ("union", "optional"):
        for argument in get_type_arguments(node):
            yield from iterate_union_members(argument)
        if get_type_name(node) == "optional":
            yield ast.Constant(None)
    else:
        yield node
