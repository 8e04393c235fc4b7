"""A multilevel solver for one column with many rows per bandwidth.

On such data the worst KKT violators are adjacent and nearly equal, so a working set of them moves β
in one direction only. Each level here merges the rows in the bins of a grid, so that one SMO step
moves all their multipliers, and its solution initializes the next finer level.
"""

from dataclasses import replace

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from thesis_ml._core.gaussian_kernel import KernelExpansion
from thesis_ml.svdd._dual import DualSolution
from thesis_ml.svdd._gaussian_kernel import GaussianKernel
from thesis_ml.svdd._smo import refine_multipliers

# Lengths are in the scaled coordinates of `GaussianKernel`, whose unit is about 1.2 σ.
_COARSEST_BIN_WIDTH, _REFINEMENT_RATIO = 0.25, 4
_MIN_ROWS, _MIN_ROWS_PER_BIN = 5000, 8
# A level needs at least this many rows per bin to be cheaper than the original problem.
_MIN_COARSENING_RATIO = 3
# This many nodes interpolate the kernel on a unit interval to within round-off.
_N_NODES = 18
_NODES = chebpts1(_N_NODES)
_LAGRANGE_COEFFICIENTS = np.linalg.inv(chebvander(_NODES, _N_NODES - 1))
_MIN_CENTERS_TO_INTERPOLATE = 512
# Beyond this coordinate, float64 would round the nodes.
_MAX_INTERPOLATED_COORDINATE = 1024


class InterpolatedKernel(GaussianKernel):
    """The kernel of one float64 column, whose sums cost time linear in the number of rows.

    Their absolute error is at round-off, but tiny sums have no relative accuracy, so this is for
    the solver and not for scoring.
    """

    def make_expansion(self, rows: np.ndarray, weights: np.ndarray) -> KernelExpansion:
        """Replace the centers in each crowded unit interval by Chebyshev nodes."""
        if len(rows) < _MIN_CENTERS_TO_INTERPOLATE:
            return super().make_expansion(rows, weights)
        x = self.points[rows, 0]
        origins, intervals, counts = np.unique(np.floor(x), return_inverse=True, return_counts=True)
        is_crowded = (counts > _N_NODES) & (np.abs(origins) < _MAX_INTERPOLATED_COORDINATE)
        polynomials = chebvander(2 * (x - origins[intervals]) - 1, _N_NODES - 1)
        moments = np.column_stack([np.bincount(intervals, weights * T) for T in polynomials.T])
        nodes = origins[is_crowded, None] + (_NODES + 1) / 2
        node_weights = moments[is_crowded] @ _LAGRANGE_COEFFICIENTS
        is_exact = ~is_crowded[intervals]
        return KernelExpansion(
            np.append(nodes, x[is_exact])[:, None], np.append(node_weights, weights[is_exact])
        )


def is_dense_column(points: np.ndarray) -> bool:
    """Return whether the sorted `points` are one column that `solve_one_column` should solve."""
    if points.shape[1] > 1 or len(points) <= _MIN_ROWS:
        return False
    n_bins = len(_find_bin_starts(points[:, 0], _COARSEST_BIN_WIDTH))
    return len(points) >= _MIN_ROWS_PER_BIN * n_bins


def solve_one_column(points: np.ndarray, upper: np.ndarray, tol: float) -> DualSolution:
    """Solve the dual problem for the sorted column `points` to the tolerance `tol`."""
    x = points[:, 0].astype(np.float64)
    levels, width = [], _COARSEST_BIN_WIDTH
    # float32 coordinates can coincide, so that no width separates the rows.
    max_bins = (1 + np.count_nonzero(np.diff(x))) / _MIN_COARSENING_RATIO
    while len(starts := _find_bin_starts(x, width)) <= max_bins:
        levels.append(starts)
        width /= _REFINEMENT_RATIO

    beta, n_steps = upper / upper.sum(), 0
    for starts in levels:
        bin_upper, bin_beta = np.add.reduceat(upper, starts), np.add.reduceat(beta, starts)
        centroids = np.add.reduceat(upper * x, starts) / bin_upper
        # `tol` is in units of the mean bound. Smooth errors are cheapest to remove on a coarse
        # level, so every level is solved to the absolute tolerance of the finest.
        bin_tol = max(tol * len(starts) / len(x), min(tol, 1e-7))
        kernel = InterpolatedKernel(centroids[:, None])
        n_steps += refine_multipliers(kernel, bin_beta, bin_upper, bin_tol).n_steps
        beta = distribute_multipliers(bin_beta, starts, upper)
    solution = refine_multipliers(InterpolatedKernel(x[:, None]), beta, upper, tol)
    return replace(solution, n_steps=n_steps + solution.n_steps)


def _find_bin_starts(x: np.ndarray, width: float) -> np.ndarray:
    """Return the index of the first row in each non-empty bin."""
    return np.flatnonzero(np.diff(np.floor(x / width), prepend=-np.inf))


def distribute_multipliers(
    bin_beta: np.ndarray, starts: np.ndarray, upper: np.ndarray
) -> np.ndarray:
    """Assign each bin's multiplier to its central rows, of which at most one is left free."""
    counts = np.diff(starts, append=len(upper))
    margins = ((np.add.reduceat(upper, starts) - bin_beta) / 2).repeat(counts)
    # The total bound of the preceding rows in the bin, and its value at the first row to fill.
    offsets = np.cumsum(upper) - upper
    offsets -= offsets[starts].repeat(counts)
    first_offsets = np.maximum.reduceat(offsets * (offsets <= margins), starts).repeat(counts)
    remaining = (first_offsets - offsets + bin_beta.repeat(counts)) * (offsets >= first_offsets)
    return np.where(margins > 0, np.clip(remaining, 0, upper), upper)
