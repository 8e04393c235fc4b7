"""Candidate partitions from ten methods, each suited to a different cluster shape."""

from contextlib import suppress
from functools import cached_property
from typing import NamedTuple

import numpy as np

from thesis_ml.cluster._auto.gaussian_mixture import ShrinkageMixture
from thesis_ml.cluster._auto.scoring import MIN_CLUSTER_SIZE, PartitionScorer, PartitionScores
from thesis_ml.cluster._auto.subsample import Subsample
from thesis_ml.cluster._base import TooFewRowsError
from thesis_ml.cluster._graph.neighbors import NeighborGraph
from thesis_ml.cluster._graph.normalized_cut import GraphPartitioner
from thesis_ml.cluster._graph.spanning_tree import build_spanning_tree, cut_tree
from thesis_ml.cluster._rce.estimator import RCE

MIXTURE_METHOD = "Gaussian mixture"
MAX_CLUSTERS = 200
_SHORT_EM_ITERATIONS, _LONG_EM_ITERATIONS, _N_LONG_EM_RUNS = 5, 100, 2
_MAX_REINITIALIZATIONS, _MIN_LOG_LIKELIHOOD_GAIN = 3, 0.003

type LabelsByMethod = dict[str, np.ndarray]


def check_cluster_limit(n_clusters: int) -> None:
    """Raise ValueError if `n_clusters` is more than a `Subsample` can resolve."""
    if n_clusters > MAX_CLUSTERS:
        raise ValueError(
            f"n_clusters must be at most {MAX_CLUSTERS}; got {n_clusters}. RCE has no such limit."
        )


class Candidate(NamedTuple):
    """A scored partition of `Subsample.points`."""

    method: str
    labels: np.ndarray
    scores: PartitionScores


def _sort_candidates(candidates: list[Candidate]) -> list[Candidate]:
    return sorted(candidates, key=lambda c: (not c.scores.isolated, -c.scores.total))


