import numba
import numpy as np
import pytest
from helpers import compute_gaussian_kernel
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml._core import simd
from thesis_ml._core.gaussian_kernel import (
    KernelExpansion,
    compute_coordinate_scale,
    fill_kernel_rows,
    pack_tiles,
)

TOLERANCES = {np.float32: 1e-6, np.float64: 1e-14}


def compute_kernel_rows(A, B):
    out = np.empty((len(A), simd.pad_length(len(B))), A.dtype)
    fill_kernel_rows(A, pack_tiles(B), out)
    return out[:, : len(B)]


@given(st.integers(1, 40), st.integers(1, 600), st.integers(1, 20), st.sampled_from([*TOLERANCES]))
def test_kernel_rows_and_sums_match_formula(n_queries, n_centers, n_columns, dtype):
    rng = np.random.default_rng([n_queries, n_centers])
    A, B = rng.normal(size=(n_queries, n_columns)), rng.normal(size=(n_centers, n_columns))
    weights, expected = rng.normal(size=n_centers) / n_centers, compute_gaussian_kernel(A, B, 1.5)
    a, b = (
        (A * compute_coordinate_scale(1.5)).astype(dtype),
        (B * compute_coordinate_scale(1.5)).astype(dtype),
    )
    atol = TOLERANCES[dtype]
    np.testing.assert_allclose(compute_kernel_rows(a, b), expected, rtol=0, atol=atol)
    np.testing.assert_allclose(KernelExpansion(b, weights)(a), expected @ weights, 0, atol)


@pytest.mark.parametrize("dtype", TOLERANCES)
def test_exp2_negated_is_accurate_and_exact_at_both_ends(dtype):
    # Squares of these are exact, which leaves only the exponential's error.
    x = (np.arange(448) / 64).astype(dtype)[:, None]
    values = compute_kernel_rows(x[:1], np.vstack([x, np.array([[1e3], [np.inf]], dtype)]))[0]
    np.testing.assert_allclose(values[:-2], 2.0 ** -(x[:, 0].astype(float) ** 2), TOLERANCES[dtype])
    assert (values[0], values[-2], values[-1]) == (1, 0, 0)


def test_kernel_expansion_is_independent_of_threads_and_batch():
    points = np.random.default_rng(0).normal(size=(3001, 5)).astype(np.float32)
    expansion, thread_count = KernelExpansion(points, np.ones(3001)), numba.get_num_threads()
    expected = expansion(points)
    numba.set_num_threads(1)
    try:
        assert np.array_equal(expansion(points), expected)
    finally:
        numba.set_num_threads(thread_count)
    assert np.array_equal(expansion(points[5:8]), expected[5:8])
