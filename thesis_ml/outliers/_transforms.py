"""Three changes of coordinates: robust standardization, normal scores and whitening."""

from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtri
from sklearn.utils.extmath import randomized_svd

from thesis_ml.outliers._kernels import (
    allocate_tiles,
    broadcast_to_lanes,
    fill_normal_scores,
    fill_products,
    fill_standardized,
)

# The scale is a standard deviation winsorized at a multiple of a quantile of the deviations.
_WINSORIZING_QUANTILE = 0.8
_WINSORIZING_FACTOR_RANGE = (2.0, 12.0)
# Relative deviations below this are round-off, as between 0.1 + 0.2 and 0.3.
_ROUNDOFF = 1e-15
_MIN_SCALE = 1e-300
# Fourth powers of standardized values must be finite in float32.
_MAX_STANDARDIZED = 1e8
# The standardized value of any deviation in a column that was constant, and so has no unit.
_CONSTANT_COLUMN_DEVIATION = 10.0

_KNOT_PROBABILITIES = np.array([0.01, 0.04, 0.12, 0.28, 0.5, 0.72, 0.88, 0.96, 0.99])
_MIN_KNOT_SPACING = 1e-20

_MAX_RANK = 32
_MAX_COLUMNS_FOR_EIGH = 128
_MIN_RIDGE = 0.05


class Standardizer(NamedTuple):
    """Subtracts each column's median and divides by a robust scale."""

    center: np.ndarray
    factor: np.ndarray
    limit: np.ndarray

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        """Estimate the center and the scale of each column of `X`."""
        n_rows, n_columns = X.shape
        columns = np.ascontiguousarray(X.T)
        # The lower median is a value of the column, so a binary column's majority deviates by 0.
        center = np.sort(columns)[:, (n_rows - 1) // 2].copy()
        with np.errstate(over="ignore"):
            deviations = np.abs(columns - center[:, None])
        np.minimum(deviations, np.finfo(float).max, out=deviations)
        deviations.sort()
        roundoff = np.maximum(_ROUNDOFF * np.abs(center), _MIN_SCALE)
        n_nonzero = np.count_nonzero(deviations > roundoff[:, None], axis=1)
        is_constant = n_nonzero == 0
        n_nonzero[is_constant] = 1

        # Quantiles of the nonzero deviations are positive in binary and sparse columns too.
        ranks = n_rows - n_nonzero + np.outer([0.5, _WINSORIZING_QUANTILE], n_nonzero - 1)
        median, unit = np.maximum(deviations[np.arange(n_columns), ranks.astype(int)], roundoff)
        # In a small sample, √n bounds the part of the variance that one outlier can add.
        winsorizing_factor = np.clip(0.4 * np.sqrt(n_rows), *_WINSORIZING_FACTOR_RANGE)
        with np.errstate(over="ignore"):
            winsorized = np.minimum(deviations / unit[:, None], winsorizing_factor)
        scale = unit * np.sqrt(np.einsum("ij,ij->i", winsorized, winsorized) / n_rows)
        # An indicator of frequency p would deviate by 1 / √p, and rare categories would dominate
        # all distances. This bound makes it 1 - ln p.
        scale = np.maximum(scale, median / (1 - np.log(n_nonzero / n_rows)))
        return cls(
            center,
            1 / np.where(is_constant, _CONSTANT_COLUMN_DEVIATION * roundoff, scale),
            np.where(is_constant, _CONSTANT_COLUMN_DEVIATION, _MAX_STANDARDIZED),
        )

    def transform(self, X: np.ndarray) -> np.ndarray:
        """Return the standardized rows of the matrix `X` as tiles."""
        tiles = allocate_tiles(*X.shape)
        fill_standardized(X, self.center, self.factor, self.limit, tiles)
        return tiles


class NormalScorer(NamedTuple):
    """Maps each column's quantiles to those of a normal distribution, linearly between knots."""

    knots: np.ndarray
    slopes: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray) -> Self:
        """Put the knots at quantiles of the columns of `rows`."""
        columns = np.sort(np.ascontiguousarray(rows.T))
        knots = columns.take(np.rint(_KNOT_PROBABILITIES * (len(rows) - 1)).astype(int), axis=1)
        # Tied values share their mean rank.
        doubled_ranks = [
            column.searchsorted(values, "left") + column.searchsorted(values, "right") + 1
            for column, values in zip(columns, knots, strict=True)
        ]
        scores = ndtri(np.array(doubled_ranks) / (2 * len(rows) + 2))
        slopes = np.diff(scores) / np.maximum(np.diff(knots), _MIN_KNOT_SPACING)
        return cls(knots, slopes.astype(np.float32))

    def transform(self, tiles: np.ndarray) -> np.ndarray:
        """Return the normal scores of `tiles`, up to a constant per column."""
        scores = np.empty_like(tiles)
        fill_normal_scores(tiles, self.knots, self.slopes, scores)
        return scores


def _compute_principal_axes(
    centered: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return the largest variances in descending order, and their axes as rows."""
    if centered.shape[1] <= _MAX_COLUMNS_FOR_EIGH:
        variances, axes = np.linalg.eigh(centered.T @ centered / len(centered))
        return variances[::-1][:_MAX_RANK].clip(0), axes.T[::-1][:_MAX_RANK]
    _, singular_values, axes = randomized_svd(
        centered.astype(np.float32), _MAX_RANK, n_iter=1, random_state=rng.integers(2**31)
    )
    return singular_values.astype(float) ** 2 / len(centered), axes


class Whitener(NamedTuple):
    """Regularized ZCA whitening, ``(I - basisᵀ basis)(x - mean)``, up to a constant factor.

    It shrinks the leading principal axes to the variance of the others. Unlike PCA whitening it
    does not rotate, so each output still belongs to one column.
    """

    mean: np.ndarray
    basis: np.ndarray

    @classmethod
    def fit(cls, rows: np.ndarray, rng: np.random.Generator) -> Self:
        """Estimate the mean and the covariance of `rows`."""
        n_rows, n_columns = rows.shape
        mean = rows.mean(axis=0, dtype=float)
        centered = rows - mean
        variances, axes = _compute_principal_axes(centered, rng)
        total_variance = max(np.einsum("ij,ij->", centered, centered) / n_rows, _MIN_SCALE)
        residual_variance = variances[-1]
        if n_columns > len(variances):
            unexplained = max(total_variance - variances.sum(), 0)
            residual_variance = min(residual_variance, unexplained / (n_columns - len(variances)))
        # A row's leverage, about d / n, makes its distance smaller than a new row's. The second
        # term keeps that bias below the relative spread of the distances, which is about 1 / √d.
        ridge = (_MIN_RIDGE + 0.5 * n_columns**1.5 / n_rows) * total_variance / n_columns
        shrinkage = 1 - np.sqrt((residual_variance + ridge) / (variances + ridge))
        basis = np.sqrt(shrinkage)[:, None] * axes
        return cls(mean.astype(np.float32), np.ascontiguousarray(basis, np.float32))

    def transform(self, tiles: np.ndarray) -> np.ndarray:
        """Return the whitened `tiles`."""
        centered = tiles - broadcast_to_lanes(self.mean)
        coordinates = np.empty_like(tiles, shape=(len(tiles), len(self.basis), tiles.shape[2]))
        fill_products(centered, self.basis, coordinates)
        correction = np.empty_like(tiles)
        fill_products(coordinates, np.ascontiguousarray(self.basis.T), correction)
        centered -= correction
        return centered
