"""Vector quantization: codebook learning, codeword histograms, and VLAD.

An image's patterns are an array of shape (n_dims, n_rows, n_columns). Patterns and codewords are
rounded to multiples of 1/256 in [-2, 2]. Their dot products are then exact in float32, so every
CPU selects the same codeword.
"""

from collections.abc import Sequence

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.jit import cached_njit

_FIXED_POINT_SCALE = np.float32(256)
_MAX_MAGNITUDE = np.float32(2)
_STEPS_PER_CODEWORD = 300


@cached_njit(nogil=True)
def _round_and_pad(values: np.ndarray) -> np.ndarray:
    """Round a matrix to fixed point, and zero-pad its rows to a multiple of `simd.WIDTH`."""
    out = np.zeros((len(values), -(-values.shape[1] // simd.WIDTH) * simd.WIDTH), np.float32)
    resolution = np.float32(1) / _FIXED_POINT_SCALE
    for row in range(len(values)):
        for column in range(values.shape[1]):
            value = min(max(values[row, column], -_MAX_MAGNITUDE), _MAX_MAGNITUDE)
            # Adding zero turns -0 into 0, so that equal patterns have equal bytes.
            out[row, column] = np.rint(value * _FIXED_POINT_SCALE) * resolution + np.float32(0)
    return out


def _round_to_fixed_point(values: np.ndarray) -> np.ndarray:
    return _round_and_pad(np.ascontiguousarray(values))[:, : values.shape[1]].copy()


@cached_njit(nogil=True)
def _run_competitive_learning(patterns: np.ndarray, n_steps: int, codebook_t: np.ndarray) -> None:
    """Update the transposed codebook in place, by frequency-sensitive competitive learning."""
    win_counts = np.ones(codebook_t.shape[1], np.float32)
    distances = np.empty_like(win_counts)
    for step in range(n_steps):
        pattern = patterns[step % len(patterns)]
        distances[:] = 0
        for dim in range(len(codebook_t)):
            value, coordinates = pattern[dim], codebook_t[dim]
            for code in range(len(win_counts)):
                distances[code] += (value - coordinates[code]) * (value - coordinates[code])
        winner, min_cost = 0, np.float32(np.inf)
        for code in range(len(win_counts)):
            if distances[code] * win_counts[code] < min_cost:
                winner, min_cost = code, distances[code] * win_counts[code]
        win_counts[winner] += 1
        for dim in range(len(codebook_t)):
            codebook_t[dim, winner] += (pattern[dim] - codebook_t[dim, winner]) / win_counts[winner]


def learn_codebook(
    pattern_grids: Sequence[np.ndarray], n_codewords: int, rng: np.random.Generator
) -> np.ndarray:
    """Return a codebook of shape (n_codewords, n_dims), from one grid of patterns per image."""
    n_steps = _STEPS_PER_CODEWORD * max(n_codewords, 100)
    n_per_image = n_steps // len(pattern_grids) + 1
    samples = [
        grid.reshape(len(grid), -1)[:, rng.integers(grid[0].size, size=n_per_image)]
        for grid in pattern_grids
    ]
    patterns = _round_to_fixed_point(np.hstack(samples).T)
    # Without deduplication, the pattern of a uniform background would attract most codewords.
    _, first_indices = np.unique(patterns.view(f"V{patterns[0].nbytes}"), return_index=True)
    patterns = patterns[rng.permutation(np.sort(first_indices))]
    codebook_t = np.ascontiguousarray(patterns[np.arange(n_codewords) % len(patterns)].T)
    _run_competitive_learning(patterns, n_steps, codebook_t)
    return _round_to_fixed_point(codebook_t.T)


@cached_njit(nogil=True)
def _compute_padded_codes(patterns: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Return each pattern's nearest codeword index, as float32, in row-major order, with padding.

    Ties go to the lowest index. Each pass compares `simd.WIDTH` patterns with four codewords.
    """
    padded, last = _round_and_pad(patterns.reshape(len(patterns), -1)), len(codebook) - 1
    n_dims, n_padded = padded.shape
    half_norms = np.zeros(len(codebook), np.float32)
    for code in range(len(codebook)):
        for dim in range(n_dims):
            half_norms[code] += codebook[code, dim] * codebook[code, dim] * np.float32(0.5)
    codes, tile = np.empty(n_padded, np.float32), np.empty((n_dims, simd.WIDTH), np.float32)
    for start in range(0, n_padded, simd.WIDTH):
        for dim in range(n_dims):
            simd.store(tile, dim * simd.WIDTH, simd.load(padded, dim * n_padded + start))
        min_cost, best_code = simd.splat(np.inf, tile), simd.splat(0.0, tile)
        for first in range(0, len(codebook), 4):
            a, b = np.uintp(first), np.uintp(min(first + 1, last))
            c, d = np.uintp(min(first + 2, last)), np.uintp(min(first + 3, last))
            # The cost |c|² / 2 - x·c has the same argmin over codewords c as |x - c|².
            cost_a, cost_b = simd.splat(half_norms[a], tile), simd.splat(half_norms[b], tile)
            cost_c, cost_d = simd.splat(half_norms[c], tile), simd.splat(half_norms[d], tile)
            column, index = np.uintp(0), 0
            while index < tile.size:
                values = simd.load(tile, index)
                cost_a = cost_a - values * simd.splat(codebook[a, column], tile)
                cost_b = cost_b - values * simd.splat(codebook[b, column], tile)
                cost_c = cost_c - values * simd.splat(codebook[c, column], tile)
                cost_d = cost_d - values * simd.splat(codebook[d, column], tile)
                column, index = column + np.uintp(1), index + tile.shape[1]
            for offset, cost in ((0, cost_a), (1, cost_b), (2, cost_c), (3, cost_d)):
                candidate = simd.splat(first + offset, tile)
                best_code = simd.select_less(cost, min_cost, candidate, best_code)
                min_cost = simd.select_less(cost, min_cost, cost, min_cost)
        simd.store(codes, start, best_code)
    return codes


def assign_codewords(patterns: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Return the index of each pattern's nearest codeword, of shape (n_rows, n_columns)."""
    codes = _compute_padded_codes(patterns, codebook)[: patterns[0].size]
    return codes.astype(int).reshape(patterns.shape[1:])


@cached_njit(nogil=True)
def _count_codes(codes: np.ndarray, n_rows: int, n_columns: int, out: np.ndarray) -> None:
    out[:] = 0
    for row in range(n_rows):
        counts = out[row * len(out) // n_rows]
        for index in range(row * n_columns, (row + 1) * n_columns):
            counts[int(codes[index])] += 1


def fill_histograms(patterns: np.ndarray, codebook: np.ndarray, out: np.ndarray) -> None:
    """Write one codeword histogram per horizontal band to the rows of `out`, which sums to 1."""
    _, n_rows, n_columns = patterns.shape
    _count_codes(_compute_padded_codes(patterns, codebook), n_rows, n_columns, out)
    out /= n_rows * n_columns


@cached_njit(nogil=True)
def _accumulate_residuals(
    patterns: np.ndarray, codes: np.ndarray, codebook: np.ndarray, out: np.ndarray
) -> None:
    for index in range(patterns.shape[1]):
        codeword, total = codebook[int(codes[index])], out[int(codes[index])]
        for dim in range(len(patterns)):
            total[dim] += patterns[dim, index] - codeword[dim]


def compute_vlad(patterns: np.ndarray, codebook: np.ndarray) -> np.ndarray:
    """Return the sum of residuals of each codeword's patterns: VLAD (Jégou et al. 2010)."""
    out, codes = np.zeros_like(codebook), _compute_padded_codes(patterns, codebook)
    _accumulate_residuals(patterns.reshape(len(patterns), -1), codes, codebook, out)
    return out
