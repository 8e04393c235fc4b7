import os
import sys

import numpy as np
import pytest
from helpers import compute_gaussian_kernel, run_process

from thesis_ml.svdd import SVDD
from thesis_ml.svdd._one_column import (
    InterpolatedKernel,
    distribute_multipliers,
    is_dense_column,
    solve_one_column,
)

pytestmark = pytest.mark.filterwarnings(
    "error::RuntimeWarning", "error::sklearn.exceptions.ConvergenceWarning"
)


def test_interpolated_kernel_matches_direct_sums():
    rng = np.random.default_rng(0)
    x = np.concatenate([rng.normal(0, 2, 1500), rng.normal(1e9, 0.2, 100), [-40.0]])
    weights = rng.normal(size=len(x)) / len(x)
    kernel, rows = InterpolatedKernel(x[:, None]), np.arange(len(x))
    expected = np.exp2(-(np.subtract.outer(x, x) ** 2)) @ weights
    np.testing.assert_allclose(kernel.compute_sums(rows, weights), expected, rtol=0, atol=1e-15)
    assert kernel.make_expansion(rows, weights)._weights.size < len(x) / 3


def test_distribute_multipliers_fills_central_rows():
    upper = np.array([1.0] * 5 + [2.0, 3.0] + [1.0] * 3 + [1.0, 4.0, 1.0])
    beta = distribute_multipliers(np.array([2.5, 5, 0, 3]), np.array([0, 5, 7, 10]), upper)
    assert beta.tolist() == [0, 1, 1, 0.5, 0, 2, 3, 0, 0, 0, 0, 3, 0]


@pytest.mark.parametrize(
    ("shape", "width", "expected"),
    [((5001, 1), 9, True), ((5000, 1), 9, False), ((5001, 2), 9, False), ((5001, 1), 900, False)],
)
def test_is_dense_column_requires_many_rows_per_bandwidth(shape, width, expected):
    assert is_dense_column(np.linspace(0, width, np.prod(shape)).reshape(shape)) == expected


@pytest.mark.parametrize(
    ("distribution", "sigma", "nu"),
    [
        ("normal", 0.3, 0.1),
        ("normal", 0.3, 1e-9),
        ("normal", 0.3, 1.0),
        ("normal", 1000.0, 0.5),
        ("uniform", 0.05, 0.5),
        ("standard_cauchy", 0.5, 0.1),
    ],
)
def test_one_column_solver_satisfies_kkt_conditions(distribution, sigma, nu):
    rng = np.random.default_rng(0)
    X, weights = getattr(rng, distribution)(size=(5500, 1)), rng.uniform(0.5, 2, 5500)
    model = SVDD(sigma, nu).fit(X, sample_weight=weights)
    beta, upper, support = model.beta_, model.C_ * weights, model.support_
    assert beta.sum() == pytest.approx(1, abs=1e-9)
    assert (beta >= 0).all() and (beta <= upper * (1 + 1e-12)).all()
    sums = compute_gaussian_kernel(X, X[support], sigma) @ beta[support]
    is_below_bound = beta < upper * (1 - 1e-9)
    gap = sums[support].max() - sums[is_below_bound].min(initial=np.inf)
    assert gap <= model.tol * min(upper.mean(), model.level_, model.radius_**2) + 1e-7
    assert (model.predict(X)[is_below_bound] == 1).all()


def test_one_column_solver_matches_general_solver():
    X = np.random.default_rng(0).lognormal(size=(6000, 1))
    # A constant second column gives the same problem to the general solver.
    padded = np.pad(X, ((0, 0), (0, 1)))
    model, expected = SVDD(0.5).fit(X), SVDD(0.5).fit(padded)
    assert model.objective_ == pytest.approx(expected.objective_, abs=1e-6)
    np.testing.assert_allclose(model.kernel_sum(X), expected.kernel_sum(padded), atol=1e-4)


def test_one_column_solver_accepts_rows_that_coincide_in_single_precision():
    X = np.random.default_rng(0).normal(np.repeat([0, 1, 2], 2000), 1e-12)[:, None]
    model = SVDD(0.1, 0.5).fit(X)
    np.testing.assert_allclose(model.beta_.reshape(3, -1).sum(axis=1), 1 / 3, atol=1e-5)


def test_one_column_solver_matches_compiled_result_without_jit():
    source = """
import numpy as np
from thesis_ml.svdd._one_column import solve_one_column
solution = solve_one_column(np.linspace(0, 2, 40)[:, None], np.full(40, 0.1), 1e-3)
print(solution.center_norm)
"""
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    result = run_process(sys.executable, "-W", "error", "-c", source, env=environment)
    assert result.returncode == 0, result.stderr
    expected = solve_one_column(np.linspace(0, 2, 40)[:, None], np.full(40, 0.1), 1e-3)
    assert float(result.stdout) == pytest.approx(expected.center_norm, abs=1e-6)
