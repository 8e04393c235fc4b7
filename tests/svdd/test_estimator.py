import os
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from helpers import compute_gaussian_kernel
from scipy.stats import multivariate_normal
from sklearn.preprocessing import scale
from sklearn.utils.estimator_checks import parametrize_with_checks

from thesis_ml.datasets import load
from thesis_ml.svdd import SVDD, silverman_sigma

X, X_NEW = np.split(np.random.default_rng(0).normal(size=(700, 3)), [300])


@parametrize_with_checks([SVDD(), SVDD(solver="one-variable")])
def test_svdd_passes_estimator_checks(estimator, check):
    check(estimator)


def test_svdd_distance_and_density_match_equations():
    model = SVDD(1.2).fit(X)
    beta = model.beta_
    distance = (
        1
        - 2 * compute_gaussian_kernel(X_NEW, X, 1.2) @ beta
        + beta @ compute_gaussian_kernel(X, X, 1.2) @ beta
    )
    np.testing.assert_allclose(model.squared_distance(X_NEW), distance, atol=2e-7)
    components = multivariate_normal(cov=1.2**2 * np.eye(3)).pdf(X_NEW[:, None] - X)
    np.testing.assert_allclose(model.density(X_NEW), components @ beta, rtol=1e-5)
    np.testing.assert_allclose(
        model.density(X[model.free_support_]), model.density_threshold_, 1e-3
    )
    partition = np.r_[model.inner_, model.free_support_, model.bounded_support_]
    assert sorted(partition) == list(range(300))


def test_svdd_precomputed_kernel_matches_gaussian():
    direct = SVDD(1.2, tol=1e-8).fit(X, sample_weight=np.arange(300) % 3)
    precomputed = SVDD(kernel="precomputed", tol=1e-8)
    precomputed.fit(5 * compute_gaussian_kernel(X, X, 1.2), sample_weight=np.arange(300) % 3)
    np.testing.assert_allclose(precomputed.beta_, direct.beta_, atol=1e-6)
    assert precomputed.level_ == pytest.approx(5 * direct.level_)
    scores = precomputed.decision_function(5 * compute_gaussian_kernel(X_NEW, X, 1.2))
    np.testing.assert_allclose(scores, 5 * direct.decision_function(X_NEW), atol=1e-6)


def test_silverman_sigma_matches_equation_3_21():
    expected = (4 * np.sqrt(X.var(axis=0).sum()) ** 5 / (3 * 300)) ** 0.2
    assert silverman_sigma(X + 1e8) == pytest.approx(expected)
    assert SVDD("silverman").fit(X).sigma_ == pytest.approx(expected)
    assert silverman_sigma(X, np.full(300, 2)) == pytest.approx(silverman_sigma(np.r_[X, X]))


@pytest.mark.parametrize("nu", [0.05, 0.1, 0.3])
@pytest.mark.parametrize(
    "source", ["spambase", "wine", "wisconsin", (100, 20), (60, 200), (400, 2)]
)
def test_svdd_false_positive_rate_is_near_nu(source, nu):
    rng, rates = np.random.default_rng(1), []
    data = scale(np.nan_to_num(load(source).data)) if isinstance(source, str) else None
    for _ in range(20):
        if data is None:
            train, test = rng.normal(size=source), rng.normal(size=(500, source[1]))
        else:
            train, test = np.array_split(rng.permutation(data), 2)
        rates.append(np.mean(SVDD(nu=nu).fit(train).predict(test) == -1))
    assert np.mean(rates) == pytest.approx(nu, abs=0.05)


@pytest.mark.parametrize("sigma", ["auto", "silverman"])
@pytest.mark.parametrize(
    "transform",
    [
        lambda A: A + 1e8,
        lambda A: A * 1e-9,
        lambda A: A * 1e12,
        lambda A: np.c_[A, np.full(len(A), 7e9)],
        lambda A: pd.DataFrame(A, columns=list("abc")),
        np.asfortranarray,
    ],
)
def test_svdd_is_invariant_to_input_transforms(sigma, transform):
    expected = SVDD(sigma, tol=1e-6).fit(X).decision_function(X_NEW)
    actual = SVDD(sigma, tol=1e-6).fit(transform(X)).decision_function(transform(X_NEW))
    np.testing.assert_allclose(actual, expected, atol=1e-5)


def test_svdd_weights_equal_shuffled_duplicates():
    counts = np.arange(300) % 4
    duplicated = np.random.default_rng(0).permutation(np.repeat(X, counts, axis=0))
    weighted = SVDD().fit(X, sample_weight=counts)
    assert np.array_equal(
        SVDD().fit(duplicated).score_samples(X_NEW), weighted.score_samples(X_NEW)
    )
    assert not weighted.beta_[counts == 0].any()


