"""The parameter grid of a sweep, from ``--sweep`` options."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path
from typing import Any

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.conversion import OPENING_BRACKETS
from thesis_ml.handbook.notebooks.literals import make_comparison_key
from thesis_ml.handbook.notebooks.parameters import Parameter
from thesis_ml.handbook.sweep.axis_syntax import AxisItem, parse_axis, read_yaml_axes

_MAX_RUN_COUNT = 100_000


@dataclass(frozen=True)
class Grid:
    """The values of each swept parameter, and the parameters that all runs share."""

    axes: dict[str, list[Any]]
    fixed: dict[str, Any]

    def __iter__(self) -> Iterator[dict[str, Any]]:
        for values in itertools.product(*self.axes.values()):
            yield dict(zip(self.axes, values, strict=True))

    def __len__(self) -> int:
        return math.prod(map(len, self.axes.values()))


def read_grid(notebook: Notebook, options: Sequence[str], fixed: dict[str, Any]) -> Grid:
    """Return the grid of `options`, each of which is ``NAME=VALUES`` or a YAML file's path."""
    axes: dict[str, list[Any]] = {}
    for option in options:
        name, separator, text = option.partition("=")
        if separator and not Path(option).is_file():
            entries = [(notebook.get_parameter(name.strip()), parse_axis(text))]
        else:
            entries = read_yaml_axes(Path(option), notebook)
        for parameter, items in entries:
            if parameter.name in axes or parameter.name in fixed:
                raise UsageError(f"Parameter {parameter.name} is given more than once.")
            axes[parameter.name] = _convert_axis(parameter, items)
            _check_run_count(math.prod(map(len, axes.values())))
    return Grid(axes, fixed)


def _check_run_count(run_count: int) -> None:
    if run_count > _MAX_RUN_COUNT:
        raise UsageError(
            f"The grid has at least {run_count:,} runs; the limit is {_MAX_RUN_COUNT:,}."
        )


def _convert_axis(parameter: Parameter, items: list[AxisItem]) -> list[Any]:
    """Return the distinct values of `items`, with ranges expanded."""
    if not items or AxisItem("", is_quoted=False) in items:
        raise UsageError(f"The axis {parameter.name} has an empty value.")
    values: dict[str, Any] = {}
    is_numeric = parameter.accepts_type("int", "float")
    for item in items:
        is_range = is_numeric and ":" in item.text and not item.text.startswith(OPENING_BRACKETS)
        for text in _expand_range(parameter.name, item.text) if is_range else [item.text]:
            value = parameter.convert_text(text, item.is_quoted and not is_range)
            values[make_comparison_key(value)] = value
        _check_run_count(len(values))
    return list(values.values())


def _expand_range(name: str, text: str) -> list[str]:
    """Expand the half-open range ``START:STOP[:STEP]``, in decimal so that 0.1 is exact."""
    try:
        start, stop, *steps = map(Decimal, text.split(":"))
        (step,) = steps or [Decimal(1)]
        value_count = math.ceil(min((stop - start) / step, Decimal(10**18)))
    except ArithmeticError, ValueError:
        raise UsageError(f"{name}={text} is not a range START:STOP[:STEP].") from None
    if value_count < 1:
        raise UsageError(f"The range {name}={text} is empty: STOP is exclusive.")
    _check_run_count(value_count)
    return [str(start + index * step) for index in range(value_count)]
