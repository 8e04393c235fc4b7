import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.exceptions import NotFittedError
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import AutoClustering
from thesis_ml.datasets import make_clouds, make_noisy
from thesis_ml.preprocessing import TablePreprocessor


def make_crossing_lines():
    scales = np.repeat([[1, 0.03], [0.03, 1]], 300, axis=0)
    return np.random.default_rng(0).normal(size=(600, 2)) * scales, np.repeat([0, 1], 300)


def make_noisy_rings():
    rings = make_noisy("rings", rng=0)
    return rings.data, rings.target


PROBLEMS = {
    "moons": lambda: datasets.make_moons(400, noise=0.08, random_state=0),
    "crossing": make_crossing_lines,
    "noisy rings": make_noisy_rings,
    "imbalanced": lambda: datasets.make_blobs(
        [900, 15, 40], centers=[[0, 0], [9, 0], [0, 9]], random_state=0
    ),
    "30 clusters": lambda: datasets.make_blobs(1200, 6, centers=30, random_state=0),
    "300 features": lambda: datasets.make_blobs(150, 300, centers=4, cluster_std=6, random_state=0),
    "subsampled": lambda: datasets.make_circles(15_000, noise=0.06, factor=0.5, random_state=0),
}


@pytest.mark.parametrize("name", PROBLEMS)
def test_auto_clustering_recovers_true_clusters(name):
    X, true_labels = PROBLEMS[name]()
    for k in [true_labels.max() + 1] + [None] * (name != "crossing"):
        labels = AutoClustering(k).fit_predict(X)
        assert adjusted_rand_score(true_labels[true_labels >= 0], labels[true_labels >= 0]) > 0.88


@pytest.mark.parametrize("d", [1, 2, 10])
def test_auto_clustering_selects_one_cluster_for_gaussian(d):
    model = AutoClustering().fit(np.random.default_rng(d).normal(size=(500, d)))
    assert model.n_clusters_ == 1 and "one cluster" in model.explanation_
    assert model.outliers_.mean() < 0.06


def test_auto_clustering_is_invariant_to_row_order():
    X = np.random.default_rng(0).random((300, 2)).round(1)
    order = np.random.default_rng(1).permutation(300)
    original, shuffled = (AutoClustering(4).fit_predict(rows) for rows in (X, X[order]))
    assert adjusted_rand_score(original[order], shuffled) == 1


def test_extreme_outliers_are_marked_and_form_no_cluster():
    X = np.vstack([make_clouds(300, rng=0), [[50, 50], [-1e9, 0]]])
    model = AutoClustering(3).fit(X)
    assert adjusted_rand_score(np.repeat([0, 1, 2], [150, 75, 75]), model.labels_[:300]) == 1
    assert model.outliers_[300:].all() and model.outliers_[:300].mean() < 0.05
    assert np.array_equal(model.is_outlier(X), model.outliers_)


def test_candidates_and_describe_match_fitted_model():
    X = pd.DataFrame(make_clouds(300, rng=0), columns=["rows", "y"])
    model = AutoClustering().fit(X)
    (chosen,) = model.candidates_.query("chosen").itertuples()
    assert (chosen.n_clusters, chosen.method) == (3, model.method_)
    assert model.method_ in model.explanation_
    for cluster, summary in model.describe().iterrows():
        inliers = X[(model.labels_ == cluster) & ~model.outliers_]
        assert summary["rows"] - summary["outliers"] == len(inliers)
        assert summary["mean y"] == pytest.approx(inliers["y"].mean())
        assert np.mean(model.spheres_[cluster].predict(inliers) == 1) >= 0.94


def test_subsample_keeps_rare_row_required_by_n_clusters():
    X = np.r_[np.arange(200_000) % 2, 7.0][:, None]
    assert np.bincount(AutoClustering(3).fit_predict(X)).tolist() == [100_000, 100_000, 1]


def sample_ring(rng):
    angles = rng.uniform(0, 2 * np.pi, 500)
    return rng.normal(np.column_stack([np.cos(angles), np.sin(angles)]), 0.05)


