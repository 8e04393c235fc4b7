import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from optimize_helpers import BOUNDS, METHOD_SETTINGS, assert_same_run

from thesis_ml.optimize import SumOfTerms, make_problem, minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@njit
def evaluate_integer_term(v, k):
    return np.floor(50 * np.sin(k + (v * np.arange(1, len(v) + 1)).sum()))


@njit
def evaluate_integer_pair(v, k):
    return evaluate_integer_term(v, k), evaluate_integer_term(v, k + 1)


@njit
def multiply_sums(sums):
    return sums[0] * sums[1]


@given(st.integers(0, 10**6), st.sampled_from(METHOD_SETTINGS), st.booleans())
def test_sum_of_terms_gives_same_run_as_black_box(seed, settings, has_combine):
    # Integers add exactly in any order, so the two runs must be identical.
    rng = np.random.default_rng(seed)
    variables = [rng.integers(6, size=rng.integers(4)) for _ in range(rng.integers(1, 9))]
    if has_combine or not settings:
        terms = SumOfTerms(evaluate_integer_pair, variables, combine=multiply_sums, n_sums=2)
    else:
        terms = SumOfTerms(evaluate_integer_term, variables)
        if settings["method"] == "cpso-sl":
            # Learning skips pairs that share no term, so supply overlapping groups instead.
            options = {"groups": [[i, (i + 2) % 6] for i in range(6)]} | settings.get("options", {})
            settings = settings | {"options": options}
    runs = [
        minimize(f, BOUNDS, max_evals=1500, rng=seed, **settings) for f in (terms, terms.__call__)
    ]
    assert_same_run(*runs)


def test_sum_of_terms_calls_only_changed_python_terms():
    called_terms = []

    def term(v, k):
        called_terms.append(k)
        return v[0] ** 2

    terms = SumOfTerms(term, np.arange(50)[:, None])
    result = minimize(terms, [(-1, 2)] * 50, method="cpso-sl", max_evals=2e4, rng=0)
    assert len(called_terms) < 1.1 * result.nfev and result.fun < 1e-3


def test_sum_of_terms_accepts_python_combine():
    mean_square = SumOfTerms(
        lambda v, k: (v[0] ** 2, 1), [[0], [1]], combine=lambda sums: sums[0] / sums[1], n_sums=2
    )
    assert minimize(mean_square, [(1, 2)] * 2, rng=0).fun == 1


def test_sum_of_terms_accumulates_no_roundoff():
    problem = make_problem("sphere", 200, rng=0)
    result = minimize(problem, problem.bounds, max_evals=1e6, rng=0)
    assert result.fun == problem(result.x) < 1e-25


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"term": 1}, "term must be callable; got 1"),
        ({"combine": 1}, "combine must be callable or None; got 1"),
        ({"n_sums": 0}, "n_sums must be an integer >= 1; got 0"),
        ({"n_sums": 2}, "n_sums=2 requires a combine function"),
        ({"variables": []}, "one or more sequences of integer indices"),
        ({"variables": [[0.5]]}, r"integer indices; got \[\[0.5\]\]"),
        ({"variables": [[0, -1]]}, "variables contains the index -1"),
    ],
)
def test_sum_of_terms_rejects_invalid_argument(overrides, message):
    with pytest.raises((TypeError, ValueError), match=message):
        SumOfTerms(**{"term": evaluate_integer_term, "variables": [[0]]} | overrides)
