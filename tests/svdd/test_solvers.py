import os
import signal
import threading

import numpy as np
import pytest
from helpers import compute_gaussian_kernel
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import minimize
from sklearn.datasets import make_blobs
from sklearn.exceptions import ConvergenceWarning
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

from thesis_ml.datasets import load
from thesis_ml.svdd import SVDD, _gaussian_kernel, _smo

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning"
)
SOLVERS = ["smo", "one-variable"]


def assert_optimal(model, K, weights, tolerance):
    """Check the KKT conditions using only the kernel matrix."""
    beta, upper = model.beta_, model.C_ * weights
    assert beta.sum() == pytest.approx(1, abs=1e-8)
    assert (beta >= 0).all() and (beta <= upper * (1 + 1e-9)).all()
    excess = K.diagonal() - 2 * K @ beta + beta @ K @ beta - model.radius_**2
    assert (excess[(beta < upper * (1 - 1e-9))] <= tolerance).all()
    assert (excess[beta > 0] >= -tolerance).all()
    assert model.objective_ == pytest.approx(beta @ K.diagonal() - beta @ K @ beta, abs=tolerance)


@st.composite
def draw_problems(draw, max_rows):
    rng = np.random.default_rng(draw(st.integers(0, 10**6)))
    X = rng.normal(size=(draw(st.integers(1, max_rows)), draw(st.integers(1, 15))))
    if draw(st.booleans()):
        X = X.round()
    weights = rng.integers(0, 4, len(X)) * rng.choice([1, 0.37]) if draw(st.booleans()) else 1.0
    weights = np.broadcast_to(weights, len(X)).copy()
    weights[0] = 1
    nu = draw(st.sampled_from([1e-9, 0.05, 0.1, 0.5, 0.95, 1.0]))
    return X, weights, draw(st.sampled_from([0.01, 0.5, 1.0, 3.0, 1000.0])), nu


@given(draw_problems(900), st.sampled_from([1e-3, 1e-6]))
def test_smo_satisfies_kkt_conditions(problem, tol):
    X, weights, sigma, nu = problem
    model = SVDD(sigma, nu, tol=tol).fit(X, sample_weight=weights)
    tolerance = 2 * tol * model.radius_**2 + (2e-6 if tol > 1e-4 and sigma < 10 else 1e-12)
    assert_optimal(model, compute_gaussian_kernel(X, X, sigma), weights, tolerance)
    flagged = (model.predict(X) == -1) & (weights > 0)
    assert set(np.flatnonzero(flagged)) <= set(model.bounded_support_)
    assert weights[flagged].sum() <= nu * weights.sum() * (1 + 1e-9)
    assert weights[model.support_].sum() >= nu * weights.sum() * (1 - 1e-9)


@given(draw_problems(120))
def test_one_variable_lagrangian_satisfies_kkt_conditions(problem):
    X, weights, sigma, nu = problem
    model = SVDD(sigma, nu, solver="one-variable", random_state=0).fit(X, sample_weight=weights)
    assert_optimal(
        model, compute_gaussian_kernel(X, X, sigma), weights, 2e-3 * model.radius_**2 + 2e-6
    )


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("nu", [0.02, 0.1, 0.5])
def test_solvers_match_libsvm(solver, nu):
    X, X_new = np.split(make_blobs(900, n_features=4, random_state=1)[0], [700])
    model = SVDD(2.0, nu, solver=solver, tol=1e-6, random_state=0).fit(X)
    reference = OneClassSVM(gamma=1 / 8, nu=nu, tol=1e-7).fit(X)
    np.testing.assert_allclose(
        model.kernel_sum(X_new), reference.score_samples(X_new) / (nu * 700), 1e-4
    )
    assert model.level_ == pytest.approx(reference.offset_[0] / (nu * 700), rel=1e-5)


@pytest.mark.parametrize("cache_bytes", [2**28, 2**21, 0])
def test_smo_matches_libsvm_for_any_cache_size(cache_bytes, monkeypatch):
    monkeypatch.setattr(_gaussian_kernel, "_CACHE_BYTES", cache_bytes)
    X = scale(load("spambase").data)
    model = SVDD("silverman").fit(X)
    reference = OneClassSVM(gamma=0.5 / model.sigma_**2, nu=0.1).fit(X)
    beta, support = reference.dual_coef_[0] / 460.1, reference.support_vectors_
    minimum = beta @ compute_gaussian_kernel(support, support, model.sigma_) @ beta
    assert 1 - model.objective_ == pytest.approx(minimum, rel=1e-4)
    assert np.mean(model.predict(X) == -1) <= 0.1


