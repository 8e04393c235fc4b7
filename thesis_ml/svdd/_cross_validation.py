"""A cross-validated threshold, for data with too few rows for any bandwidth to generalize."""

import numpy as np

from thesis_ml.svdd._dual import Kernel
from thesis_ml.svdd._smo import solve_smo

_N_FOLDS = 10


def cross_validate_margin(kernel: Kernel, upper: np.ndarray, tol: float) -> float:
    """Return what to add to R² so that a fraction ν of held-out rows lies outside the sphere."""
    n_rows = len(upper)
    folds = np.arange(n_rows) % _N_FOLDS
    excess = np.empty(n_rows)
    for fold in range(min(_N_FOLDS, n_rows)):
        train = np.flatnonzero(folds != fold)
        train_upper = upper[train] * (upper.sum() / upper[train].sum())
        solution = solve_smo(kernel.take_rows(train), train_upper, tol)
        sums = kernel.compute_sums(train, solution.beta)
        excess[folds == fold] = 2 * (solution.level - sums[folds == fold])
    # Σ upper is 1/ν, so the farthest rows whose bounds sum to 1 are a fraction ν of the weight.
    farthest_first = np.argsort(-excess)
    n_outside = int(np.searchsorted(np.cumsum(upper[farthest_first]), 1 + 1e-9))
    return max(float(excess[farthest_first[max(n_outside - 1, 0)]]), 0.0)
