import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.cluster._svc.bandwidth import estimate_bandwidth


@pytest.mark.parametrize("n_noise", [0, 500])
def test_default_bandwidth_separates_300_blobs(n_noise):
    X, y = make_blobs(4500, 8, centers=300, center_box=(-100, 100), random_state=0)
    noise = np.random.default_rng(0).uniform(-100, 100, (n_noise, 8))
    model = SupportVectorClustering().fit(np.vstack([X, noise]))
    assert model.n_clusters_ == 300
    assert adjusted_rand_score(y, model.labels_[: len(X)]) == 1


def test_default_bandwidth_separates_blobs_on_grid():
    centers = 12.0 * np.indices((15, 15)).reshape(2, -1).T
    X, y = make_blobs(4500, centers=centers, random_state=0)
    assert adjusted_rand_score(y, SupportVectorClustering().fit_predict(X)) == 1


@pytest.mark.parametrize("n_dense_groups", [0, 90])
def test_estimate_bandwidth_samples_1000_rows_of_one_cloud(n_dense_groups):
    rng = np.random.default_rng(1)
    dense_groups = rng.normal(rng.normal(size=(n_dense_groups, 2)).repeat(10, axis=0), 1e-4)
    X = np.vstack([rng.normal(size=(3000, 2)), dense_groups])
    sample = X[np.random.default_rng(0).permutation(len(X))[:1000]]
    expected = np.median(np.sort(cdist(sample, sample))[:, 7])
    assert estimate_bandwidth(X) == pytest.approx(expected)
