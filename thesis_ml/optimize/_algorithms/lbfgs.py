"""Limited-memory BFGS with finite differences, as a compiled search (see `_candidates`).

Steps and gradients are in units of each variable's range, and variables with an active bound are
held fixed. The context vector follows the iterate, so each finite difference changes one variable.
Unlike SciPy's L-BFGS-B, it keeps its correction pairs between turns, and backtracks from non-finite
values. Symbols are those of Nocedal and Wright, Numerical Optimization, Algorithm 7.4.
"""

from typing import Any, ClassVar, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.array_kernels import add_scaled_vector, dot
from thesis_ml.optimize._algorithms.base import RestartingSearch
from thesis_ml.optimize._candidates import end_turn, request_coordinate_changes, request_points
from thesis_ml.optimize._tracker import is_better, set_variable

# Relative finite-difference steps; each failed iteration selects the next. The first is used for
# forward differences, and the others for central differences.
_DIFFERENCE_STEPS = (1e-8, 1e-6, 1e-10, 1e-4, 1e-13)
_MAX_PAIRS, _MAX_MATRIX_ELEMENTS = 200, 2**21
_MAX_LINE_SEARCH_TRIALS = 12
_INITIAL_STEP_SIZE = 0.1
# A run that does not follow the context vector terminates if its progress in this many iterations
# is below this fraction of its gap to the best known value.
_PROGRESS_WINDOW, _MIN_RELATIVE_PROGRESS = 8, 1e-3
_VALUE_PHASE, _GRADIENT_PHASE, _LINE_SEARCH_PHASE = range(3)


class LBFGSState(NamedTuple):
    """The iterate, correction pairs and line search of one run."""

    variables: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    x: np.ndarray
    gradient: np.ndarray
    direction: np.ndarray
    s: np.ndarray
    """A ring buffer of steps."""
    y: np.ndarray
    """The corresponding changes of the gradient."""
    curvatures: np.ndarray
    """``s[i] @ y[i]``, which is 1 / ρᵢ."""
    alpha: np.ndarray
    follows_context: bool
    """Whether each turn resumes from the context vector, rather than from `x`."""
    value: float = np.nan
    phase: int = _VALUE_PHASE
    n_pairs: int = 0
    has_valid_step: bool = False
    """Whether the last step may form a correction pair with the next gradient."""
    difference_index: int = 0
    n_failures: int = 0
    n_iterations: int = 0
    recent_improvement: float = 0.0
    directional_derivative: float = 0.0
    step_length: float = 0.0
    n_trials: int = 0
    best_step_length: float = 0.0
    best_trial_value: float = np.nan


