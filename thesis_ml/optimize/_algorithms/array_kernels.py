"""Linear algebra and sorting for the compiled searches.

BLAS is not used, because its rounding can depend on its thread count.
"""

from typing import Any

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.optimize._tracker import is_better

EPSILON = 2.0**-52
# Not a Python int, for which numba would compile a second specialization of `add_weighted_rows`.
UPPER_TRIANGULAR: Any = np.intp(-1)


@cached_njit(fastmath={"reassoc", "contract"})
def dot(a: np.ndarray, b: np.ndarray) -> float:
    """Return ``a @ b``."""
    total = 0.0
    for k in range(len(a)):
        total += a[k] * b[k]
    return total


@cached_njit(fastmath={"contract"})
def add_scaled_vector(out: np.ndarray, factor: float, vector: np.ndarray) -> None:
    """Compute ``out += factor * vector``."""
    for k in range(len(out)):
        out[k] += factor * vector[k]


@cached_njit(fastmath={"contract"})
def add_weighted_rows(out: np.ndarray, flat: np.ndarray, weights: np.ndarray, start: int) -> None:
    """Compute ``out[start:] += weights @ matrix[:, start:]``, where `flat` is ``matrix.ravel()``.

    With ``start=UPPER_TRIANGULAR``, the zeros below the diagonal of the matrix are skipped.
    """
    n, n_rows = np.uintp(len(out)), len(weights)
    for row in range(0, n_rows - 3, 4):
        a, b, c, d = weights[row], weights[row + 1], weights[row + 2], weights[row + 3]
        offset = np.uintp(row) * n
        for k in range(np.uintp(row if start == UPPER_TRIANGULAR else start), n):
            out[k] += (a * flat[offset + k] + b * flat[offset + n + k]) + (
                c * flat[offset + n + n + k] + d * flat[offset + n + n + n + k]
            )
    for row in range(n_rows - n_rows % 4, n_rows):
        a, offset = weights[row], np.uintp(row) * n
        for k in range(np.uintp(row if start == UPPER_TRIANGULAR else start), n):
            out[k] += a * flat[offset + k]


@cached_njit
def sort_indices(order: np.ndarray, values: np.ndarray, is_stable: bool | np.bool_) -> None:
    """Write the argsort of ``values[:len(order)]`` to `order`, with NaN last.

    This is Shellsort, because numba's `argsort` takes seconds to compile.
    """
    gap = len(order)
    for k in range(len(order)):
        order[k] = k
    while gap > 1:
        gap = max(gap * 5 // 11, 1)
        for k in range(gap, len(order)):
            index, position = order[k], k
            while position >= gap:
                previous = order[position - gap]
                precedes_tie = is_stable and index < previous and values[index] == values[previous]
                if not (precedes_tie or is_better(values[index], values[previous])):
                    break
                order[position] = previous
                position -= gap
            order[position] = index
