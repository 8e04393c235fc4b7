import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml.cluster._rce.assignment import Patterns
from thesis_ml.cluster._rce.k_means import compute_cluster_means, refine_centers, transfer_rows


@given(st.integers(0, 1000))
def test_transfer_rows_selects_optimal_cluster(seed):
    X, labels = np.random.default_rng(seed).normal(size=(12, 2)), np.arange(12) % 3
    moves = [np.r_[target, labels[1:]] for target in range(3)]
    expected = min(
        moves,
        key=lambda move: sum(X[move == c].var(axis=0).sum() * np.sum(move == c) for c in range(3)),
    )
    means = compute_cluster_means(X, labels, np.zeros((3, 2)))
    transfer_rows(X, labels, means, np.arange(1))
    assert np.array_equal(labels, expected)
    np.testing.assert_allclose(means, [X[labels == c].mean(axis=0) for c in range(3)], atol=1e-12)


def test_transfer_rows_skips_singleton_cluster():
    X, labels = np.array([[0.0], [1.0], [2.0]]), np.array([0, 1, 1])
    means = compute_cluster_means(X, labels, np.zeros((2, 1)))
    transfer_rows(X, labels, means, np.arange(1))
    assert labels.tolist() == [0, 1, 1]


def test_refine_centers_escapes_fixed_point_of_lloyd_update():
    # Row 1 is nearest to the mean of {0, 2}, but moving it reduces the error from 2 to 0.72.
    patterns = Patterns(np.array([[0.0], [2.0], [3.2]]), "euclidean")
    assert refine_centers(patterns, np.array([[1.0], [3.2]]))[:, 0] == pytest.approx([0, 2.6])
