import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from thesis_ml.cluster._rce.assignment import Patterns


@pytest.mark.parametrize(
    ("metric", "scipy_metric"), [("euclidean", "sqeuclidean"), ("pearson", "correlation")]
)
@given(st.integers(1, 50), st.integers(3, 9), st.integers(1, 7))
def test_assign_to_centers_matches_scipy(metric, scipy_metric, n, d, k):
    X, centers = np.split(np.random.default_rng([n, d, k]).normal(size=(n + k, d)), [n])
    distances = np.column_stack([cdist(X, centers, scipy_metric), np.full(n, np.inf)])
    labels, *two_smallest = Patterns(X, metric).assign_to_centers(centers)
    assert np.array_equal(labels, distances.argmin(axis=1))
    np.testing.assert_allclose(np.transpose(two_smallest), np.sort(distances)[:, :2], atol=1e-12)


def test_assign_to_centers_breaks_ties_by_lowest_index():
    centers = np.array([[5.0], [1.0], [-1.0], [1.0]])
    assert Patterns(np.zeros((1, 1)), "euclidean").assign_to_centers(centers).labels == [1]