def test_smo_nested_working_sets_reach_optimum():
    X = make_blobs(30_000, n_features=3, random_state=2)[0]
    model = SVDD(1.5).fit(X)
    rows = np.r_[model.free_support_, 0:30_000:20]
    sums = compute_gaussian_kernel(X[rows], X[model.support_], 1.5) @ model.beta_[model.support_]
    tolerance = 1e-3 * model.C_ + 1e-7
    assert sums[model.beta_[rows] < model.C_ * (1 - 1e-9)].min() >= model.level_ - tolerance
    assert sums[model.beta_[rows] > 0].max() <= model.level_ + tolerance


@pytest.mark.parametrize("solver", SOLVERS)
def test_solvers_linear_kernel_matches_primal_solution(solver):
    X, C = np.random.default_rng(3).normal(2, 1, size=(20, 2)), 0.15
    primal = minimize(
        lambda v: v[2] + C * v[3:].sum(),
        np.r_[X.mean(axis=0), 20, np.zeros(20)],
        method="SLSQP",
        bounds=[(None, None)] * 3 + [(0, None)] * 20,
        constraints={"type": "ineq", "fun": lambda v: v[2] + v[3:] - ((X - v[:2]) ** 2).sum(1)},
        tol=1e-12,
    )
    model = SVDD(C=C, kernel="precomputed", solver=solver, tol=1e-8, random_state=0).fit(X @ X.T)
    np.testing.assert_allclose([*model.beta_ @ X, model.radius_**2], primal.x[:3], atol=1e-4)
    assert model.objective_ == pytest.approx(primal.fun)
    distances = model.squared_distance(X @ X.T, diagonal=(X**2).sum(axis=1))
    np.testing.assert_allclose(distances, ((X - primal.x[:2]) ** 2).sum(axis=1), atol=1e-3)


def test_one_variable_ratio_is_exact_with_hard_margin():
    X = make_blobs(300, n_features=4, random_state=4)[0]
    model = SVDD.as_published(C=1, tol=1e-6, random_state=0).fit(X)
    assert_optimal(model, compute_gaussian_kernel(X, X, model.sigma_), np.ones(300), 1e-6)


def test_one_variable_ratio_stalls_at_active_bound_and_warns():
    X = make_blobs(300, n_features=4, random_state=4)[0]
    with pytest.warns(ConvergenceWarning, match="stalls"):
        model = SVDD.as_published(nu=0.3, tol=1e-6, random_state=0).fit(X)
    beta, sums = model.beta_, compute_gaussian_kernel(X, X, model.sigma_) @ model.beta_
    assert beta.sum() == pytest.approx(1) and beta.max() == pytest.approx(model.C_)
    assert sums[beta < model.C_ * (1 - 1e-6)].min() >= beta @ sums - 1e-9
    assert 1 - model.objective_ > 1.02 * (1 - SVDD("silverman", 0.3).fit(X).objective_)


def test_fit_interrupt_restores_previous_model(monkeypatch):
    rng = np.random.default_rng(0)
    model = SVDD(0.3).fit(rng.normal(size=(20, 2)))
    previous_beta, run_steps = model.beta_, _smo.run_smo_steps

    def schedule_interrupt(*args):
        monkeypatch.undo()
        threading.Timer(0.05, os.kill, [os.getpid(), signal.SIGINT]).start()
        return run_steps(*args)

    monkeypatch.setattr(_smo, "run_smo_steps", schedule_interrupt)
    with pytest.raises(KeyboardInterrupt):
        model.fit(rng.normal(size=(200_000, 4)))
    assert model.beta_ is previous_beta and model.n_features_in_ == 2


def test_smo_level_is_midpoint_without_free_support_vectors():
    X = np.array([[-3.0], [-0.5], [0.5], [3.0]])
    model = SVDD(9.0, nu=0.5, tol=1e-8).fit(X)
    assert len(model.free_support_) == 0
    sums = compute_gaussian_kernel(X, X, 9.0) @ model.beta_
    assert model.level_ == pytest.approx(sums[:2].mean(), abs=1e-9)
