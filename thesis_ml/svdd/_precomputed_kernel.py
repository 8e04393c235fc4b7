"""A kernel matrix that the user supplies."""

from typing import Self

import numpy as np

from thesis_ml._core import simd

_CHUNK_SIZE = 256
# Large enough for a matrix that was computed in single precision.
_RELATIVE_TOLERANCE = 1e-5


def check_kernel_matrix(K: np.ndarray) -> None:
    """Raise ValueError if a sample of rows shows that `K` is not a Mercer kernel matrix."""
    if K.shape[0] != K.shape[1]:
        raise ValueError(f"kernel='precomputed' requires a square X; got shape {K.shape}.")
    rows = np.arange(0, len(K), len(K) // 16 or 1)
    diagonal = K.diagonal()
    tolerance = _RELATIVE_TOLERANCE * np.abs(diagonal).max()
    if (2 * np.abs(K[rows]) > diagonal[rows, None] + diagonal + tolerance).any():
        raise ValueError(
            "kernel='precomputed' requires a positive semi-definite X. "
            "If X holds distances d, pass exp(-d**2 / (2 * sigma**2)) instead."
        )
    if (asymmetry := np.abs(K[rows] - K[:, rows].T).max()) > tolerance:
        raise ValueError(
            f"kernel='precomputed' requires a symmetric X; X and X.T differ by {asymmetry:g}."
        )


class PrecomputedKernel:
    """``1 - |Φ(x) - Φ(y)|² / (2 scale)`` for a subset of the rows of the user's matrix.

    The sphere depends only on distances in feature space, so this matrix, which has the unit
    diagonal that the solvers require, gives the same β as the user's.
    """

    def __init__(self, K: np.ndarray, rows: np.ndarray, scale: float) -> None:
        self._K, self._rows, self._scale = K, rows, scale
        self._half_diagonal = K.diagonal()[rows] / 2

    def take_rows(self, rows: np.ndarray) -> Self:
        return type(self)(self._K, self._rows[rows], self._scale)

    def compute_matrix(self) -> np.ndarray:
        out = np.zeros((len(self._rows), simd.pad_length(len(self._rows))))
        halves = self._half_diagonal
        block = self._K[np.ix_(self._rows, self._rows)]
        out[:, : len(self._rows)] = 1 + (block - halves[:, None] - halves) / self._scale
        return out

    def compute_sums(
        self, rows: np.ndarray, weights: np.ndarray, use_cache: bool = False
    ) -> np.ndarray:
        raw_sums = np.zeros(len(self._K))
        for start in range(0, len(rows), _CHUNK_SIZE):
            chunk = slice(start, start + _CHUNK_SIZE)
            raw_sums += weights[chunk] @ self._K[self._rows[rows[chunk]]]
        total, halves = weights.sum(), self._half_diagonal
        centered_sums = raw_sums[self._rows] - total * halves - weights @ halves[rows]
        return total + centered_sums / self._scale
