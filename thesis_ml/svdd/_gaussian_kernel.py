"""The Gaussian kernel (Eq. 3.4) on a data matrix."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from thesis_ml._core import simd
from thesis_ml._core.gaussian_kernel import (
    KernelExpansion,
    compute_coordinate_scale,
    fill_kernel_rows,
    pack_tiles,
    rescale_points,
)
from thesis_ml.svdd._dual import add_rows

_CACHE_BYTES = 256 * 2**20
# With fewer features, recomputing a kernel value is about as fast as reading it from memory.
_MIN_FEATURES_TO_CACHE = 12
# float32 is used if, in units of the bandwidth, no coordinate is large enough for rounding to
# matter, the data's spread is not so small that all kernel values are 1, and `tol` is coarse.
_FLOAT32_MAX_COORDINATE, _FLOAT32_MIN_SPREAD, _FLOAT32_MIN_TOL = 64.0, 0.1, 1e-4
_MAX_COORDINATE = 1e150


@dataclass(frozen=True)
class RobustSpread:
    """The coordinate-wise median of a subsample, and the median distance from it."""

    center: np.ndarray
    radius: float

    @classmethod
    def from_data(cls, X: np.ndarray) -> Self:
        sample = X[:: len(X) // 32 or 1]
        center = np.sort(sample, axis=0)[len(sample) // 2]
        distances = np.hypot.reduce(np.abs(sample - center), axis=1)
        return cls(center, float(np.sort(distances)[len(sample) // 2]))


@dataclass(frozen=True)
class KernelScaler:
    """The affine map and the dtype with which kernel values are computed."""

    origin: np.ndarray
    scale: float
    dtype: type

    def transform(self, X: np.ndarray) -> np.ndarray:
        points: np.ndarray = np.empty(X.shape, self.dtype)
        rescale_points(X, self.origin, self.scale, points)
        return points

    @classmethod
    def fit_transform(
        cls, X: np.ndarray, spread: RobustSpread, sigma: float, tol: float
    ) -> tuple[Self, np.ndarray]:
        """Return the scaler of the lowest precision that `tol` allows, and `X` transformed."""
        scale = compute_coordinate_scale(sigma)
        points = np.empty(X.shape, np.float32)
        max_coordinate = rescale_points(X, spread.center, scale, points)
        if not max(max_coordinate, scale / _MAX_COORDINATE) < _MAX_COORDINATE:
            raise ValueError(f"sigma={sigma:g} is too small for the magnitude of X; rescale X.")
        if (
            max_coordinate <= _FLOAT32_MAX_COORDINATE
            and spread.radius * scale >= _FLOAT32_MIN_SPREAD
            and tol >= _FLOAT32_MIN_TOL
        ):
            return cls(spread.center, scale, np.float32), points
        scaler = cls(spread.center, scale, np.float64)
        return scaler, scaler.transform(X)


class _RowCache:
    """Up to `_CACHE_BYTES` of kernel rows, without eviction. Pages are touched only as it fills."""

    def __init__(self, points: np.ndarray) -> None:
        self._points, self._tiles = points, pack_tiles(points)
        width = simd.pad_length(len(points))
        capacity = min(len(points), _CACHE_BYTES // (width * points.itemsize))
        self._rows = np.empty((capacity, width), points.dtype)
        self._slots = np.full(len(points), -1)
        self._n_used = 0

    def add_sums(self, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> np.ndarray:
        """Add the terms of the rows that fit in the cache to `out`; return a mask of the others."""
        new_rows = rows[self._slots[rows] < 0][: len(self._rows) - self._n_used]
        start, self._n_used = self._n_used, self._n_used + len(new_rows)
        fill_kernel_rows(self._points[new_rows], self._tiles, self._rows[start : self._n_used])
        self._slots[new_rows] = np.arange(start, self._n_used)
        is_cached = self._slots[rows] >= 0
        add_rows(self._rows, self._slots[rows[is_cached]], weights[is_cached], out)
        return ~is_cached


class GaussianKernel:
    """The `Kernel` of points that a `KernelScaler` has transformed."""

    def __init__(self, points: np.ndarray) -> None:
        self.points = points
        self._cache: _RowCache | None = None

    def take_rows(self, rows: np.ndarray) -> Self:
        return type(self)(self.points.take(rows, axis=0))

    def compute_matrix(self) -> np.ndarray:
        out = np.empty((len(self.points), simd.pad_length(len(self.points))), self.points.dtype)
        fill_kernel_rows(self.points, pack_tiles(self.points), out)
        return out

    def make_expansion(self, rows: np.ndarray, weights: np.ndarray) -> KernelExpansion:
        return KernelExpansion(self.points.take(rows, axis=0), weights)

    def compute_sums(
        self, rows: np.ndarray, weights: np.ndarray, use_cache: bool = False
    ) -> np.ndarray:
        if not use_cache or self.points.shape[1] < _MIN_FEATURES_TO_CACHE:
            return self.make_expansion(rows, weights)(self.points)
        self._cache = self._cache or _RowCache(self.points)
        out = np.zeros(len(self.points))
        is_uncached = self._cache.add_sums(rows, weights, out)
        return out + self.make_expansion(rows[is_uncached], weights[is_uncached])(self.points)
