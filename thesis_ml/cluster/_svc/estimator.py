"""The `SupportVectorClustering` estimator."""

import math
from typing import Any, Self

import numpy as np

from thesis_ml._core.validation import check_choice, check_integer, check_real
from thesis_ml.cluster._base import BaseClusterer, find_unique_rows, relabel_by_size
from thesis_ml.cluster._graph.neighbors import NearestNeighborClassifier
from thesis_ml.cluster._svc.bandwidth import estimate_bandwidth
from thesis_ml.cluster._svc.connected_components import ComponentLabeler
from thesis_ml.cluster._svc.subsample import compute_subsample_weights
from thesis_ml.svdd import SVDD, silverman_sigma

_MAX_COMPLETE_GRAPH_ROWS = 5000
_BANDWIDTH_RULES = ("neighbours", "silverman")
_MAX_ROWS_WITHOUT_SUBSAMPLING = 10_000


class SupportVectorClustering(BaseClusterer):
    """Support vector clustering: the connected components inside the boundary of an `SVDD`.

    Two samples are adjacent if the segment between them lies inside the boundary. A sample outside
    the boundary gets the label of the nearest sample inside it.

    Parameters
    ----------
    sigma : {"neighbours", "silverman"} or float, default="neighbours"
        The bandwidth of the Gaussian kernel; a smaller one gives more clusters. "neighbours" is the
        median distance to the seventh neighbor among 1,000 samples or, if there are over 50
        separate groups, among 20 samples per group, up to 20,000. "silverman" is Eq. 3.21.
    nu : float in (0, 1], default=0.5
        An upper bound on the fraction of samples outside the sphere. The higher it is, the closer
        the boundary is to a level set of the density.
    C : float, optional
        The upper bound on the Lagrange multipliers. If given, it replaces `nu`.
    labelling : {"proximity", "complete"}, default="proximity"
        Test the segments to each sample's neighbors and along a minimum spanning tree, or those
        between all pairs. "complete" accepts at most 5,000 unique samples.
    n_neighbors : int, default=10
        The number of neighbors in the proximity graph.
    slack : float in [0, 1), default=0.3
        The fraction by which the kernel sum may fall below the sphere's level at a point that still
        counts as inside. Within a cluster the sum oscillates around that level, so 0, as published,
        fragments the clusters.
    subsample : bool, default=True
        Whether, with over 10,000 unique samples, to fit the sphere and find the components on a
        weighted subsample that thins only the regions with many samples within σ of each other.
        The other samples get the label of the nearest subsampled one inside the boundary. Without
        it, the time is quadratic in the number of samples.

    Attributes
    ----------
    labels_ : ndarray of shape (n_samples,)
        The cluster of each sample. Clusters are numbered by decreasing size.
    outliers_ : ndarray of bool of shape (n_samples,)
        Whether each sample is outside the boundary.
    n_clusters_ : int
        The number of connected components.
    sphere_ : SVDD
        The fitted sphere. Its multipliers are 0 for the samples that `subsample` omits.
    level_ : float
        The value of ``sphere_.kernel_sum`` on the boundary of the clusters.
    n_segments_ : int
        The number of segments tested, each at points at most σ/4 apart.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Section 3.2.1.

    Ben-Hur, A., Horn, D., Siegelmann, H. and Vapnik, V. (2001). Support vector clustering.
    *Journal of Machine Learning Research*, 2, 125–137.

    Examples
    --------
    >>> X = [[0.0], [0.5], [1.0], [6.0], [6.5]]
    >>> SupportVectorClustering(sigma=1.0).fit_predict(X)
    array([0, 0, 0, 1, 1])
    """

    def __init__(
        self,
        sigma: str | float = "neighbours",
        nu: float = 0.5,
        C: float | None = None,
        *,
        labelling: str = "proximity",
        n_neighbors: int = 10,
        slack: float = 0.3,
        subsample: bool = True,
    ) -> None:
        self.sigma = sigma
        self.nu = nu
        self.C = C
        self.labelling = labelling
        self.n_neighbors = n_neighbors
        self.slack = slack
        self.subsample = subsample

    @classmethod
    def as_published(cls, **params: Any) -> Self:
        """Create an estimator with Silverman's σ, ν = 0.1, the complete graph and no slack.

        Parameters
        ----------
        **params : dict
            Parameters of `SupportVectorClustering` that override the preset.

        Returns
        -------
        SupportVectorClustering
            An unfitted estimator.

        Examples
        --------
        >>> SupportVectorClustering.as_published(C=1.0).slack
        0.0
        """
        return cls("silverman", 0.1, labelling="complete", slack=0.0).set_params(**params)

    def _check_parameters(self) -> None:
        if not (isinstance(self.sigma, str) and self.sigma in _BANDWIDTH_RULES):
            check_real(
                "sigma", self.sigma, 0, math.inf, closed="neither", alternatives=_BANDWIDTH_RULES
            )
        check_choice("labelling", self.labelling, ("proximity", "complete"))
        check_integer("n_neighbors", self.n_neighbors)
        check_real("slack", self.slack, 0, 1, closed="left")
        if not isinstance(self.subsample, bool | np.bool_):
            raise ValueError(f"subsample must be True or False; got {self.subsample!r}.")

    def _fit(self, X: np.ndarray) -> None:
        self._check_parameters()
        unique = find_unique_rows(X)
        rows = X[unique.indices]
        if self.labelling == "complete" and len(rows) > _MAX_COMPLETE_GRAPH_ROWS:
            raise ValueError(
                f"labelling='complete' accepts at most {_MAX_COMPLETE_GRAPH_ROWS} unique rows; "
                f"got {len(rows)}. Use labelling='proximity'."
            )
        sigma = estimate_bandwidth(rows) if self.sigma == "neighbours" else self.sigma
        sigma = silverman_sigma(X) if sigma == "silverman" else float(sigma)
        sample_weight = np.ones(len(X))
        if self.subsample and len(rows) > _MAX_ROWS_WITHOUT_SUBSAMPLING:
            weights = compute_subsample_weights(rows, unique.weights, sigma)
            sample_weight = (weights / unique.weights)[unique.inverse]
        is_sampled = sample_weight[unique.indices] > 0
        sphere = self.sphere_ = SVDD(sigma, self.nu, self.C).fit(X, sample_weight=sample_weight)
        # `offset_` includes the solver's tolerance, which keeps free support vectors inside.
        tolerance = (-sphere.offset_ - sphere.radius_**2) / 2
        self.level_ = (1 - self.slack) * (sphere.level_ - tolerance)

        kernel_sums = sphere.kernel_sum(rows)
        is_inside = kernel_sums >= min(self.level_, kernel_sums[is_sampled].max())
        is_vertex = is_inside & is_sampled
        inliers = rows[is_vertex]
        labeler = ComponentLabeler(inliers, lambda x: sphere.kernel_sum(x) >= self.level_, sigma)
        if self.labelling == "complete":
            labeler.connect_complete_graph()
        else:
            labeler.connect_proximity_graph(self.n_neighbors)
        labels = np.zeros(len(rows), np.intp)
        labels[is_vertex] = labeler.labels
        classifier = NearestNeighborClassifier(inliers, labeler.labels)
        labels[~is_vertex] = classifier.predict(rows[~is_vertex])
        self.labels_ = relabel_by_size(labels[unique.inverse])
        self.outliers_ = ~is_inside[unique.inverse]
        self.n_clusters_, self.n_segments_ = int(self.labels_.max()) + 1, labeler.n_segments
        inlier_labels = self.labels_[unique.indices[is_vertex]]
        self._classifier = NearestNeighborClassifier(inliers, inlier_labels)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._classifier.predict(X)
