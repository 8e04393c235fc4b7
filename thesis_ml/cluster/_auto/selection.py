"""Select a partition, and the number of clusters unless it is given."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import expit

from thesis_ml.cluster._auto.candidates import Candidate, CandidateGenerator
from thesis_ml.cluster._auto.dequantization import DequantizedSample, has_associated_binary_column
from thesis_ml.cluster._auto.model_selection import (
    MAX_SELECTED_CLUSTERS,
    MIN_GOODNESS_OF_FIT,
    MIN_ROWS_PER_CLUSTER,
    propose_cluster_count,
)
from thesis_ml.cluster._auto.null_models import RING_MODEL, find_null_model, is_gaussian
from thesis_ml.cluster._auto.rank_space import RankCandidate, RankSpace
from thesis_ml.cluster._auto.separation import MIN_SEPARATION, SeparationTest
from thesis_ml.cluster._base import group_indices
from thesis_ml.cluster._graph.normalized_cut import GraphPartitioner

SMALL_SAMPLE_ROWS = 2000
"""The size of the subsample of a table with many features and few clusters."""
MAX_SHAPE_FEATURES = 3
# Data are low-dimensional if `MAX_SHAPE_FEATURES` principal components have this much variance.
_MIN_EXPLAINED_VARIANCE = 0.9
# With fewer rows, no valley is significant and every null model fits.
_MIN_ROWS_FOR_TESTS = 50
# An unseparated partition is preferred to a coarser, separated one above this statistic.
_MIN_WEAK_SEPARATION = 2.0
# Chance does not reach this statistic, even in a partition that was selected for its gaps.
_CLEAR_SEPARATION = 5.0
# Up to this intrinsic dimension, a finer partition must keep this fraction of the separation.
_MAX_SHAPE_DIMENSION, _MIN_REFINEMENT_RATIO = 3.5, 0.7
# The goodness of fit with which a mixture overrules clear valleys.
_CLEAR_GOODNESS_OF_FIT = 0.8
_MAX_SHORTCUT_CLUSTERS, _MAX_SHORTCUT_CUT, _EIGENVALUE_OFFSET = 30, 0.01, 0.005
_MIN_ISOLATED_ROWS, _MIN_ROWS_PER_FEATURE, _MAX_RING_ARCS = 8, 25, 3
_SCANNED_COUNTS, _RANK_COUNTS = range(2, 9), (*range(2, 13), 15, 20)
_N_COMPONENT_NEIGHBORS = 10


@dataclass
class Selection:
    """The selected partition of `Subsample.points`, and the evidence for it."""

    labels: np.ndarray
    method: str
    reason: str
    candidates: dict[int, list[Candidate]] = field(default_factory=dict)
    """For each k that was evaluated, its candidates, best first."""
    rank_candidates: list[RankCandidate] = field(default_factory=list)
    separations: dict[int, float] = field(default_factory=dict)
    """For each k that was tested, the separation statistic of its best candidate."""

    def compute_supports(self) -> dict[int, float]:
        """Weight the selected k by 1, and any other by a logistic function of its separation."""
        supports = {k: float(expit(2 * (z - MIN_SEPARATION))) for k, z in self.separations.items()}
        if supports:
            supports[1] = 1 - max(supports.values())
        return {k: support / 2 for k, support in supports.items()} | {self.labels.max() + 1: 1.0}


def select_partition(
    sample: DequantizedSample, n_clusters: int | None, rng: np.random.Generator
) -> Selection:
    """Partition `sample` into `n_clusters` clusters, or into as many as it shows if None."""
    n_unique = len(sample.unique_points)
    max_clusters = n_clusters or min(
        MAX_SELECTED_CLUSTERS, len(sample.points) // MIN_ROWS_PER_CLUSTER, n_unique
    )
    if max_clusters <= 1 or n_clusters == n_unique:
        reason = "The number of clusters leaves no choice."
        if n_clusters is None:
            reason = "There are too few distinct rows to show any clusters."
        return Selection(sample.inverse % (n_clusters or 1), "none needed", reason)
    selector = PartitionSelector(sample, max_clusters, rng)
    return selector.select_for_count(n_clusters) if n_clusters else selector.select_with_count()


class PartitionSelector:
    """Generates and tests candidates on demand, and keeps them as evidence."""

    def __init__(
        self, sample: DequantizedSample, max_clusters: int, rng: np.random.Generator
    ) -> None:
        self._sample, self._max_clusters, self._rng = sample, max_clusters, rng
        self._generator = CandidateGenerator(sample, max_clusters, rng)
        sources, targets, _ = self._generator.graph.list_edges(_N_COMPONENT_NEIGHBORS)
        self._test = SeparationTest(sample.smooth_points, sources, targets)
        self._candidates: dict[int, list[Candidate]] = {}
        self._rank_candidates: list[RankCandidate] = []
        self._separations: dict[int, float] = {}

    @cached_property
    def _is_high_dimensional(self) -> bool:
        points = self._sample.points
        variances = np.linalg.eigvalsh(np.atleast_2d(np.cov(points.T)))
        return bool(
            variances[-MAX_SHAPE_FEATURES:].sum() < _MIN_EXPLAINED_VARIANCE * variances.sum()
        )

    @cached_property
    def _is_shape(self) -> bool:
        return self._generator.graph.estimate_dimension() <= _MAX_SHAPE_DIMENSION

    @property
    def _uses_ranks(self) -> bool:
        # A larger sample was drawn for its many clusters, and its distance matrix is too large.
        return self._is_high_dimensional and len(self._sample.points) <= SMALL_SAMPLE_ROWS

    def _make_selection(self, winner: Candidate | RankCandidate | None, reason: str) -> Selection:
        """Return `winner` with the evidence so far; None means a single cluster."""
        labels = winner.labels if winner else np.zeros(len(self._sample.points), np.intp)
        method = winner.method if winner else "none needed"
        evidence = self._candidates, self._rank_candidates, self._separations
        return Selection(labels, method, reason, *evidence)

    def _compute_separation(self, k: int) -> float:
        """Test the best candidate for `k`, generating graph partitions if there is none yet."""
        if k not in self._candidates:
            self._candidates[k] = self._generator.generate_graph_candidates(k)
        if k not in self._separations:
            self._separations[k] = self._test.compute_separation(self._candidates[k][0].labels)
        return self._separations[k]

    def _is_separated(self, k: int) -> bool:
        separation = self._compute_separation(k)
        if separation > MIN_SEPARATION or self._is_isolated(k):
            return True
        # The linear test decides a near miss, unless it has too few rows or could split a ring.
        n_rows, n_features = self._sample.points.shape
        return (
            separation > _MIN_WEAK_SEPARATION
            and not self._is_shape
            and n_rows >= _MIN_ROWS_PER_FEATURE * n_features
            and self._compute_linear_separation(k) > MIN_SEPARATION
        )

    def _is_isolated(self, k: int) -> bool:
        """Test for wide gaps, since a small cluster cannot make a valley significant."""
        _, labels, scores = self._candidates[k][0]
        return scores.isolated and int(np.bincount(labels).min()) >= _MIN_ISOLATED_ROWS

    def _fits_mixture(self, k: int, threshold: float = MIN_GOODNESS_OF_FIT) -> bool:
        return any(c.scores.realism > threshold for c in self._candidates[k])

    def select_for_count(self, k: int) -> Selection:
        """Select a partition into `k` clusters."""
        candidates = self._candidates[k] = self._generator.generate_candidates(k)
        best = candidates[0]
        is_clear = best.scores.isolated or best.scores.realism > MIN_GOODNESS_OF_FIT
        if is_clear or not self._uses_ranks or self._is_separated(k):
            return self._make_selection(best, "")
        space = RankSpace(self._sample, k, self._rng)
        self._rank_candidates += space.generate_candidates(k)
        self._rank_candidates += [
            RankCandidate(method, labels, space.compute_cohesion(labels))
            for method, labels, _ in candidates
        ]
        winner = max(self._rank_candidates, key=lambda candidate: candidate.cohesion)
        return self._make_selection(winner, "No density valley separates all the clusters.")

    def select_with_count(self) -> Selection:
        """Select the number of clusters, and a partition."""
        components = self._generator.graph.label_components(_N_COMPONENT_NEIGHBORS)
        components = np.unique(components[self._sample.inverse], return_inverse=True)[1]
        if (n_components := int(components.max()) + 1) > MAX_SELECTED_CLUSTERS:
            reason = f"The neighbour graph has {n_components} connected components."
            return Selection(components, "connected components", reason)

        if gaussian_candidate := self._find_gaussian_clusters():
            reason = "Density valleys separate the clusters, and each of them is Gaussian."
            return self._make_selection(gaussian_candidate, reason)
        k, self._candidates, reason = propose_cluster_count(
            self._generator, self._max_clusters, self._rng
        )
        if len(self._sample.points) < _MIN_ROWS_FOR_TESTS:
            return self._make_selection(self._candidates[k][0] if k > 1 else None, reason)

        separated_k = self._find_separated_count(k, n_components)
        if model := self._find_null_model(separated_k):
            reason = f"No density valley divides the rows, and they fit {model}."
            return self._make_selection(None, reason)
        if separated_k >= k or not self._is_plausible(k, separated_k):
            k, reason = separated_k, "Density valleys separate all adjacent clusters."
        if self._uses_ranks and not (separated_k > 1 and self._fits_mixture(k)):
            k = separated_k
            if winner := self._find_better_rank_candidate(k):
                reason = (
                    "The rows fit no model of a single cluster, but the clusters overlap, "
                    "so their number is uncertain."
                )
                return self._make_selection(winner, reason)
        if k == 1:
            return self._make_selection(None, "No density valley divides the rows.")
        return self._make_selection(self._candidates[k][0], reason)

    def _find_gaussian_clusters(self) -> Candidate | None:
        """Return one small graph's partition at its largest eigengap, if nothing can improve it."""
        max_clusters = min(self._max_clusters, _MAX_SHORTCUT_CLUSTERS)
        affinity = self._generator.graph.build_gaussian_affinity(20, bandwidth_rank=7)
        partitioner = GraphPartitioner(affinity, max_clusters)
        eigengaps = np.diff(np.log(partitioner.eigenpairs[0] + _EIGENVALUE_OFFSET))
        k = 1 + int(eigengaps.argmax())
        if not 1 < k < max_clusters:
            return None
        labels, finer_labels = (
            partitioner.compute_agglomerative_labels(count)[self._sample.inverse]
            for count in (k, k + 1)
        )
        clusters = [self._sample.smooth_points[rows] for rows in group_indices(labels)]
        if (
            len(np.unique(finer_labels)) != k + 1
            or len(clusters) != k
            or self._test.compute_cut_fraction(labels) > _MAX_SHORTCUT_CUT
            or not all(is_gaussian(points, self._rng) for points in clusters)
            or (separation := self._test.compute_separation(labels)) < _CLEAR_SEPARATION
            or self._test.compute_separation(finer_labels) > _MIN_WEAK_SEPARATION
        ):
            return None
        scores = self._generator.scorer.score_partition(labels)
        self._candidates[k] = [Candidate("merging close neighbours", labels, scores)]
        self._separations[k] = separation
        return self._candidates[k][0]

    def _find_separated_count(self, proposed_k: int, n_components: int) -> int:
        """Return the largest k whose valleys are significant and not much weaker than coarser ones.

        Curves and surfaces have gaps by chance, but these are shallower than real ones.
        """
        counts = {*self._candidates, *_SCANNED_COUNTS, n_components}
        counts &= set(range(2, self._max_clusters + 1))
        coarser_counts = sorted((k for k in counts if k <= proposed_k), reverse=True)
        k = next(filter(self._is_separated, coarser_counts), 1)
        min_separation = self._is_shape * _MIN_REFINEMENT_RATIO * self._separations.get(k, 0)
        for finer_k in range(max(k, proposed_k) + 1, self._max_clusters + 1):
            if (
                (finer_k <= k + 2 or finer_k in self._candidates or finer_k == n_components)
                and self._is_separated(finer_k)
                and (self._separations[finer_k] > min_separation or self._is_isolated(finer_k))
            ):
                k = finer_k
        return k

    def _compute_linear_separation(self, k: int) -> float:
        return self._test.compute_linear_separation(self._candidates[k][0].labels)

    def _find_null_model(self, separated_k: int) -> str | None:
        """Return a single-cluster model that fits, unless the valleys of `separated_k` refute it."""
        is_confirmed = False
        if separated_k > 1:
            if self._separations[separated_k] > _CLEAR_SEPARATION or self._is_isolated(separated_k):
                return None
            # Chance gaps are not straight.
            is_confirmed = self._compute_linear_separation(separated_k) > _MIN_WEAK_SEPARATION
        if has_associated_binary_column(self._sample.rows):
            return None
        model = find_null_model(self._sample.smooth_rows, self._rng)
        # Halves and thirds of a ring have valleys in their projections; shorter arcs do not.
        if model == RING_MODEL and separated_k <= _MAX_RING_ARCS:
            return model
        return None if is_confirmed else model

    def _is_plausible(self, k: int, separated_k: int) -> bool:
        """Test whether weaker evidence supports `k` clusters, though only `separated_k` are clear."""
        if separated_k > 1 and self._compute_separation(k) > _MIN_WEAK_SEPARATION:
            return True
        # A mixture also fits a curved cluster roughly, so it must fit well to split a clear one.
        is_clear = self._separations.get(separated_k, 0) > _CLEAR_SEPARATION
        if self._fits_mixture(k, _CLEAR_GOODNESS_OF_FIT if is_clear else MIN_GOODNESS_OF_FIT):
            return True
        return self._compute_linear_separation(k) > MIN_SEPARATION

    def _find_better_rank_candidate(self, separated_k: int) -> RankCandidate | None:
        """Return the most cohesive partition of the ranks, unless the separated one is better."""
        counts = [k for k in _RANK_COUNTS if k <= self._max_clusters]
        space = RankSpace(self._sample, counts[-1], self._rng)
        for k in counts:
            self._rank_candidates += space.generate_candidates(k)
        winner = max(self._rank_candidates, key=lambda candidate: candidate.cohesion, default=None)
        if winner is None or winner.labels.max() + 1 > separated_k:
            return winner
        if self._separations[separated_k] > _CLEAR_SEPARATION or self._is_isolated(separated_k):
            return None
        cohesion = space.compute_cohesion(self._candidates[separated_k][0].labels)
        return winner if winner.cohesion > cohesion else None
