"""Sequential minimal optimization (SMO) on a kernel matrix that is held in memory."""

from typing import Any

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit

_MIN_CURVATURE = 1e-15
# In matrix entries read: a call returns to Python within a few hundredths of a second.
_MAX_COST_PER_CALL = 5e7


@cached_njit(inline="always")
def _reduce_argmin(values: Any, indices: Any) -> int:
    minimum, infinity = simd.splat(simd.reduce_min(values), values), simd.splat(np.inf, values)
    return int(simd.reduce_min(simd.select_less(minimum, values, infinity, indices)))


@cached_njit(nogil=True, error_model="numpy")
def _iterate_smo(
    matrix: np.ndarray,
    beta: np.ndarray,
    upper: np.ndarray,
    workspace: np.ndarray,
    target_gap: float,
    max_steps: int,
) -> int:
    """Update pairs of multipliers, with the second-order selection of Fan, Chen and Lin (2005)."""
    sums, up_mask, down_mask, indices = workspace[0], workspace[1], workspace[2], workspace[3]
    stride = matrix.shape[1]
    zero, one, infinity = simd.splat(0.0, sums), simd.splat(1.0, sums), simd.splat(np.inf, sums)
    min_curvature = simd.splat(_MIN_CURVATURE, sums)
    i, j, step = 0, 0, 0.0
    for n_steps in range(max_steps):
        # One pass applies the previous step and finds both ends of the KKT gap.
        step_vector = simd.splat(step, sums)
        min_up, argmin_up, negated_max_down = infinity, zero, infinity
        for k in range(0, stride, simd.WIDTH):
            direction = simd.load(matrix, i * stride + k) - simd.load(matrix, j * stride + k)
            value = simd.load(sums, k) + step_vector * direction
            simd.store(sums, k, value)
            up, down = simd.load(up_mask, k) + value, simd.load(down_mask, k) - value
            argmin_up = simd.select_less(up, min_up, simd.load(indices, k), argmin_up)
            min_up = simd.select_less(up, min_up, up, min_up)
            negated_max_down = simd.select_less(down, negated_max_down, down, negated_max_down)
        if -simd.reduce_min(negated_max_down) - simd.reduce_min(min_up) <= target_gap:
            return n_steps
        i = _reduce_argmin(min_up, argmin_up)

        # j is the row whose unclipped step would decrease the objective most.
        sum_i = simd.splat(sums[i], sums)
        min_change, argmin_change = infinity, zero
        for k in range(0, stride, simd.WIDTH):
            slope = sum_i - simd.load(sums, k) + simd.load(down_mask, k)
            curvature = one - simd.load(matrix, i * stride + k)
            curvature = simd.select_less(curvature, min_curvature, min_curvature, curvature)
            change = simd.select_less(slope, zero, zero - slope * slope / curvature, infinity)
            index = simd.load(indices, k)
            argmin_change = simd.select_less(change, min_change, index, argmin_change)
            min_change = simd.select_less(change, min_change, change, min_change)
        j = _reduce_argmin(min_change, argmin_change)

        capacity = upper[i] - beta[i]
        step = (sums[j] - sums[i]) / (2 * max(1.0 - matrix[i, j], _MIN_CURVATURE))
        step = min(step, capacity, beta[j])
        beta[i] = upper[i] if step == capacity else beta[i] + step
        beta[j] -= step
        up_mask[i], down_mask[i] = np.inf if beta[i] >= upper[i] else 0.0, 0.0
        up_mask[j], down_mask[j] = 0.0, np.inf if beta[j] <= 0 else 0.0
    return max_steps


def run_smo_steps(
    matrix: np.ndarray, beta: np.ndarray, sums: np.ndarray, upper: np.ndarray, target_gap: float
) -> int:
    """Update `beta` in place toward `target_gap`, for a bounded time; return the step count.

    Subtract the level from `sums` first, so that single precision resolves their differences.
    """
    n_rows, stride = matrix.shape
    # The masks are 0 or infinity: adding one excludes a row, or the padding, without a branch.
    workspace = np.zeros((4, stride), matrix.dtype)
    workspace[0, :n_rows] = sums
    workspace[1:3] = np.inf
    workspace[1, :n_rows][beta < upper] = 0
    workspace[2, :n_rows][beta > 0] = 0
    workspace[3] = np.arange(stride)
    max_steps = int(_MAX_COST_PER_CALL / (stride + 200))
    return _iterate_smo(matrix, beta, upper, workspace, target_gap, max_steps)
