import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.kernel_ridge import KernelRidge
from tagger_data import TAGS, VOCABULARY, X, Y

from thesis_ml.annotate._distances import DistanceCalculator, compute_kernel
from thesis_ml.annotate._metrics import build_rank_matrix
from thesis_ml.annotate._taggers.kernel_ridge import (
    BatchInvariantMatmul,
    solve_exact_ridge,
    solve_nystroem_ridge,
)


def test_solve_exact_ridge_matches_scikit_learn():
    K, targets = compute_kernel(cdist(X[:30], X[:30], "sqeuclidean"), 300), Y[:30] - 0.25
    coefficients, residuals = solve_exact_ridge(K.copy(), 0.05, targets)
    reference = KernelRidge(0.05, kernel="precomputed")
    np.testing.assert_allclose(coefficients, reference.fit(K, targets).dual_coef_, atol=1e-9)
    np.testing.assert_allclose(
        residuals[:1], targets[:1] - reference.fit(K[1:, 1:], targets[1:]).predict(K[:1, 1:])
    )


@pytest.mark.parametrize(
    ("n_rows", "n_centers", "n_words"), [(1, 1, 1), (7, 300, 35), (4, 128, 16)]
)
def test_batch_invariant_matmul_matches_numpy(n_rows, n_centers, n_words):
    rng = np.random.default_rng(0)
    K, coefficients = rng.random((n_rows, n_centers), np.float32), rng.random((n_centers, n_words))
    np.testing.assert_allclose(
        BatchInvariantMatmul(coefficients).multiply(K), K @ coefficients, rtol=1e-5
    )


def test_solve_nystroem_ridge_matches_normal_equations():
    center_indices, labels = (
        np.arange(0, 240, 6),
        build_rank_matrix(TAGS, VOCABULARY).astype(bool).astype(float),
    )
    centers, targets = DistanceCalculator(X[center_indices], "cpam"), Y - Y.mean(axis=0)
    coefficients, residuals = solve_nystroem_ridge(
        X, labels, center_indices, np.array([1]), centers, 2.0, 0.05
    )
    K = compute_kernel(centers.compute_distances(X), 2.0)

    def solve_normal_equations(rows):
        penalty = 0.05 * (K[center_indices] + 1e-3 * np.eye(40))
        return np.linalg.solve(K[rows].T @ K[rows] + penalty, K[rows].T @ targets[rows])

    np.testing.assert_allclose(coefficients, solve_normal_equations(slice(None)), atol=1e-7)
    np.testing.assert_allclose(
        residuals[0], targets[1] - K[1] @ solve_normal_equations(np.arange(240) != 1), atol=1e-7
    )
