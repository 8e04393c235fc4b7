"""Impute missing features by their conditional mean under a Gaussian model.

One constant for all gaps would line the rows up into a false cluster. Unlike nearest neighbors, a
linear model takes time linear in the number of rows, and stores none of them.
"""

import numpy as np

_MAX_FIT_ROWS, _N_ITERATIONS = 5000, 3
_RIDGE, _CLIP_QUANTILE = 0.05, 0.01


def fit_gaussian(features: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the mean, the precision matrix, and the lower and upper bounds of the predictors."""
    bounds = np.nanquantile(
        features, [_CLIP_QUANTILE, 1 - _CLIP_QUANTILE], axis=0, method="nearest"
    )
    mean = np.nanmean(features.clip(*bounds), axis=0)
    sample = features[:: len(features) // _MAX_FIT_ROWS + 1].clip(*bounds)
    completed = np.where(np.isnan(sample), mean, sample)
    for _ in range(_N_ITERATIONS if np.isnan(sample).any() else 1):
        deviations = completed.std(axis=0)
        deviations[np.ptp(completed, axis=0) == 0] = 1
        standardized = (completed - mean) / deviations
        correlation = standardized.T @ standardized / len(sample) + _RIDGE * np.eye(len(mean))
        precision = np.linalg.inv(correlation) / np.outer(deviations, deviations)
        completed = impute_features(sample, mean, precision, bounds)
    return mean, precision, bounds


def impute_features(
    features: np.ndarray, mean: np.ndarray, precision: np.ndarray, bounds: np.ndarray
) -> np.ndarray:
    """Return a copy of `features` with each NaN replaced by its mean given the rest of its row."""
    completed, is_missing = features.copy(), np.isnan(features)
    rows = np.flatnonzero(is_missing.any(axis=1))
    if not len(rows):
        return completed
    # Rows with the same pattern of gaps share one linear system.
    patterns = np.packbits(is_missing[rows], axis=1)
    keys = np.ascontiguousarray(patterns).view(f"V{patterns.shape[1]}").ravel()
    _, inverse, counts = np.unique(keys, return_inverse=True, return_counts=True)
    for group in np.split(rows[inverse.argsort(kind="stable")], counts.cumsum()[:-1]):
        gaps = np.flatnonzero(is_missing[group[0]])
        residuals = features[group].clip(*bounds) - mean
        residuals[:, gaps] = 0
        shifts = np.linalg.solve(precision[np.ix_(gaps, gaps)], precision[gaps] @ residuals.T)
        completed[np.ix_(group, gaps)] = (mean[gaps] - shifts.T).clip(*bounds[:, gaps])
    return completed
