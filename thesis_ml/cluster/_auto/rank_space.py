"""Partitions of the ranks of the columns, for tables whose clusters overlap in many dimensions.

Ranks remove the influence of skewed columns, outliers and rare values on distances.
"""

from contextlib import suppress
from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata
from sklearn.metrics import euclidean_distances

from thesis_ml.cluster._auto.dequantization import DequantizedSample, estimate_quantization
from thesis_ml.cluster._auto.subsample import MAX_FEATURES, fit_principal_axes
from thesis_ml.cluster._base import TooFewRowsError
from thesis_ml.cluster._graph.neighbors import NeighborGraph
from thesis_ml.cluster._graph.normalized_cut import GraphPartitioner
from thesis_ml.cluster._rce.estimator import RCE

_N_CUT_NEIGHBORS = 10
_CUT_WEIGHT = _SILHOUETTE_WEIGHT = 2.0


class RankCandidate(NamedTuple):
    """A partition of `Subsample.points`, and its cohesion."""

    method: str
    labels: np.ndarray
    cohesion: float


class RankSpace:
    """Generates and scores partitions of `sample` into any k up to `max_clusters`."""

    def __init__(
        self, sample: DequantizedSample, max_clusters: int, rng: np.random.Generator
    ) -> None:
        self._inverse, self._rng = sample.inverse, rng
        # A column without ties keeps its standard deviation, so the user's scaling still counts.
        ranks = rankdata(sample.rows, axis=0) / len(sample.rows) * 12**0.5 * sample.rows.std(axis=0)
        scales, noise, is_coarse = estimate_quantization(ranks, len(sample.indices), rng)
        points = ranks * scales + noise * is_coarse
        points = (points - points.mean(axis=0)) / points.std(axis=0).max()
        if points.shape[1] > MAX_FEATURES:
            points = points @ fit_principal_axes(points)
        self._points = np.ascontiguousarray(points)
        graph = NeighborGraph(self._points)
        affinity = graph.build_gaussian_affinity(20, bandwidth_rank=7)
        self._partitioner = GraphPartitioner(affinity, max_clusters)
        self._sources, self._targets, _ = graph.list_edges(_N_CUT_NEIGHBORS)
        self._distances = euclidean_distances(points.astype(np.float32))

    def generate_candidates(self, k: int) -> list[RankCandidate]:
        """Return the k-means and spectral partitions that have `k` clusters."""
        partitions = {}
        with suppress(TooFewRowsError):
            model = RCE(k, patience=20, random_state=self._rng)
            partitions["centroids of ranks"] = model.fit_predict(self._points)[self._inverse]
            labels = self._partitioner.compute_spectral_labels(k, self._rng)
            partitions["spectral on ranks"] = labels[self._inverse]
        return [
            RankCandidate(method, labels, self.compute_cohesion(labels))
            for method, labels in partitions.items()
            if len(np.unique(labels)) == k
        ]

    def compute_cohesion(self, labels: np.ndarray) -> float:
        """Return the sum of a modularity of the neighbor graph and the weighted mean silhouette.

        The first compares the fraction of cut edges with the fraction that chance would cut.
        """
        sizes, rows = np.bincount(labels), np.arange(len(labels))
        expected_cut = 1 - np.sum((sizes / len(labels)) ** 2)
        cut = np.mean(labels[self._sources] != labels[self._targets])
        # Unlike `silhouette_score`, this reuses one distance matrix in a single matrix product.
        totals = self._distances @ np.eye(len(sizes), dtype=np.float32)[labels]
        own = totals[rows, labels] / np.maximum(sizes[labels] - 1, 1)
        totals[rows, labels] = np.inf
        other = (totals / sizes).min(axis=1)
        silhouette = np.mean((other - own) / np.maximum(np.maximum(own, other), 1e-30))
        return float(expected_cut - _CUT_WEIGHT * cut + _SILHOUETTE_WEIGHT * silhouette)
