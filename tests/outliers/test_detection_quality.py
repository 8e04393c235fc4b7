"""What `OutlierDetector` flags and how it ranks, on generated data."""

import numpy as np
import pytest
from sklearn.ensemble import IsolationForest
from sklearn.metrics import roc_auc_score

from thesis_ml.outliers import OutlierDetector

pytestmark = pytest.mark.filterwarnings("error")


@pytest.fixture(params=[False, True], ids=["contaminated", "novelty"])
def detector(request):
    return OutlierDetector(novelty=request.param, random_state=0)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def fit_for_mode(detector, inliers, outliers):
    return detector.fit(inliers if detector.novelty else np.vstack([inliers, outliers]))


@pytest.mark.parametrize("n_columns", [1, 2, 5, 30, 200])
@pytest.mark.parametrize("n_rows", [5, 20, 100, 2000])
def test_auto_flags_under_one_percent_of_normal_rows(detector, rng, n_rows, n_columns):
    samples = rng.normal(size=(max(1, 1000 // max(n_rows, 50)), n_rows + 200, n_columns))
    is_flagged = np.array([detector.fit(X[:n_rows]).predict(X) == -1 for X in samples])
    assert is_flagged[:, :n_rows].mean() <= 0.01
    assert is_flagged[:, n_rows:].mean() <= 0.01


CLEAN_FAMILIES = {
    "exponential": lambda rng, X: rng.exponential(size=X.shape),
    "lognormal": lambda rng, X: np.exp(X),
    "clusters": lambda rng, X: X + 20 * np.eye(5)[rng.choice(3, len(X), p=[0.5, 0.3, 0.2])],
    "indicator": lambda rng, X: np.c_[X, rng.random(len(X)) < 0.1],
    "one_hot": lambda rng, X: np.c_[X, np.eye(4)[rng.choice(4, len(X), p=[0.6, 0.25, 0.1, 0.05])]],
    "many_categories": lambda rng, X: np.c_[X, np.eye(30)[rng.integers(30, size=len(X))]],
    "counts": lambda rng, X: rng.poisson(2, X.shape),
    "duplicate_columns": lambda rng, X: X[:, :1] * [1, 1, 1.8, -3, 7, 7],
    "duplicate_rows": lambda rng, X: X[rng.integers(300, size=len(X))],
    "constant_columns": lambda rng, X: X * [1, 0, 0, 0, 0],
}


@pytest.mark.parametrize("family", CLEAN_FAMILIES)
def test_auto_flags_few_clean_rows(detector, rng, family):
    X = CLEAN_FAMILIES[family](rng, rng.normal(size=(2000, 5)))
    limit = 0.03 if family == "lognormal" else 0.01
    assert (detector.fit_predict(X) == -1).mean() <= limit


@pytest.mark.parametrize("n_columns", [1, 3, 20])
@pytest.mark.parametrize(("n_outliers", "radius"), [(1, 1), (30, 1), (100, 0.1), (100, 0)])
def test_auto_flags_distant_group(detector, rng, n_columns, n_outliers, radius):
    inliers = rng.normal(size=(1000, n_columns))
    outliers = radius * rng.normal(size=(n_outliers, n_columns)) + 12 / np.sqrt(n_columns)
    fit_for_mode(detector, inliers, outliers)
    assert (detector.predict(outliers) == -1).all()
    assert (detector.predict(inliers) == -1).mean() <= 0.01


@pytest.mark.parametrize("shape", [(5, 1), (8, 3), (30, 300)])
def test_auto_flags_gross_error_in_small_table(rng, shape):
    X = rng.normal(size=shape)
    X[2, 0] = 1000
    assert np.flatnonzero(OutlierDetector(random_state=0).fit_predict(X) == -1).tolist() == [2]


@pytest.mark.parametrize(("n_rows", "expected_count"), [(249, 0), (250, 1)])
def test_auto_flags_top_row_of_large_clean_sample(rng, n_rows, expected_count):
    X = rng.normal(size=(250, 10))[:n_rows]
    assert (OutlierDetector(random_state=0).fit_predict(X) == -1).sum() == expected_count


def test_auto_flags_outlier_despite_extreme_values_in_column(rng):
    X = rng.normal(size=(500, 4))
    X[:3, 0] = 1.7e308, -1.7e308, 12
    assert (OutlierDetector(random_state=0).fit_predict(X)[:3] == -1).all()


def test_auto_flags_numeric_outlier_beside_one_hot_columns(detector, rng):
    X = CLEAN_FAMILIES["many_categories"](rng, rng.normal(size=(1000, 3)))
    X[0, 0] = 10
    assert fit_for_mode(detector, X[1:], X[:1]).score_samples(X).argmin() == 0
    assert detector.predict(X[:1]) == -1


@pytest.mark.parametrize("value", [0, 0.3, 1e12])
def test_auto_flags_deviation_in_constant_column(detector, rng, value):
    X = np.c_[rng.normal(size=(300, 3)), np.full(300, value)]
    queries = [[0, 0, 0, value], [0, 0, 0, np.nextafter(value, 1)], [0, 0, 0, value + 1]]
    assert detector.fit(X).predict(queries).tolist() == [1, 1, -1]


@pytest.mark.parametrize("shape", [(2, 1), (3, 200), (100, 4)])
def test_detector_accepts_identical_rows(detector, shape):
    X = np.full(shape, 7.0)
    assert (detector.fit_predict(X) == 1).all()
    np.testing.assert_allclose(detector.explain(X).sum(axis=1), -detector.score_samples(X))
    assert detector.score_samples(X + 1)[0] < detector.score_samples(X)[0]


def test_score_samples_treats_training_rows_like_new_rows(detector, rng):
    X = rng.normal(size=(1600, 8))
    scores = detector.fit(X[:800]).score_samples(X)
    assert roc_auc_score(np.arange(1600) < 800, scores) == pytest.approx(0.5, abs=0.05)


def test_score_samples_ranks_inliers_by_density(detector, rng):
    X = rng.normal(size=(1000, 4))
    radii = np.linalg.norm(X, axis=1)
    assert roc_auc_score(radii < np.median(radii), detector.fit(X).score_samples(X)) > 0.9


def test_score_samples_finds_broken_dependence_of_skewed_columns(detector, rng):
    inliers = np.exp(rng.normal(size=(1000, 1)) + 0.2 * rng.normal(size=(1000, 8)))
    outliers = rng.permuted(inliers, axis=0)[:30]
    X, is_inlier = np.vstack([inliers, outliers]), np.arange(1030) < 1000
    detector_error, forest_error = (
        1 - roc_auc_score(is_inlier, model.score_samples(X))
        for model in (
            fit_for_mode(detector, inliers, outliers),
            IsolationForest(random_state=0).fit(inliers),
        )
    )
    assert detector_error < forest_error / 3


def test_novelty_flags_center_of_ring(rng):
    angles = rng.uniform(0, 2 * np.pi, 500)
    X = np.c_[np.cos(angles), np.sin(angles)] + 0.03 * rng.normal(size=(500, 2))
    detector = OutlierDetector(novelty=True, random_state=0).fit(X)
    assert detector.predict([[0, 0], [0, 1]]).tolist() == [-1, 1]


def test_novelty_accepts_small_training_cluster(rng):
    X = rng.normal(size=(1000, 4))
    X[:50] += 10
    assert OutlierDetector(novelty=True, random_state=0).fit(X).predict([[10] * 4]) == 1
    assert OutlierDetector(random_state=0).fit(X).predict([[10] * 4]) == -1


def test_novelty_accepts_rare_training_patterns(rng):
    X = rng.poisson(0.05, size=(3000, 3))
    assert (OutlierDetector(novelty=True, random_state=0).fit_predict(X) == -1).mean() <= 0.005
