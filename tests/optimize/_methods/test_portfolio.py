"""Behavior specific to the default method. `test_minimize` tests the common guarantees."""

import numpy as np
import pytest
from numba import njit
from optimize_helpers import assert_same_run
from scipy import optimize
from scipy.stats import ortho_group

from thesis_ml.optimize import make_problem, minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@njit
def evaluate_rotated_l1_norm(x, rotation, weights):
    return np.sum(weights * np.abs(np.sum(rotation * (x - 1), axis=1)))


@pytest.mark.parametrize("seed", range(3))
def test_auto_solves_benchmark_problems(seed):
    def compute_error(name, n, evals_per_variable, **settings):
        problem = make_problem(name, n, rng=10 + seed, **settings)
        return minimize(problem, problem.bounds, max_evals=evals_per_variable * n, rng=seed).fun

    assert compute_error("rastrigin", 300, 1000) < 1e-12
    assert compute_error("rosenbrock", 300, 3000) < 1e-8
    assert compute_error("quadric", 250, 1500) < 1e-6
    assert compute_error("ackley", 30, 3000, rotated=True) < 1e-8
    # Non-smooth, ill-conditioned and rotated, so it requires covariance adaptation.
    args = ortho_group.rvs(10, random_state=seed), np.logspace(0, 3, 10)
    result = minimize(evaluate_rotated_l1_norm, [(-5, 5)] * 10, args=args, max_evals=5e4, rng=seed)
    assert result.fun < 1e-8


@pytest.mark.parametrize("seed", range(3))
def test_auto_matches_bounded_least_squares_with_active_bounds(seed):
    rng = np.random.default_rng([seed, 1])
    A, b = rng.normal(size=(40, 25)), 8 * rng.normal(size=40)
    expected = optimize.lsq_linear(A, b, (-1, 1), method="bvls")
    result = minimize(lambda x: np.sum((A @ x - b) ** 2), [(-1, 1)] * 25, max_evals=6000, rng=seed)
    assert expected.active_mask.any()
    np.testing.assert_allclose(result.x, expected.x, atol=1e-5)


def test_auto_allocates_budget_to_dominant_block():
    change_counts, previous_x = np.zeros(2), np.zeros(20)

    def objective(x):
        change_counts[:] += (x != previous_x).reshape(2, 10).any(axis=1)
        previous_x[:] = x
        z = np.cumsum(x.reshape(2, 10), axis=1)
        return np.sum(z**2 - 10 * np.cos(2 * np.pi * z) + 11, axis=1) @ [1e6, 1]

    result = minimize(objective, [(-5, 4)] * 20, max_evals=3e4, rng=0)
    assert change_counts[0] > 2 * change_counts[1]
    assert sum(result.effort.values()) == result.nfev - result.nfev_learning - 1


def test_auto_converges_with_multiplicative_noise():
    noise = np.random.default_rng(1)
    result = minimize(lambda x: x @ x * noise.lognormal(0, 0.3), [(-5, 4)] * 6, rng=0)
    assert abs(result.x).max() < 1e-6


def test_auto_converges_to_boundary_of_nan_region():
    result = minimize(lambda x: x @ x if x.sum() >= 1 else np.nan, [(-5, 4)] * 5, rng=0)
    assert result.fun == pytest.approx(0.2)


@pytest.mark.parametrize(("low", "high"), [(-1e300, 1e300), (0, 5e-324), (1, 1 + 1e-15)])
def test_auto_handles_extreme_bounds(low, high):
    def objective(x):
        assert low <= x.min() and x.max() <= high
        return abs(x[0] - x[1]) + abs(x[1] - high)

    assert minimize(objective, [(low, high)] * 2, max_evals=3000, rng=0).fun <= 1e-12 * (high - low)


@pytest.mark.parametrize("max_evals", [300, 50_000])
def test_auto_improves_ten_thousand_variables_with_small_budget(max_evals):
    problem = make_problem("sphere", 10_000, rng=1)
    result = minimize(problem, problem.bounds, max_evals=max_evals, rng=0)
    # Three evaluations minimize one variable of a sphere.
    assert result.fun < result.history[0, 1] * max(1 - max_evals / 50_000, 0.01)


def test_auto_with_large_blocks_and_windows_is_independent_of_backend():
    @njit
    def objective(x):
        return np.sum(np.cumsum(x[:210]) ** 2) + np.sum(np.abs(x[211:] - x[210:-1] ** 2))

    compiled, interpreted = (
        minimize(fun, [(-2, 3)] * 340, max_evals=6e4, rng=0)
        for fun in (objective, lambda x: objective(x))
    )
    assert_same_run(compiled, interpreted)
    assert compiled.effort == interpreted.effort and min(compiled.effort.values()) > 0


def test_auto_accepts_empty_options():
    results = [
        minimize(lambda x: x @ x, [(-1, 2)] * 3, max_evals=900, rng=0, options=options)
        for options in ({}, None)
    ]
    assert results[0].effort == results[1].effort


def test_auto_reports_zero_effort_if_all_variables_are_fixed():
    effort = minimize(lambda x: x @ x, [(1, 1)] * 2).effort
    assert effort == dict.fromkeys(minimize(lambda x: x @ x, [(0, 1)] * 2, max_evals=99).effort, 0)
