"""Pairwise distances, each summed in a fixed order so that it does not depend on the batch."""

import math

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array

from thesis_ml._core import simd
from thesis_ml._core.gaussian_kernel import fill_squared_distances, pack_tiles
from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks
from thesis_ml._core.validation import check_choice

_METRICS = ("cpam", "sqeuclidean")
# Above this, the product of two feature values could overflow float32.
_MAX_MAGNITUDE = 1e12
# Each kernel call reads all tiles from memory, so it processes this many queries.
_QUERIES_PER_BATCH = 128
_MEDIAN_SAMPLE_SIZE = 500
# Kernel values are clamped at exp(-30), far above the subnormal numbers that slow down products.
_MAX_KERNEL_EXPONENT = 30


@cached_njit(nogil=True)
def _fill_cpam_distances(queries: np.ndarray, tiles: np.ndarray, out: np.ndarray) -> None:
    """Compute Eq. 4.4 as Σ |a - b| / (a + b), on rows that `_preprocess` has offset by 0.5."""
    for tile in range(len(tiles)):
        for row in range(len(queries)):
            total, query = simd.splat(0.0, tiles), queries[row]
            index = tile * tiles.shape[1] * simd.WIDTH
            for column in range(0, tiles.shape[1], 2):
                a = simd.load(tiles, index)
                b = simd.splat(query[np.uintp(column)], tiles)
                c = simd.load(tiles, index + simd.WIDTH)
                d = simd.splat(query[np.uintp(column + 1)], tiles)
                # Two terms over a common denominator halve the number of divisions.
                numerator = simd.fabs(a - b) * (c + d) + simd.fabs(c - d) * (a + b)
                total = total + numerator / ((a + b) * (c + d))
                index += 2 * simd.WIDTH
            simd.store(out, row * out.shape[1] + tile * simd.WIDTH, total)


def check_features(X: ArrayLike, name: str = "X") -> np.ndarray:
    """Return `X` as a C-contiguous float32 matrix whose distances cannot overflow."""
    if not (type(X) is np.ndarray and X.dtype == np.float32 and X.ndim == 2 and X.shape[1]):
        X = check_array(X, dtype=np.float32, ensure_all_finite=False, ensure_min_samples=0)
    X = np.ascontiguousarray(X)
    if not max(X.max(initial=0), -X.min(initial=0)) <= _MAX_MAGNITUDE:
        row = np.argmin((np.abs(X) <= _MAX_MAGNITUDE).all(axis=1))
        raise ValueError(
            f"{name}[{row}] contains NaN or a magnitude above {_MAX_MAGNITUDE:g}. "
            "Unreadable images give rows of NaN: drop those rows, as Annotator does."
        )
    return X


def resolve_metric(metric: str, X: np.ndarray) -> str:
    """Validate `metric`, and replace "auto" by "cpam" if `X` is non-negative, else "sqeuclidean"."""
    check_choice("metric", metric, ("auto", *_METRICS))
    if metric != "auto":
        return metric
    return "cpam" if X.min() >= 0 else "sqeuclidean"


class DistanceCalculator:
    """Computes the distances from queries to a fixed matrix of `references`."""

    def __init__(self, references: np.ndarray, metric: str) -> None:
        check_choice("metric", metric, _METRICS)
        self._metric = metric
        self._n_references, self._n_features = references.shape
        self._tiles = pack_tiles(self._preprocess(references))

    def _preprocess(self, X: np.ndarray) -> np.ndarray:
        """Validate `X`; for "cpam", add 0.5 and pad it to an even number of columns."""
        if X.shape[1] != self._n_features:
            raise ValueError(f"X has {X.shape[1]} features; expected {self._n_features}.")
        if self._metric != "cpam":
            return X
        if X.min(initial=0) < 0:
            raise ValueError(
                f'metric="cpam" (Eq. 4.4) requires non-negative features; got {X.min():g}. '
                'Use metric="sqeuclidean" for features that are not histograms.'
            )
        shifted = np.full((len(X), self._n_features + self._n_features % 2), 0.5, np.float32)
        shifted[:, : self._n_features] += X
        return shifted

    def compute_distances(self, queries: np.ndarray) -> np.ndarray:
        """Return a float32 matrix of shape (n_queries, n_references)."""
        fill_distances = _fill_cpam_distances if self._metric == "cpam" else fill_squared_distances
        queries = self._preprocess(queries)
        out = np.empty((len(queries), len(self._tiles) * simd.WIDTH), np.float32)
        batch_starts = range(0, len(queries), _QUERIES_PER_BATCH)

        def process_chunk(chunk: slice) -> None:
            for start in batch_starts[chunk]:
                batch = slice(start, start + _QUERIES_PER_BATCH)
                fill_distances(queries[batch], self._tiles, out[batch])

        cost_per_batch = min(len(queries), _QUERIES_PER_BATCH) * self._tiles.size
        run_in_chunks(process_chunk, len(batch_starts), cost_per_batch)
        return out[:, : self._n_references]


def compute_pairwise_distances(X: np.ndarray, metric: str) -> np.ndarray:
    """Return the distances between all rows of `X`."""
    return DistanceCalculator(X, metric).compute_distances(X)


def estimate_median_distance(X: np.ndarray, metric: str) -> float:
    """Return the median nonzero distance in a strided sample of `X`, or 1 if there is none."""
    sample = np.ascontiguousarray(X[:: math.ceil(len(X) / _MEDIAN_SAMPLE_SIZE)])
    distances = compute_pairwise_distances(sample, metric)
    return float(np.median(distances[distances > 0])) if distances.any() else 1.0


def compute_kernel(distances: np.ndarray, h: float, dtype: type = np.float64) -> np.ndarray:
    """Return the kernel values exp(-d / h) of Eq. 4.5."""
    values = np.multiply(distances, -1 / h, dtype=dtype)
    return np.exp(np.maximum(values, -_MAX_KERNEL_EXPONENT, out=values), out=values)


def cpam_distances(X: ArrayLike, Y: ArrayLike | None = None) -> np.ndarray:
    """Compute the histogram distance Σ abs(x - y) / (1 + x + y) between all pairs of rows.

    Parameters
    ----------
    X : array-like of shape (n_samples_X, n_features)
        Non-negative features, such as the output of `CPAM`.
    Y : array-like of shape (n_samples_Y, n_features), optional
        Non-negative features. By default, `X`.

    Returns
    -------
    ndarray of shape (n_samples_X, n_samples_Y) and dtype float32
        The distance from each row of `X` to each row of `Y`.

    References
    ----------
    Sun (2012), Eq. 4.4.

    Examples
    --------
    >>> cpam_distances([[3, 0]], [[3, 0], [0, 1]]).tolist()
    [[0.0, 1.25]]
    """
    X = check_features(X)
    references = X if Y is None else check_features(Y, "Y")
    return DistanceCalculator(references, "cpam").compute_distances(X)
