"""The `AutoClustering` estimator."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.cluster._auto.assignment import RowAssigner
from thesis_ml.cluster._auto.candidates import MAX_CLUSTERS, check_cluster_limit
from thesis_ml.cluster._auto.dequantization import DequantizedSample
from thesis_ml.cluster._auto.remote_groups import find_remote_groups
from thesis_ml.cluster._auto.reporting import (
    format_explanation,
    tabulate_alternatives,
    tabulate_candidates,
)
from thesis_ml.cluster._auto.selection import (
    MAX_SHAPE_FEATURES,
    SMALL_SAMPLE_ROWS,
    select_partition,
)
from thesis_ml.cluster._auto.stability import estimate_stability
from thesis_ml.cluster._auto.subsample import MAX_ROWS
from thesis_ml.cluster._base import (
    BaseClusterer,
    check_unique_row_count,
    find_unique_rows,
    group_indices,
    relabel_by_size,
)
from thesis_ml.cluster._graph.neighbors import NeighborIndex, label_components
from thesis_ml.svdd import SVDD

_SPHERE_NU, _MAX_RETAINED_ROWS = 0.05, 2000
# The small subsample is too small for more clusters than this.
_MAX_SMALL_SAMPLE_CLUSTERS, _N_PILOT_NEIGHBORS = 25, 3


def _draw_sample(X: np.ndarray, k: int | None, rng: np.random.Generator) -> DequantizedSample:
    """Draw the small subsample, unless shapes or many clusters need the large one."""
    if X.shape[1] > MAX_SHAPE_FEATURES and len(X) > SMALL_SAMPLE_ROWS:
        sample = DequantizedSample(X, k or 1, rng, SMALL_SAMPLE_ROWS)
        if len(sample.points) > _N_PILOT_NEIGHBORS:
            _, neighbors = NeighborIndex(sample.points).query_self(_N_PILOT_NEIGHBORS)
            if (k or label_components(neighbors).max() + 1) <= _MAX_SMALL_SAMPLE_CLUSTERS:
                return sample
    return DequantizedSample(X, k or 1, rng, MAX_ROWS)


class AutoClustering(BaseClusterer):
    """The recommended clusterer: it runs many methods, and selects the best-supported partition.

    Distances are Euclidean, so scale the features first. The reference page on clustering defines
    the scores, the hypothesis tests, and the subsampling of large inputs.

    Parameters
    ----------
    n_clusters : int, optional
        The number of clusters, at most 200. By default it is selected, and is 1 if the data
        show no structure.
    random_state : int, Generator or RandomState, default=0
        The seed of the subsample and of the randomized methods.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each sample, outliers included. Clusters are numbered by decreasing size.
    outliers_ : ndarray of bool of shape (n_samples,)
        Whether the density at each sample is far below the median of its cluster.
    n_clusters_ : int
        The number of clusters.
    method_ : str
        The method whose partition was selected.
    explanation_ : str
        The selection and its reasons, in a few sentences.
    candidates_ : DataFrame
        One row per candidate partition, with its score and the terms of the score.
    alternatives_ : DataFrame
        The plausible values of ``n_clusters``, best first. Their ``support`` sums to 1; it is a
        weight derived from the separation test, not a calibrated probability.
    probabilities_ : ndarray of shape (n_samples,)
        The membership strength of each sample, from 0 to 1: the fraction of its nearest neighbors
        that share its label, reduced where the density is below the median of its cluster.
    stability_ : ndarray of shape (n_clusters,)
        For each cluster, the mean Jaccard index with its best match in ten fits to random halves
        of the inliers, given the same number of clusters. Computed on first access.
    spheres_ : list of SVDD
        For each cluster, a sphere in feature space that encloses 95% of its inliers. Computed on
        first access.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> model = AutoClustering().fit(make_clouds(300, rng=0))
    >>> np.bincount(model.labels_)
    array([150,  75,  75])
    >>> model.predict([[0.0, 2.0]]), model.is_outlier([[0.0, 2.0], [9.0, 9.0]])
    (array([0]), array([False,  True]))
    """

    def __init__(self, n_clusters: int | None = None, *, random_state: Seed = 0) -> None:
        self.n_clusters = n_clusters
        self.random_state = random_state

    def _fit(self, X: np.ndarray) -> None:
        if self.n_clusters is not None:
            check_integer("n_clusters", self.n_clusters, alternatives=[None])
            check_cluster_limit(self.n_clusters)
            check_unique_row_count(X, self.n_clusters)
        rng, k = make_rng(self.random_state), self.n_clusters
        groups = find_remote_groups(X, rng)[: k and k - 1]
        is_remote = np.zeros(len(X), bool)
        for group in groups:
            is_remote |= group.compute_distances(X) <= group.boundary
        main_rows = X[~is_remote] if groups else X
        if k and groups and len(find_unique_rows(main_rows).indices) < k - len(groups):
            groups, main_rows = [], X
        main_k = k and k - len(groups)
        sample = _draw_sample(main_rows, main_k, rng)
        selection = select_partition(sample, main_k, rng)

        self._assigner = RowAssigner(sample, selection.labels, groups)
        labels, self.outliers_, self.probabilities_ = self._assigner.assign_rows(X)
        self.labels_ = relabel_by_size(labels)
        self._label_mapping = np.zeros(self._assigner.n_clusters, np.intp)
        self._label_mapping[labels] = self.labels_
        self.n_clusters_ = int(self.labels_.max()) + 1
        self.method_ = selection.method
        self.explanation_ = format_explanation(selection, len(groups))
        self.candidates_ = tabulate_candidates(selection, len(groups))
        self.alternatives_ = tabulate_alternatives(
            {self.n_clusters_ - len(groups): 1.0} if k else selection.compute_supports(),
            len(groups),
        )
        self._summarize_clusters(X, rng)

    def _summarize_clusters(self, X: np.ndarray, rng: np.random.Generator) -> None:
        """Compute the rows that `describe` returns, and retain inliers for the lazy attributes."""
        self._summary_rows, self._retained_rows = [], []
        for rows in group_indices(self.labels_):
            is_outlier = self.outliers_[rows]
            inliers = X[rows if is_outlier.all() else rows[~is_outlier]]
            center = inliers.mean(axis=0)
            radius = np.quantile(np.linalg.norm(inliers - center, axis=1), 1 - _SPHERE_NU)
            self._summary_rows.append([len(rows), is_outlier.sum(), radius, *center])
            self._retained_rows.append(inliers[rng.permutation(len(inliers))[:_MAX_RETAINED_ROWS]])
        self._stability_seed = int(rng.integers(2**32))
        self._spheres: list[SVDD] | None = None
        self._stability: np.ndarray | None = None

    @property
    def spheres_(self) -> list[SVDD]:
        """For each cluster, a sphere in feature space that encloses 95% of its inliers."""
        check_is_fitted(self, "labels_")
        if self._spheres is None:
            names = getattr(self, "feature_names_in_", None)
            self._spheres = [
                SVDD(nu=_SPHERE_NU).fit(
                    rows if names is None else pd.DataFrame(rows, columns=names)
                )
                for rows in self._retained_rows
            ]
        return self._spheres

    @property
    def stability_(self) -> np.ndarray:
        """For each cluster, the mean Jaccard index with its best match in ten resampled fits."""
        check_is_fitted(self, "labels_")
        rng = make_rng(self._stability_seed)

        def fit_labels(X: np.ndarray) -> np.ndarray:
            k = min(self.n_clusters_, len(find_unique_rows(X).indices))
            return AutoClustering(k if k <= MAX_CLUSTERS else None, random_state=rng).fit_predict(X)

        if self._stability is None:
            sizes = np.bincount(self.labels_)
            self._stability = estimate_stability(self._retained_rows, sizes, fit_labels, rng)
        return self._stability

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._label_mapping[self._assigner.assign_rows(X).labels]

    def is_outlier(self, X: ArrayLike) -> np.ndarray:
        """Test whether the training density at each row is far below the median of its cluster.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            New data, with the features of the training data.

        Returns
        -------
        ndarray of bool of shape (n_samples,)
            True for outliers. On the training data it equals `outliers_`.

        Examples
        --------
        >>> from thesis_ml.datasets import make_clouds
        >>> AutoClustering(3).fit(make_clouds(300, rng=0)).is_outlier([[0.0, 2.0], [9.0, 9.0]])
        array([False,  True])
        """
        queries = self._check_query(X)
        return self._assigner.assign_rows(queries).is_outlier

    def describe(self) -> pd.DataFrame:
        """Summarize the size, location and extent of each cluster.

        Returns
        -------
        DataFrame
            One row per cluster. ``rows`` and ``outliers`` are counts. ``mean <feature>`` is the
            mean of the inliers, and ``radius`` the 95th percentile of their distances from it.

        Examples
        --------
        >>> AutoClustering(2).fit([[0.0], [0.0], [9.0]]).describe()[["rows", "mean x0"]]
        ... # doctest: +NORMALIZE_WHITESPACE
                 rows  mean x0
        cluster
        0           2      0.0
        1           1      9.0
        """
        check_is_fitted(self, "labels_")
        default_names = [f"x{index}" for index in range(self.n_features_in_)]
        mean_columns = [
            f"mean {name}" for name in getattr(self, "feature_names_in_", default_names)
        ]
        columns = ["rows", "outliers", "radius", *mean_columns]
        return pd.DataFrame(self._summary_rows, columns=columns).rename_axis("cluster")
