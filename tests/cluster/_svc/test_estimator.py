import itertools

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.datasets import make_clouds


@pytest.mark.parametrize("sigma", [0.25, 0.6, 2.0])
def test_complete_graph_matches_brute_force(sigma):
    X = make_clouds(50, 6, rng=1)
    model = SupportVectorClustering(sigma, 0.4, labelling="complete", slack=0.1).fit(X)
    rows, t = X[~model.outliers_], np.linspace(0, 1, 200)[:, None]
    adjacency = np.zeros((len(rows), len(rows)), bool)
    for i, j in itertools.combinations(range(len(rows)), 2):
        kernel_sums = model.sphere_.kernel_sum(rows[i] + t * (rows[j] - rows[i]))
        adjacency[i, j] = kernel_sums.min() >= model.level_
    expected = connected_components(adjacency, directed=False)[1]
    assert adjusted_rand_score(expected, model.labels_[~model.outliers_]) == 1


def test_proximity_graph_matches_complete_graph_with_fewer_segments():
    X = make_clouds(600, 30, rng=0)
    proximity, complete = (
        SupportVectorClustering(0.4, labelling=method).fit(X)
        for method in ("proximity", "complete")
    )
    assert np.array_equal(proximity.labels_, complete.labels_) and proximity.n_clusters_ == 3
    assert proximity.n_segments_ < 3 * len(X) < complete.n_segments_ / 20


def test_proximity_graph_connects_dense_subsets_of_one_component():
    X = np.random.default_rng(0).normal(np.repeat([0, 1, 20], 40), 0.01)[:, None]
    assert SupportVectorClustering(2.0).fit_predict(X).tolist() == [0] * 80 + [1] * 40


def test_outliers_without_slack_are_bounded_support_vectors():
    model = SupportVectorClustering.as_published(nu=0.3).fit(make_clouds(200, 20, rng=0))
    assert 10 < model.outliers_.sum() <= len(model.sphere_.bounded_support_)
    assert set(np.flatnonzero(model.outliers_)) <= set(model.sphere_.bounded_support_)


def test_complete_graph_rejects_too_many_rows():
    with pytest.raises(ValueError, match="at most 5000"):
        SupportVectorClustering.as_published().fit(np.arange(5001.0)[:, None])