SINGLE_CLUSTERS = {
    "uniform": lambda rng: rng.random((1000, 2)),
    "uniform, 8 features": lambda rng: rng.random((500, 8)),
    "log-normal": lambda rng: np.exp(rng.normal(size=(500, 4)) / 2 + rng.normal(size=(500, 1)) / 2),
    "Student t": lambda rng: rng.normal(size=(500, 5)) / np.sqrt(rng.chisquare(3, (500, 1))),
    "ring": sample_ring,
    "rounded column": lambda rng: np.column_stack(
        [rng.normal(size=(1500, 2)), rng.normal(0, 2, 1500).round() / 2]
    ),
    "rating scales": lambda rng: (
        rng.normal(rng.normal(3, 1, (600, 1)), 1, (600, 5)).round().clip(1, 5)
    ),
}


@pytest.mark.parametrize("name", SINGLE_CLUSTERS)
def test_auto_clustering_selects_one_cluster_without_structure(name):
    model = AutoClustering().fit(SINGLE_CLUSTERS[name](np.random.default_rng(0)))
    assert model.n_clusters_ == 1 and "one cluster" in model.explanation_
    assert model.alternatives_["n_clusters"][0] == 1 and model.stability_.tolist() == [1]


def test_small_clusters_on_circle_are_not_mistaken_for_ring():
    assert AutoClustering().fit(make_noisy("four", rng=0).data).n_clusters_ == 4


def test_repeated_coordinates_form_no_cluster():
    rng = np.random.default_rng(0)
    blobs = rng.normal(np.repeat([[0, 0], [5, 0], [0, 5]], 200, axis=0), 0.1)
    X = np.vstack([blobs, rng.normal(0, 0.002, (3, 2)).repeat(100, axis=0)])
    assert np.bincount(AutoClustering().fit_predict(X)).tolist() == [500, 200, 200]


@pytest.mark.parametrize("n_levels", [2, 3])
def test_random_category_neither_creates_nor_hides_clusters(n_levels):
    X, true_labels = datasets.make_blobs(600, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    table = pd.DataFrame(X, columns=["x", "y"])
    table["answer"] = np.random.default_rng(0).choice(["yes", "no", "maybe"][:n_levels], 600)
    labels = AutoClustering().fit_predict(TablePreprocessor().fit_transform(table))
    assert adjusted_rand_score(true_labels, labels) > 0.98


@pytest.mark.parametrize("k", [None, 2])
def test_small_remote_group_is_found_in_large_table(k):
    X = np.random.default_rng(0).normal(size=(50_000, 5))
    X[-20:] += 100
    model = AutoClustering(k).fit(X)
    assert model.labels_.tolist() == [0] * 49_980 + [1] * 20
    assert not model.outliers_[-20:].any() and np.array_equal(model.predict(X), model.labels_)


def test_auto_clustering_finds_300_clusters():
    X, true_labels = datasets.make_blobs(
        6000, 8, centers=300, center_box=(-100, 100), random_state=0
    )
    assert adjusted_rand_score(true_labels, AutoClustering().fit_predict(X)) == 1


def test_skewed_features_are_clustered_by_rank():
    rng, true_labels = np.random.default_rng(0), np.arange(400) % 2
    X = np.exp(1.5 * rng.normal(1.2 * true_labels[:, None], 1, (400, 12)))
    model = AutoClustering(2).fit(X)
    assert "ranks" in model.method_ and adjusted_rand_score(true_labels, model.labels_) > 0.8


def test_stability_and_probabilities_are_lower_for_arbitrary_split():
    X, _ = datasets.make_blobs([300, 60], centers=[[0, 0], [30, 0]], random_state=0)
    model = AutoClustering(3).fit(X)
    # The third cluster is a few rows from the tail of the first.
    assert model.stability_[:2].min() > 0.9 and model.stability_[2] < 0.6
    assert 0 < model.probabilities_.min() < 0.5 and model.probabilities_.max() == 1
    assert model.set_params(n_clusters=2).fit(X).stability_.tolist() == [1, 1]
    assert len(model.spheres_) == 2


@pytest.mark.parametrize("name", ["stability_", "spheres_"])
def test_lazy_attribute_requires_fit(name):
    with pytest.raises(NotFittedError):
        getattr(AutoClustering(), name)


def test_alternatives_list_selected_count_first():
    X, _ = datasets.make_moons(400, noise=0.08, random_state=0)
    alternatives = AutoClustering().fit(X).alternatives_
    assert list(alternatives) == ["n_clusters", "support"] and alternatives["n_clusters"][0] == 2
    assert alternatives["support"].is_monotonic_decreasing
    assert alternatives["support"].sum() == pytest.approx(1)
