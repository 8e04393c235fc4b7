"""Histograms of oriented gradients, and the descriptors derived from them."""

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.annotate._features.block_patterns import BLOCK_SIDE

_N_DIRECTIONS = 8
_GRID_SIDE = 4
# Added to a descriptor's L1 norm, so that normalization does not amplify noise in flat regions.
_NORM_OFFSET = 8


@cached_njit(nogil=True)
def _accumulate_quadrant(dx: np.ndarray, dy: np.ndarray, quadrant: int, sums: np.ndarray) -> None:
    """Add the components of (dx, dy) along the axial and diagonal directions of `quadrant`.

    Each gradient is decomposed onto the two nearest of eight directions.
    """
    u_sign = np.float32(1 if quadrant < 2 else -1)
    v_sign = -u_sign if quadrant % 2 else u_sign
    u_values, v_values = (dy, dx) if quadrant % 2 else (dx, dy)
    axial, diagonal = sums[2 * quadrant], sums[2 * quadrant + 1]
    for x in range(len(dx)):
        # (u, v) is the gradient rotated by -90° × `quadrant`.
        u, v = u_sign * u_values[x], v_sign * v_values[x]
        axial[x] += max(u - abs(v), np.float32(0))
        diagonal[x] += max(min(u, v), np.float32(0)) * np.float32(2**0.5)


@cached_njit(nogil=True)
def compute_gradient_histograms(luma: np.ndarray) -> np.ndarray:
    """Return each 4 × 4 block's mean gradient per direction, of shape (8, n_rows, n_columns)."""
    height, width = luma.shape
    out = np.empty((_N_DIRECTIONS, height // BLOCK_SIDE, width // BLOCK_SIDE), np.float32)
    dx, dy = np.zeros(width, np.float32), np.zeros(width, np.float32)
    for row in range(out.shape[1]):
        sums = np.zeros((_N_DIRECTIONS, width), np.float32)
        for y in range(max(BLOCK_SIDE * row, 1), min(BLOCK_SIDE * (row + 1), height - 1)):
            above, current, below = luma[y - 1], luma[y], luma[y + 1]
            for x in range(width - 2):
                dx[x + 1], dy[x + 1] = current[x + 2] - current[x], below[x + 1] - above[x + 1]
            for quadrant in range(4):
                _accumulate_quadrant(dx, dy, quadrant, sums)
        for direction in range(_N_DIRECTIONS):
            column_sums, means = sums[direction], out[direction, row]
            for block in range(len(means)):
                x = BLOCK_SIDE * block
                total = (
                    column_sums[x] + column_sums[x + 1] + column_sums[x + 2] + column_sums[x + 3]
                )
                means[block] = total * np.float32(1 / BLOCK_SIDE**2)
    return out


def compute_gradient_descriptors(histograms: np.ndarray) -> np.ndarray:
    """Return a contrast-normalized, SIFT-like descriptor for each 2 × 2 window of blocks."""
    upper, lower = histograms[:, :-1], histograms[:, 1:]
    descriptors = np.concatenate([upper[..., :-1], upper[..., 1:], lower[..., :-1], lower[..., 1:]])
    descriptors /= descriptors.sum(axis=0) + _NORM_OFFSET
    return np.sqrt(descriptors, out=descriptors)


@cached_njit(nogil=True)
def pool_to_grid(planes: np.ndarray) -> np.ndarray:
    """Average-pool each of `planes` to a 4 × 4 grid."""
    _, height, width = planes.shape
    out = np.zeros((len(planes), _GRID_SIDE, _GRID_SIDE), np.float32)
    for plane in range(len(planes)):
        for y in range(height):
            for column in range(_GRID_SIDE):
                for x in range(column * width // _GRID_SIDE, (column + 1) * width // _GRID_SIDE):
                    out[plane, _GRID_SIDE * y // height, column] += planes[plane, y, x]
    return out * np.float32(_GRID_SIDE**2 / (height * width))
