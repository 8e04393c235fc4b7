import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import integrate, stats
from sklearn.metrics import mutual_info_score

from thesis_ml.cluster import (
    bhattacharyya,
    entropy,
    labelling_error,
    misclassification,
    purity,
    separation,
)


def make_gaussian(rng, d):
    factor = rng.normal(size=(d, d + 2))
    return rng.normal(size=d), factor @ factor.T / d + 0.1 * np.eye(d)


@pytest.mark.parametrize("d", [1, 2, 3])
@pytest.mark.parametrize("seed", range(2))
def test_bhattacharyya_matches_numerical_integration(d, seed):
    rng = np.random.default_rng(seed)
    first, second = make_gaussian(rng, d), make_gaussian(rng, d)
    p, q = stats.multivariate_normal(*first), stats.multivariate_normal(*second)
    coefficient = integrate.cubature(
        lambda x: np.sqrt(p.pdf(x) * q.pdf(x)), [-15] * d, [15] * d, rtol=1e-5
    )
    assert bhattacharyya(*first, *second) == pytest.approx(-np.log(coefficient.estimate), rel=1e-4)


@given(st.integers(0, 1000), st.integers(1, 6), st.integers(0, 3))
def test_bhattacharyya_is_symmetric_and_invariant_to_linear_embedding(seed, d, n_extra_features):
    rng = np.random.default_rng(seed)
    (m1, c1), (m2, c2) = make_gaussian(rng, d), make_gaussian(rng, d)
    A = np.linalg.qr(rng.normal(size=(d + n_extra_features, d)))[0] * 10 ** rng.uniform(
        -20, 20, (d + n_extra_features, 1)
    )
    embedded = bhattacharyya(A @ m2, A @ c2 @ A.T, A @ m1, A @ c1 @ A.T)
    assert embedded == pytest.approx(bhattacharyya(m1, c1, m2, c2), rel=1e-6)
    assert bhattacharyya(m1, c1, m1, c1) == pytest.approx(0, abs=1e-12)


def test_bhattacharyya_avoids_underflow_in_high_dimensions():
    cov = 1e-6 * np.eye(400)
    assert bhattacharyya([0] * 400, cov, [0] * 400, 4 * cov) == pytest.approx(200 * np.log(1.25))


def test_separation_with_singular_covariance_is_infinite_only_without_ridge():
    X, labels = np.array([[0, 0], [1, 0], [2, 0], [0, 1], [1, -1], [2, 2]]), list("aaabbb")
    assert separation(X, labels, ridge=0) == np.inf
    assert separation(X, labels, ridge=0.01) < separation(X, labels) < 10
    assert 1 < bhattacharyya([0, 0], np.diag([1, 0]), [0, 0], np.eye(2)) < 10
    assert 1e9 < bhattacharyya(0, 0, 1, 0) < np.inf


def test_separation_is_pairwise_minimum_and_ignores_constant_features():
    labels = np.arange(90) % 3
    X = np.random.default_rng(0).normal(labels[:, None] ** 2, size=(90, 2))
    gaussians = [(X[labels == c].mean(axis=0), np.cov(X[labels == c].T)) for c in range(3)]
    expected = min(bhattacharyya(*a, *b) for a, b in itertools.combinations(gaussians, 2))
    for ridge in (0, 1e-6):
        assert separation(np.c_[X, [0.1] * 90], labels, ridge) == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (
            lambda: bhattacharyya([0], [[1]], [0, 0], np.eye(2)),
            r"mean2 has shape \(2,\); expected \(1,\)",
        ),
        (lambda: bhattacharyya([0, 0], [1, 1], [0, 0], np.eye(2)), r"cov1 has shape \(1, 2\)"),
        (lambda: bhattacharyya(0, 1, [[0]], 1), "mean2 must be a non-empty vector"),
        (lambda: bhattacharyya([0, 0], [[1, 0.5], [0, 1]], 0, 1), "cov1 must be symmetric"),
        (lambda: bhattacharyya(0, -1, 0, 1), "cov1 must be positive semidefinite.* -1"),
        (lambda: bhattacharyya(np.nan, 1, 0, 1), "mean1 must be finite; got nan"),
        (lambda: separation([[0], [1]], [0, 0]), "at least 2 unique values"),
        (lambda: separation([[0], [1], [2]], [0, 1]), r"labels has shape \(2,\)"),
        (lambda: purity([0, 1], [0]), r"got shapes \(2,\) and \(1,\)"),
    ],
)
def test_metrics_reject_invalid_input(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_external_indices_match_definitions(pairs):
    classes, labels = np.transpose(pairs)
    majority_count = sum(np.bincount(classes[labels == label]).max() for label in set(labels))
    assert purity(classes, labels) == pytest.approx(majority_count / len(pairs))
    assert misclassification(classes, labels) == pytest.approx(1 - majority_count / len(pairs))
    min_error = min(
        np.mean(np.take(permutation, labels) != classes)
        for permutation in itertools.permutations(range(4))
    )
    assert labelling_error(classes, labels) == pytest.approx(min_error)
    conditional_entropy = stats.entropy(np.bincount(classes)) - mutual_info_score(classes, labels)
    assert entropy(classes, labels) == pytest.approx(conditional_entropy, abs=1e-12)


def test_separation_of_parallel_lines_is_infinite_without_ridge():
    assert separation([[0, 0], [1, 0], [0, 1], [1, 1]], [0, 0, 1, 1], ridge=0) == np.inf


@pytest.mark.parametrize("extra_column", ["varying", "constant", "constant within clusters"])
def test_separation_by_cholesky_matches_eigendecomposition(monkeypatch, extra_column):
    rng, labels = np.random.default_rng(0), np.repeat([0, 1, 2], [150, 40, 60])
    columns = {"varying": rng.random(250), "constant": np.ones(250)}
    X = np.column_stack([rng.normal(size=(250, 100)), columns.get(extra_column, labels)])
    X *= np.logspace(-5, 5, 101)
    actual = separation(X, labels, ridge=0.01)
    monkeypatch.setattr("thesis_ml.cluster._metrics._MIN_CHOLESKY_FEATURES", np.inf)
    assert actual == pytest.approx(separation(X, labels, ridge=0.01), rel=1e-9)
