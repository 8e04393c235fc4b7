"""Coordinate search on many variables at once, as a compiled search (see `_candidates`).

All active variables are varied from the same context vector, so their candidates form one batch.
The improving moves are then combined. That is exact for separable variables. For others the
combination is evaluated, and the active set shrinks while the moves conflict.
"""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.array_kernels import EPSILON, sort_indices
from thesis_ml.optimize._algorithms.base import Search, SearchResources
from thesis_ml.optimize._candidates import end_turn, request_coordinate_changes, request_points
from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._tracker import set_variable

_INITIAL_RELATIVE_STEP = 0.2
_MIN_ACTIVE_SIZE = 6
_EVALS_RESERVED_FOR_COMBINING = 8
_INVERSE_GOLDEN_RATIO = (5**0.5 - 1) / 2
_NEIGHBOR_PHASE, _PARABOLA_PHASE, _COMBINATION_PHASE = range(3)


class CoordinateSearchState(NamedTuple):
    """The active variables are ``variables[active_start : active_start + n_active]``."""

    variables: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    step_sizes: np.ndarray
    centers: np.ndarray
    """The coordinate of each variable when its neighbors were last evaluated."""
    moves: np.ndarray
    """The best coordinate found for each active variable."""
    move_values: np.ndarray
    order: np.ndarray
    is_separable: bool
    budget: int
    max_active: int
    next_start: int = 0
    n_pending: int = 0
    """The number of variables that remain to be refined in this turn."""
    active_start: int = 0
    n_active: int = 0
    phase: int = _NEIGHBOR_PHASE
    is_refining: bool = False
    center_value: float = np.nan
    n_combined_moves: int = 0
    n_combinations: int = 0
    best_single_value: float = np.nan
    full_combination_value: float = np.nan
    best_combination_value: float = np.nan


def create_coordinate_search(
    variables: np.ndarray, evaluator: Evaluator, is_separable: bool
) -> CoordinateSearchState:
    """Return the initial state for `variables`, which are processed in the given order."""
    n = len(variables)
    lower, upper = evaluator.space.lower[variables], evaluator.space.upper[variables]
    return CoordinateSearchState(
        variables,
        lower,
        upper,
        step_sizes=_INITIAL_RELATIVE_STEP * (upper - lower),
        centers=evaluator.context[variables],
        moves=np.empty(n),
        move_values=np.empty(n),
        order=np.empty(n, np.intp),
        is_separable=is_separable,
        budget=evaluator.budget,
        max_active=n if is_separable else _MIN_ACTIVE_SIZE,
    )


