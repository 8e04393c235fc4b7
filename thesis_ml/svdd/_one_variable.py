"""The thesis's trainer (section 3.3): coordinate descent on one multiplier at a time.

A single multiplier cannot change while Σβ = 1. The thesis removes the constraint by writing
β = a / Σa ("ratio"), which stalls once a bound is active. The repair ("lagrangian") enforces it
with an augmented Lagrangian.
"""

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.svdd._dual import DualSolution, Kernel, add_rows

_MAX_ROWS = 20_000
_MAX_SWEEPS = 200_000
_MAX_SWEEPS_PER_CHECK = 8
# In matrix entries read: a call returns to Python within a few tenths of a second.
_MAX_COST_PER_CALL = 2e8
_RELATIVE_PENALTY = 0.1
_STALL_TOLERANCE = 1e-12


@cached_njit(error_model="numpy")
def _solve_ratio_step(
    i: int,
    a: np.ndarray,
    sum_i: float,
    upper: np.ndarray,
    is_soft_margin: bool,
    total: float,
    quadratic: float,
) -> float:
    """Return the new ``a[i]`` by steps 3 to 6 of section 3.3, in its notation."""
    u, v = sum_i - a[i], total - a[i]
    cons = quadratic - 2 * a[i] * u - a[i] ** 2
    if u >= v:
        return a[i]
    optimum = max((u * v - cons) / (u - v), 0.0)
    if is_soft_margin and optimum < a[i]:
        for j in range(len(a)):
            if upper[j] < 1 and j != i:
                optimum = max(optimum, a[j] / upper[j] - v)
    return min(optimum, upper[i] * v / (1 - upper[i])) if upper[i] < 1 else optimum


@cached_njit(nogil=True, error_model="numpy")
def _run_sweeps(
    matrix: np.ndarray,
    a: np.ndarray,
    sums: np.ndarray,
    upper: np.ndarray,
    orders: np.ndarray,
    use_ratio: bool,
    means: np.ndarray,
    grand_mean: float,
    multiplier: float,
) -> float:
    """Update `a` and `sums` in each of `orders`; return the new Lagrange multiplier of Σa = 1."""
    total = quadratic = mean_term = 0.0
    is_soft_margin = False
    for i in range(len(a)):
        is_soft_margin |= upper[i] < 1
        total += a[i]
        quadratic += a[i] * sums[i]
        mean_term += a[i] * means[i]
    penalty = _RELATIVE_PENALTY * (1 - grand_mean)
    for sweep in range(len(orders)):
        for k in range(len(a)):
            i = orders[sweep, k]
            if use_ratio:
                updated = _solve_ratio_step(i, a, sums[i], upper, is_soft_margin, total, quadratic)
            else:
                # Centering the kernel has no effect where Σa = 1, and avoids tiny steps when the
                # bandwidth is large.
                residual = total - 1
                residual_term = (grand_mean - means[i] + penalty) * residual
                slope = sums[i] - mean_term + residual_term - multiplier
                curvature = 1 - 2 * means[i] + grand_mean + penalty
                updated = min(max(a[i] - slope / curvature, 0.0), upper[i])
            change = updated - a[i]
            if change != 0:
                a[i] = updated
                total += change
                quadratic += change * (2 * sums[i] + change)
                mean_term += change * means[i]
                row = matrix[i]
                for j in range(len(a)):
                    sums[j] += change * row[j]
        multiplier -= penalty * (total - 1)
    return multiplier


def _sample_feasible_point(upper: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw multipliers that sum to 1, strictly inside their bounds if such a point exists."""
    uniform = upper / upper.sum()
    direction = rng.random(len(upper)) * uniform
    direction = direction / direction.sum() - uniform
    is_increasing = direction > 0
    max_step = np.min((upper - uniform)[is_increasing] / direction[is_increasing], initial=2.0)
    return uniform + 0.5 * max(max_step, 0.0) * direction


def _restore_unit_sum(beta: np.ndarray, upper: np.ndarray) -> np.ndarray:
    """Return a nearby β with Σβ = 1, changing only free multipliers if they have the capacity."""
    deficit = 1 - beta.sum()
    capacity = upper - beta if deficit > 0 else beta
    free_capacity = capacity * ((beta > 0) & (beta < upper))
    capacity = free_capacity if free_capacity.sum() >= abs(deficit) else capacity
    return beta + deficit * capacity / (capacity.sum() or 1)


def solve_one_variable(
    kernel: Kernel, upper: np.ndarray, tol: float, use_ratio: bool, rng: np.random.Generator
) -> DualSolution:
    """Sweep until the KKT conditions hold or, as in section 3.3, β stops changing."""
    n_rows = len(upper)
    if n_rows > _MAX_ROWS:
        raise ValueError(
            f"solver='one-variable' stores the whole kernel matrix and accepts at most {_MAX_ROWS} "
            f"unique rows; got {n_rows}. Use solver='smo'."
        )
    matrix = kernel.compute_matrix()

    def multiply_by_matrix(weights: np.ndarray) -> np.ndarray:
        rows, out = weights.nonzero()[0], np.zeros(n_rows)
        add_rows(matrix, rows, weights[rows], out)
        return out

    means = np.zeros(n_rows) if use_ratio else multiply_by_matrix(np.full(n_rows, 1 / n_rows))
    a = _sample_feasible_point(upper, rng)
    sums = multiply_by_matrix(a)
    solution = DualSolution.from_multipliers(a.copy(), sums.copy(), upper, tol, 0)
    sweeps_per_check = int(np.clip(_MAX_COST_PER_CALL / n_rows**2, 1, _MAX_SWEEPS_PER_CHECK))
    orders = np.tile(np.arange(n_rows), (sweeps_per_check, 1))
    multiplier = 0.0
    while not solution.converged and solution.n_steps < _MAX_SWEEPS * n_rows:
        rng.permuted(orders, axis=1, out=orders)
        multiplier = _run_sweeps(
            matrix, a, sums, upper, orders, use_ratio, means, means.mean(), multiplier
        )
        if use_ratio:
            # The scale of `a` is arbitrary; normalizing prevents overflow.
            sums /= a.sum()
            a /= a.sum()
        beta = _restore_unit_sum(a, upper)
        has_stalled = use_ratio and np.abs(beta - solution.beta).max() <= _STALL_TOLERANCE / n_rows
        solution = DualSolution.from_multipliers(
            beta, sums + multiply_by_matrix(beta - a), upper, tol, solution.n_steps + orders.size
        )
        if has_stalled:
            break
    return solution
