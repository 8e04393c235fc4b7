"""Minimum spanning trees of point sets, and single-linkage clustering with a minimum size.

SciPy's `minimum_spanning_tree` takes the distance matrix, which is 800 MB for 10,000 points.
"""

from typing import NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit


class SpanningTree(NamedTuple):
    """A tree rooted at node 0."""

    order: np.ndarray
    """The nodes in topological order: each follows its parent."""
    parents: np.ndarray
    lengths: np.ndarray
    """The length of the edge from each node to its parent."""


@cached_njit(nogil=True)
def _run_prim(columns: np.ndarray, squared_cores: np.ndarray, tree: SpanningTree) -> None:
    """Fill `tree` by Prim's algorithm, overwriting `columns` and `squared_cores`.

    The unvisited nodes are kept at the front of all arrays, so that the inner loops vectorize.
    """
    order, parents, lengths = tree
    n_unvisited = len(squared_cores)
    nodes, predecessors = np.arange(n_unvisited), np.zeros(n_unvisited, np.intp)
    keys, squared_distances = np.full(n_unvisited, np.inf), np.zeros(n_unvisited)
    keys[0], index = 0.0, 0
    for step in range(len(order)):
        node, squared_core = nodes[index], squared_cores[index]
        order[step], parents[node], lengths[node] = node, predecessors[index], np.sqrt(keys[index])
        n_unvisited -= 1
        nodes[index], predecessors[index] = nodes[n_unvisited], predecessors[n_unvisited]
        keys[index], squared_cores[index] = keys[n_unvisited], squared_cores[n_unvisited]
        for j in range(n_unvisited):
            squared_distances[j] = 0.0
        for column in range(len(columns)):
            values = columns[column]
            coordinate, values[index] = values[index], values[n_unvisited]
            for j in range(n_unvisited):
                squared_distances[j] += (values[j] - coordinate) ** 2
        for j in range(n_unvisited):
            # Core distances cause many ties, which the Euclidean distance breaks.
            reachability = max(squared_distances[j], max(squared_core, squared_cores[j]))
            key = reachability + 1e-9 * squared_distances[j]
            predecessors[j] = node if key < keys[j] else predecessors[j]
            keys[j] = min(key, keys[j])
        min_key = np.inf
        for j in range(n_unvisited):
            if keys[j] < min_key:
                min_key, index = keys[j], j


def build_spanning_tree(X: np.ndarray, core_distances: np.ndarray | float = 0.0) -> SpanningTree:
    """Return the minimum spanning tree under the mutual reachability distance.

    That is the maximum of the Euclidean distance and the `core_distances` of both endpoints.
    """
    tree = SpanningTree(np.zeros(len(X), np.intp), np.zeros(len(X), np.intp), np.zeros(len(X)))
    _run_prim(X.T.copy(), np.full(len(X), core_distances) ** 2, tree)
    return tree


@cached_njit(nogil=True)
def cut_tree(tree: SpanningTree, n_clusters: int, min_size: int) -> np.ndarray:
    """Repeatedly remove the longest edge that leaves at least `min_size` nodes on each side.

    The returned labels have fewer than `n_clusters` values if no such edge remains.
    """
    order, parents, lengths = tree
    labels, subtree_sizes = np.zeros(len(order), np.intp), np.zeros(len(order), np.intp)
    sizes = np.zeros(n_clusters, np.intp)
    sizes[0] = len(order)
    for new_label in range(1, n_clusters):
        subtree_sizes[:] = 1
        for node in order[:0:-1]:
            if labels[node] == labels[parents[node]]:
                subtree_sizes[parents[node]] += subtree_sizes[node]
        new_root, max_length = -1, -1.0
        for node in order[1:]:
            smaller_size = min(subtree_sizes[node], sizes[labels[node]] - subtree_sizes[node])
            if smaller_size >= min_size and lengths[node] > max_length:
                new_root, max_length = node, lengths[node]
        if new_root < 0:
            break
        old_label, labels[new_root] = labels[new_root], new_label
        sizes[old_label] -= subtree_sizes[new_root]
        sizes[new_label] = subtree_sizes[new_root]
        for node in order[1:]:
            if labels[node] == old_label and labels[parents[node]] == new_label:
                labels[node] = new_label
    return labels
