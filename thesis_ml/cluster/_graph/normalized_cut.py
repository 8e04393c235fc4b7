"""Multilevel minimization of the normalized cut, Σ cut(A) / volume(A) over the clusters A.

The graph is coarsened to a few hundred nodes and partitioned with dense linear algebra, which has
no convergence failures. The partition is then refined node by node on the original graph.
"""

from functools import cached_property

import numpy as np
from scipy import linalg, sparse

from thesis_ml._core.jit import cached_njit
from thesis_ml.cluster._base import relabel_by_size
from thesis_ml.cluster._rce.estimator import RCE

_MIN_COARSE_NODES, _COARSE_NODES_PER_CLUSTER = 200, 5
# This fraction of the mean degree is added to each cut, or an outlier would be an optimal cluster.
_CUT_PENALTY_FRACTION = 0.1
_MAX_REFINEMENT_PASSES = 30


@cached_njit(nogil=True)
def _match_heavy_edges(
    indptr: np.ndarray, indices: np.ndarray, weights: np.ndarray, volumes: np.ndarray, n_pairs: int
) -> np.ndarray:
    """Greedily match at most `n_pairs` pairs of nodes; return each node's match, or the node.

    An edge is eligible if its normalized weight exceeds both 0.7 of the node's maximum and half
    the median of all nodes' maxima.
    """
    matches, normalized_weights = np.arange(len(volumes)), np.zeros(len(weights))
    max_weights = np.zeros(len(volumes))
    for i in range(len(volumes)):
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            if j != i:
                normalized_weights[edge] = weights[edge] * (1 / volumes[i] + 1 / volumes[j])
                max_weights[i] = max(max_weights[i], normalized_weights[edge])
    order: np.ndarray = np.argsort(-max_weights, kind="mergesort")
    min_weight = max_weights[order[len(order) // 2]] / 2
    for i in order:
        if matches[i] != i or n_pairs == 0:
            continue
        best_node, best_weight = i, max(0.7 * max_weights[i], min_weight)
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            if normalized_weights[edge] > best_weight and matches[j] == j:
                best_node, best_weight = j, normalized_weights[edge]
        if best_node != i:
            matches[i], matches[best_node] = best_node, i
            n_pairs -= 1
    return matches


@cached_njit(nogil=True)
def agglomerate_nodes(weights: np.ndarray, cut_penalty: float) -> np.ndarray:
    """Repeatedly merge the two clusters that reduce the normalized cut most, overwriting `weights`.

    Row k of the returned hierarchy holds the labels for k + 1 clusters.
    """
    n_nodes = len(weights)
    volumes, cuts = np.zeros(n_nodes), np.full(n_nodes, cut_penalty)
    for i in range(n_nodes):
        for j in range(n_nodes):
            volumes[i] += weights[i, j]
            cuts[i] += weights[i, j] if i != j else 0.0
    hierarchy = np.empty((n_nodes, n_nodes), np.int32)
    for node in range(n_nodes):
        hierarchy[n_nodes - 1, node] = node
    for level in range(n_nodes - 2, -1, -1):
        max_gain, target, source = -np.inf, 0, 0
        for i in range(n_nodes):
            for j in range(i if volumes[i] else 0):
                if weights[i, j] > 0:
                    merged_cut = cuts[i] + cuts[j] - 2 * weights[i, j] - cut_penalty
                    merged_cost = merged_cut / (volumes[i] + volumes[j])
                    gain = cuts[i] / volumes[i] + cuts[j] / volumes[j] - merged_cost
                    if gain > max_gain:
                        max_gain, target, source = gain, j, i
        cuts[target] += cuts[source] - 2 * weights[target, source] - cut_penalty
        volumes[target], volumes[source] = volumes[target] + volumes[source], 0.0
        for node in range(n_nodes):
            merged_weight = weights[target, node] + weights[source, node]
            weights[target, node] = weights[node, target] = merged_weight
            weights[node, source] = 0.0
            label = hierarchy[level + 1, node]
            hierarchy[level, node] = target if label == source else label
    return hierarchy


@cached_njit(nogil=True)
def refine_labels(
    indptr: np.ndarray,
    indices: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    cut_penalty: float,
) -> None:
    """Move single nodes between clusters, in place, while that reduces the normalized cut."""
    n_clusters = labels.max() + 1
    volumes, cuts = np.zeros(n_clusters), np.full(n_clusters, cut_penalty)
    # `links[c]` is the total weight from the current node to cluster c.
    sizes, links = np.zeros(n_clusters), np.zeros(n_clusters)
    for i in range(len(labels)):
        sizes[labels[i]] += 1
        for edge in range(indptr[i], indptr[i + 1]):
            volumes[labels[i]] += weights[edge]
            cuts[labels[i]] += weights[edge] if labels[indices[edge]] != labels[i] else 0.0
    for _ in range(_MAX_REFINEMENT_PASSES):
        has_changed = False
        for i in range(len(labels)):
            source, degree = labels[i], 0.0
            links[:] = 0.0
            for edge in range(indptr[i], indptr[i + 1]):
                degree += weights[edge]
                links[labels[indices[edge]]] += weights[edge]
            if sizes[source] == 1 or links[source] == degree or volumes[source] <= degree:
                continue
            source_cut = cuts[source] + 2 * links[source] - degree
            removal_delta = source_cut / (volumes[source] - degree) - cuts[source] / volumes[source]
            min_delta, target = -1e-15, source
            for c in range(n_clusters):
                if c != source and links[c] > 0:
                    new_cost = (cuts[c] - 2 * links[c] + degree) / (volumes[c] + degree)
                    delta = removal_delta + new_cost - cuts[c] / volumes[c]
                    if delta < min_delta:
                        min_delta, target = delta, c
            if target != source:
                cuts[source], cuts[target] = source_cut, cuts[target] - 2 * links[target] + degree
                volumes[source] -= degree
                volumes[target] += degree
                sizes[source] -= 1
                sizes[target] += 1
                labels[i], has_changed = target, True
        if not has_changed:
            return


def _contract_graph(graph: sparse.csr_array, labels: np.ndarray) -> sparse.csr_array:
    """Return the quotient graph, with one node per label."""
    membership = sparse.csr_array((np.ones(len(labels)), labels, np.arange(len(labels) + 1)))
    return (membership.T @ (graph @ membership)).tocsr()


def _get_csr_arrays(graph: sparse.csr_array) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    return graph.indptr.astype(np.intp), graph.indices.astype(np.intp), graph.data


class GraphPartitioner:
    """Partitions one connected graph into any number of clusters up to `max_clusters`."""

    def __init__(self, graph: sparse.csr_array, max_clusters: int) -> None:
        self._csr_arrays = _get_csr_arrays(graph)
        self._cut_penalty = _CUT_PENALTY_FRACTION * graph.sum() / graph.shape[0]
        self._fine_to_coarse = np.arange(graph.shape[0])
        max_nodes = max(_MIN_COARSE_NODES, _COARSE_NODES_PER_CLUSTER * max_clusters)
        while (n_nodes := graph.shape[0]) > max_nodes:
            volumes = graph.sum(axis=1)
            matches = _match_heavy_edges(*_get_csr_arrays(graph), volumes, n_nodes - max_nodes)
            _, labels = np.unique(np.minimum(matches, np.arange(n_nodes)), return_inverse=True)
            graph = _contract_graph(graph, labels)
            self._fine_to_coarse = labels[self._fine_to_coarse]
        self._coarse_weights = graph.toarray()
        self._n_eigenpairs = min(max_clusters + 1, graph.shape[0])

    @cached_property
    def _hierarchy(self) -> np.ndarray:
        return agglomerate_nodes(self._coarse_weights.copy(), self._cut_penalty)

    @cached_property
    def eigenpairs(self) -> tuple[np.ndarray, np.ndarray]:
        """The smallest eigenvalues of the coarse normalized Laplacian, and their eigenvectors."""
        scale = self._coarse_weights.sum(axis=1) ** -0.5
        laplacian = np.eye(len(scale)) - self._coarse_weights * scale * scale[:, None]
        eigenvalues, eigenvectors = linalg.eigh(laplacian, driver="evd")
        return eigenvalues[: self._n_eigenpairs], eigenvectors[:, : self._n_eigenpairs]

    def compute_agglomerative_labels(self, n_clusters: int) -> np.ndarray:
        """Partition the graph by greedy agglomeration."""
        return self._uncoarsen_labels(self._hierarchy[n_clusters - 1])

    def compute_spectral_labels(self, n_clusters: int, rng: np.random.Generator) -> np.ndarray:
        """Partition the graph by `RCE` on the row-normalized spectral embedding."""
        embedding = self.eigenpairs[1][:, :n_clusters]
        embedding = embedding / np.maximum(np.linalg.norm(embedding, axis=1, keepdims=True), 1e-150)
        coarse_labels = RCE(n_clusters, patience=10, random_state=rng).fit_predict(embedding)
        return self._uncoarsen_labels(coarse_labels)

    def _uncoarsen_labels(self, coarse_labels: np.ndarray) -> np.ndarray:
        labels = relabel_by_size(coarse_labels)[self._fine_to_coarse]
        refine_labels(*self._csr_arrays, labels, self._cut_penalty)
        return labels
