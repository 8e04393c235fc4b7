"""Multi-output kernel ridge regression, with closed-form leave-one-out residuals.

scikit-learn's `KernelRidge` provides neither those residuals nor the Nyström approximation.
"""

import numpy as np
from scipy import linalg, sparse

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks
from thesis_ml.annotate._distances import DistanceCalculator, compute_kernel
from thesis_ml.annotate._taggers.base import generate_row_batches

# Keeps the normal equations positive definite when centers are duplicated.
_JITTER = 1e-3
_CENTERS_PER_CACHE_BLOCK = 128


def solve_exact_ridge(K: np.ndarray, ridge: float, Y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the coefficients A = (K + ridge I)⁻¹ Y and the leave-one-out residuals.

    The residual of row i is Aᵢ divided by the i-th diagonal entry of the inverse. Overwrites `K`.
    """
    K.flat[:: len(K) + 1] += ridge
    L = linalg.cholesky(K.T, lower=True, overwrite_a=True, check_finite=False)
    coefficients = linalg.cho_solve((L, True), Y, check_finite=False)
    L_inverse, _ = linalg.lapack.dtrtri(L, lower=True, overwrite_c=True)
    return coefficients, coefficients / np.einsum("ij,ij->j", L_inverse, L_inverse)[:, None]


def solve_nystroem_ridge(
    X: np.ndarray,
    labels: sparse.csr_array,
    center_indices: np.ndarray,
    held_out_indices: np.ndarray,
    centers: DistanceCalculator,
    h: float,
    ridge: float,
) -> tuple[np.ndarray, np.ndarray]:
    """Fit the centered `labels` of all rows of `X`, with basis functions only at the `centers`.

    Return the coefficients, and the leave-one-out residuals of the rows `held_out_indices`.
    """
    label_means = labels.mean(axis=0)
    # The normal equations are ``lhs @ coefficients = rhs``.
    lhs = compute_kernel(centers.compute_distances(X[center_indices]), h).T
    lhs.flat[:: len(lhs) + 1] += _JITTER
    lhs *= ridge
    rhs = np.zeros((len(center_indices), len(label_means)))
    for batch in generate_row_batches(len(X), len(center_indices)):
        K = compute_kernel(centers.compute_distances(X[batch]), h)
        lhs = linalg.blas.dsyrk(1.0, K.T, 1.0, lhs, lower=True, overwrite_c=True)
        rhs += (labels[batch].T @ K).T
        rhs -= np.outer(K.sum(axis=0), label_means)
    L = linalg.cholesky(lhs, lower=True, overwrite_a=True, check_finite=False)
    coefficients = linalg.cho_solve((L, True), rhs, overwrite_b=True, check_finite=False)
    K = compute_kernel(centers.compute_distances(X[held_out_indices]), h)
    residuals = labels[held_out_indices].toarray() - label_means - K @ coefficients
    whitened = linalg.solve_triangular(L, K.T, lower=True, overwrite_b=True, check_finite=False)
    leverages = np.einsum("ij,ij->j", whitened, whitened)
    return coefficients, residuals / (1 - leverages)[:, None]


@cached_njit(nogil=True)
def _accumulate_matmul(K: np.ndarray, coefficients: np.ndarray, out: np.ndarray) -> None:
    """Add ``K @ coefficients`` to `out`, in register blocks of four rows by `simd.WIDTH` columns."""
    n_columns, last = out.shape[1], len(K) - 1
    for start in range(0, len(coefficients), _CENTERS_PER_CACHE_BLOCK):
        stop = min(start + _CENTERS_PER_CACHE_BLOCK, len(coefficients))
        for first in range(0, len(K), 4):
            a, b = K[first], K[min(first + 1, last)]
            c, d = K[min(first + 2, last)], K[min(first + 3, last)]
            for column in range(0, n_columns, simd.WIDTH):
                sum_a = sum_b = sum_c = sum_d = simd.splat(0.0, out)
                center, index = np.uintp(start), start * n_columns + column
                while index < stop * n_columns:
                    weights = simd.load(coefficients, index)
                    sum_a = sum_a + simd.splat(a[center], out) * weights
                    sum_b = sum_b + simd.splat(b[center], out) * weights
                    sum_c = sum_c + simd.splat(c[center], out) * weights
                    sum_d = sum_d + simd.splat(d[center], out) * weights
                    center, index = center + np.uintp(1), index + n_columns
                for offset, total in ((0, sum_a), (1, sum_b), (2, sum_c), (3, sum_d)):
                    if first + offset <= last:
                        index = (first + offset) * n_columns + column
                        simd.store(out, index, simd.load(out, index) + total)


class BatchInvariantMatmul:
    """Computes ``K @ coefficients``. With BLAS, a row's round-off would depend on the batch size."""

    def __init__(self, coefficients: np.ndarray) -> None:
        n_centers, self._n_columns = coefficients.shape
        self._padded = np.zeros((n_centers, simd.pad_length(self._n_columns)), np.float32)
        self._padded[:, : self._n_columns] = coefficients

    def multiply(self, K: np.ndarray) -> np.ndarray:
        """Return the float32 product."""
        padded = self._padded
        out = np.zeros((len(K), padded.shape[1]), np.float32)
        run_in_chunks(
            lambda chunk: _accumulate_matmul(K[chunk], padded, out[chunk]), len(K), padded.size
        )
        return out[:, : self._n_columns]
