"""A subsample small enough for neighbor graphs: few rows, few features, and no duplicates."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from thesis_ml.cluster._base import find_unique_rows
from thesis_ml.cluster._graph.neighbors import compute_kth_distances

MAX_ROWS, MAX_FEATURES = 10_000, 50
MIN_ROWS_FOR_QUANTILES = 30
# An extreme outlier's second-neighbor distance exceeds this multiple of the 90th percentile.
_EXTREME_OUTLIER_RATIO = 10


def fit_principal_axes(centered: np.ndarray) -> np.ndarray:
    """Return at most `MAX_FEATURES` principal axes, as columns."""
    return randomized_svd(centered, min(MAX_FEATURES, len(centered) - 1), random_state=0)[2].T


class Subsample:
    """Invariant to the order of the rows of `X`, to translation, and to uniform scaling.

    Attributes
    ----------
    indices : ndarray of int
        The index in `X` of each unique row of the sample.
    counts : ndarray of int
        The multiplicity of each unique row.
    unique_points : ndarray
        The unique rows after `transform`.
    points : ndarray
        `unique_points`, followed by their duplicates with jitter.
    inverse : ndarray of int
        For each row of `points`, its index in `unique_points`.
    """

    def __init__(
        self,
        X: np.ndarray,
        min_unique_rows: int,
        rng: np.random.Generator,
        max_rows: int = MAX_ROWS,
    ) -> None:
        unique = find_unique_rows(X)
        counts = unique.weights.astype(np.intp)
        if len(X) > max_rows:
            sampled = rng.choice(len(X), max_rows, replace=False)
            sampled_unique = np.cumsum(counts).searchsorted(sampled, "right")
            counts = np.bincount(sampled_unique, minlength=len(counts))
            n_missing = max(min_unique_rows - np.count_nonzero(counts), 0)
            counts[np.flatnonzero(counts == 0)[:n_missing]] = 1
        self.indices, self.counts = unique.indices[counts > 0], counts[counts > 0]
        if len(self.indices) >= MIN_ROWS_FOR_QUANTILES:
            # Divide by the 10th percentile, so that repeating every row adds no clusters.
            self.counts = -(-self.counts // np.sort(self.counts)[len(self.indices) // 10])
        self._fit_transformation(X[self.indices])
        is_outlier = self._find_extreme_outliers(self.transform(X[self.indices]))
        if is_outlier.any() and np.sum(~is_outlier) >= min_unique_rows:
            self.indices, self.counts = self.indices[~is_outlier], self.counts[~is_outlier]
            self._fit_transformation(X[self.indices])
        self.unique_points = self.transform(X[self.indices])
        duplicates = np.arange(len(self.indices)).repeat(self.counts - 1)
        self.inverse = np.concatenate([np.arange(len(self.indices)), duplicates])
        self.points = np.vstack([self.unique_points, self._jitter_duplicates(duplicates, rng)])

    def _fit_transformation(self, X: np.ndarray) -> None:
        is_varying = np.ptp(X, axis=0) > 0
        self._features = np.flatnonzero(is_varying) if is_varying.any() else np.arange(1)
        self._origin = np.median(X[:, self._features], axis=0)
        centered = X[:, self._features] - self._origin
        self._scale = float(np.median(np.linalg.norm(centered, axis=1))) or 1.0
        self._principal_axes = None
        if len(self._features) > MAX_FEATURES:
            self._principal_axes = fit_principal_axes(centered - centered.mean(axis=0))

    def _find_extreme_outliers(self, points: np.ndarray) -> np.ndarray:
        """Mark single rows and pairs so distant that each would be assigned its own cluster."""
        if len(points) < MIN_ROWS_FOR_QUANTILES:
            return np.zeros(len(points), bool)
        distances = compute_kth_distances(points, 2)
        threshold = _EXTREME_OUTLIER_RATIO * np.quantile(distances, 0.9)
        return (distances > threshold) & (self.counts < 3)

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Center `X`, scale it to unit median norm, and apply PCA if it has many features."""
        points = (X.take(self._features, axis=1) - self._origin) / self._scale
        return points if self._principal_axes is None else points @ self._principal_axes

    def _jitter_duplicates(self, duplicates: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Dequantize: add uniform noise of up to half the nearest-neighbor distance."""
        points = self.unique_points[duplicates]
        if not len(duplicates) or len(self.indices) == 1:
            return points
        spacing = compute_kth_distances(self.unique_points, 1)
        half_widths = np.minimum(spacing, np.median(spacing))[duplicates, None] / 2
        half_widths *= min(1, (2 / points.shape[1]) ** 0.5)
        return points + half_widths * rng.uniform(-1, 1, points.shape)
