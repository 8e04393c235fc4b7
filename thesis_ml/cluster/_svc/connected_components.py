"""Cluster labeling: two rows are adjacent if the segment between them is inside the boundary."""

from collections.abc import Callable

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from thesis_ml.cluster._graph.neighbors import NeighborIndex
from thesis_ml.cluster._graph.spanning_tree import build_spanning_tree

_TEST_POINTS_PER_SIGMA = 4
_TREE_SAMPLE_SIZE = 5000


class ComponentLabeler:
    """Keeps the connected component of each unique row in `labels`, as edges are tested.

    A pair of rows that is already in one component is not tested.
    """

    def __init__(
        self, X: np.ndarray, is_inside: Callable[[np.ndarray], np.ndarray], sigma: float
    ) -> None:
        self._X, self._is_inside = X, is_inside
        self._max_spacing = sigma / _TEST_POINTS_PER_SIGMA
        self.labels = np.arange(len(X))
        self.n_segments = 0

    def connect_complete_graph(self) -> None:
        """Test the edges between all pairs of rows."""
        for source in range(len(self._X) - 1):
            targets = np.arange(source + 1, len(self._X))
            self._connect_edges(np.full(len(targets), source), targets)

    def connect_proximity_graph(self, n_neighbors: int) -> None:
        """Test the edges to each row's `n_neighbors`, and then those of a spanning tree.

        The tree connects dense subsets of a cluster, whose rows have no neighbors outside them.
        """
        n_rows, centered = len(self._X), self._X - np.median(self._X, axis=0)
        if n_rows < 2:
            return
        _, neighbors = NeighborIndex(centered).query_self(min(n_neighbors, n_rows - 1))
        for targets in neighbors.T:
            self._connect_edges(np.arange(n_rows), targets)
        representatives = np.unique(self.labels, return_index=True)[1][:_TREE_SAMPLE_SIZE]
        sample = np.union1d(representatives, np.arange(0, n_rows, n_rows // _TREE_SAMPLE_SIZE + 1))
        self._connect_edges(sample, sample[build_spanning_tree(centered[sample]).parents])

    def _connect_edges(self, sources: np.ndarray, targets: np.ndarray) -> None:
        is_disconnected = self.labels[sources] != self.labels[targets]
        sources, targets = sources[is_disconnected], targets[is_disconnected]
        self.n_segments += len(sources)
        is_adjacent = self._test_segments(self._X[sources], self._X[targets])
        if is_adjacent.any():
            edges = self.labels[sources[is_adjacent]], self.labels[targets[is_adjacent]]
            shape = len(self.labels), len(self.labels)
            adjacency = sparse.coo_array((np.ones(is_adjacent.sum()), edges), shape)
            self.labels = connected_components(adjacency, directed=False)[1][self.labels]

    def _test_segments(self, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Return whether each segment is inside, bisecting it until a test point is outside."""
        vectors, is_inside = ends - starts, np.ones(len(starts), bool)
        lengths, pending = np.linalg.norm(vectors, axis=1), np.arange(len(starts))
        n_intervals = 2
        while len(pending):
            fractions = np.arange(1, n_intervals, 2)[:, None, None] / n_intervals
            points = starts[pending] + fractions * vectors[pending]
            is_point_inside = self._is_inside(points.reshape(-1, points.shape[2]))
            is_inside[pending] = is_point_inside.reshape(-1, len(pending)).all(axis=0)
            needs_bisection = lengths[pending] > n_intervals * self._max_spacing
            pending = pending[is_inside[pending] & needs_bisection]
            n_intervals *= 2
        return is_inside
