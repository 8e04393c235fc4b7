"""The internal validity index by which `AutoClustering` ranks partitions."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from thesis_ml.cluster._graph.neighbors import NeighborGraph

MIN_CLUSTER_SIZE = 3
"""A smaller cluster is treated as outliers, and its gap does not count."""
SCORE_WEIGHTS = {"balance": 1.0, "prominence": 0.5, "gaps": 0.4, "realism": 0.7}
_N_NEIGHBORS = 30
# Ratios of a gap to the longest internal edge: at which `gaps` saturates, and for `isolated`.
_SATURATING_GAP_RATIO, _ISOLATING_GAP_RATIO = 1.35, 2.0


class PartitionScores(NamedTuple):
    """The terms of the score, which are also columns of ``AutoClustering.candidates_``."""

    balance: float
    """The entropy of the cluster sizes, in nats."""
    prominence: float
    """The excess mass above each cluster's highest saddle density, as a fraction of the rows."""
    gaps: float
    """The mean over clusters of the log ratio of gap to longest internal edge, scaled to [0, 1]."""
    realism: float
    """The goodness of fit of a Gaussian mixture, in [0, 1]; 0 for other methods."""
    isolated: bool
    """Whether every gap is at least twice the longest internal edge of any cluster."""

    @property
    def total(self) -> float:
        """The weighted sum of the terms."""
        return sum(weight * getattr(self, name) for name, weight in SCORE_WEIGHTS.items())


class PartitionScorer:
    """Scores partitions of the nodes of one graph."""

    def __init__(self, graph: NeighborGraph) -> None:
        core_distances = self._core_distances = graph.core_distances
        self._tree = graph.euclidean_tree
        self._sources, self._targets, lengths = graph.list_edges(_N_NEIGHBORS)
        max_cores = np.maximum(core_distances[self._sources], core_distances[self._targets])
        self._reachabilities = np.maximum(lengths, max_cores)

    def _compute_excess_mass(self, labels: np.ndarray) -> np.ndarray:
        """Return each cluster's mass above the density of its highest saddle to another cluster."""
        saddles = _find_min_cut_edges(labels, self._sources, self._targets, self._reachabilities)
        return np.bincount(labels, np.maximum(1 - (self._core_distances / saddles[labels]) ** 2, 0))

    def measure_tree_edges(self, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return each cluster's gap (its shortest external tree edge) and longest internal edge.

        The second is at least the median edge length, so it is defined for a single row too.
        """
        _, parents, lengths = self._tree
        gaps = _find_min_cut_edges(labels, np.arange(len(labels)), parents, lengths)
        is_internal = labels == labels[parents]
        max_internal = np.full(len(gaps), np.median(lengths))
        np.maximum.at(max_internal, labels[is_internal], lengths[is_internal])
        return gaps, max_internal

    def score_partition(self, labels: np.ndarray, realism: float = 0.0) -> PartitionScores:
        """Compute all terms except `realism`, which depends on the method."""
        gaps, max_internal = self.measure_tree_edges(labels)
        sizes = np.bincount(labels)
        gaps = np.where(sizes < MIN_CLUSTER_SIZE, max_internal, gaps)
        gap_scores = np.log(gaps / max_internal) / math.log(_SATURATING_GAP_RATIO)
        return PartitionScores(
            balance=float(entr(sizes / len(labels)).sum()),
            prominence=float(self._compute_excess_mass(labels).sum() / len(labels)),
            gaps=float(np.clip(gap_scores, 0, 1).mean()),
            realism=realism,
            isolated=bool(gaps.min() >= _ISOLATING_GAP_RATIO * max_internal.max()),
        )


def _find_min_cut_edges(
    labels: np.ndarray, sources: np.ndarray, targets: np.ndarray, lengths: np.ndarray
) -> np.ndarray:
    """Return, for each cluster, the minimum length of the edges with exactly one endpoint in it."""
    cut_edges = np.flatnonzero(labels[sources] != labels[targets])
    min_lengths = np.full(labels.max() + 1, np.inf)
    for endpoints in (sources, targets):
        np.minimum.at(min_lengths, labels[endpoints[cut_edges]], lengths[cut_edges])
    return min_lengths
