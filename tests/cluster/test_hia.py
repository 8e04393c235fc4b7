import itertools

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from thesis_ml.cluster import HIA, labelling_error, separation
from thesis_ml.datasets import load, make_noisy
from thesis_ml.svdd import SVDD, silverman_sigma

IRIS = load("iris")


@pytest.mark.parametrize("outlier_share", [0.0, 0.05, 0.1, 0.3])
def test_global_sphere_matches_linear_search_for_c(outlier_share):
    X = make_noisy("four", rng=0).data
    spheres = (SVDD("silverman", C=multiple / 160).fit(X) for multiple in itertools.count(1))
    expected = next(
        sphere for sphere in spheres if len(sphere.bounded_support_) <= outlier_share * 160
    )
    model = HIA(4, outlier_share=outlier_share, random_state=0).fit(X)
    assert model.sphere_.C_ == expected.C_
    assert np.array_equal(np.flatnonzero(model.outliers_), expected.bounded_support_)


def test_hia_stages_match_thesis_equations():
    X, model = IRIS.data, HIA.as_published(3, solver="smo", max_iter=1, random_state=0)
    inliers = X[~model.fit(X).outliers_]
    assert len(model.restarts_) == 5
    for start, labels, _, score in model.restarts_:
        spheres = [SVDD(silverman_sigma(inliers), C=1).fit(inliers[start == c]) for c in range(3)]
        assert np.array_equal(
            labels, np.argmin([sphere.squared_distance(inliers) for sphere in spheres], axis=0)
        )
        assert score == separation(inliers, labels, ridge=0) <= model.separation_
    clusters = [X[model.refined_labels_ == c] for c in range(3)]
    assert [sphere.sigma_ for sphere in model.spheres_] == pytest.approx(
        list(map(silverman_sigma, clusters))
    )
    distances = [
        cdist(X[model.outliers_], rows[sphere.support_]).min(axis=1)
        for rows, sphere in zip(clusters, model.spheres_, strict=True)
    ]
    assert np.array_equal(model.labels_[model.outliers_], np.argmin(distances, axis=0))
    assert np.array_equal(model.predict(X), model.labels_)


def test_boundary_assignment_maximizes_kernel_sum_relative_to_level():
    model = HIA(3, init="random", max_iter=1, random_state=0).fit(IRIS.data)
    inliers = IRIS.data[~model.outliers_]
    for start, labels, *_ in model.restarts_:
        spheres = [SVDD(silverman_sigma(inliers), C=1).fit(inliers[start == c]) for c in range(3)]
        ratios = [sphere.kernel_sum(inliers) / sphere.level_ for sphere in spheres]
        assert np.array_equal(labels, np.argmax(ratios, axis=0))


@pytest.mark.parametrize("seed", range(3))
def test_hia_defaults_separate_iris_and_rings(seed):
    def compute_error(model, data):
        labels = model.set_params(random_state=seed).fit_predict(data.data)
        return labelling_error(data.target[data.target >= 0], labels[data.target >= 0])

    rings = make_noisy("rings", rng=seed)
    assert compute_error(HIA(3), IRIS) <= 0.12
    assert compute_error(HIA(2), rings) < 0.02 < 0.2 < compute_error(HIA(2, init="k-means"), rings)
    assert compute_error(HIA.as_published(2), rings) > 0.1


@pytest.mark.parametrize("assignment", ["boundary", "centre"])
def test_hia_precomputed_kernel_matches_gaussian_kernel(monkeypatch, assignment):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(200, 2)) @ rng.normal(size=(2, 100)) + 1e8
    model, rows = HIA(assignment=assignment), np.flatnonzero(X[:, 0] > 1e8)
    assert model._precompute_kernel(X).shape == (200, 200)
    costs = model._make_cost_function(X, rng)(rows)
    monkeypatch.setattr("thesis_ml.cluster._hia._MAX_ROWS_TO_PRECOMPUTE", 0)
    assert model._precompute_kernel(X) is None
    expected = model._make_cost_function(X, rng)(rows)
    # The two spheres are equal to within the solver's tolerance.
    np.testing.assert_allclose(costs, expected, rtol=0, atol=2e-3 * np.ptp(expected))
