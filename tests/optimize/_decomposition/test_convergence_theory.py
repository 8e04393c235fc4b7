import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml.optimize import (
    cut_degrees,
    decompose,
    select_threshold,
    stable_probabilities,
    success_probabilities,
)

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
DEGREE_MATRICES = st.builds(
    lambda seed, n: np.random.default_rng(seed).random((n, n)),
    st.integers(0, 10**6),
    st.integers(1, 25),
)


@given(DEGREE_MATRICES, st.floats(0, 1.1))
def test_success_probabilities_match_equation_2_17(q, r):
    n, groups = len(q), decompose(q, r)
    P, expected = np.zeros(n), []
    for _ in range(6):
        excluded = [[j for j in range(n) if j != i and q[i, j] < r] for i in range(n)]
        P = np.array(
            [np.prod([1 - q[i, j] + q[i, j] * P[j] for j in excluded[i]]) for i in range(n)]
        )
        expected.append(P)
    np.testing.assert_allclose(success_probabilities(q, r, 6), expected, rtol=1e-9)
    np.testing.assert_allclose(
        success_probabilities(q, n_cycles=6, groups=groups), expected, rtol=1e-9
    )


@given(DEGREE_MATRICES, st.floats(0, 1))
def test_stable_probabilities_are_one_iff_spectral_radius_is_below_one(q, r):
    radius = abs(np.linalg.eigvals(cut_degrees(q, r))).max()
    if abs(radius - 1) > 0.01:
        assert (stable_probabilities(q, r).min() > 1 - 1e-6) == (radius < 1)


@given(DEGREE_MATRICES)
def test_select_threshold_matches_linear_search(q):
    thresholds = (round(0.02 * k, 2) for k in range(51))
    valid_thresholds = itertools.takewhile(
        lambda r: stable_probabilities(q, r).mean() > 1 - 1e-6, thresholds
    )
    assert select_threshold(q) == max(valid_thresholds)


def test_success_probabilities_are_accurate_near_zero():
    P = success_probabilities(np.full((1000, 1000), 0.4), 1, 2)
    np.testing.assert_allclose(P, 0.6**999, rtol=1e-9)
    assert select_threshold(np.random.default_rng(0).random((1000, 1000))) == 0.04
    assert success_probabilities(np.ones((3, 3)), 2, 2).max() == 0


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: success_probabilities([[0]]), "exactly one of r and groups"),
        (lambda: success_probabilities([[0]], 0.5, groups=[[0]]), "exactly one of r and groups"),
        (lambda: success_probabilities(np.eye(2), groups=[[0, 1]]), "2 variables; got 1"),
        (lambda: success_probabilities([[0]], 0.5, n_cycles=0), "n_cycles.*got 0"),
        (lambda: select_threshold([[0]], step=0), "step.*got 0"),
    ],
)
def test_convergence_theory_rejects_invalid_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
