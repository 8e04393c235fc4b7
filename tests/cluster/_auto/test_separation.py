import numpy as np
from scipy.spatial.distance import cdist

from thesis_ml.cluster._auto.separation import (
    MIN_SEPARATION,
    _compute_cluster_distances,
    compute_valley_statistic,
)


def test_cluster_distances_match_distance_matrix():
    X, labels = np.random.default_rng(0).random((40, 3)), np.arange(40) % 3
    actual = np.empty((40, 3))
    _compute_cluster_distances(X.T.copy(), labels, actual)
    distances = cdist(X, X) + np.diag(np.full(40, np.inf))
    expected = [np.sort(distances[:, labels == c])[:, :5].mean(axis=1) for c in range(3)]
    np.testing.assert_allclose(actual.T, expected)


def test_valley_statistic_is_significant_only_for_bimodal_values():
    values = np.random.default_rng(0).normal(size=400)
    assert compute_valley_statistic(values[values < 0], values[values >= 0]) < 1
    assert compute_valley_statistic(values[:200], values[200:] + 5) > MIN_SEPARATION
