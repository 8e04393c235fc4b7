"""How far apart the categories of each column are, in standard deviations of a continuous column.

Standardized, a yes/no column opens an empty gap of 2, which outweighs most real clusters. So a
column on its own gets a small distance, and a larger one only if two others agree with it.
"""

from collections.abc import Sequence

import numpy as np

_MIN_CATEGORY_DISTANCE, _MAX_CATEGORY_DISTANCE = 0.3, 1.5
_MAX_ROWS = 2000


def compute_category_distances(columns: Sequence[np.ndarray]) -> np.ndarray:
    """Return a distance for each column of category codes, from its second-largest Cramér's V²."""
    if len(columns) < 3:
        return np.full(len(columns), _MIN_CATEGORY_DISTANCE)
    samples = [column[:: len(column) // _MAX_ROWS + 1] for column in columns]
    # NaN sorts last and equals nothing, so a missing value is a category of no rows.
    blocks = [sample[:, None] == np.unique(sample) for sample in samples]
    indicators = np.hstack(blocks).astype(float)
    indicators /= np.sqrt(indicators.sum(axis=0).clip(1))
    starts = np.cumsum([0, *(block.shape[1] for block in blocks[:-1])])
    squares = (indicators.T @ indicators) ** 2
    phi_squared = np.add.reduceat(np.add.reduceat(squares, starts, axis=0), starts, axis=1) - 1
    degrees = np.array([max(block.any(axis=0).sum() - 1, 1) for block in blocks])
    # Independent columns have this φ² on average.
    phi_squared -= np.outer(degrees, degrees) / len(indicators)
    v_squared = (phi_squared / np.minimum.outer(degrees, degrees)).clip(0, 1)
    np.fill_diagonal(v_squared, 0)
    agreement = np.sort(v_squared, axis=1)[:, -2]
    return _MIN_CATEGORY_DISTANCE + (_MAX_CATEGORY_DISTANCE - _MIN_CATEGORY_DISTANCE) * agreement
