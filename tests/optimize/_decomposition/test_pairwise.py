import itertools

import numpy as np
import pytest

from thesis_ml.optimize import SumOfTerms, learn_interdependence, make_problem

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


def test_learn_interdependence_matches_figure_2_2():
    def objective(x):
        return (x[0] - x[1] ** 2) ** 2 + x[1] * x[2] + np.exp(x[3])

    rng, expected = np.random.default_rng(0), np.zeros((4, 4))
    for i, j in itertools.permutations(range(4), 2):
        alpha = rng.uniform(-1, 2, (4, 50_000))
        beta = alpha.copy()
        beta[i] = rng.uniform(-1, 2, 50_000)
        is_alpha_better = objective(alpha) <= objective(beta)
        alpha[j] = beta[j] = rng.uniform(-1, 2, 50_000)
        expected[i, j] = np.mean(is_alpha_better != (objective(alpha) <= objective(beta)))
    degrees = learn_interdependence(objective, [(-1, 2)] * 4, 3000, vectorized=True, rng=1)
    np.testing.assert_allclose(degrees, expected, atol=0.03)
    assert np.array_equal(degrees == 0, expected == 0)


def test_learn_interdependence_ignores_roundoff():
    weights = np.logspace(0, 18, 10)
    assert not learn_interdependence(lambda x: weights @ x**2, [(-1, 1)] * 10, rng=0).any()
    # The effect of x[0] is pure round-off, whose sign depends on x[1].
    assert not learn_interdependence(lambda x: x[1] + 3 + x[0] - x[0], [(0, 7)] * 2, rng=0).any()


def test_learn_interdependence_of_sum_of_terms_matches_black_box():
    problem = make_problem("rosenbrock", 8, rng=0)
    assert isinstance(problem.objective, SumOfTerms)
    degrees, expected = (
        learn_interdependence(f, problem.bounds, 300, rng=0) for f in (problem, problem.__call__)
    )
    assert degrees.any() and np.array_equal(degrees, expected)


def test_learn_interdependence_rejects_too_many_variables():
    with pytest.raises(ValueError, match="at most 5000 variables; got 5001"):
        learn_interdependence(sum, [(0, 1)] * 5001)
