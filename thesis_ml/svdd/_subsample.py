"""Deterministic subsampling of weighted rows."""

import numpy as np


def subsample_by_weight(weights: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of a systematic sample of at most `size` rows, and weights summing to 1."""
    cumulative = np.cumsum(weights)
    if len(weights) <= size:
        return np.arange(len(weights)), weights / cumulative[-1]
    quantiles = np.arange(0.5, size) * (cumulative[-1] / size)
    counts = np.bincount(np.searchsorted(cumulative, quantiles))
    rows = np.flatnonzero(counts)
    return rows, counts[rows] / size