@cached_njit
def select_active_variables(
    state: Any, tracker: Any, start: int, max_active: int, evals_per_variable: int
) -> int:
    """Activate up to `max_active` variables, leaving budget to combine them. Return their count."""
    n_available_evals = state.budget - tracker.n_evals - _EVALS_RESERVED_FOR_COMBINING
    n_active = max(min(max_active, n_available_evals // evals_per_variable), 1)
    state.active_start, state.n_active = start, min(n_active, len(state.variables) - start)
    state.center_value = tracker.best_value
    return state.n_active


@cached_njit
def _set_pending_count(state: Any, n_pending: int) -> None:
    state.n_pending, state.is_refining = n_pending, n_pending > 0


@cached_njit
def _propose_neighbors(state: Any, batch: Any, tracker: Any) -> None:
    """Activate the next variables, and request one step in both directions for each."""
    n_active = select_active_variables(state, tracker, state.next_start, state.max_active, 3)
    for k in range(n_active):
        index = state.active_start + k
        x = tracker.context[state.variables[index]]
        # The step size grows with the distance that the variable has moved since its last step.
        step_size = max(state.step_sizes[index], abs(x - state.centers[index]) / 2)
        state.step_sizes[index], state.centers[index] = step_size, x
        batch.variables[2 * k] = batch.variables[2 * k + 1] = state.variables[index]
        batch.coordinates[2 * k] = max(x - step_size, state.lower[index])
        batch.coordinates[2 * k + 1] = min(x + step_size, state.upper[index])
    state.next_start = (state.active_start + n_active) % len(state.variables)
    state.n_pending -= n_active
    request_coordinate_changes(batch, 2 * n_active)
    state.phase = _NEIGHBOR_PHASE


@cached_njit(error_model="numpy")
def _propose_parabola_minima(state: Any, batch: Any) -> None:
    """Request the minimum of the parabola through each variable's center and two neighbors."""
    center_value = state.center_value
    for k in range(state.n_active):
        index = state.active_start + k
        x, step_size = state.centers[index], state.step_sizes[index]
        low, high = state.lower[index], state.upper[index]
        # `min` replaces NaN by infinity.
        left_value = min(np.inf, batch.values[2 * k])
        right_value = min(np.inf, batch.values[2 * k + 1])
        state.moves[k] = batch.coordinates[2 * k + (right_value < left_value)]
        state.move_values[k] = min(left_value, right_value)
        # `left`, `right` and `offset` are in units of `step_size`.
        left = (batch.coordinates[2 * k] - x) / step_size
        right = (batch.coordinates[2 * k + 1] - x) / step_size
        left_delta, right_delta = left_value - center_value, right_value - center_value
        curvature = (right_delta / right - left_delta / left) / (right - left)
        if left * right == 0:
            # On a bound one neighbor equals the center, so take a shorter step into the interior.
            offset = (left + right) / 8
        elif 0 < curvature < np.inf:
            offset = min(max(-8.0, (left - left_delta / left / curvature) / 2), 8.0)
        else:
            offset = -3.0 if left_delta < right_delta else 3.0
        batch.variables[k] = state.variables[index]
        batch.coordinates[k] = min(max(low, x + offset * step_size), high)
        # If both differences are within round-off, a smaller step could not resolve any either.
        roundoff = 16 * EPSILON * abs(center_value)
        step_size *= 2.0 if abs(left_delta) <= roundoff and abs(right_delta) <= roundoff else 0.25
        min_step_size = EPSILON * (abs(x) / 2 + EPSILON * (high - low)) + 5e-324
        state.step_sizes[index] = min(max(step_size, min_step_size), high - low)
    request_coordinate_changes(batch, state.n_active)
    state.phase = _PARABOLA_PHASE


@cached_njit
def _propose_combination(state: Any, batch: Any, tracker: Any) -> bool:
    """Request all improving moves combined, then the better half, and so on while that improves.

    Return False if there is no further combination to evaluate.
    """
    if batch.n_asked and state.phase == _COMBINATION_PHASE:
        value = batch.values[0]
        if state.n_combinations == 1:
            state.full_combination_value = value
        state.best_combination_value = min(state.best_combination_value, value)
        state.n_combined_moves //= 2
        if state.best_combination_value < min(state.best_single_value, value):
            return False
    else:
        sort_indices(state.order[: state.n_active], state.move_values, np.bool_(True))
        state.n_combined_moves = state.n_combinations = 0
        for k in range(state.n_active):
            state.n_combined_moves += state.move_values[k] < state.center_value
        state.best_single_value, state.best_combination_value = tracker.best_value, np.inf
    if state.n_combined_moves < 2:
        return False
    for k in range(state.n_combined_moves):
        batch.variables[k] = state.variables[state.active_start + state.order[k]]
        batch.coordinates[k] = state.moves[state.order[k]]
    request_points(batch, batch.variables[: state.n_combined_moves], 1)
    state.phase = _COMBINATION_PHASE
    state.n_combinations += 1
    return True


@cached_njit
def advance_coordinate_search(state: Any, batch: Any, tracker: Any) -> None:
    """Process the values in `batch`, and request the next candidates or end the turn."""
    if batch.n_asked and state.phase == _NEIGHBOR_PHASE:
        _propose_parabola_minima(state, batch)
        return
    if batch.n_asked or not state.is_refining:
        for k in range(state.n_active if batch.n_asked and state.phase == _PARABOLA_PHASE else 0):
            if batch.values[k] < state.move_values[k]:
                state.moves[k], state.move_values[k] = batch.coordinates[k], batch.values[k]
        if _propose_combination(state, batch, tracker):
            return
        for variable in state.variables[state.active_start : state.active_start + state.n_active]:
            set_variable(tracker, variable, tracker.best_x[variable])
        if state.is_refining and not state.is_separable:
            is_conflict_free = (
                state.n_combinations == 0 or state.full_combination_value <= tracker.best_value
            )
            max_active = int(state.max_active * (1.5 if is_conflict_free else 0.5))
            state.max_active = max(min(max_active, len(state.variables)), _MIN_ACTIVE_SIZE)
    if state.n_pending > 0:
        _propose_neighbors(state, batch, tracker)
    else:
        end_turn(batch, tracker.best_value, False)


class _BaseCoordinateSearch(Search):
    def __init__(self, resources: SearchResources, state: Struct) -> None:
        super().__init__(resources, state.fields.variables)
        self.state = state

    def is_converging_slowly(self) -> bool:
        return not self.state.fields.is_separable and self.n_evals > 100 * len(self.variables)

    def _run_kernel(self, n_pending: int) -> None:
        """Refine `n_pending` variables or, if it is 0, only combine the stored moves."""
        _set_pending_count(self.state, n_pending)
        self.evaluator.run_turn(advance_coordinate_search, self.state, self.batch, 0)


class ParabolicCoordinateSearch(_BaseCoordinateSearch):
    """Refines each coordinate by parabolic interpolation."""

    name = "line search"

    def run_turn(self, turn_length: int) -> None:
        self._run_kernel(max(min(turn_length // 3, 2 * len(self.variables)), 1))


class CoordinateScan(_BaseCoordinateSearch):
    """Samples each coordinate globally, to escape local minima.

    Half of the samples follow a golden-ratio sequence, and half are at log-uniform offsets from the
    context vector.
    """

    name = "line scan"
    has_terminated = True

    def __init__(self, resources: SearchResources, state: Struct) -> None:
        super().__init__(resources, state)
        self._last_fractions = self.rng.random(len(self.variables))
        self._next_start = 0

    def run_turn(self, turn_length: int) -> None:
        evaluator, fields, n = self.evaluator, self.state.fields, len(self.variables)
        n_samples = 2 * min(max(turn_length // (2 * n), 1), 64)
        n_active = select_active_variables(
            self.state, evaluator.tracker, self._next_start, max(turn_length // 2, 1), n_samples
        )
        active = slice(self._next_start, self._next_start + n_active)
        self._next_start = active.stop % n
        variables = self.variables[active]
        lower, upper = fields.lower[active, None], fields.upper[active, None]

        increments = _INVERSE_GOLDEN_RATIO * np.arange(1, n_samples // 2 + 1)
        fractions = (self._last_fractions[active, None] + increments) % 1
        self._last_fractions[active] = fractions[:, -1]
        draws = self.rng.uniform(-1, 1, fractions.shape)
        offsets = np.copysign(0.5 * 1e-3 ** abs(draws), draws) * (upper - lower)
        coordinates = np.hstack(
            [lower + fractions * (upper - lower), evaluator.context[variables, None] + offsets]
        ).clip(lower, upper)

        values = evaluator.evaluate_candidates(
            variables.repeat(n_samples).reshape(-1, 1), coordinates.reshape(-1, 1)
        )
        values = np.fmin(values, np.inf).reshape(coordinates.shape)
        best_indices = np.arange(n_active), values.argmin(axis=1)
        fields.moves[:n_active] = coordinates[best_indices]
        fields.move_values[:n_active] = values[best_indices]
        self._run_kernel(0)
