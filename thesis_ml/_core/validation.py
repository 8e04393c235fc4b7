"""Validators for scalar parameters, whose messages quote the parameter and its value.

scikit-learn's `check_scalar` is not used: it accepts NaN and booleans, and importing it would add
a second to the start of `minimize` and of the command.
"""

import math
from collections.abc import Collection, Iterable
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any, Literal


def _is_real(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _make_error(name: str, value: object, expected: str, alternatives: Iterable) -> ValueError:
    listed = ", ".join(map(repr, alternatives))
    return ValueError(f"{name} must be {listed and f'{listed} or '}{expected}; got {value!r}.")


def check_integer(
    name: str,
    value: Any,
    minimum: int = 1,
    maximum: float = math.inf,
    *,
    allow_float: bool = False,
    alternatives: Iterable = (),
) -> int:
    """Return `value` as an int, or raise ValueError unless it is an integer in the closed range.

    `allow_float` accepts an integral float such as 1e6. `alternatives` are other valid values,
    which the caller has ruled out, for the message to list.

    >>> check_integer("max_evals", 1e3, allow_float=True)
    1000
    """
    has_valid_type = _is_real(value) and (allow_float or isinstance(value, Integral))
    if has_valid_type and minimum <= value <= maximum and value % 1 == 0:
        return int(value)
    limits = f"in [{minimum}, {maximum:.12g}]" if maximum < math.inf else f">= {minimum}"
    raise _make_error(name, value, f"an integer {limits}", alternatives)


def check_real(
    name: str,
    value: Any,
    minimum: float,
    maximum: float,
    *,
    closed: Literal["both", "left", "right", "neither"] = "both",
    alternatives: Iterable = (),
) -> None:
    """Raise ValueError unless `value` is a number in the interval.

    `closed` names the ends that belong to the interval; `alternatives` is as in `check_integer`.

    >>> check_real("nu", 0, 0, 1, closed="right")
    Traceback (most recent call last):
    ValueError: nu must be a number in (0, 1]; got 0.
    """
    has_left, has_right = closed in ("both", "left"), closed in ("both", "right")
    if not (
        _is_real(value)
        and (minimum <= value if has_left else minimum < value)
        and (value <= maximum if has_right else value < maximum)
    ):
        interval = f"{'[' if has_left else '('}{minimum:g}, {maximum:g}{']' if has_right else ')'}"
        raise _make_error(name, value, f"a number in {interval}", alternatives)


def format_unknown_name(kind: str, name: str, known_names: Iterable[str]) -> str:
    """Return the message for a `name` that is not a known `kind`, with the closest match.

    >>> format_unknown_name("color", "Gren", ["red", "green"])
    "Unknown color 'Gren'. Did you mean 'green'? Choices: red, green."
    """
    choices = list(known_names)
    matches = get_close_matches(name.lower(), choices, n=1, cutoff=0.5)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    return f"Unknown {kind} {name!r}.{suggestion} Choices: {', '.join(choices) or 'none'}."


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    """Raise ValueError unless `value` is one of `choices`."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(format_unknown_name(name, str(value), choices))
