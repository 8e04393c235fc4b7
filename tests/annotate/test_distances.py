import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from thesis_ml.annotate import cpam_distances
from thesis_ml.annotate._distances import DistanceCalculator

seeds = st.integers(0, 1000)


@given(seeds, st.integers(1, 70), st.integers(1, 40), st.integers(1, 35))
def test_distances_match_scipy(seed, n_queries, n_rows, n_columns):
    values = np.random.default_rng(seed).exponential(3, (n_queries + n_rows, n_columns))
    A, B = np.split(values.astype(np.float32), [n_queries])
    np.testing.assert_allclose(cpam_distances(A, B), cdist(A + 0.5, B + 0.5, "canberra"), atol=1e-4)
    np.testing.assert_allclose(
        DistanceCalculator(B, "sqeuclidean").compute_distances(A),
        cdist(A, B, "sqeuclidean"),
        rtol=1e-4,
    )
    assert not cpam_distances(A).diagonal().any()


@pytest.mark.parametrize(
    ("row", "message"),
    [([-1, 0], "negative"), ([np.nan, 0], r"X\[0\] contains NaN"), ([1], "expected 2")],
)
def test_cpam_distances_rejects_invalid_histograms(row, message):
    with pytest.raises(ValueError, match=message):
        cpam_distances([row], [[1, 2]])
