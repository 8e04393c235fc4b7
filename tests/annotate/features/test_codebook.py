import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from thesis_ml.annotate._features.codebook import (
    _run_competitive_learning,
    assign_codewords,
    compute_vlad,
    learn_codebook,
)

seeds = st.integers(0, 1000)


@given(seeds, st.integers(1, 32), st.integers(1, 21), st.integers(1, 9))
def test_assign_codewords_and_vlad_match_brute_force(seed, n_dims, n_codewords, n_columns):
    rng = np.random.default_rng(seed)
    # Coarse values make ties, which go to the first codeword.
    patterns = (rng.integers(-4, 5, (n_dims, 5, n_columns)) / 2).astype(np.float32)
    codebook = (rng.integers(-4, 5, (n_codewords, n_dims)) / 2).astype(np.float32)
    vectors = patterns.reshape(n_dims, -1).T
    codes = cdist(vectors, codebook, "sqeuclidean").argmin(axis=1)
    assert np.array_equal(assign_codewords(patterns, codebook).ravel(), codes)
    residuals = [(vectors[codes == k] - codebook[k]).sum(axis=0) for k in range(n_codewords)]
    assert np.array_equal(compute_vlad(patterns, codebook), residuals)


def test_competitive_learning_matches_reference_loop():
    vectors = np.random.default_rng(1).normal(size=(300, 3)).astype(np.float32)
    codebook_t, codebook, win_counts = vectors[:7].T.copy(), vectors[:7].astype(float), np.ones(7)
    _run_competitive_learning(vectors, 300, codebook_t)
    for x in vectors:
        winner = np.argmin(win_counts * ((codebook - x) ** 2).sum(axis=1))
        win_counts[winner] += 1
        codebook[winner] += (x - codebook[winner]) / win_counts[winner]
    np.testing.assert_allclose(codebook_t.T, codebook, atol=1e-5)


def test_learn_codebook_is_not_dominated_by_repeated_pattern():
    values = np.concatenate([np.zeros(5000), np.linspace(1, 2, 100)])
    codebook = learn_codebook([values.astype(np.float32)[None, None]], 8, np.random.default_rng(0))
    assert np.sum(codebook < 1) <= 1
