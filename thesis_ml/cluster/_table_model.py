"""`TableModel`: the clusters and outliers of a mixed table, as one model that can be saved."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.metrics import pairwise_distances_argmin
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.estimators import restore_on_error
from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.serialization import ArchiveFormat
from thesis_ml.cluster._auto.estimator import AutoClustering
from thesis_ml.cluster._base import group_indices
from thesis_ml.io.writing import write_atomically
from thesis_ml.outliers import OutlierDetector
from thesis_ml.preprocessing import TablePreprocessor

_FORMAT = ArchiveFormat("table model", version=1, stores_private_attributes=True)
_MAX_REFERENCE_ROWS, _MIN_REFERENCES_PER_CLUSTER = 10_000, 50

# The score of a clear outlier. The detector's own threshold also flags the top row of clean data.
_OUTLIER_SCORE = 4.0


class TableModel(BaseEstimator):
    """Label each row of a table with a cluster, an outlier score and a reason.

    It chains `TablePreprocessor`, `AutoClustering` and `OutlierDetector`, and can be saved without
    pickle. A row gets the cluster of the nearest of about 10,000 training rows at most.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters. By default it is selected from the data.
    columns, ignore : list of str, optional
        The columns to use, and to leave out, as in `TablePreprocessor`.
    scale : bool, default=True
        Whether to standardize numbers, as in `TablePreprocessor`.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Required only if no date in the column tells.
    random_state : int, Generator or RandomState, default=0
        The seed of all subsamples.

    Attributes
    ----------
    preprocessor_ : TablePreprocessor
        Its ``report_`` gives the treatment of each column.
    clusterer_ : AutoClustering
        Fitted to the rows that are not empty. It is not saved, so a loaded model lacks it.
    detector_ : OutlierDetector
        Fitted to the same rows.
    reference_features_, reference_labels_ : ndarray
        The training rows that label new ones, and their clusters.

    Examples
    --------
    >>> import pandas as pd
    >>> from thesis_ml.cluster import TableModel
    >>> table = pd.DataFrame({"kg": [3.1, 3.4, 3.2, 3.3, 8.1, 8.4, 8.2]})
    >>> model = TableModel(n_clusters=2).fit(table)
    >>> model.predict(pd.DataFrame({"kg": [3.0, 512]}))["cluster"].tolist()
    [0, 1]
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        columns: Sequence[str] | str = (),
        ignore: Sequence[str] | str = (),
        scale: bool = True,
        dayfirst: bool | None = None,
        random_state: Seed = 0,
    ) -> None:
        self.n_clusters = n_clusters
        self.columns = columns
        self.ignore = ignore
        self.scale = scale
        self.dayfirst = dayfirst
        self.random_state = random_state

    def fit(self, X: pd.DataFrame, y: object = None) -> Self:
        """Encode the table, cluster it, and learn which rows are usual.

        Parameters
        ----------
        X : DataFrame
            One row for each item.
        y : None
            Ignored; present for scikit-learn's API.

        Returns
        -------
        self : TableModel
            The fitted model.

        Examples
        --------
        >>> TableModel(2).fit(pd.DataFrame({"kg": [3.1, 3.4, 8.1]})).reference_labels_
        array([0, 0, 1])
        """
        with restore_on_error(self):
            self.preprocessor_ = TablePreprocessor(
                self.columns, self.ignore, scale=self.scale, dayfirst=self.dayfirst
            ).fit(X)
            features, unscaled, _ = self._transform_filled_rows(X)
            seed = self.random_state
            self.clusterer_ = AutoClustering(self.n_clusters, random_state=seed).fit(features)
            self.detector_ = OutlierDetector(random_state=seed).fit(unscaled)
            rng, fraction = make_rng(seed), _MAX_REFERENCE_ROWS / len(features)
            samples = [
                rng.permutation(rows)[: max(int(fraction * len(rows)), _MIN_REFERENCES_PER_CLUSTER)]
                for rows in group_indices(self.clusterer_.labels_)
            ]
            references = np.sort(np.concatenate(samples))
            self.reference_features_ = features[references]
            self.reference_labels_ = self.clusterer_.labels_[references]
        return self

    def _transform_filled_rows(self, X: pd.DataFrame) -> tuple[np.ndarray, ...]:
        """Return the scaled and unscaled features, and the indices, of the rows with a value."""
        if not isinstance(X, pd.DataFrame):
            raise TypeError(f"X must be a DataFrame; got {type(X).__name__}.")
        rows = np.flatnonzero(~self.preprocessor_.find_empty_rows(X))
        features = np.asarray(self.preprocessor_.transform(X))
        return features[rows], self.preprocessor_.transform_unscaled(X)[rows], rows

    def predict(self, X: pd.DataFrame) -> pd.DataFrame:
        """Label rows. No row's labels depend on another row.

        Parameters
        ----------
        X : DataFrame
            Training rows or new ones, with the used columns in any order.

        Returns
        -------
        labels : DataFrame
            With the index of `X`: ``cluster``; ``outlier``, a flag; ``outlier score``, which is
            higher for more unusual rows; and ``outlier reason``, in the table's own units. All are
            missing for a row with no value in any used column.

        Examples
        --------
        >>> model = TableModel(1).fit(pd.DataFrame({"kg": [3.1, 3.4, 3.2, 3.3]}))
        >>> model.predict(pd.DataFrame({"kg": [512]})).loc[0, "outlier reason"]
        'kg 512, usually 3.1 to 3.4'
        """
        check_is_fitted(self, "reference_labels_")
        features, unscaled, rows = self._transform_filled_rows(X)
        if not len(rows):
            raise ValueError(f"None of the {len(X)} rows of X has a value in a used column.")
        # The distances come from dot products, which lose precision far from the origin.
        origin = np.median(self.reference_features_, axis=0)
        nearest = pairwise_distances_argmin(features - origin, self.reference_features_ - origin)
        scores = -self.detector_.score_samples(unscaled)
        is_outlier = scores > _OUTLIER_SCORE
        is_notable = scores > _OUTLIER_SCORE / 2
        contributions = self.detector_.explain(unscaled)
        reasons = self.preprocessor_.describe_rows(X.iloc[rows], contributions, is_notable)
        labels = {
            "cluster": pd.array(self.reference_labels_[nearest], "Int64"),
            "outlier": pd.array(is_outlier, "boolean"),
            "outlier score": scores,
            "outlier reason": reasons,
        }
        return pd.DataFrame(labels, rows).reindex(range(len(X))).set_axis(X.index)

    def to_bytes(self) -> bytes:
        """Return the content of the file that `save` writes.

        Returns
        -------
        content : bytes
            A zip archive of JSON and arrays. It includes encoded training rows.

        Examples
        --------
        >>> TableModel(1).fit(pd.DataFrame({"kg": [3.1, 3.4, 3.2]})).to_bytes()[:2]
        b'PK'
        """
        check_is_fitted(self, "reference_labels_")
        model = type(self)(**self.get_params())
        model.reference_features_ = self.reference_features_
        model.reference_labels_ = self.reference_labels_
        parts = {"model": model, "preprocessor": self.preprocessor_, "detector": self.detector_}
        return _FORMAT.serialize(parts, {})

    def save(self, path: str | os.PathLike) -> None:
        """Write the model atomically. An existing file is replaced only if it is a table model.

        Parameters
        ----------
        path : str or path-like
            The file to write.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     TableModel(1).fit(pd.DataFrame({"kg": [3.1, 3.4]})).save(f"{directory}/a.model")
        """
        _FORMAT.check_overwrite(output_path := Path(path).expanduser())
        content = self.to_bytes()
        output_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output_path, content)

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Read a model that this or an earlier version saved. No code in the file is run.

        Parameters
        ----------
        path : str or path-like
            A file written by `save`.

        Returns
        -------
        model : TableModel
            It labels rows exactly as the saved one did.

        Examples
        --------
        >>> import tempfile
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     TableModel(1).fit(pd.DataFrame({"kg": [3.1, 3.4]})).save(f"{directory}/a.model")
        ...     TableModel.load(f"{directory}/a.model").n_clusters
        1
        """
        classes: dict[str, list[type]] = {
            "model": [cls],
            "preprocessor": [TablePreprocessor],
            "detector": [OutlierDetector],
        }
        parts = _FORMAT.load(Path(path).expanduser(), classes, [])
        model = parts["model"]
        model.preprocessor_, model.detector_ = parts["preprocessor"], parts["detector"]
        return model
