"""Nearest neighbors in disjoint subsamples of a set of reference rows.

The distance to the nearest of s random rows out of n is close to the distance to neighbor n / s
among all rows, and needs neither a sort nor the other rows.
"""

from typing import NamedTuple, Self

import numpy as np

from thesis_ml.outliers._kernels import fill_nearest, unpack_tiles


class NeighborIndex(NamedTuple):
    """Reference rows in random order, divided into `n_subsamples` consecutive subsamples."""

    references: np.ndarray
    match_distances: np.ndarray
    """Infinity for the first copy of each distinct reference, and 0 for its duplicates.

    A query thus ignores one exact match, so that a training row is not its own neighbor.
    """
    n_subsamples: int

    @classmethod
    def fit(cls, references: np.ndarray, n_subsamples: int) -> Self:
        """Index at least two `references`; each subsample gets two or more."""
        # Adding 0 turns -0.0 into 0.0, so that equal rows have equal bytes.
        references = references + np.float32(0)
        first_indices = {row.tobytes(): i for i, row in reversed(list(enumerate(references)))}
        match_distances = np.zeros(len(references), np.float32)
        match_distances[list(first_indices.values())] = np.inf
        return cls(references, match_distances, max(1, min(n_subsamples, len(references) // 2)))

    def query(self, tiles: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each row's mean distance to its neighbors, and their indices as tiles."""
        shape = (len(tiles), self.n_subsamples, tiles.shape[2])
        squared_distances, indices = np.empty(shape, np.float32), np.empty(shape, np.float32)
        fill_nearest(tiles, self.references, self.match_distances, squared_distances, indices)
        # A subsample has no finite distance if the distances to all its references underflow.
        squared_distances[squared_distances == np.inf] = 0
        return np.sqrt(squared_distances).mean(axis=1).ravel(), indices.astype(np.intp)

    def compute_squared_offsets(self, tiles: np.ndarray) -> np.ndarray:
        """Return each row's squared offsets from its neighbors by column, summed over neighbors."""
        rows, neighbors = unpack_tiles(tiles), unpack_tiles(self.query(tiles)[1])
        total = np.zeros_like(rows)
        for indices in neighbors.T:
            total += (rows - self.references[indices]) ** 2
        return total