def test_svdd_auto_sigma_is_robust_to_extreme_outlier():
    model = SVDD().fit(np.r_[X, [[1e12, 0, 0]]])
    assert np.mean(model.predict(X_NEW) == -1) == pytest.approx(0.1, abs=0.06)
    assert model.predict([[1e12, 0, 0], [1e300, -1e300, 0]]).tolist() == [-1, -1]


@pytest.mark.parametrize("solver", ["smo", "one-variable"])
@pytest.mark.parametrize("sigma", ["auto", "silverman", 2.0])
@pytest.mark.parametrize("n_rows", [1, 50])
def test_svdd_identical_rows_give_zero_radius(n_rows, sigma, solver):
    model = SVDD(sigma, solver=solver).fit(np.full((n_rows, 2), 0.1))
    assert model.radius_ == 0
    np.testing.assert_allclose(model.beta_, 1 / n_rows)
    assert model.predict([[0.1, 0.1], [0.1, 0.11]]).tolist() == [1, -1]


@pytest.mark.parametrize("params", [{"nu": 1e-12}, {"nu": 5e-324}, {"C": 1}, {"C": np.inf}])
def test_svdd_hard_margin_flags_no_training_row(params):
    model = SVDD(**params)
    assert (model.fit_predict(X) == 1).all() and not len(model.bounded_support_)


@pytest.mark.parametrize("n_rows", [7, 1000, 3000])
def test_svdd_rows_on_sphere_are_inliers(n_rows):
    isolated = np.arange(float(n_rows))[:, None]
    assert (SVDD(0.01).fit_predict(isolated) == 1).all()


@pytest.mark.parametrize("params", [{"nu": 1}, {"C": 1 / 300}])
def test_svdd_nu_one_equals_parzen_estimator(params):
    model = SVDD(1.0, **params).fit(X)
    np.testing.assert_allclose(model.beta_, 1 / 300)
    assert model.radius_**2 == pytest.approx(model.squared_distance(X).min(), abs=1e-6)


@pytest.mark.parametrize(
    ("params", "data", "message"),
    [
        ({}, [[0.0, np.nan]], "NaN"),
        ({}, np.array([[0.0, np.inf]]), "infinity"),
        ({}, [["a", "b"]], "string"),
        ({}, np.empty((0, 2)), "0 sample"),
        ({}, X * 1e200, "rescale"),
        ({"sigma": 1e-200}, X, "too small"),
        ({"C": 0.001}, X, "infeasible.*1/N = 0.00333"),
        ({"C": np.nan}, X, "C must be"),
        ({"nu": 0}, X, "nu must be"),
        ({"nu": 1.5}, X, r"in \(0, 1\]; got 1.5"),
        ({"sigma": "scott"}, X, "'silverman'"),
        ({"solver": "one-var"}, X, "Did you mean 'one-variable'"),
        ({"solver": "one-variable", "sigma": 1}, np.arange(20_001.0)[:, None], "at most 20000"),
        ({"kernel": "precomputed"}, X, "square"),
        ({"kernel": "precomputed"}, 1 - np.eye(3), "distances"),
        ({"kernel": "precomputed"}, [[1, 0.5], [0.1, 1]], "symmetric"),
    ],
)
def test_svdd_fit_rejects_invalid_input(params, data, message):
    with pytest.raises(ValueError, match=message):
        SVDD(**params).fit(data)


@pytest.mark.parametrize("weights", [-np.ones(300), np.zeros(300), np.ones(3), [np.nan] * 300])
def test_svdd_fit_rejects_invalid_sample_weight(weights):
    with pytest.raises(ValueError, match="sample_weight"):
        SVDD().fit(X, sample_weight=weights)


def test_svdd_scoring_rejects_undefined_quantities():
    linear = SVDD(kernel="precomputed").fit(X @ X.T)
    with pytest.raises(ValueError, match="diagonal="):
        linear.predict(X_NEW @ X.T)
    with pytest.raises(ValueError, match="no density"):
        linear.density(X_NEW @ X.T)
    with pytest.raises(ValueError, match="outside the range"):
        SVDD(30.0).fit(np.eye(400)).density(np.eye(400))


def test_svdd_is_deterministic_and_preserves_global_random_state():
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    betas = [SVDD(solver="one-variable", random_state=s).fit(X).beta_ for s in (1, 1, 2, None)]
    assert np.array_equal(betas[0], betas[1]) and not np.array_equal(betas[0], betas[2])
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002


@pytest.mark.parametrize("solver", ["smo", "one-variable"])
def test_svdd_with_jit_disabled_matches_compiled_result(solver, tmp_path):
    model = SVDD(1.0, solver=solver, tol=1e-6, random_state=0)
    (tmp_path / "input").write_bytes(pickle.dumps((model, X[:40])))
    code = (
        "import numpy as np, pickle; model, X = pickle.load(open('input', 'rb')); "
        "np.save('scores', model.fit(X).score_samples(X))"
    )
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    expected = model.fit(X[:40]).score_samples(X[:40])
    np.testing.assert_allclose(np.load(tmp_path / "scores.npy"), expected, atol=1e-6)