class CandidateGenerator:
    """Partitions `sample` into any k up to `max_clusters`, reusing its graphs for every k."""

    def __init__(self, sample: Subsample, max_clusters: int, rng: np.random.Generator) -> None:
        self._sample, self._max_clusters, self._rng = sample, max_clusters, rng
        graph = self.graph = NeighborGraph(sample.points)
        self.scorer = PartitionScorer(graph)
        stds = sample.points.std(axis=0)
        # Principal components beyond the rank of the data contain only round-off.
        is_varying = stds > 1e-12 * stds.max()
        self._standardized = np.ascontiguousarray(sample.points[:, is_varying] / stds[is_varying])

    @cached_property
    def narrow_partitioner(self) -> GraphPartitioner:
        """The partitioner of a graph that resolves narrow gaps, and discounts noise."""
        affinity = self.graph.build_gaussian_affinity(20, bandwidth_rank=7, weight_by_density=True)
        return GraphPartitioner(affinity, self._max_clusters)

    @cached_property
    def wide_partitioner(self) -> GraphPartitioner:
        """The partitioner of a graph that smooths over chance gaps."""
        affinity = self.graph.build_gaussian_affinity(40, bandwidth_rank=20)
        return GraphPartitioner(affinity, self._max_clusters)

    @cached_property
    def heavy_tailed_partitioner(self) -> GraphPartitioner:
        """The partitioner of a graph with one bandwidth for all rows."""
        return GraphPartitioner(self.graph.build_heavy_tailed_affinity(20), self._max_clusters)

    def generate_candidates(self, k: int) -> list[Candidate]:
        """Return the partition of each method that finds `k` clusters, best first."""
        inputs = {"centroids": self._sample.points, "centroids, scaled": self._standardized}
        partitions = self.partition_graphs(k) | self._partition_by_centroids(k, inputs)
        candidates = self._score_partitions(partitions)
        mixture = self._reinitialize_mixture(self.fit_mixture(list(partitions.values())), k)
        for method, labels in self._filter_partitions({MIXTURE_METHOD: mixture.labels}, k).items():
            scores = self.scorer.score_partition(labels, mixture.compute_goodness_of_fit(self._rng))
            candidates.append(Candidate(method, labels, scores))
        return _sort_candidates(candidates)

    def generate_graph_candidates(self, k: int) -> list[Candidate]:
        """Like `generate_candidates`, without the slower centroid and mixture methods."""
        return _sort_candidates(self._score_partitions(self.partition_graphs(k)))

    def _score_partitions(self, partitions: LabelsByMethod) -> list[Candidate]:
        return [
            Candidate(method, labels, self.scorer.score_partition(labels))
            for method, labels in partitions.items()
        ]

    def partition_graphs(self, k: int) -> LabelsByMethod:
        """Return at least one partition into `k` clusters, from spanning trees and graphs."""
        graph, mean_size, partitions = self.graph, len(self._sample.points) // k, {}
        for method, tree, min_fraction in (
            ("spanning tree, any sizes", graph.euclidean_tree, 0),
            ("spanning tree, no tiny clusters", graph.euclidean_tree, 0.1),
            ("spanning tree, similar sizes", graph.euclidean_tree, 0.5),
            ("spanning tree through dense regions", graph.reachability_tree, 0.4),
        ):
            min_size = max(min(MIN_CLUSTER_SIZE, mean_size // 2), int(min_fraction * mean_size), 1)
            partitions[method] = cut_tree(tree, k, min_size)
        for method, partitioner in (
            ("merging close neighbours", self.narrow_partitioner),
            ("merging broad neighbourhoods", self.wide_partitioner),
        ):
            partitions[method] = partitioner.compute_agglomerative_labels(k)
        with suppress(TooFewRowsError):
            partitions["spectral"] = self.heavy_tailed_partitioner.compute_spectral_labels(
                k, self._rng
            )
        if valid_partitions := self._filter_partitions(partitions, k):
            return valid_partitions
        # Single linkage on the unique rows always gives k clusters.
        labels = cut_tree(build_spanning_tree(self._sample.unique_points), k, 1)
        return {"spanning tree, any sizes": labels[self._sample.inverse]}

    def _filter_partitions(self, partitions: LabelsByMethod, k: int) -> LabelsByMethod:
        """Give each duplicate its unique row's label, and keep the partitions with `k` clusters."""
        merged = {method: labels[self._sample.inverse] for method, labels in partitions.items()}
        return {method: labels for method, labels in merged.items() if len(np.unique(labels)) == k}

    def _partition_by_centroids(self, k: int, inputs: dict[str, np.ndarray]) -> LabelsByMethod:
        partitions = {}
        for method, X in inputs.items():
            with suppress(TooFewRowsError):
                partitions[method] = RCE(k, patience=20, random_state=self._rng).fit_predict(X)
        return self._filter_partitions(partitions, k)

    def _reinitialize_mixture(self, mixture: ShrinkageMixture, k: int) -> ShrinkageMixture:
        """Restart EM from centroids of the whitened data, while the log-likelihood improves.

        This escapes the local optimum where two components split one elongated cluster and a third
        spans two.
        """
        for _ in range(_MAX_REINITIALIZATIONS):
            partitions = self._partition_by_centroids(k, {"whitened": mixture.whiten_data()})
            alternative = self.fit_mixture(list(partitions.values())) if partitions else mixture
            if alternative.log_likelihood < mixture.log_likelihood + _MIN_LOG_LIKELIHOOD_GAIN:
                break
            mixture = alternative
        return mixture

    def fit_mixture(self, initial_partitions: list[np.ndarray]) -> ShrinkageMixture:
        """Run EM briefly from each partition, continue the best runs, and return the best."""
        # Partitions with equal cluster sizes are assumed to be equal.
        by_sizes = {np.sort(np.bincount(labels)).tobytes(): labels for labels in initial_partitions}
        mixtures: list[ShrinkageMixture] = []
        for labels in by_sizes.values():
            mixtures.append(
                ShrinkageMixture(self._standardized, labels).run_em(_SHORT_EM_ITERATIONS)
            )
            mixtures.sort(key=lambda mixture: -mixture.log_likelihood)
            del mixtures[_N_LONG_EM_RUNS:]
        return max(
            (mixture.run_em(_LONG_EM_ITERATIONS) for mixture in mixtures),
            key=lambda mixture: mixture.log_likelihood,
        )
