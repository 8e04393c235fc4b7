"""Evaluation from Python, on batches of dense points."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import Struct, view_as_matrix
from thesis_ml.optimize._algorithms.particle_swarm import ask, tell
from thesis_ml.optimize._tracker import record_evaluations

_MAX_BATCH_ELEMENTS = 2**22

# Appends the value of each row of a matrix to a list, so that partial results survive an interrupt.
type BatchFunction = Callable[[np.ndarray, list[Any]], object]


@cached_njit(forceinline=True)
def _fill_point(
    point: np.ndarray, context: np.ndarray, variables: np.ndarray, coordinates: np.ndarray
) -> None:
    for k in range(len(context)):
        point[k] = context[k]
    for k in range(len(variables)):
        point[variables[k]] = coordinates[k]


@cached_njit
def _tell_and_ask(
    swarms: Any, tracker: Any, values: np.ndarray, budget: int, stop_after_cycle: bool
) -> tuple[np.ndarray, bool]:
    """Tell `values`. Return newly allocated points, and whether it stopped after a cycle."""
    has_stopped = False
    if len(values):
        value_buffer = ask(swarms, len(values))[2]
        for k in range(len(values)):
            value_buffer[k] = values[k]
        has_stopped = tell(swarms, tracker, len(values), 0.0) and stop_after_cycle
    n = len(tracker.context)
    max_points = 0 if has_stopped else min(budget - tracker.n_evals, _MAX_BATCH_ELEMENTS // n + 1)
    variables, coordinates, _ = ask(swarms, max_points)
    points = np.empty((len(coordinates), n))
    for k in range(len(coordinates)):
        _fill_point(points[k], tracker.context, variables, coordinates[k])
    return points, has_stopped


@cached_njit
def _expand_candidates(tracker: Any, variables: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
    points = np.empty((len(coordinates), len(tracker.context)))
    for k in range(len(points)):
        _fill_point(points[k], tracker.context, variables[k % len(variables)], coordinates[k])
    return points


@cached_njit
def _record_candidates(
    tracker: Any, variables: np.ndarray, coordinates: np.ndarray, values: np.ndarray
) -> None:
    for k in range(len(values)):
        row = view_as_matrix(coordinates[k], 1, coordinates.shape[1])
        record_evaluations(tracker, variables[k % len(variables)], row, values[k : k + 1], 0.0)


def _convert_to_floats(results: list[Any]) -> np.ndarray:
    """Return one float for each result. As in SciPy, arrays of one element are accepted."""
    try:
        values = np.array(results)
    except ValueError:
        values = np.concatenate([np.ravel(result) for result in results])
    if values.size == len(results) and values.dtype.kind in "fiub":
        return values.astype(float, copy=False).ravel()
    try:
        return np.array([float(np.asarray(result, dtype=object).item() + 0) for result in results])
    except TypeError, ValueError:
        invalid = next((r for r in results if not isinstance(r, float | int)), results[0])
        raise TypeError(f"fun must return one real number; got {invalid!r:.80}.") from None


class PythonBackend:
    """Evaluates candidates with `evaluate_batch`; `close` releases that function's resources."""

    def __init__(
        self,
        evaluate_batch: BatchFunction,
        tracker: Struct,
        close: Callable[[], object] = lambda: None,
    ) -> None:
        self._evaluate_batch, self._tracker, self.close = evaluate_batch, tracker, close

    def _evaluate_points(
        self, points: np.ndarray, on_interrupt: Callable[[np.ndarray], object]
    ) -> np.ndarray:
        results: list[Any] = []
        try:
            self._evaluate_batch(points, results)
        except KeyboardInterrupt:
            # The partial results may include the best point.
            on_interrupt(_convert_to_floats(results))
            raise
        if len(results) != len(points):
            raise ValueError(f"workers returned {len(results)} values for {len(points)} points.")
        return _convert_to_floats(results)

    def run_swarms(
        self, swarms: Struct, budget: int, stop_after_cycle: bool, slice_size: int
    ) -> bool:
        """Make about `slice_size` evaluations. Return whether it stopped at the end of a cycle."""

        def tell_and_ask(values: np.ndarray) -> tuple[np.ndarray, bool]:
            return _tell_and_ask(swarms, self._tracker, values, budget, stop_after_cycle)

        # `slice_size` never truncates a batch: an objective's rounding can depend on its size.
        points, has_stopped = tell_and_ask(np.empty(0))
        while len(points) and slice_size > 0:
            slice_size -= len(points)
            points, has_stopped = tell_and_ask(self._evaluate_points(points, tell_and_ask))
        return has_stopped

    def evaluate_candidates(
        self, variables: np.ndarray, coordinates: np.ndarray, slice_size: int
    ) -> np.ndarray:
        """Return the values of the first batch of candidates, whose size ignores `slice_size`."""
        batch_size = _MAX_BATCH_ELEMENTS // 32 // len(self._tracker.fields.context) + 64
        arguments = self._tracker, variables[:batch_size], coordinates[:batch_size]
        record_values = partial(_record_candidates, *arguments)
        values = self._evaluate_points(_expand_candidates(*arguments), record_values)
        record_values(values)
        return values


def create_serial_backend(fun: Callable, args: tuple, tracker: Struct) -> PythonBackend:
    """Return a backend that calls `fun` once for each point."""

    def evaluate_batch(points: np.ndarray, results: list[Any]) -> None:
        # `map` would interpret a StopIteration raised by `fun` as the end of the batch.
        for point in points:
            results.append(fun(point, *args))

    return PythonBackend(evaluate_batch, tracker)


def create_vectorized_backend(fun: Callable, args: tuple, tracker: Struct) -> PythonBackend:
    """Return a backend that passes the points to `fun` as columns, as SciPy does."""

    def evaluate_batch(points: np.ndarray, results: list[Any]) -> None:
        values = np.asarray(fun(points.T, *args))
        if values.size != len(points):
            raise ValueError(
                f"With vectorized=True, fun must return one value per column of x; got shape "
                f"{values.shape} for x of shape {points.T.shape}."
            )
        results.extend(values.ravel().tolist())

    return PythonBackend(evaluate_batch, tracker)
