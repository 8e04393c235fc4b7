"""The assignment of patterns to their nearest centers (Eqs. 10 and 11)."""

from typing import NamedTuple

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.gaussian_kernel import pack_tiles
from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks


class Assignment(NamedTuple):
    """For each pattern, its nearest center, and the squared distances to the nearest two."""

    labels: np.ndarray
    distances: np.ndarray
    second_distances: np.ndarray


@cached_njit(nogil=True)
def _find_two_nearest(
    tiles: np.ndarray,
    centers: np.ndarray,
    labels: np.ndarray,
    distances: np.ndarray,
    second_distances: np.ndarray,
) -> None:
    tile_size, last = tiles.shape[1] * tiles.shape[2], len(centers) - 1
    for tile in range(len(tiles)):
        label = simd.splat(0.0, tiles)
        minimum = second_minimum = simd.splat(np.inf, tiles)
        # Two centers per pass share each load, and their independent sums hide the add latency.
        for a in range(0, len(centers), 2):
            b = min(a + 1, last)
            sum_a, sum_b = simd.splat(0.0, tiles), simd.splat(0.0 if a < last else np.inf, tiles)
            column, index = np.uintp(0), tile * tile_size
            while index < (tile + 1) * tile_size:
                coordinates = simd.load(tiles, index)
                difference = simd.splat(centers[np.uintp(a), column], tiles) - coordinates
                sum_a = sum_a + difference * difference
                difference = simd.splat(centers[np.uintp(b), column], tiles) - coordinates
                sum_b = sum_b + difference * difference
                column, index = column + np.uintp(1), index + tiles.shape[2]
            for center, distance in ((a, sum_a), (b, sum_b)):
                label = simd.select_less(distance, minimum, simd.splat(float(center), tiles), label)
                larger = simd.select_less(distance, minimum, minimum, distance)
                minimum = simd.select_less(distance, minimum, distance, minimum)
                second_minimum = simd.select_less(larger, second_minimum, larger, second_minimum)
        simd.store(labels, tile * simd.WIDTH, label)
        simd.store(distances, tile * simd.WIDTH, minimum)
        simd.store(second_distances, tile * simd.WIDTH, second_minimum)


@cached_njit(nogil=True)
def _standardize_rows(X: np.ndarray) -> np.ndarray:
    """Center and scale each row, so that the squared distance between two is 1 − ρ (Eq. 11)."""
    out = np.zeros(X.shape)
    for row in range(len(X)):
        mean, sum_of_squares = X[row].mean(), 0.0
        for column in range(X.shape[1]):
            sum_of_squares += (X[row, column] - mean) ** 2
        for column in range(X.shape[1] if sum_of_squares else 0):
            out[row, column] = (X[row, column] - mean) / np.sqrt(2 * sum_of_squares)
    return out


class Patterns:
    """The rows to cluster (the paper's y), prepared for distance computations under `metric`."""

    def __init__(self, X: np.ndarray, metric: str, allow_constant_rows: bool = False) -> None:
        self.X, self.is_pearson = X, metric == "pearson"
        if self.is_pearson and not allow_constant_rows:
            constant_rows = np.flatnonzero(np.ptp(X, axis=1) == 0)
            if len(constant_rows):
                raise ValueError(
                    f"metric='pearson' is undefined for row {constant_rows[0]} of X, which is "
                    f"constant across its {X.shape[1]} feature(s)."
                )
        self.embedded = self.embed_rows(X)
        self._tiles = pack_tiles(self.embedded)

    def embed_rows(self, rows: np.ndarray) -> np.ndarray:
        """Map `rows` to the space in which the metric is the squared Euclidean distance."""
        return _standardize_rows(rows) if self.is_pearson else rows

    def assign_to_centers(self, centers: np.ndarray) -> Assignment:
        """Assign each pattern to its nearest center; the lowest index breaks a tie."""
        tiles, embedded_centers = self._tiles, self.embed_rows(centers)
        out = np.empty((3, len(tiles), simd.WIDTH))
        run_in_chunks(
            lambda chunk: _find_two_nearest(
                tiles[chunk], embedded_centers, out[0, chunk], out[1, chunk], out[2, chunk]
            ),
            len(tiles),
            simd.WIDTH * len(centers) * (centers.shape[1] + 2),
        )
        unpadded = out.reshape(3, -1)[:, : len(self.X)]
        return Assignment(unpadded[0].astype(np.intp), unpadded[1], unpadded[2])
