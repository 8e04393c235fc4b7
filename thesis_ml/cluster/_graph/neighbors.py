"""Nearest-neighbor search, and affinity matrices on the k-nearest-neighbor graph."""

from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from sklearn.neighbors import KDTree, NearestNeighbors

from thesis_ml._core.parallel import run_in_chunks
from thesis_ml.cluster._base import find_unique_rows
from thesis_ml.cluster._graph.spanning_tree import SpanningTree, build_spanning_tree

CORE_RANK = 5
"""The *core distance* of a row, to its neighbor of this rank, is an inverse density estimate."""
_MAX_NEIGHBORS = 40
_MAX_KD_TREE_FEATURES, _LEAF_SIZE = 8, 30
# The approximate cost of a k-d tree query, in multiply-adds.
_COST_PER_NEIGHBOR = 1000
_MIN_AFFINITY = 1e-12


class NeighborIndex:
    """Exact nearest-neighbor search in `X`, which must be centered to avoid cancellation."""

    def __init__(self, X: np.ndarray) -> None:
        self._X = X
        # `NearestNeighbors` queries a tree through joblib, which fixes the multiprocessing start
        # method of the process. Its brute-force search does not.
        if X.shape[1] <= _MAX_KD_TREE_FEATURES:
            self._backend = KDTree(X, leaf_size=_LEAF_SIZE)
        else:
            self._backend = NearestNeighbors(algorithm="brute").fit(X)

    def query_rows(self, queries: np.ndarray, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and indices of each query's neighbors, nearest first."""
        if isinstance(self._backend, NearestNeighbors):
            return self._backend.kneighbors(queries, n_neighbors)
        distances = np.empty((len(queries), n_neighbors))
        indices = np.empty(distances.shape, np.intp)

        def query_chunk(chunk: slice) -> None:
            distances[chunk], indices[chunk] = self._backend.query(queries[chunk], n_neighbors)

        run_in_chunks(query_chunk, len(queries), _COST_PER_NEIGHBOR * n_neighbors)
        return distances, indices

    def query_self(self, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
        """Like `query_rows` on the indexed rows, but exclude each row from its own neighbors."""
        distances, indices = self.query_rows(self._X, n_neighbors + 1)
        is_other = indices != np.arange(len(indices))[:, None]
        # Ties at distance 0 can displace a row from its own results.
        is_other[is_other.all(axis=1), 0] = False
        shape = len(indices), n_neighbors
        return distances[is_other].reshape(shape), indices[is_other].reshape(shape)


def compute_kth_distances(X: np.ndarray, rank: int) -> np.ndarray:
    """Return the distance from each row of the centered `X` to its `rank`-th nearest other row."""
    return NeighborIndex(X).query_self(rank)[0][:, -1]


def label_components(neighbors: np.ndarray) -> np.ndarray:
    """Return each node's connected component, where node i is adjacent to ``neighbors[i]``."""
    n_nodes, degree = neighbors.shape
    arrays = np.ones(neighbors.size), neighbors.ravel(), np.arange(n_nodes + 1) * degree
    graph = sparse.csr_array(arrays, (n_nodes, n_nodes))
    return connected_components(graph, directed=False)[1].astype(np.intp)


class NearestNeighborClassifier:
    """A 1-nearest-neighbor classifier that centers and deduplicates its training rows."""

    def __init__(self, X: np.ndarray, labels: np.ndarray) -> None:
        # A k-d tree cannot split duplicates, so one leaf would hold them all.
        unique_indices = find_unique_rows(X).indices
        self._origin, self._labels = np.median(X, axis=0), labels[unique_indices]
        self._index = NeighborIndex(X[unique_indices] - self._origin)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """Return the label of the training row nearest to each row of `X`, which may be empty."""
        if not len(X):
            return self._labels[:0]
        _, nearest = self._index.query_rows(X - self._origin, 1)
        return self._labels[nearest[:, 0]]


class NeighborGraph:
    """The nearest neighbors and minimum spanning trees of two or more unique, centered rows."""

    def __init__(self, X: np.ndarray) -> None:
        self.X = X
        distances, self._neighbors = NeighborIndex(X).query_self(min(_MAX_NEIGHBORS, len(X) - 1))
        self._min_distance = 1e-12 * (np.median(distances[:, -1]) or 1.0)
        self._distances = np.maximum(distances, self._min_distance)
        self.core_distances = self._get_kth_distances(CORE_RANK)

    def _get_kth_distances(self, rank: int) -> np.ndarray:
        """Return each row's distance to its `rank`-th neighbor, or to its last if it has fewer."""
        return self._distances[:, :rank][:, -1].copy()

    @cached_property
    def euclidean_tree(self) -> SpanningTree:
        """The Euclidean minimum spanning tree."""
        return build_spanning_tree(self.X, self._min_distance)

    @cached_property
    def reachability_tree(self) -> SpanningTree:
        """The mutual reachability minimum spanning tree, whose paths avoid low-density regions."""
        return build_spanning_tree(self.X, self.core_distances)

    def estimate_dimension(self) -> float:
        """Estimate the intrinsic dimension d, since a ball's radius grows as its count to 1/d."""
        ratios = self._get_kth_distances(4 * CORE_RANK) / self.core_distances
        return float(np.log(4) / max(np.median(np.log(ratios)), 1e-9))

    def label_components(self, n_neighbors: int) -> np.ndarray:
        """Return each row's connected component in the `n_neighbors`-nearest-neighbor graph."""
        return label_components(self._neighbors[:, :n_neighbors])

    def list_edges(self, n_neighbors: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return sources, targets and lengths of the neighbor edges and of the spanning tree's."""
        neighbors, tree = self._neighbors[:, :n_neighbors], self.euclidean_tree
        # The nodes whose tree edge is not also a neighbor edge, except the root.
        children = np.flatnonzero((neighbors != tree.parents[:, None]).all(axis=1))[1:]
        return (
            np.concatenate([np.arange(len(neighbors)).repeat(neighbors.shape[1]), children]),
            np.concatenate([neighbors.ravel(), tree.parents[children]]),
            np.concatenate([self._distances[:, :n_neighbors].ravel(), tree.lengths[children]]),
        )

    def build_gaussian_affinity(
        self, n_neighbors: int, bandwidth_rank: int, weight_by_density: bool = False
    ) -> sparse.csr_array:
        """Return exp(−d² / σᵢσⱼ), where σ is the distance to neighbor `bandwidth_rank`.

        `weight_by_density` reduces the affinities in low-density regions, where noise would
        otherwise connect clusters.
        """
        i, j, lengths = self.list_edges(n_neighbors)
        sigma = self._get_kth_distances(bandwidth_rank)
        weights = np.exp(-(lengths / sigma[i]) * (lengths / sigma[j]))
        if weight_by_density:
            weights /= 1 + (np.maximum(sigma[i], sigma[j]) / np.median(sigma)) ** 2
        return self._build_symmetric_matrix(weights, i, j)

    def build_heavy_tailed_affinity(self, n_neighbors: int) -> sparse.csr_array:
        """Return (1 + d² / σ²)⁻², where σ is the median core distance."""
        i, j, lengths = self.list_edges(n_neighbors)
        weights = (1 + (lengths / np.median(self.core_distances)) ** 2) ** -2
        return self._build_symmetric_matrix(weights, i, j)

    def _build_symmetric_matrix(
        self, weights: np.ndarray, i: np.ndarray, j: np.ndarray
    ) -> sparse.csr_array:
        shape = len(self.X), len(self.X)
        directed = sparse.csr_array((np.maximum(weights, _MIN_AFFINITY), (i, j)), shape)
        return directed + directed.T
