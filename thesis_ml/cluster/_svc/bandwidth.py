"""The default bandwidth: the median neighbor distance in a sample that resolves the clusters."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from thesis_ml.cluster._graph.neighbors import NeighborIndex, compute_kth_distances

_RANK = 7
_MIN_SAMPLE_SIZE, _MAX_SAMPLE_SIZE = 1000, 20_000
# With fewer sampled rows in a cluster, their neighbors of `_RANK` would be in other clusters.
_MIN_ROWS_PER_COMPONENT = 20
# In units of the median neighbor distance. Longer edges would connect clusters through noise.
_MAX_EDGE_LENGTH = 2


def estimate_bandwidth(rows: np.ndarray) -> float:
    """Return the median k-th neighbor distance in a sample of the unique `rows`."""
    if len(rows) < 2:
        return 1.0
    # A random sample with a fixed seed, because a strided sample of a regular grid would alias.
    shuffled = rows[np.random.default_rng(0).permutation(len(rows))[:_MAX_SAMPLE_SIZE]]
    sample = shuffled[: _select_sample_size(shuffled)]
    rank = max(min(_RANK, len(rows) // 4), 1)
    return float(np.median(compute_kth_distances(sample - np.median(sample, axis=0), rank))) or 1.0


def _select_sample_size(rows: np.ndarray) -> int:
    """Return a size at which the median row's component of the neighbor graph is well sampled."""
    if len(rows) <= _MIN_SAMPLE_SIZE:
        return len(rows)
    distances, neighbors = NeighborIndex(rows - np.median(rows, axis=0)).query_self(_RANK)
    is_short = distances <= _MAX_EDGE_LENGTH * np.median(distances[:, -1])
    edges = is_short.nonzero()[0], neighbors[is_short]
    adjacency = sparse.coo_array((np.ones(is_short.sum()), edges), (len(rows), len(rows)))
    labels = connected_components(adjacency, directed=False)[1]
    sizes = np.bincount(labels)[labels]
    # Smaller components are noise. At least half of the rows keep all edges, and are not in one.
    median_size = np.median(sizes[sizes > _RANK])
    return max(int(_MIN_ROWS_PER_COMPONENT * len(rows) / median_size), _MIN_SAMPLE_SIZE)
