"""A weighted subsample that thins only regions with many rows per bandwidth.

Its size is bounded by the volume of the data in units of σ, and sparse regions keep all rows.
"""

import numpy as np
from sklearn.neighbors import KDTree

_STRATA_PER_CELL = 32
# The limits, in units of σ, on the distances of a cell's rows from their mean.
_MAX_RMS_RADIUS, _MAX_RADIUS = 1.0, 3.0


def compute_subsample_weights(rows: np.ndarray, counts: np.ndarray, sigma: float) -> np.ndarray:
    """Move the `counts` of each stratum of `rows` to one random row of it; the others get 0."""
    order = np.asarray(KDTree(rows, leaf_size=_STRATA_PER_CELL // 4).get_arrays()[1])
    starts = _find_stratum_starts(rows[order], sigma)
    selected = np.random.default_rng(0).integers(starts, np.append(starts[1:], len(rows)))
    weights = np.zeros(len(rows))
    weights[order[selected]] = np.add.reduceat(counts[order], starts)
    return weights


def _find_stratum_starts(rows: np.ndarray, sigma: float) -> np.ndarray:
    """Halve `rows`, which are in k-d tree order, into small cells, and divide each into strata."""
    if len(rows) <= _STRATA_PER_CELL:
        return np.arange(len(rows))
    radii = np.linalg.norm(rows - rows.mean(axis=0), axis=1)
    rms_radius = np.sqrt(np.mean(radii**2))
    if rms_radius <= _MAX_RMS_RADIUS * sigma and radii.max() <= _MAX_RADIUS * sigma:
        return np.arange(_STRATA_PER_CELL) * len(rows) // _STRATA_PER_CELL
    middle = len(rows) // 2
    left, right = (_find_stratum_starts(half, sigma) for half in (rows[:middle], rows[middle:]))
    return np.append(left, middle + right)
