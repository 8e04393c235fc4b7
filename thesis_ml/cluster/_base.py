"""The base class of the clusterers, input validation, and operations on label arrays."""

from abc import ABC, abstractmethod
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.deduplication import UniqueRows, merge_duplicates
from thesis_ml._core.estimators import check_estimator_input, restore_on_error

# Within these limits, sums of squared distances neither overflow nor underflow.
_MAX_MAGNITUDE, _MIN_SPREAD = 1e100, 1e-100


class TooFewRowsError(ValueError):
    """`n_clusters` exceeds the number of unique rows."""


class BaseClusterer(ClusterMixin, BaseEstimator, ABC):
    """Subclasses implement `_fit` and `_predict`, which receive validated float64 arrays."""

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Cluster the rows of `X`. If this fails, the estimator keeps its previous state.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data. All values must be finite.
        y : None
            Ignored; present for compatibility with scikit-learn.

        Returns
        -------
        self : object
            The fitted estimator.

        Examples
        --------
        >>> from thesis_ml.cluster import AutoClustering
        >>> AutoClustering(2).fit([[0.0], [0.0], [9.0]]).labels_
        array([0, 0, 1])
        """
        with restore_on_error(self):
            data = _check_magnitude(check_estimator_input(self, X, reset=True))
            if 0 < (spread := np.abs(data - data[0]).max()) < _MIN_SPREAD:
                raise ValueError(
                    f"The rows of X differ by only {spread:g}; rescale X so that they differ by "
                    f"at least {_MIN_SPREAD:g}."
                )
            self._fit(data)
        return self

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Assign each row of `X` to a cluster, independently of the other rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New data, with the features of the training data.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            The cluster index of each row.

        Examples
        --------
        >>> from thesis_ml.cluster import AutoClustering
        >>> AutoClustering(2).fit([[0.0], [0.0], [9.0]]).predict([[8.0], [1.0]])
        array([1, 0])
        """
        return self._predict(self._check_query(X))

    def _check_query(self, X: ArrayLike) -> np.ndarray:
        check_is_fitted(self, "labels_")
        return _check_magnitude(check_estimator_input(self, X, reset=False))

    @abstractmethod
    def _fit(self, X: np.ndarray) -> None: ...

    @abstractmethod
    def _predict(self, X: np.ndarray) -> np.ndarray: ...


def _check_magnitude(X: np.ndarray) -> np.ndarray:
    if (magnitude := max(X.max(), -X.min())) > _MAX_MAGNITUDE:
        raise ValueError(
            f"X has a value of magnitude {magnitude:g}; rescale X to at most {_MAX_MAGNITUDE:g}."
        )
    return X


def find_unique_rows(X: np.ndarray) -> UniqueRows:
    """Return the unique rows of `X`, in an order that depends only on their values."""
    return merge_duplicates(X, np.ones(len(X)))


def check_unique_row_count(X: np.ndarray, n_clusters: int) -> None:
    """Raise `TooFewRowsError` unless `X` has at least `n_clusters` unique rows."""
    # A short prefix almost always has enough, which avoids sorting all rows.
    if len(find_unique_rows(X[: 4 * n_clusters]).indices) < n_clusters:
        n_unique = len(find_unique_rows(X).indices)
        if n_unique < n_clusters:
            raise TooFewRowsError(
                f"n_clusters={n_clusters} exceeds the {n_unique} unique rows of X "
                f"(n_samples={len(X)})."
            )


def relabel_by_size(labels: np.ndarray) -> np.ndarray:
    """Renumber clusters consecutively from 0, by decreasing size and then by first occurrence."""
    _, first_indices, inverse, sizes = np.unique(
        labels, return_index=True, return_inverse=True, return_counts=True
    )
    return np.argsort(np.lexsort((first_indices, -sizes)))[inverse]


def group_indices(labels: np.ndarray) -> list[np.ndarray]:
    """Return the row indices of each cluster, in label order."""
    return np.split(np.argsort(labels, kind="stable"), np.cumsum(np.bincount(labels))[:-1])
