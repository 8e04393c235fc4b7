"""The compiled loops of the detector.

They work on tiles: float32 arrays of shape (tile, column, lane) that hold one row per SIMD lane.
No operation combines lanes, so a row's result does not depend on the other rows of its batch.
"""

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit

# The limit of a normal score's extrapolation beyond the first or last knot.
_MAX_EXTRAPOLATION = 4.0


def allocate_tiles(n_rows: int, n_columns: int) -> np.ndarray:
    """Return zero-filled tiles with capacity for `n_rows` rows."""
    return np.zeros((simd.pad_length(n_rows) // simd.WIDTH, n_columns, simd.WIDTH), np.float32)


def broadcast_to_lanes(row: np.ndarray) -> np.ndarray:
    """Return one tile with `row` in every lane, which NumPy combines with tiles in a long loop."""
    return np.repeat(row[:, None], simd.WIDTH, axis=1)


def unpack_tiles(tiles: np.ndarray, n_rows: int | None = None) -> np.ndarray:
    """Return the first `n_rows` rows of `tiles` as a C-contiguous matrix; by default all lanes."""
    return np.ascontiguousarray(tiles.transpose(0, 2, 1).reshape(-1, tiles.shape[1])[:n_rows])


@cached_njit(nogil=True)
def fill_standardized(
    X: np.ndarray, center: np.ndarray, factor: np.ndarray, limit: np.ndarray, out: np.ndarray
) -> None:
    """Write ``(X - center) * factor``, clipped to ``±limit``, to the tiles `out`."""
    for row in range(X.shape[0]):
        tile, lane = np.uintp(row // simd.WIDTH), np.uintp(row % simd.WIDTH)
        for column in range(X.shape[1]):
            value = (X[row, column] - center[column]) * factor[column]
            value = value if value < limit[column] else limit[column]
            out[tile, column, lane] = value if value > -limit[column] else -limit[column]


@cached_njit(nogil=True)
def fill_normal_scores(
    tiles: np.ndarray, knots: np.ndarray, slopes: np.ndarray, out: np.ndarray
) -> None:
    """Apply each column's piecewise linear function, which is 0 at its first knot."""
    n_columns, n_segments = slopes.shape
    saturation = simd.splat(_MAX_EXTRAPOLATION, tiles)
    for tile in range(len(tiles)):
        for column in range(n_columns):
            index = (tile * n_columns + column) * simd.WIDTH
            values = simd.load(tiles, index)
            lower = simd.splat(knots[column, 0], tiles)
            clipped = simd.select_less(values, lower, lower, values)
            upper = simd.splat(knots[column, n_segments], tiles)
            excess = values - simd.select_less(clipped, upper, clipped, upper)
            total = excess * saturation / (saturation + simd.fabs(excess))
            for segment in range(n_segments):
                upper = simd.splat(knots[column, segment + 1], tiles)
                clipped = simd.select_less(lower, values, values, lower)
                clipped = simd.select_less(clipped, upper, clipped, upper)
                total = total + simd.splat(slopes[column, segment], tiles) * (clipped - lower)
                lower = upper
            simd.store(out, index, total)


@cached_njit(nogil=True)
def fill_products(tiles: np.ndarray, matrix: np.ndarray, out: np.ndarray) -> None:
    """Write ``matrix @ tile`` for each tile. BLAS would round a row differently in each batch."""
    n_outputs, tile_size = len(matrix), tiles.shape[1] * tiles.shape[2]
    for tile in range(len(tiles)):
        # Four outputs fill the vector registers; the last one is repeated as padding.
        for a in range(0, n_outputs, 4):
            b, c = min(a + 1, n_outputs - 1), min(a + 2, n_outputs - 1)
            d = min(a + 3, n_outputs - 1)
            sum_a = sum_b = sum_c = sum_d = simd.splat(0.0, tiles)
            column, index = np.uintp(0), tile * tile_size
            while index < (tile + 1) * tile_size:
                values = simd.load(tiles, index)
                sum_a = sum_a + simd.splat(matrix[a, column], tiles) * values
                sum_b = sum_b + simd.splat(matrix[b, column], tiles) * values
                sum_c = sum_c + simd.splat(matrix[c, column], tiles) * values
                sum_d = sum_d + simd.splat(matrix[d, column], tiles) * values
                column, index = column + np.uintp(1), index + tiles.shape[2]
            simd.store(out, (tile * n_outputs + a) * simd.WIDTH, sum_a)
            simd.store(out, (tile * n_outputs + b) * simd.WIDTH, sum_b)
            simd.store(out, (tile * n_outputs + c) * simd.WIDTH, sum_c)
            simd.store(out, (tile * n_outputs + d) * simd.WIDTH, sum_d)


@cached_njit(nogil=True)
def fill_nearest(
    tiles: np.ndarray,
    references: np.ndarray,
    match_distances: np.ndarray,
    squared_distances: np.ndarray,
    indices: np.ndarray,
) -> None:
    """Find each row's nearest reference in each of several consecutive subsamples of `references`.

    The outputs are tiles with one column per subsample. A squared distance of exactly 0 to
    reference i is replaced by ``match_distances[i]``.
    """
    n_subsamples, tile_size = indices.shape[1], tiles.shape[1] * tiles.shape[2]
    zero = simd.splat(0.0, tiles)
    for tile in range(len(tiles)):
        for subsample in range(n_subsamples):
            start = subsample * len(references) // n_subsamples
            last = (subsample + 1) * len(references) // n_subsamples - 1
            minimum, argmin = simd.splat(np.inf, tiles), simd.splat(start, tiles)
            for a in range(start, last + 1, 4):
                b, c, d = min(a + 1, last), min(a + 2, last), min(a + 3, last)
                sum_a = sum_b = sum_c = sum_d = zero
                column, index = np.uintp(0), tile * tile_size
                # A stride unknown at compile time stops LLVM from unrolling the loop and spilling.
                while index < (tile + 1) * tile_size:
                    values = simd.load(tiles, index)
                    offset_a = values - simd.splat(references[a, column], tiles)
                    sum_a = sum_a + offset_a * offset_a
                    offset_b = values - simd.splat(references[b, column], tiles)
                    sum_b = sum_b + offset_b * offset_b
                    offset_c = values - simd.splat(references[c, column], tiles)
                    sum_c = sum_c + offset_c * offset_c
                    offset_d = values - simd.splat(references[d, column], tiles)
                    sum_d = sum_d + offset_d * offset_d
                    column, index = column + np.uintp(1), index + tiles.shape[2]
                for i, total in ((a, sum_a), (b, sum_b), (c, sum_c), (d, sum_d)):
                    match_distance = simd.splat(match_distances[np.uintp(i)], tiles)
                    candidate = simd.select_less(zero, total, total, match_distance)
                    argmin = simd.select_less(candidate, minimum, simd.splat(i, tiles), argmin)
                    minimum = simd.select_less(candidate, minimum, candidate, minimum)
            simd.store(squared_distances, (tile * n_subsamples + subsample) * simd.WIDTH, minimum)
            simd.store(indices, (tile * n_subsamples + subsample) * simd.WIDTH, argmin)
