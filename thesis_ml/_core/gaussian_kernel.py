"""Gaussian kernel matrices, and weighted sums of kernel values.

Points are float32 or float64, scaled so that the kernel is ``2 ** -|x - y|²`` (see
`compute_coordinate_scale`). Distances are computed from differences, not from dot products, to
avoid cancellation.
"""

import math

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks

# Partial sums are flushed to float64 after each block, which also stays in cache for all queries.
_TILES_PER_BLOCK = 16
_BLOCK_SIZE = _TILES_PER_BLOCK * simd.WIDTH
_EXP_COST = 8


def compute_coordinate_scale(sigma: float) -> float:
    """Return the factor on coordinates that turns ``exp(-d² / 2σ²)`` into ``2 ** -d²``."""
    return math.sqrt(0.5 / math.log(2)) / sigma


@cached_njit(nogil=True)
def _fill_tiles(points: np.ndarray, tiles: np.ndarray) -> None:
    for row in range(len(points)):
        for column in range(points.shape[1]):
            tiles[row // simd.WIDTH, column, row % simd.WIDTH] = points[row, column]


def pack_tiles(points: np.ndarray) -> np.ndarray:
    """Rearrange rows as (tile, column, lane), so that one load reads a column of 16 rows."""
    n_tiles = simd.pad_length(len(points)) // simd.WIDTH
    tiles = np.zeros((n_tiles, points.shape[1], simd.WIDTH), points.dtype)
    _fill_tiles(points, tiles)
    return tiles


@cached_njit(nogil=True)
def rescale_points(X: np.ndarray, origin: np.ndarray, scale: float, out: np.ndarray) -> float:
    """Write ``(X - origin) * scale`` to `out`, and return its maximum absolute value."""
    max_magnitude = 0.0
    for row in range(X.shape[0]):
        for column in range(X.shape[1]):
            value = (X[row, column] - origin[column]) * scale
            out[row, column] = value
            max_magnitude = max(max_magnitude, abs(value))
    return max_magnitude


@cached_njit(nogil=True)
def _fill_distance_block(
    queries: np.ndarray, first: int, tiles: np.ndarray, start: int, stop: int, out: np.ndarray
) -> None:
    """Write the squared distances from four queries to ``tiles[start:stop]`` to the rows of `out`.

    Four queries fill the vector registers; computing the exponential here too would spill them.
    """
    tile_size, last = tiles.shape[1] * tiles.shape[2], len(queries) - 1
    a, b = np.uintp(first), np.uintp(min(first + 1, last))
    c, d = np.uintp(min(first + 2, last)), np.uintp(min(first + 3, last))
    for tile in range(start, stop):
        sum_a = sum_b = sum_c = sum_d = simd.splat(0.0, tiles)
        column, index = np.uintp(0), tile * tile_size
        # A stride unknown at compile time stops LLVM from unrolling the loop and spilling.
        while index < (tile + 1) * tile_size:
            coordinates = simd.load(tiles, index)
            difference = simd.splat(queries[a, column], tiles) - coordinates
            sum_a = sum_a + difference * difference
            difference = simd.splat(queries[b, column], tiles) - coordinates
            sum_b = sum_b + difference * difference
            difference = simd.splat(queries[c, column], tiles) - coordinates
            sum_c = sum_c + difference * difference
            difference = simd.splat(queries[d, column], tiles) - coordinates
            sum_d = sum_d + difference * difference
            column, index = column + np.uintp(1), index + tiles.shape[2]
        index = (tile - start) * simd.WIDTH
        simd.store(out, index, sum_a)
        simd.store(out, index + _BLOCK_SIZE, sum_b)
        simd.store(out, index + 2 * _BLOCK_SIZE, sum_c)
        simd.store(out, index + 3 * _BLOCK_SIZE, sum_d)


@cached_njit(nogil=True)
def fill_squared_distances(queries: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    """Write the squared distances from `queries` to the points in `tiles`, padding included."""
    distances = np.empty((4, _BLOCK_SIZE), tiles.dtype)
    # One tile at a time, which stays in cache even with thousands of columns.
    for tile in range(len(tiles)):
        for first in range(0, len(queries), 4):
            _fill_distance_block(queries, first, tiles, tile, tile + 1, distances)
            for row in range(min(4, len(queries) - first)):
                index = (first + row) * out.shape[1] + tile * simd.WIDTH
                simd.store(out, index, simd.load(distances, row * _BLOCK_SIZE))


@cached_njit(nogil=True)
def _fill_kernel_chunk(
    queries: np.ndarray, tiles: np.ndarray, distances: np.ndarray, out: np.ndarray
) -> None:
    for start in range(0, len(tiles), _TILES_PER_BLOCK):
        stop = min(start + _TILES_PER_BLOCK, len(tiles))
        for first in range(0, len(queries), 4):
            _fill_distance_block(queries, first, tiles, start, stop, distances)
            for row in range(min(4, len(queries) - first)):
                index = (first + row) * out.shape[1] + start * simd.WIDTH
                for k in range(0, (stop - start) * simd.WIDTH, simd.WIDTH):
                    values = simd.exp2_negated(simd.load(distances, row * _BLOCK_SIZE + k))
                    simd.store(out, index + k, values)


@cached_njit(nogil=True)
def _add_kernel_sums(
    queries: np.ndarray,
    tiles: np.ndarray,
    weights: np.ndarray,
    distances: np.ndarray,
    out: np.ndarray,
) -> None:
    for start in range(0, len(tiles), _TILES_PER_BLOCK):
        stop = min(start + _TILES_PER_BLOCK, len(tiles))
        for first in range(0, len(queries), 4):
            _fill_distance_block(queries, first, tiles, start, stop, distances)
            for row in range(min(4, len(queries) - first)):
                total = simd.splat(0.0, tiles)
                for k in range(0, (stop - start) * simd.WIDTH, simd.WIDTH):
                    values = simd.exp2_negated(simd.load(distances, row * _BLOCK_SIZE + k))
                    total = total + simd.load(weights, start * simd.WIDTH + k) * values
                out[first + row] += simd.reduce_sum(total)


def _allocate_block(tiles: np.ndarray) -> np.ndarray:
    return np.empty((4, _BLOCK_SIZE), tiles.dtype)


def _estimate_query_cost(tiles: np.ndarray) -> int:
    return len(tiles) * simd.WIDTH * (tiles.shape[1] + _EXP_COST)


def fill_kernel_rows(queries: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    """Write the kernel between `queries` and the points in `tiles` to `out`, padding included."""
    run_in_chunks(
        lambda rows: _fill_kernel_chunk(queries[rows], tiles, _allocate_block(tiles), out[rows]),
        len(queries),
        _estimate_query_cost(tiles),
    )


class KernelExpansion:
    """The function ``x -> Σ weights[j] K(x, centers[j])``."""

    def __init__(self, centers: np.ndarray, weights: np.ndarray) -> None:
        self._tiles = pack_tiles(centers)
        self._weights = np.zeros(simd.pad_length(len(weights)), centers.dtype)
        self._weights[: len(weights)] = weights

    def __call__(self, queries: np.ndarray) -> np.ndarray:
        tiles, weights, out = self._tiles, self._weights, np.zeros(len(queries))

        def process_chunk(rows: slice) -> None:
            _add_kernel_sums(queries[rows], tiles, weights, _allocate_block(tiles), out[rows])

        run_in_chunks(process_chunk, len(queries), _estimate_query_cost(tiles))
        return out
