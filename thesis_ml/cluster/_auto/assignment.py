"""Extend a partition of the subsample to any rows, and flag outliers."""

from typing import NamedTuple

import numpy as np

from thesis_ml.cluster._auto.remote_groups import RemoteGroup
from thesis_ml.cluster._auto.subsample import Subsample
from thesis_ml.cluster._base import group_indices
from thesis_ml.cluster._graph.ball_index import BallIndex
from thesis_ml.cluster._graph.neighbors import CORE_RANK

# An outlier's core distance exceeds its cluster's median by this many robust standard deviations
# on a log scale, and by at least this ratio.
_OUTLIER_DEVIATIONS, _MIN_OUTLIER_RATIO = 3.5, 2.0
_QUERY_CHUNK_SIZE = 100_000


class Assignment(NamedTuple):
    """One entry per row."""

    labels: np.ndarray
    is_outlier: np.ndarray
    strengths: np.ndarray


class RowAssigner:
    """Labels a row like its nearest row in `sample`, unless it is in one of the remote `groups`."""

    def __init__(self, sample: Subsample, labels: np.ndarray, groups: list[RemoteGroup]) -> None:
        self._sample, self._groups = sample, groups
        self.n_clusters = int(labels.max()) + 1 + len(groups)
        # A training row is its own first neighbor.
        self._n_neighbors = min(CORE_RANK + 1, len(sample.points))
        distances, _ = BallIndex(sample.points).query_rows(sample.points, self._n_neighbors)
        log_cores = np.log(np.maximum(distances[:, -1], 1e-6 * distances.max() or 1e-6))
        # Estimate the standard deviation from the lower half, which outliers do not affect.
        lower, median = np.transpose(
            [np.quantile(log_cores[rows], [0.16, 0.5]) for rows in group_indices(labels)]
        )
        margins = np.maximum(_OUTLIER_DEVIATIONS * (median - lower), np.log(_MIN_OUTLIER_RATIO))
        self._median_cores, self._max_cores = np.exp(median), np.exp(median + margins)
        # Duplicates beyond `_n_neighbors` change no core distance, and slow the search.
        repeats = np.minimum(sample.counts, self._n_neighbors)
        references = np.arange(len(repeats)).repeat(repeats)
        self._reference_labels = labels[references]
        self._index = BallIndex(sample.unique_points[references])

    def assign_rows(self, X: np.ndarray) -> Assignment:
        """Return each row's label, whether it is an outlier, and its membership strength."""
        chunks = np.split(X, range(_QUERY_CHUNK_SIZE, len(X), _QUERY_CHUNK_SIZE))
        return Assignment(*map(np.concatenate, zip(*map(self._assign_chunk, chunks), strict=True)))

    def _assign_chunk(self, X: np.ndarray) -> Assignment:
        distances, neighbors = self._index.query_rows(self._sample.transform(X), self._n_neighbors)
        neighbor_labels, cores = self._reference_labels[neighbors], distances[:, -1]
        labels = neighbor_labels[:, 0].copy()
        is_outlier, median_cores = cores > self._max_cores[labels], self._median_cores[labels]
        strengths = np.mean(neighbor_labels == labels[:, None], axis=1)
        strengths *= median_cores / np.maximum(cores, median_cores)
        for label, group in enumerate(self._groups, self.n_clusters - len(self._groups)):
            radii = group.compute_distances(X)
            is_member = radii <= group.boundary
            labels[is_member], strengths[is_member] = label, 1.0
            is_outlier[is_member] = radii[is_member] > _MIN_OUTLIER_RATIO * group.radius
        return Assignment(labels, is_outlier, strengths)
