"""A test for a density valley between each pair of adjacent clusters.

Each row of a pair gets a *margin*: how much nearer it is to one cluster than to the other. If the
pair is two parts of one cluster, the histogram of the margins is unimodal. The statistic is a
z-score of the deepest valley in that histogram.
"""

import math

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.cluster._base import group_indices
from thesis_ml.cluster._graph.neighbors import CORE_RANK

MIN_SEPARATION = 2.7
"""Above this statistic, a valley is significant."""
# The null hypothesis allows a valley of this fraction of the lower peak. Otherwise any negligible
# dip would be significant in a large sample.
_NULL_DEPTH = 0.7
# Bin widths and centers, in units of the distance between the two clusters' median margins.
_BIN_WIDTHS, _BIN_CENTERS = (0.125, 0.25, 0.5), np.linspace(-0.25, 1.25, 31)
_N_ADJACENT_CLUSTERS = 2


@cached_njit(nogil=True, fastmath={"contract"})
def _compute_cluster_distances(columns: np.ndarray, labels: np.ndarray, out: np.ndarray) -> None:
    """Set ``out[i, c]`` to the mean distance from row i to its nearest other rows of cluster c."""
    n_rows, n_clusters = out.shape
    squared, nearest = np.empty(n_rows), np.empty((n_clusters, CORE_RANK))
    for i in range(n_rows):
        for j in range(n_rows):
            squared[j] = 0.0
        for feature in range(len(columns)):
            values, coordinate = columns[feature], columns[feature, i]
            for j in range(n_rows):
                squared[j] += (values[j] - coordinate) ** 2
        squared[i] = np.inf
        nearest[:] = np.inf
        for j in range(n_rows):
            c, rank = np.uintp(labels[j]), CORE_RANK - 1
            if squared[j] < nearest[c, rank]:
                while rank and nearest[c, rank - 1] > squared[j]:
                    nearest[c, rank] = nearest[c, rank - 1]
                    rank -= 1
                nearest[c, rank] = squared[j]
        for cluster in range(n_clusters):
            total, count = 0.0, 0
            while count < CORE_RANK and nearest[cluster, count] < np.inf:
                total += math.sqrt(nearest[cluster, count])
                count += 1
            out[i, cluster] = total / max(count, 1)


def compute_valley_statistic(lower: np.ndarray, upper: np.ndarray) -> float:
    """Return the z-score of the deepest histogram valley between the medians of two samples."""
    start, span = np.median(lower), np.median(upper) - np.median(lower)
    if span <= 0:
        return 0.0
    values, half_widths = np.sort(np.r_[lower, upper]), np.array(_BIN_WIDTHS)[:, None] / 2
    counts = values.searchsorted(start + span * (_BIN_CENTERS + half_widths), "right")
    counts -= values.searchsorted(start + span * (_BIN_CENTERS - half_widths))
    peaks = np.minimum(
        np.maximum.accumulate(counts, axis=1),
        np.maximum.accumulate(counts[:, ::-1], axis=1)[:, ::-1],
    )
    # Anscombe's transform, 2√(count + 3/8), gives a Poisson count unit variance.
    z_scores = math.sqrt(2) * (np.sqrt(_NULL_DEPTH * peaks + 3 / 8) - np.sqrt(counts + 3 / 8))
    return float(z_scores[:, np.abs(_BIN_CENTERS - 0.5) < 0.51].max())


class SeparationTest:
    """Tests partitions of `points`, given the edges of a connected neighbor graph."""

    def __init__(self, points: np.ndarray, sources: np.ndarray, targets: np.ndarray) -> None:
        self._points, self._sources, self._targets = points, sources, targets

    def _list_adjacent_pairs(self, labels: np.ndarray) -> set[tuple[int, int]]:
        """Pair each cluster with those to which it has the most edges."""
        k = labels.max() + 1
        counts = np.bincount(labels[self._sources] * k + labels[self._targets], minlength=k * k)
        counts = counts.reshape(k, k) + counts.reshape(k, k).T
        np.fill_diagonal(counts, 0)
        strongest = np.argsort(-counts, axis=1, kind="stable")[:, :_N_ADJACENT_CLUSTERS]
        return {(min(a, b), max(a, b)) for a in range(k) for b in strongest[a] if counts[a, b]}

    def compute_cut_fraction(self, labels: np.ndarray) -> float:
        """Return the fraction of the edges that join different clusters."""
        return float(np.mean(labels[self._sources] != labels[self._targets]))

    def compute_separation(self, labels: np.ndarray) -> float:
        """Return the statistic of the least separated pair, with margins from nearest neighbors."""
        distances, rows = np.empty((len(labels), labels.max() + 1)), group_indices(labels)
        _compute_cluster_distances(self._points.T.copy(), labels, distances)
        return min(
            compute_valley_statistic(
                *(distances[rows[c], a] - distances[rows[c], b] for c in (a, b))
            )
            for a, b in self._list_adjacent_pairs(labels)
        )

    def compute_linear_separation(self, labels: np.ndarray) -> float:
        """Like `compute_separation`, with margins from Fisher's linear discriminant.

        It detects narrower valleys, but overfits in many dimensions and splits a ring.
        """
        clusters, statistics = [self._points[rows] for rows in group_indices(labels)], []
        for a, b in self._list_adjacent_pairs(labels):
            lower, upper = clusters[a], clusters[b]
            residuals = np.vstack([lower - lower.mean(axis=0), upper - upper.mean(axis=0)])
            offset = upper.mean(axis=0) - lower.mean(axis=0)
            direction = np.linalg.lstsq(residuals.T @ residuals, offset)[0]
            statistics.append(compute_valley_statistic(lower @ direction, upper @ direction))
        return min(statistics)
