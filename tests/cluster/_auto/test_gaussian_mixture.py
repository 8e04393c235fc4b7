import numpy as np
import pytest
from sklearn import datasets
from sklearn.metrics import adjusted_rand_score
from sklearn.mixture import GaussianMixture

from thesis_ml.cluster._auto.gaussian_mixture import ShrinkageMixture

X, TRUE_LABELS = datasets.make_blobs(
    3000, centers=[[0, 0], [4, 0]], cluster_std=[1, 0.5], random_state=0
)


def test_mixture_matches_scikit_learn():
    mixture = ShrinkageMixture(X, TRUE_LABELS).run_em(100)
    reference = GaussianMixture(2, random_state=0).fit(X)
    assert mixture.log_likelihood - np.log(2 * np.pi) == pytest.approx(reference.score(X), abs=1e-3)
    assert adjusted_rand_score(mixture.labels, reference.predict(X)) > 0.99


def test_goodness_of_fit_is_high_only_for_gaussian_clusters():
    rng, moons = np.random.default_rng(0), datasets.make_moons(600, noise=0.05, random_state=0)
    assert ShrinkageMixture(*moons).run_em(100).compute_goodness_of_fit(rng) < 0.01
    assert ShrinkageMixture(X, TRUE_LABELS).run_em(100).compute_goodness_of_fit(rng) > 0.8


def test_goodness_of_fit_detects_heavy_tails():
    # Laplace data has almost the neighbor spacing of a Gaussian, but not its radial distribution.
    rng = np.random.default_rng(0)
    mixture = ShrinkageMixture(rng.laplace(size=(2000, 1)), np.zeros(2000, int)).run_em(10)
    assert mixture.compute_goodness_of_fit(rng) < 0.3
