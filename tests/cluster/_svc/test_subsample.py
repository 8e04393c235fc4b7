import numpy as np
import pytest
from sklearn.datasets import make_moons
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.cluster._svc.subsample import compute_subsample_weights


def test_subsample_weights_preserve_total_of_each_group():
    rng = np.random.default_rng(0)
    groups = np.repeat([0, 1, 2], [20_000, 3000, 3])
    X = rng.normal(np.array([0, 30, -8])[groups, None], 0.1, (len(groups), 2))
    counts = rng.integers(1, 4, len(X)).astype(float)
    weights = compute_subsample_weights(X, counts, sigma=1.0)
    np.testing.assert_allclose(np.bincount(groups, weights), np.bincount(groups, counts))
    assert np.count_nonzero(weights) < len(X) / 20


def test_subsample_weights_keep_all_rows_at_small_bandwidth():
    X, counts = np.random.default_rng(0).normal(size=(2000, 3)), np.arange(1.0, 2001)
    np.testing.assert_array_equal(compute_subsample_weights(X, counts, sigma=0.01), counts)


def test_subsample_matches_fit_on_all_rows():
    X, y = make_moons(11_000, noise=0.06, random_state=0)
    X, y = np.vstack([X, X[:3000]]), np.append(y, y[:3000])
    model, expected = (SupportVectorClustering(subsample=value).fit(X) for value in (True, False))
    assert adjusted_rand_score(y, model.labels_) == adjusted_rand_score(y, expected.labels_) == 1
    assert model.level_ == pytest.approx(expected.level_, rel=0.02)
    assert np.isclose(model.sphere_.C_, expected.sphere_.C_, atol=0)
    assert np.mean(model.outliers_ != expected.outliers_) < 0.02
    assert model.n_segments_ < 0.75 * expected.n_segments_
    np.testing.assert_array_equal(model.predict(X), model.labels_)


def test_subsample_rejects_non_boolean():
    with pytest.raises(ValueError, match="subsample must be True or False; got 500"):
        SupportVectorClustering(subsample=500).fit([[0.0], [1.0]])
