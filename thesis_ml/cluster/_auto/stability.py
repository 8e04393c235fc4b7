"""The stability of each cluster under resampling."""

from collections.abc import Callable

import numpy as np
from sklearn.metrics.cluster import contingency_matrix

_N_RESAMPLES = 10
# A resample has about this many rows at most, but at least half of each small cluster.
_MAX_ROWS, _MIN_ROWS_PER_CLUSTER = 1000, 20


def estimate_stability(
    clusters: list[np.ndarray],
    sizes: np.ndarray,
    fit_labels: Callable[[np.ndarray], np.ndarray],
    rng: np.random.Generator,
) -> np.ndarray:
    """Return each cluster's mean Jaccard index with its best match in `fit_labels` of a resample.

    `clusters` holds a random subset of the rows of each cluster, and `sizes` their full sizes.
    """
    if len(clusters) == 1:
        return np.ones(1)
    quotas = np.maximum(sizes * _MAX_ROWS // sizes.sum(), _MIN_ROWS_PER_CLUSTER)
    counts = np.minimum(quotas, [(len(rows) + 1) // 2 for rows in clusters])
    labels, total = np.arange(len(clusters)).repeat(counts), np.zeros(len(clusters))
    for _ in range(_N_RESAMPLES):
        X = np.vstack(
            [
                rng.choice(rows, count, replace=False)
                for rows, count in zip(clusters, counts, strict=True)
            ]
        )
        overlaps = contingency_matrix(labels, fit_labels(X))
        total += (overlaps / (counts[:, None] + overlaps.sum(axis=0) - overlaps)).max(axis=1)
    return total / _N_RESAMPLES
