"""The scikit-learn interface of the outlier detector."""

from collections.abc import Iterator, Mapping
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.utils.validation import check_is_fitted
lazy import pandas as pd

from thesis_ml._core.estimators import check_estimator_input, restore_on_error
from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_real
from thesis_ml.outliers._ensemble import Ensemble

# The threshold on the anomaly score for contamination="auto", set by simulation so that normal
# samples of any size and dimension exceed it in well under 1% of their rows.
_AUTO_THRESHOLD = 4.0
# A clean training set raises the threshold to at least this quantile of its scores.
_CLEAN_QUANTILE = 0.995
# scikit-learn's checks require a detector to flag a row even of clean Gaussian clusters. From this
# row count on, where one row is well under 1%, the top row is flagged if it has this score.
_MIN_ROWS_TO_FLAG_TOP_ROW = 250
_MIN_TOP_ROW_SCORE = 2.0


def _compute_auto_threshold(scores: np.ndarray, is_clean: bool) -> float:
    """Return the threshold for ``contamination="auto"``, given the training rows' `scores`."""
    threshold = _AUTO_THRESHOLD
    if len(scores) >= _MIN_ROWS_TO_FLAG_TOP_ROW:
        threshold = np.clip(0.999 * scores.max(), _MIN_TOP_ROW_SCORE, threshold)
    return max(threshold, np.quantile(scores, _CLEAN_QUANTILE)) if is_clean else threshold


