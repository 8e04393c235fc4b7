"""Lossless text and JSON forms of parameter values.

A value is a Python literal. Unlike `ast.literal_eval` and `repr`, these functions also round-trip
non-finite floats and frozensets, and format a set identically in every process.
"""

import ast
import json
import math
import warnings
from contextlib import suppress
from typing import Any

_LITERAL_KEY = "$literal"
# JSON's constants are accepted too, so that a JSON document is a valid literal.
_CONSTANTS: dict[str, Any] = {"true": True, "false": False, "null": None}
_CONSTANTS |= {"inf": math.inf, "Infinity": math.inf, "nan": math.nan, "NaN": math.nan}
_CONSTRUCTORS = {kind.__name__: kind for kind in (float, complex, set, frozenset)}


def parse_literal(text: str) -> Any:
    """Return the value of the literal `text`, or raise ValueError. No code is executed.

    >>> parse_literal("{1: (-inf, null)}")
    {1: (-inf, None)}
    """
    try:
        with warnings.catch_warnings(action="ignore", category=SyntaxWarning):
            return _evaluate_node(ast.parse(text.strip(), mode="eval").body)
    except SyntaxError, TypeError, ValueError, OverflowError, RecursionError, MemoryError:
        raise ValueError(f"{text!r} is not a Python literal.") from None


def _evaluate_node(node: ast.expr | None) -> Any:
    match node:
        case ast.Constant(value=value) if value is not ...:
            return value
        case ast.Name(id=name) if name in _CONSTANTS:
            return _CONSTANTS[name]
        case ast.List(elts=items):
            return list(map(_evaluate_node, items))
        case ast.Tuple(elts=items):
            return tuple(map(_evaluate_node, items))
        case ast.Set(elts=items):
            return set(map(_evaluate_node, items))
        case ast.Dict(keys=keys, values=values):
            return dict(zip(map(_evaluate_node, keys), map(_evaluate_node, values), strict=True))
        case ast.UnaryOp(op=ast.USub(), operand=operand):
            return -_evaluate_node(operand)
        case ast.UnaryOp(op=ast.UAdd(), operand=operand):
            return +_evaluate_node(operand)
        case ast.BinOp():
            return ast.literal_eval(node)  # Accepts only complex numbers, such as 1+2j.
        case ast.Call(func=ast.Name(id=name), args=arguments, keywords=[]) if name in _CONSTRUCTORS:
            return _CONSTRUCTORS[name](*map(_evaluate_node, arguments))
    raise ValueError


def format_literal(value: Any) -> str:
    """Return Python source that evaluates to `value`.

    >>> print(format_literal({1: (-math.inf,), 2: {"b", "a"}}))
    {1: (float('-inf'),), 2: {'a', 'b'}}
    """
    match value:
        case float() if not math.isfinite(value):
            return f"float('{value}')"
        case complex():
            return f"complex({format_literal(value.real)}, {format_literal(value.imag)})"
        case list():
            return f"[{', '.join(map(format_literal, value))}]"
        case tuple():
            return f"({', '.join(map(format_literal, value))}{',' if len(value) == 1 else ''})"
        case set() | frozenset() if value:
            source = f"{{{', '.join(sorted(map(format_literal, value)))}}}"
            return source if isinstance(value, set) else f"frozenset({source})"
        case dict():
            items = (f"{format_literal(key)}: {format_literal(value[key])}" for key in value)
            return f"{{{', '.join(items)}}}"
    return repr(value)


def is_json_native(value: Any, allow_nan: bool = True) -> bool:
    """Return whether `encode_value` leaves `value` unchanged, because JSON preserves it."""
    match value:
        case list():
            return all(is_json_native(item, allow_nan) for item in value)
        case dict():
            has_native_keys = all(isinstance(key, str) and key != _LITERAL_KEY for key in value)
            return has_native_keys and is_json_native(list(value.values()), allow_nan)
        case float():
            return allow_nan or math.isfinite(value)
    return isinstance(value, str | int | None)


def encode_value(value: Any, allow_nan: bool = True) -> Any:
    """Return `value` if JSON preserves it, and otherwise an object with its literal.

    >>> encode_value([1, 2]), encode_value((1, 2))
    ([1, 2], {'$literal': '(1, 2)'})
    """
    return value if is_json_native(value, allow_nan) else {_LITERAL_KEY: format_literal(value)}


def decode_value(encoded: Any) -> Any:
    """Invert `encode_value`."""
    is_literal = isinstance(encoded, dict) and encoded.keys() == {_LITERAL_KEY}
    return parse_literal(encoded[_LITERAL_KEY]) if is_literal else encoded


def encode_parameters(parameters: dict[str, Any], allow_nan: bool = True) -> dict[str, Any]:
    """Apply `encode_value` to each value of `parameters`."""
    return {name: encode_value(value, allow_nan) for name, value in parameters.items()}


def decode_parameters(encoded: dict[str, Any]) -> dict[str, Any]:
    """Invert `encode_parameters`."""
    return {name: decode_value(value) for name, value in encoded.items()}


def make_comparison_key(value: Any) -> str:
    """Return a key that distinguishes 1, 1.0 and True, and under which NaN equals itself."""
    return json.dumps(encode_value(value), sort_keys=True)


def make_lossy_key(value: Any) -> str:
    """Return the comparison key of `value` after a round trip through plain JSON, if it has one."""
    with suppress(TypeError):
        value = json.loads(json.dumps(value))
    return make_comparison_key(value)