def create_lbfgs(n: int, follows_context: bool) -> LBFGSState:
    """Allocate a state for `n` variables. Fill its first four arrays before each run."""
    capacity = max(min(2 * n + 6, _MAX_PAIRS, _MAX_MATRIX_ELEMENTS // n), 6)
    lower, upper, x, gradient, direction = np.zeros((5, n))
    s, y = np.zeros((2, capacity, n))
    curvatures, alpha = np.zeros((2, capacity))
    arrays = lower, upper, x, gradient, direction, s, y, curvatures, alpha
    return LBFGSState(np.empty(n, np.intp), *arrays, follows_context)


@cached_njit
def _request_differences(state: Any, batch: Any) -> None:
    n, is_central = len(state.x), state.difference_index > 0
    for k in range(n):
        x, low, high = state.x[k], state.lower[k], state.upper[k]
        h = max(_DIFFERENCE_STEPS[state.difference_index] * (high - low), 4e-16 * abs(x))
        batch.variables[k] = batch.variables[n + k] = state.variables[k]
        backward = batch.coordinates[n + k] = max(x - h, low)
        batch.coordinates[k] = min(x + h, high) if is_central or x + h <= high else backward
    request_coordinate_changes(batch, 2 * n if is_central else n)
    state.phase = _GRADIENT_PHASE


@cached_njit(error_model="numpy")
def _update_gradient(state: Any, batch: Any) -> None:
    """Compute the projected gradient, and store a correction pair if its curvature is positive."""
    n, slot = len(state.x), state.n_pairs % len(state.s)
    y = state.y[slot]
    for k in range(n):
        x, low, high = state.x[k], state.lower[k], state.upper[k]
        base_x, base_value = x, state.value
        if state.difference_index:
            base_x, base_value = batch.coordinates[n + k], batch.values[n + k]
        slope = (batch.values[k] - base_value) / ((batch.coordinates[k] - base_x) / (high - low))
        is_fixed = (x == low and slope > 0) or (x == high and slope < 0) or not abs(slope) < np.inf
        slope = 0.0 if is_fixed else slope
        y[k] = 0.0 if is_fixed else slope - state.gradient[k]
        state.gradient[k] = slope
    curvature = state.curvatures[slot] = dot(state.s[slot], y)
    if state.has_valid_step and 0 < curvature < np.inf:
        state.n_pairs += 1
    state.has_valid_step = False


@cached_njit(error_model="numpy")
def _apply_inverse_hessian(state: Any, q: np.ndarray) -> None:
    """Multiply `q` in place by the inverse Hessian approximation, with the two-loop recursion."""
    s, y, curvatures, alpha, capacity = (
        state.s,
        state.y,
        state.curvatures,
        state.alpha,
        len(state.s),
    )
    # One slot of the ring buffer is reserved for the next step.
    oldest_pair = max(state.n_pairs - capacity + 1, 0)
    newest_slot = (state.n_pairs - 1) % capacity
    for pair in range(state.n_pairs - 1, oldest_pair - 1, -1):
        slot = pair % capacity
        alpha[slot] = dot(s[slot], q) / curvatures[slot]
        add_scaled_vector(q, -alpha[slot], y[slot])
    gamma = curvatures[newest_slot] / dot(y[newest_slot], y[newest_slot])
    for k in range(len(q)):
        q[k] *= gamma
    for pair in range(oldest_pair, state.n_pairs):
        slot = pair % capacity
        beta = dot(y[slot], q) / curvatures[slot]
        add_scaled_vector(q, alpha[slot] - beta, s[slot])


@cached_njit(error_model="numpy")
def _update_direction(state: Any) -> None:
    direction, gradient, max_slope = state.direction, state.gradient, 0.0
    for k in range(len(direction)):
        direction[k] = -gradient[k]
        max_slope = max(max_slope, abs(gradient[k]))
    scale = _INITIAL_STEP_SIZE / max_slope if max_slope else 0.0
    if state.n_pairs:
        _apply_inverse_hessian(state, direction)
        scale = 1.0
    for k in range(len(direction)):
        x = state.x[k]
        is_fixed = gradient[k] == 0 and (x == state.lower[k] or x == state.upper[k])
        direction[k] = 0.0 if is_fixed else scale * direction[k]
    state.directional_derivative = dot(direction, gradient)


@cached_njit(forceinline=True)
def _project_step(state: Any, k: int, step_length: float) -> float:
    """Return coordinate `k` after a step along the direction, clipped to its bounds."""
    low, high = state.lower[k], state.upper[k]
    return min(max(low, state.x[k] + step_length * state.direction[k] * (high - low)), high)


@cached_njit
def _request_trial(state: Any, batch: Any, step_length: float) -> None:
    for k in range(len(state.x)):
        batch.coordinates[k] = _project_step(state, k, step_length)
    request_points(batch, state.variables, 1)
    state.step_length = step_length
    state.n_trials += 1
    state.phase = _LINE_SEARCH_PHASE


@cached_njit(error_model="numpy")
def _interpolate_step_length(state: Any, trial_value: float) -> float:
    """Return the next step length by quadratic interpolation, or 0 to end the line search.

    The line search is nearly exact, because a trial costs 1 evaluation and a gradient costs n.
    """
    step_length, slope = state.step_length, state.directional_derivative
    residual = trial_value - state.value - slope * step_length
    ratio = 4.0 if residual <= 0 else min(max(0.1, -slope * step_length / (2 * residual)), 4.0)
    if is_better(trial_value, state.best_trial_value):
        state.best_step_length, state.best_trial_value = step_length, trial_value
        is_done = 0.8 < ratio < 1.25
    else:
        is_done, ratio = state.best_step_length > 0, min(ratio, 0.5)
    return 0.0 if is_done or state.n_trials == _MAX_LINE_SEARCH_TRIALS else step_length * ratio


@cached_njit(error_model="numpy")
def _accept_step(state: Any, tracker: Any) -> bool:
    """Move to the best trial if it improves on `x`. Return whether the run terminates."""
    s, max_step = state.s[state.n_pairs % len(state.s)], 0.0
    for k in range(len(s) if state.best_step_length else 0):
        x = _project_step(state, k, state.best_step_length)
        s[k] = (x - state.x[k]) / (state.upper[k] - state.lower[k])
        state.x[k] = x
        max_step = max(max_step, abs(s[k]))
        set_variable(tracker, state.variables[k], x)
    improvement = state.value - state.best_trial_value
    state.value = state.best_trial_value
    # A step below the resolution of the finite differences carries no curvature information.
    resolution = _DIFFERENCE_STEPS[state.difference_index] * (
        0.01 if state.difference_index else 10
    )
    state.has_valid_step = max_step > resolution and improvement > 1e-15 * abs(state.value)
    if state.has_valid_step:
        state.n_failures = 0
    else:
        state.difference_index = (state.difference_index + 1) % len(_DIFFERENCE_STEPS)
        state.n_failures += 1
        if state.n_failures == 2:
            state.n_pairs = 0
    if state.follows_context:
        return state.n_failures > len(_DIFFERENCE_STEPS)
    state.n_iterations += 1
    state.recent_improvement += improvement
    if state.n_iterations % _PROGRESS_WINDOW == 0:
        if state.recent_improvement < _MIN_RELATIVE_PROGRESS * (state.value - tracker.best_value):
            return True
        state.recent_improvement = 0.0
    return state.n_failures > 0


@cached_njit(forceinline=True)
def _terminate_run(state: Any, batch: Any) -> None:
    """End the turn, and reset `state` for a restart."""
    state.has_valid_step, state.recent_improvement = False, 0.0
    state.n_pairs = state.difference_index = state.n_failures = state.n_iterations = 0
    end_turn(batch, state.value, True)


@cached_njit
def advance_lbfgs(state: Any, batch: Any, tracker: Any) -> None:
    """Process the values in `batch`, and request the next candidates or end the turn."""
    if batch.n_asked == 0:
        for k in range(len(state.x)):
            variable = state.variables[k]
            if state.follows_context:
                state.has_valid_step &= state.x[k] == tracker.context[variable]
                state.x[k] = tracker.context[variable]
            batch.coordinates[k] = state.x[k]
            set_variable(tracker, variable, state.x[k])
        request_points(batch, state.variables, 1)
        state.phase = _VALUE_PHASE
        return
    if state.phase == _VALUE_PHASE:
        state.value = batch.values[0]
        if abs(state.value) < np.inf:
            _request_differences(state, batch)
        else:
            _terminate_run(state, batch)
        return
    if state.phase == _GRADIENT_PHASE:
        _update_gradient(state, batch)
        _update_direction(state)
        state.n_trials, state.best_step_length, state.best_trial_value = 0, 0.0, state.value
        step_length = 1.0 if -np.inf < state.directional_derivative < 0 else 0.0
    else:
        step_length = _interpolate_step_length(state, batch.values[0])
    if step_length:
        _request_trial(state, batch, step_length)
    elif _accept_step(state, tracker):
        _terminate_run(state, batch)
    elif tracker.n_evals >= batch.turn_limit:
        end_turn(batch, state.value, False)
    else:
        _request_differences(state, batch)


class BaseLBFGSSearch(RestartingSearch):
    """Runs `advance_lbfgs`, and reuses one state for all restarts."""

    advance = advance_lbfgs
    follows_context: ClassVar[bool]

    def _initialize_state(self, x0: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Struct:
        state = self.state or Struct(create_lbfgs(len(x0), self.follows_context))
        fields = state.fields
        fields.variables[:], fields.x[:] = self.variables, x0
        fields.lower[:], fields.upper[:] = lower, upper
        return state


class LBFGSSearch(BaseLBFGSSearch):
    """L-BFGS from the best point."""

    name = "quasi-Newton"
    follows_context = True

    def is_converging_slowly(self) -> bool:
        return self.n_evals > (5 * len(self.variables) + 100) * len(self.variables)
