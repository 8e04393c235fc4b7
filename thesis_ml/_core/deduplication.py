"""Merge the duplicate rows of a matrix into weighted unique rows."""

from dataclasses import dataclass

import numpy as np

from thesis_ml._core.jit import cached_njit


@dataclass(frozen=True)
class UniqueRows:
    """The unique rows of a matrix, in the terms of `numpy.unique`."""

    indices: np.ndarray
    """The index in the matrix of each unique row."""
    weights: np.ndarray
    """The total weight of each unique row."""
    inverse: np.ndarray
    """The unique row of each row of the matrix; 0 for a row of zero weight."""


@cached_njit
def _compute_sort_keys(X: np.ndarray, origin: np.ndarray, keys: np.ndarray) -> None:
    # Not a BLAS call, which may round two equal rows differently.
    for i in range(X.shape[0]):
        key = 0.0
        for column in range(X.shape[1]):
            key += (X[i, column] - origin[column]) * (1 / (column + np.pi))
        keys[i] = key


@cached_njit
def _mark_first_occurrences(X: np.ndarray, order: np.ndarray, is_first: np.ndarray) -> None:
    for k in range(1, len(order)):
        column = 0
        while column < X.shape[1] and X[order[k], column] == X[order[k - 1], column]:
            column += 1
        is_first[k] = column < X.shape[1]


def merge_duplicates(X: np.ndarray, weights: np.ndarray) -> UniqueRows:
    """Merge equal rows and drop those of zero weight, in an order that depends only on values.

    A weight of 2, a repeated row and a shuffled matrix therefore all give the same problem.
    Sorting by one projection is much faster than ``np.unique(X, axis=0)``.
    """
    keys = np.empty(len(X))
    _compute_sort_keys(X, X[weights.argmax()], keys)
    order = np.argsort(keys)
    order = order[weights[order] > 0]
    is_first = np.ones(len(order), bool)
    _mark_first_occurrences(X, order, is_first)
    inverse = np.zeros(len(X), np.intp)
    inverse[order] = np.cumsum(is_first) - 1
    return UniqueRows(order[is_first], np.bincount(inverse, weights), inverse)


def drop_zero_weights(weights: np.ndarray) -> UniqueRows:
    """Treat all rows of positive weight as unique, for a kernel matrix of unknown points."""
    indices = np.flatnonzero(weights)
    return UniqueRows(indices, weights[indices], np.maximum(np.cumsum(weights > 0) - 1, 0))
