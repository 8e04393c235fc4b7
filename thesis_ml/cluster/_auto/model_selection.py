"""Proposal of the number of clusters k, by eigengaps, partition scores and the BIC."""

import math
from functools import cache
from typing import NamedTuple

import numpy as np

from thesis_ml.cluster._auto.candidates import MIXTURE_METHOD, Candidate, CandidateGenerator
from thesis_ml.cluster._auto.gaussian_mixture import ShrinkageMixture
from thesis_ml.cluster._graph.spanning_tree import cut_tree

MAX_SELECTED_CLUSTERS, MIN_ROWS_PER_CLUSTER = 100, 5
# Added to the eigenvalues of the narrow, wide and heavy-tailed graphs before the logarithm, so that
# ratios of near-zero eigenvalues are not eigengaps.
_EIGENVALUE_OFFSETS = 0.001, 0.005, 0.01
_REFERENCE_ROW_COUNT = 1000
_N_EIGENGAP_CANDIDATES, _MAX_CLUSTERS_BY_TREE_GAP, _MAX_CLUSTERS_BY_BIC = 3, 25, 6
_EIGENGAP_WEIGHT, _INTERACTION_WEIGHT, _REALISM_WEIGHT = 0.2, 0.3, 0.35
MIN_GOODNESS_OF_FIT, _CONCLUSIVE_EIGENGAP = 0.5, 0.9
# Below all three thresholds, a partition is no better than one of a unimodal distribution.
_MIN_EIGENGAP, _MIN_SEPARATION_SCORE, _MIN_LOG_LIKELIHOOD_GAIN = 0.45, 0.3, 0.4


class Proposal(NamedTuple):
    """The proposed number of clusters, and the evidence for it."""

    n_clusters: int
    candidates: dict[int, list[Candidate]]
    """For each k that was evaluated, its candidates, best first."""
    reason: str
    """A sentence for ``AutoClustering.explanation_``."""


def propose_cluster_count(
    generator: CandidateGenerator, max_clusters: int, rng: np.random.Generator
) -> Proposal:
    """Evaluate a few k in [2, `max_clusters`], and compare the best with smaller k and with 1."""
    eigengaps = _compute_eigengaps(generator, max_clusters)
    candidates = {
        k: generator.generate_candidates(k)
        for k in _preselect_cluster_counts(generator, eigengaps, max_clusters)
    }

    @cache
    def fit_mixture(k: int) -> ShrinkageMixture:
        for candidate in candidates.get(k, ()):
            if candidate.method == MIXTURE_METHOD:
                return generator.fit_mixture([candidate.labels])
        return generator.fit_mixture([generator.wide_partitioner.compute_agglomerative_labels(k)])

    bic_k = min(candidates, key=lambda k: fit_mixture(k).bic)
    best_k = max(candidates, key=lambda k: _adjust_score(candidates[k], k, bic_k, eigengaps[0, k]))
    reason = (
        f"Of the numbers that the neighbour graphs suggest ({', '.join(map(str, candidates))}), "
        f"{best_k} gives the most distinct clusters."
    )
    eigengap, scores = eigengaps[:, best_k].mean(), candidates[best_k][0].scores
    if eigengap >= _CONCLUSIVE_EIGENGAP:
        return Proposal(best_k, candidates, reason)

    smaller_counts = range(1, min(best_k, _MAX_CLUSTERS_BY_BIC + 1))
    bic_k = min([*smaller_counts, best_k], key=lambda k: fit_mixture(k).bic)
    if fit_mixture(bic_k).compute_goodness_of_fit(rng) > MIN_GOODNESS_OF_FIT:
        if bic_k < best_k:
            reason = f"No more than {bic_k} normal cloud(s) are needed to fit the data."
        if bic_k > 1 and bic_k not in candidates:
            candidates[bic_k] = generator.generate_candidates(bic_k)
        return Proposal(bic_k, candidates, reason)

    log_likelihood_gain = fit_mixture(best_k).log_likelihood - fit_mixture(1).log_likelihood
    if (
        eigengap < _MIN_EIGENGAP
        and max(scores.gaps, scores.prominence) < _MIN_SEPARATION_SCORE
        and log_likelihood_gain < _MIN_LOG_LIKELIHOOD_GAIN * generator.graph.X.shape[1] ** 0.5
    ):
        reason = "No gap, bottleneck or mixture of normal clouds divides the rows clearly."
        return Proposal(1, candidates, reason)
    return Proposal(best_k, candidates, reason)


def _compute_eigengaps(generator: CandidateGenerator, max_clusters: int) -> np.ndarray:
    """Return log(λₖ₊₁ / λₖ) in column k, with one row for each affinity matrix."""
    partitioners = (
        generator.narrow_partitioner,
        generator.wide_partitioner,
        generator.heavy_tailed_partitioner,
    )
    # With more rows, edges are shorter and all eigenvalues smaller.
    offset_scale = min(_REFERENCE_ROW_COUNT / len(generator.graph.X), 1)
    log_eigenvalues = np.log(
        [
            partitioner.eigenpairs[0][: max_clusters + 1] + offset * offset_scale
            for partitioner, offset in zip(partitioners, _EIGENVALUE_OFFSETS, strict=True)
        ]
    )
    return np.diff(log_eigenvalues, prepend=log_eigenvalues[:, :1])


def _preselect_cluster_counts(
    generator: CandidateGenerator, eigengaps: np.ndarray, max_clusters: int
) -> list[int]:
    """Return the k of the largest eigengaps, and the k of the largest gap ratio if it exceeds 1."""
    by_eigengap = 2 + np.argsort(-eigengaps[:, 2:].sum(axis=0), kind="stable")
    counts = set(by_eigengap[:_N_EIGENGAP_CANDIDATES].tolist())
    max_k = min(max_clusters, _MAX_CLUSTERS_BY_TREE_GAP)
    gap_ratios = {k: _compute_gap_ratio(generator, k) for k in range(2, max_k + 1)}
    gap_k = max(gap_ratios, key=gap_ratios.__getitem__)
    if gap_ratios[gap_k] > 1:
        counts.add(gap_k)
    return sorted(counts)


def _compute_gap_ratio(generator: CandidateGenerator, k: int) -> float:
    """Return the shortest gap over the longest internal edge, for `k` single-linkage clusters."""
    labels = cut_tree(generator.graph.euclidean_tree, k, MIN_ROWS_PER_CLUSTER)
    gaps, max_internal = generator.scorer.measure_tree_edges(labels)
    return float(gaps.min() / max_internal.max()) if len(gaps) == k else 0.0


def _adjust_score(candidates: list[Candidate], k: int, bic_k: int, eigengap: float) -> float:
    """Return the score of the best of `candidates`, made comparable across values of `k`."""
    scores = candidates[0].scores
    # Balance grows as log k even without clusters.
    adjusted = scores._replace(realism=0).total - math.log(k)
    # Enough components fit any density, so realism counts only at the k of minimum BIC.
    if k == bic_k:
        adjusted += _REALISM_WEIGHT * max(candidate.scores.realism for candidate in candidates)
    adjusted += _INTERACTION_WEIGHT * scores.balance * scores.prominence
    return adjusted + _EIGENGAP_WEIGHT * float(eigengap)