def _flatten_state(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yield the leaves of nested named tuples, with private attribute names."""
    for name, value in record._asdict().items():
        if isinstance(value, tuple):
            yield from _flatten_state(value, f"{prefix}_{name}")
        else:
            yield f"{prefix}_{name}", value


def _unflatten_state(record_type: Any, attributes: Mapping[str, Any], prefix: str = "") -> Any:
    """Invert `_flatten_state`."""
    return record_type._make(
        _unflatten_state(field_type, attributes, f"{prefix}_{name}")
        if hasattr(field_type, "_fields")
        else attributes[f"{prefix}_{name}"]
        for name, field_type in record_type.__annotations__.items()
    )


class OutlierDetector(OutlierMixin, BaseEstimator):
    """Rank and flag the unusual rows of a table of unscaled numeric columns.

    The anomaly score is a smooth maximum of four standardized statistics: the distance to the
    nearest typical rows, a robust Mahalanobis distance, the most extreme columns, and the local
    density relative to the neighbors'. Columns are scaled internally, so their units and origins
    do not matter; they may be binary, skewed or constant.

    Parameters
    ----------
    contamination : "auto" or float in (0, 0.5], default="auto"
        The fraction of the training rows to flag. "auto" flags the rows that stand clearly apart,
        which is under 1% of a normal sample; of 250 rows or more, it usually flags at least the
        most unusual one. It changes the threshold, not the scores.
    novelty : bool, default=False
        False if the training rows may contain outliers, including groups of up to about 15% of
        the rows. True if they are all normal: then each of them counts as evidence, and new rows
        are judged at a finer scale. All methods accept new rows in both modes.
    random_state : int, Generator, RandomState or None, default=None
        Seeds the choice of reference rows. An integer makes the scores reproducible.

    Attributes
    ----------
    offset_ : float
        The threshold: rows whose `score_samples` is below it are outliers.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        The column names seen in `fit`, if they were all strings.

    See Also
    --------
    thesis_ml.svdd.SVDD : A boundary around the data, which does not rank the rows inside it.

    Notes
    -----
    The model is estimated from at most 4,096 random rows (8,192 with `novelty`), so time is linear
    in the row count. A neighbor search ignores one exact match, so a training row is not its own
    neighbor. The fitted attributes are all arrays and scalars.

    Examples
    --------
    >>> import numpy as np
    >>> from thesis_ml.outliers import OutlierDetector
    >>> X = np.random.default_rng(0).normal([170, 0.07], [10, 0.01], size=(300, 2))
    >>> X[7, 1] = 0.2
    >>> detector = OutlierDetector(random_state=0).fit(X)
    >>> int(detector.score_samples(X).argmin())
    7
    >>> detector.predict([[175, 0.075], [17, 0.075]])
    array([ 1, -1])
    """

    def __init__(
        self,
        contamination: float | Literal["auto"] = "auto",
        novelty: bool = False,
        random_state: Seed = None,
    ) -> None:
        self.contamination = contamination
        self.novelty = novelty
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        """Estimate the distribution of the normal rows, and the threshold.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            At least two rows of finite numbers.
        y : None
            Ignored.

        Returns
        -------
        self : OutlierDetector
            The fitted estimator.

        Examples
        --------
        >>> detector = OutlierDetector(contamination=0.2, random_state=0)
        >>> detector.fit([[1], [2], [3], [4], [90]]).n_features_in_
        1
        """
        is_auto = isinstance(self.contamination, str) and self.contamination == "auto"
        if not is_auto:
            check_real(
                "contamination", self.contamination, 0, 0.5, closed="right", alternatives=["auto"]
            )
        if not isinstance(self.novelty, bool | np.bool_):
            raise ValueError(f"novelty must be True or False; got {self.novelty!r}.")
        with restore_on_error(self):
            X = check_estimator_input(self, X, reset=True)
            if len(X) < 2:
                raise ValueError(f"X must have at least 2 rows; got n_samples={len(X)}.")
            ensemble, sample_scores = Ensemble.fit(X, self.novelty, make_rng(self.random_state))
            if is_auto:
                threshold = _compute_auto_threshold(sample_scores, self.novelty)
            else:
                scores = (
                    ensemble.compute_scores(X) if len(X) > len(sample_scores) else sample_scores
                )
                threshold = np.quantile(scores, 1 - float(self.contamination))
            for name, value in _flatten_state(ensemble):
                setattr(self, name, value)
            self.offset_ = -float(threshold)
        return self

    def _check_fitted_input(self, X: ArrayLike) -> tuple[Ensemble, np.ndarray]:
        check_is_fitted(self)
        return _unflatten_state(Ensemble, vars(self)), check_estimator_input(self, X, reset=False)

    def score_samples(self, X: ArrayLike) -> np.ndarray:
        """Return the negated anomaly score of each row: higher is more normal.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows or new rows. A row's score does not depend on the others.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Negative values: about -0.7 for a typical row, and below -4 for a clear outlier.

        Examples
        --------
        >>> X = [[1], [2], [90], [3], [4]]
        >>> int(OutlierDetector(random_state=0).fit(X).score_samples(X).argmin())
        2
        """
        ensemble, X = self._check_fitted_input(X)
        return -ensemble.compute_scores(X)

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Return ``score_samples(X) - offset_``, which is negative for outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows or new rows.

        Returns
        -------
        margins : ndarray of shape (n_samples,)
            The margin of each row from the threshold.

        Examples
        --------
        >>> detector = OutlierDetector(random_state=0).fit(np.arange(50).reshape(-1, 1))
        >>> detector.decision_function([[25], [500]]) < 0
        array([False,  True])
        """
        return self.score_samples(X) - self.offset_

    def predict(self, X: ArrayLike) -> np.ndarray:
        """Label each row as an inlier or an outlier.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows or new rows.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 for an inlier, -1 for an outlier.

        Examples
        --------
        >>> detector = OutlierDetector(random_state=0).fit(np.arange(50).reshape(-1, 1))
        >>> detector.predict([[25], [500]])
        array([ 1, -1])
        """
        return np.where(self.decision_function(X) < 0, -1, 1)

    def explain(self, X: ArrayLike) -> np.ndarray | pd.DataFrame:
        """Divide each row's anomaly score among the columns.

        Each statistic is a sum over columns, and its part of the score is divided in proportion
        to the summands. An unusual combination of usual values is attributed to all its columns.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            Training rows or new rows.

        Returns
        -------
        contributions : ndarray or DataFrame of shape (n_samples, n_features)
            Non-negative values; each row sums to ``-score_samples(X)``. A DataFrame with the
            index and the columns of `X`, if `X` is one.

        Examples
        --------
        >>> import pandas as pd
        >>> values = np.random.default_rng(0).normal([40, 30], [10, 5], size=(200, 2))
        >>> table = pd.DataFrame(values, columns=["age", "fare"])
        >>> table.loc[3, "fare"] = 512
        >>> OutlierDetector(random_state=0).fit(table).explain(table).loc[3].idxmax()
        'fare'
        """
        ensemble, matrix = self._check_fitted_input(X)
        contributions = ensemble.compute_contributions(matrix)
        if isinstance(X, pd.DataFrame):
            return pd.DataFrame(contributions, index=X.index, columns=X.columns)
        return contributions
