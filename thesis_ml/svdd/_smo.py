"""The default solver: SMO inside nested working sets.

A large problem passes its most violating rows to a subproblem, and computes kernel values against
all its rows only for the multipliers that changed. Rows far from the boundary are therefore rarely
accessed, and memory is linear in the number of rows.
"""

import numpy as np

from thesis_ml.svdd._dual import DualSolution, Kernel, compute_kkt_statistics, initialize_greedily
from thesis_ml.svdd._smo_steps import run_smo_steps
from thesis_ml.svdd._subsample import subsample_by_weight

_MIN_MATRIX_SIZE, _MAX_MATRIX_SIZE = 160, 1024
_NESTING_RATIO = 6
_MIN_ROWS_FOR_COARSE_SOLVE, _COARSENING_RATIO = 2000, 8
_MAX_INNER_ITERATIONS = 100
_EMPTY_INDICES = np.empty(0, np.intp)


def solve_smo(kernel: Kernel, upper: np.ndarray, tol: float) -> DualSolution:
    """Solve the dual problem to the tolerance `tol`."""
    estimated_sums = _estimate_sums(kernel, upper)
    outermost_first = estimated_sums.argsort()
    beta = upper / upper.sum()
    # If the diagonal dominates most rows of the kernel matrix, uniform β is nearly optimal.
    is_near_diagonal = estimated_sums[outermost_first[len(upper) // 2]] < 1 / len(upper)
    if not is_near_diagonal:
        initialize_greedily(beta, outermost_first, upper)
    return refine_multipliers(kernel, beta, upper, tol, use_cache=is_near_diagonal)


def refine_multipliers(
    kernel: Kernel, beta: np.ndarray, upper: np.ndarray, tol: float, use_cache: bool = False
) -> DualSolution:
    """Update the feasible `beta` in place until it meets `tol`, or the step limit is reached."""
    support = beta.nonzero()[0]
    sums = kernel.compute_sums(support, beta[support], use_cache)
    solver = _WorkingSetSolver(kernel, beta, sums, upper)
    max_steps = max(10_000_000, 1000 * len(upper))
    while True:
        solution = DualSolution.from_multipliers(beta, solver.sums, upper, tol, solver.n_steps)
        if solver.n_steps > max_steps or not solver.solve_working_set(solution.gap_tolerance):
            return solution


def _estimate_sums(kernel: Kernel, upper: np.ndarray) -> np.ndarray:
    """Estimate the optimal Kβ from the solution on a subsample, or from a Parzen estimate."""
    rows, weights = subsample_by_weight(upper, max(len(upper) // _COARSENING_RATIO, 16))
    if len(upper) < _MIN_ROWS_FOR_COARSE_SOLVE:
        return kernel.compute_sums(rows, weights)
    coarse = solve_smo(kernel.take_rows(rows), weights * upper.sum(), tol=0.1)
    support = np.flatnonzero(coarse.beta)
    return kernel.compute_sums(rows[support], coarse.beta[support])


class _WorkingSetSolver:
    """Updates `beta` and `sums` in place, one working set at a time."""

    def __init__(
        self, kernel: Kernel, beta: np.ndarray, sums: np.ndarray, upper: np.ndarray
    ) -> None:
        self.kernel, self.beta, self.sums, self.upper = kernel, beta, sums, upper
        self.n_steps = 0
        self._unconverged_rows = _EMPTY_INDICES

    def solve_working_set(self, target_gap: float) -> bool:
        """Solve one subproblem unless the gap is within `target_gap`; return whether β changed."""
        gap, level, n_free, _ = compute_kkt_statistics(self.beta, self.sums, self.upper)
        if gap <= target_gap:
            return False
        matrix_size = min(max(_MIN_MATRIX_SIZE, 2 * n_free), _MAX_MATRIX_SIZE)
        nested_size = max(len(self.beta) // _NESTING_RATIO, 2 * n_free)
        is_nested = 2 * matrix_size <= nested_size <= len(self.beta) // 2
        has_few_free = 2 * n_free <= _MIN_MATRIX_SIZE
        # A subproblem is solved only coarsely while multipliers outside it must still change.
        if len(self.beta) <= 2 * matrix_size:
            rows, gap_reduction = np.arange(len(self.beta)), 1e-5
        elif is_nested:
            rows, gap_reduction = self._select_working_set(nested_size), 0.1
        else:
            rows = self._select_working_set(matrix_size)
            gap_reduction = 1e-3 if has_few_free else 0.1
        kernel = self.kernel.take_rows(rows)
        beta, sums, upper = self.beta[rows], self.sums[rows], self.upper[rows]

        inner_gap = max(0.9 * target_gap, gap * gap_reduction)
        if is_nested:
            inner_solver = _WorkingSetSolver(kernel, beta, sums, upper)
            for _ in range(_MAX_INNER_ITERATIONS):
                if not inner_solver.solve_working_set(inner_gap):
                    break
            self.n_steps += inner_solver.n_steps
        else:
            matrix = kernel.compute_matrix()
            self.n_steps += run_smo_steps(matrix, beta, sums - level, upper, inner_gap)

        change = beta - self.beta[rows]
        changed = change.nonzero()[0]
        self.sums += self.kernel.compute_sums(rows[changed], change[changed], use_cache=True)
        self.beta[rows] = beta
        self._unconverged_rows = _EMPTY_INDICES
        if not has_few_free:
            # Strongly coupled multipliers converge only jointly: keep those that changed most.
            free = changed[(beta[changed] > 0) & (beta[changed] < upper[changed])]
            self._unconverged_rows = rows[free[np.argsort(-np.abs(change[free]))]]
        return len(changed) > 0

    def _select_working_set(self, size: int) -> np.ndarray:
        """Select unconverged rows, and equally many of the worst KKT violators in each direction."""
        retained = self._unconverged_rows[: size // 4]
        n_per_direction = (size - len(retained)) // 2
        is_selected = np.zeros(len(self.beta), bool)
        is_selected[retained] = True
        for can_move, sign in ((self.beta < self.upper, 1.0), (self.beta > 0, -1.0)):
            rows = (can_move & ~is_selected).nonzero()[0]
            if len(rows) > n_per_direction:
                order = (sign * self.sums[rows]).argpartition(n_per_direction)
                rows = rows[order[:n_per_direction]]
            is_selected[rows] = True
        return is_selected.nonzero()[0]
