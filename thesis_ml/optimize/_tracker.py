"""The context vector, the evaluation count, the best point and its history.

Every candidate is the context vector with a few coordinates replaced. Changes to the context vector
are queued, so that updating the best point or an evaluator's copy never takes O(n) time.
"""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit

# Each copy of the context vector has its own queue of changed variables.
BEST_POINT_QUEUE, EVALUATOR_QUEUE = 0, 1
_HISTORY_GROWTH_FACTOR = 1.02
_HISTORY_CAPACITY = 2400  # sufficient for 1e18 evaluations


class EvaluationTracker(NamedTuple):
    """The state that all searches of a run share."""

    context: np.ndarray
    best_x: np.ndarray
    history: np.ndarray
    is_queued: np.ndarray
    queues: np.ndarray
    queue_lengths: np.ndarray
    best_value: float = np.nan
    n_evals: int = 0
    history_length: int = 0
    next_history_evals: float = 1.0
    """The evaluation count at which the next row of `history` is written."""


def create_tracker(x0: np.ndarray) -> EvaluationTracker:
    """Return a tracker whose context vector is `x0`, with no evaluations."""
    return EvaluationTracker(
        context=x0.copy(),
        best_x=x0.copy(),
        history=np.empty((_HISTORY_CAPACITY, 2)),
        is_queued=np.zeros((2, len(x0)), bool),
        queues=np.zeros((2, len(x0)), np.intp),
        queue_lengths=np.zeros(2, np.intp),
    )


@cached_njit(forceinline=True)
def _push_change(tracker: Any, queue: int, variable: int) -> None:
    if not tracker.is_queued[queue, variable]:
        tracker.is_queued[queue, variable] = True
        tracker.queues[queue, tracker.queue_lengths[queue]] = variable
        tracker.queue_lengths[queue] += 1


@cached_njit(forceinline=True)
def pop_change(tracker: Any, queue: int) -> int:
    """Remove a changed variable from `queue`, and return its index."""
    tracker.queue_lengths[queue] -= 1
    variable = tracker.queues[queue, tracker.queue_lengths[queue]]
    tracker.is_queued[queue, variable] = False
    return variable


@cached_njit(forceinline=True)
def set_variable(tracker: Any, variable: int, coordinate: float) -> None:
    """Set one coordinate of the context vector."""
    if tracker.context[variable] != coordinate:
        tracker.context[variable] = coordinate
        _push_change(tracker, BEST_POINT_QUEUE, variable)
        _push_change(tracker, EVALUATOR_QUEUE, variable)


@cached_njit
def set_context(tracker: Any, point: np.ndarray) -> None:
    """Set the context vector to `point`."""
    for variable in range(len(point)):
        set_variable(tracker, variable, point[variable])


@cached_njit(forceinline=True)
def is_better(value: float, reference: float) -> bool:
    """Return ``value < reference``, with NaN ordered after infinity."""
    return (value < reference) | ((reference != reference) & (value == value))


@cached_njit
def record_evaluations(
    tracker: Any, variables: np.ndarray, coordinates: np.ndarray, values: np.ndarray, offset: float
) -> None:
    """Record the candidates in the rows of `coordinates`, with objective ``values + offset``."""
    best_row, best_value, n_evals = -1, tracker.best_value, tracker.n_evals
    for row in range(len(values)):
        if is_better(values[row] + offset, best_value):
            best_row, best_value = row, values[row] + offset
        n_evals += 1
        if n_evals >= tracker.next_history_evals:
            tracker.history[tracker.history_length, 0] = n_evals
            tracker.history[tracker.history_length, 1] = best_value
            tracker.history_length += 1
            tracker.next_history_evals = n_evals * _HISTORY_GROWTH_FACTOR
    tracker.best_value, tracker.n_evals = best_value, n_evals
    if best_row >= 0:
        while tracker.queue_lengths[BEST_POINT_QUEUE]:
            variable = pop_change(tracker, BEST_POINT_QUEUE)
            tracker.best_x[variable] = tracker.context[variable]
        for k in range(len(variables)):
            tracker.best_x[variables[k]] = coordinates[best_row, k]
            _push_change(tracker, BEST_POINT_QUEUE, variables[k])


@cached_njit
def get_progress(tracker: Any) -> tuple[int, float, int]:
    """Return `n_evals`, `best_value` and `history_length`."""
    return tracker.n_evals, float(tracker.best_value), tracker.history_length
