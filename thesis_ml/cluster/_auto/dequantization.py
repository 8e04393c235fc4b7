"""A subsample in which rounding and repeated rows leave no artificial gaps or density peaks."""

from typing import NamedTuple

import numpy as np
from scipy.stats import rankdata

from thesis_ml.cluster._auto.subsample import MIN_ROWS_FOR_QUANTILES, Subsample
from thesis_ml.cluster._graph.neighbors import CORE_RANK, NeighborIndex

_N_RADIUS_QUERIES = 200
_MAX_COPIES = 20
# Two columns are associated if their rank correlation and its z-score both exceed these.
_MIN_CORRELATION, _MIN_CORRELATION_Z_SCORE = 0.25, 4.0


class Quantization(NamedTuple):
    """The rounding of a matrix, and how to undo it."""

    scales: np.ndarray
    """For each column, the factor that limits its step to its standard deviation or the radius."""
    noise: np.ndarray
    """Uniform noise that fills each value's rounding interval, after scaling."""
    is_coarse: np.ndarray
    """Whether each column's step exceeds the *radius*, the median core distance."""


def _compute_median_distance(X: np.ndarray, rank: int) -> float:
    """Estimate the median distance from a row of `X` to its `rank`-th nearest other row."""
    centered = X - np.median(X, axis=0)
    queries = centered[:: max(len(X) // _N_RADIUS_QUERIES, 1)]
    distances, _ = NeighborIndex(centered).query_rows(queries, min(rank + 1, len(X)))
    return float(np.median(distances[:, -1]))


def estimate_quantization(X: np.ndarray, n_unique: int, rng: np.random.Generator) -> Quantization:
    """Find the columns whose values recur in different rows, or are equally spaced."""
    widths = np.zeros(X.shape)
    for index, column in enumerate(X.T):
        levels, inverse = np.unique(column, return_inverse=True)
        steps = np.diff(levels)
        is_regular = len(steps) > 1 and np.mean(steps < 1.01 * steps.min()) > 0.6
        if 1 < len(levels) <= n_unique / 2 or (is_regular and len(levels) <= len(X) / 2):
            widths[:, index] = np.minimum(np.r_[steps, np.inf], np.r_[np.inf, steps])[inverse]
    scales = np.ones(X.shape[1])
    if not widths.any():
        return Quantization(scales, widths, np.zeros(X.shape[1], bool))
    radius, steps = _compute_median_distance(X, CORE_RANK), np.median(widths, axis=0)
    # Without this limit, the noise of a column with one rare value would swamp all other columns.
    max_steps = np.maximum(radius, X.std(axis=0))
    np.divide(max_steps, steps, out=scales, where=steps > max_steps)
    noise = np.minimum(widths * scales, max_steps) * rng.uniform(-0.5, 0.5, X.shape)
    return Quantization(scales, noise, steps * scales > 1.001 * radius)


class DequantizedSample(Subsample):
    """A `Subsample` whose `points` have noise added to the columns that would split a graph.

    Attributes
    ----------
    rows : ndarray
        The row of `X` behind each of `points`.
    smooth_points : ndarray
        Like `points`, but with noise in every rounded column, for hypothesis tests.
    smooth_rows : ndarray
        The same in the features of `X`, without principal component analysis.
    """

    def __init__(
        self, X: np.ndarray, min_unique_rows: int, rng: np.random.Generator, max_rows: int
    ) -> None:
        self._column_scales = np.ones(X.shape[1])
        super().__init__(X, min_unique_rows, rng, max_rows)
        unique_rows, n_unique = X[self.indices], len(self.indices)
        scales, noise, is_coarse = estimate_quantization(unique_rows[self.inverse], n_unique, rng)
        if np.any(scales < 1):
            self._column_scales = scales
            self._fit_transformation(unique_rows * scales)
            self.unique_points = self.transform(unique_rows)
        if is_coarse.any():
            self.points = self.transform(unique_rows[self.inverse] + noise * is_coarse / scales)
            noise_free_points = self.unique_points[self.inverse]
        else:
            is_kept = self._spread_duplicates(rng)
            noise, noise_free_points = noise[is_kept], self.points
        self.rows = unique_rows[self.inverse]
        smooth_rows = self.rows + noise / scales
        offsets = self.transform(smooth_rows) - self.unique_points[self.inverse]
        self.smooth_points = noise_free_points + offsets
        self.smooth_rows = smooth_rows[:, self._features]

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Scale the rounded columns of `X`, then apply `Subsample.transform`."""
        return super().transform(X * self._column_scales)

    def _spread_duplicates(self, rng: np.random.Generator) -> np.ndarray:
        """Rebuild `points` so that no repeated row is a density peak; return a mask of those kept."""
        n_unique = len(self.indices)
        duplicates = self.inverse[n_unique:]
        is_kept = np.ones(len(self.inverse), bool)
        if n_unique < MIN_ROWS_FOR_QUANTILES or not len(duplicates):
            copies = self._jitter_duplicates(duplicates, rng)
        else:
            copy_numbers = np.arange(len(duplicates)) - duplicates.searchsorted(duplicates)
            is_kept[n_unique:] = copy_numbers < _MAX_COPIES - 1
            duplicates = duplicates[is_kept[n_unique:]]
            self.inverse, self.counts = self.inverse[is_kept], np.minimum(self.counts, _MAX_COPIES)
            # Spread m copies over the volume that m distinct rows typically occupy.
            d = self.unique_points.shape[1]
            radii = (self.counts[duplicates, None] / CORE_RANK) ** (1 / max(d, 2))
            radii *= _compute_median_distance(self.unique_points, CORE_RANK)
            copies = rng.normal(self.unique_points[duplicates], radii / (d + 2) ** 0.5)
        self.points = np.vstack([self.unique_points, copies])
        return is_kept


def has_associated_binary_column(X: np.ndarray) -> bool:
    """Test whether a two-valued column, which is bimodal itself, correlates with another column.

    Mutually exclusive pairs are ignored, since they may encode one categorical variable.
    """
    X = X[:, np.ptp(X, axis=0) > 0]
    is_high = X.max(axis=0) == X
    is_binary = (is_high | (X.min(axis=0) == X)).all(axis=0)
    if not is_binary.any():
        return False
    ranks = rankdata(X, axis=0)
    ranks = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0)
    correlations = np.abs(ranks[:, is_binary].T @ ranks) / len(X)
    is_exclusive = is_binary & (is_high[:, is_binary].T.astype(float) @ is_high == 0)
    # A correlation of 1 is that of a column with itself or with a copy.
    correlations[is_exclusive | (correlations > 1 - 1e-9)] = 0
    return bool(
        correlations.max() > max(_MIN_CORRELATION, _MIN_CORRELATION_Z_SCORE / len(X) ** 0.5)
    )
