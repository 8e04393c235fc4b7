"""The hybrid intelligent algorithm: Sun (2012), Section 3.5."""

import bisect
import math
import warnings
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple, Self

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.metrics.pairwise import rbf_kernel

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_integer, check_real
from thesis_ml.cluster._auto.candidates import CandidateGenerator, check_cluster_limit
from thesis_ml.cluster._auto.subsample import Subsample
from thesis_ml.cluster._base import (
    BaseClusterer,
    check_unique_row_count,
    find_unique_rows,
    group_indices,
    relabel_by_size,
)
from thesis_ml.cluster._graph.neighbors import NearestNeighborClassifier
from thesis_ml.cluster._metrics import separation
from thesis_ml.cluster._rce.estimator import RCE
from thesis_ml.svdd import SVDD, silverman_sigma

_PUBLISHED_PARAMS = {
    "init": "random",
    "assignment": "centre",
    "ridge": 0.0,
    "solver": "one-variable",
}
# init="auto" selects the graph partition if its score exceeds that of k-means by more than this.
_MIN_GRAPH_SCORE_MARGIN = 0.1
# With this many features, reading a shared kernel matrix (at most 512 MB) is faster than computing
# kernel values for each sphere.
_MIN_FEATURES_TO_PRECOMPUTE, _MAX_ROWS_TO_PRECOMPUTE = 100, 8000

type _CostFunction = Callable[[np.ndarray], np.ndarray]


class Restart(NamedTuple):
    """One run of the kernel k-means of `HIA`, on the samples that are not outliers.

    Attributes
    ----------
    start : ndarray of shape (n_inliers,)
        The initial labels.
    labels : ndarray of shape (n_inliers,)
        The final labels.
    n_iter : int
        The number of iterations run.
    separation : float
        The separation of the final clusters (Eq. 3.24).

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> model = HIA(3, init="random", n_init=2, random_state=0).fit(make_clouds(60, rng=0))
    >>> max(restart.separation for restart in model.restarts_) == model.separation_
    True
    """

    start: np.ndarray
    labels: np.ndarray
    n_iter: int
    separation: float


class HIA(BaseClusterer):
    """The hybrid intelligent algorithm: kernel k-means with one `SVDD` per cluster.

    It has four stages: (1) remove the outliers of a global sphere; (2) cluster the other samples by
    kernel k-means; (3) fit a local sphere to each cluster; (4) label the outliers.

    Parameters
    ----------
    n_clusters : int, default=3
        The number of clusters, at most 200.
    outlier_share : float in [0, 1), default=0.1
        Stage 1 sets C to the smallest multiple of 1/N at which at most this fraction of the samples
        are bounded support vectors. (The published rule stops at C = 1/N, and removes all samples.)
    n_init : int, default=5
        The maximum number of restarts. The one with the largest `separation` is selected.
    init : {"auto", "k-means", "graph", "random"}, default="auto"
        The initial partition. "graph" is the partition of a neighbor graph with the highest
        `AutoClustering` score, and can have non-convex clusters. "auto" selects it if its score
        exceeds that of k-means by more than 0.1.
    assignment : {"boundary", "centre"}, default="boundary"
        Assign a sample to the sphere with the highest ratio of its kernel sum to the level on the
        boundary, or to the nearest center (Eq. 3.5), which is biased toward small clusters.
    ridge : float in [0, 1), default=0.01
        Passed to `separation`, so that it does not favor clusters with a singular covariance.
    solver : {"smo", "one-variable"}, default="smo"
        The solver of the spheres. "one-variable" is the published one, which stalls in stage 1.
    max_iter : int, default=20
        The maximum number of kernel k-means iterations. At 0, the initial partition is kept.
    random_state : int, Generator or RandomState, optional
        The seed of the initial partitions and the solver. Pass an int for reproducible results.

    Attributes
    ----------
    sphere_ : SVDD
        Stage 1: the global sphere. Its ``C_`` is the selected value.
    outliers_ : ndarray of bool of shape (n_samples,)
        Stage 1: whether each sample was removed.
    init_ : str
        Stage 2: the initialization that was used.
    restarts_ : list of Restart
        Stage 2: one run for each unique initial partition.
    refined_labels_ : ndarray of shape (n_samples,)
        Stage 2: the labels of the best restart, with -1 for outliers.
    separation_ : float
        The separation of the best restart (Eq. 3.24); infinite for one cluster.
    n_iter_ : int
        The number of iterations of the best restart.
    spheres_ : list of SVDD
        Stage 3: the local sphere of each cluster.
    labels_ : ndarray of shape (n_samples,)
        Stage 4: the cluster of each sample, by Eq. 3.25 for outliers. `predict` returns the label
        of the nearest training sample or, if that is an outlier, applies Eq. 3.25.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Section 3.5.

    Examples
    --------
    >>> from thesis_ml.cluster import labelling_error
    >>> from thesis_ml.datasets import load
    >>> iris = load("iris")
    >>> labelling_error(iris.target, HIA(3, random_state=0).fit_predict(iris.data)) < 0.15
    True
    """

    def __init__(
        self,
        n_clusters: int = 3,
        *,
        outlier_share: float = 0.1,
        n_init: int = 5,
        init: str = "auto",
        assignment: str = "boundary",
        ridge: float = 0.01,
        solver: str = "smo",
        max_iter: int = 20,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.outlier_share = outlier_share
        self.n_init = n_init
        self.init = init
        self.assignment = assignment
        self.ridge = ridge
        self.solver = solver
        self.max_iter = max_iter
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 3, **params: Any) -> Self:
        """Create an estimator with the thesis's initialization, assignment and solver, and no ridge.

        Parameters
        ----------
        n_clusters : int, default=3
            The number of clusters.
        **params : dict
            Parameters of `HIA` that override the preset.

        Returns
        -------
        HIA
            An unfitted estimator.

        Examples
        --------
        >>> HIA.as_published(2, ridge=0.01).init
        'random'
        """
        return cls(n_clusters).set_params(**(_PUBLISHED_PARAMS | params))

    def _check_parameters(self) -> None:
        for name, minimum in (("n_clusters", 1), ("n_init", 1), ("max_iter", 0)):
            check_integer(name, getattr(self, name), minimum=minimum)
        check_real("outlier_share", self.outlier_share, 0, 1, closed="left")
        check_real("ridge", self.ridge, 0, 1, closed="left")
        check_choice("init", self.init, ("auto", "k-means", "graph", "random"))
        check_choice("assignment", self.assignment, ("boundary", "centre"))
        check_choice("solver", self.solver, ("smo", "one-variable"))
        check_cluster_limit(self.n_clusters)

    def _fit(self, X: np.ndarray) -> None:
        self._check_parameters()
        check_unique_row_count(X, self.n_clusters)
        rng = make_rng(self.random_state)

        self.sphere_ = self._fit_global_sphere(X, rng)
        self.outliers_ = np.isin(np.arange(len(X)), self.sphere_.bounded_support_)
        inliers = X[~self.outliers_]

        self.init_, starts = self._generate_initial_labels(inliers, rng)
        unique_starts = {relabel_by_size(start).tobytes(): start for start in starts}.values()
        compute_costs = self._make_cost_function(inliers, rng)
        self.restarts_ = [
            self._run_kernel_k_means(inliers, start, compute_costs) for start in unique_starts
        ]
        best = max(self.restarts_, key=lambda restart: restart.separation)
        self.separation_, self.n_iter_ = best.separation, best.n_iter
        self.refined_labels_ = np.full(len(X), -1)
        self.refined_labels_[~self.outliers_] = best.labels

        clusters = [inliers[indices] for indices in group_indices(best.labels)]
        self.spheres_ = [self._fit_sphere(rows, "silverman", 1.0, rng) for rows in clusters]

        support_vectors = [
            rows[sphere.support_] for rows, sphere in zip(clusters, self.spheres_, strict=True)
        ]
        support_labels = np.arange(self.n_clusters).repeat(list(map(len, support_vectors)))
        self._support_classifier = NearestNeighborClassifier(
            np.vstack(support_vectors), support_labels
        )
        self._sample_classifier = NearestNeighborClassifier(X, self.refined_labels_)
        self.labels_ = self._label_outliers(X, self.refined_labels_.copy())

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return self._label_outliers(X, self._sample_classifier.predict(X))

    def _label_outliers(self, X: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """Replace each -1 in `labels` by the cluster of the nearest support vector (Eq. 3.25)."""
        labels[labels < 0] = self._support_classifier.predict(X[labels < 0])
        return labels

    def _fit_sphere(self, X: np.ndarray, sigma: str | float, C: float, rng: Seed) -> SVDD:
        if self.solver == "smo":
            return SVDD(sigma, C=C).fit(X)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            return SVDD.as_published(sigma=sigma, C=C, random_state=rng).fit(X)

    def _fit_global_sphere(self, X: np.ndarray, rng: np.random.Generator) -> SVDD:
        """Find C by binary search over the multiples of 1/N, which the thesis scans linearly."""
        N = len(X)
        max_outliers = math.floor(self.outlier_share * N)

        @cache
        def fit_sphere(multiple: int) -> SVDD:
            return self._fit_sphere(X, "silverman", multiple / N, rng)

        def is_feasible(multiple: int) -> bool:
            inliers = np.delete(X, fit_sphere(multiple).bounded_support_, axis=0)
            return (
                N - len(inliers) <= max_outliers
                and len(find_unique_rows(inliers).indices) >= self.n_clusters
            )

        # There are at most 1/C bounded support vectors, so this multiple satisfies `max_outliers`.
        upper = N // (max_outliers + 1) + 1
        multiple = bisect.bisect_left(range(upper), True, lo=min(2, upper), key=is_feasible)
        return fit_sphere(multiple if is_feasible(multiple) else N + 1)

    def _generate_initial_labels(
        self, X: np.ndarray, rng: np.random.Generator
    ) -> tuple[str, list[np.ndarray]]:
        """Return the name of the initialization, and its partitions of `X`."""
        k = self.n_clusters
        if self.init == "random" or k == 1:
            return self.init, [rng.permutation(len(X)) % k for _ in range(self.n_init)]
        k_means_starts = [RCE(k, random_state=rng).fit_predict(X) for _ in range(self.n_init)]
        if self.init != "k-means":
            sample = Subsample(X, k, rng)
            generator = CandidateGenerator(sample, k, rng)
            score_partition = generator.scorer.score_partition
            graph_labels = max(
                generator.partition_graphs(k).values(),
                key=lambda labels: score_partition(labels).total,
            )
            k_means_labels = relabel_by_size(k_means_starts[0][sample.indices])[sample.inverse]
            margin = score_partition(graph_labels).total - score_partition(k_means_labels).total
            if self.init == "graph" or margin > _MIN_GRAPH_SCORE_MARGIN:
                classifier = NearestNeighborClassifier(sample.unique_points, graph_labels)
                return "graph", [classifier.predict(sample.transform(X))]
        return "k-means", k_means_starts

    def _run_kernel_k_means(
        self, X: np.ndarray, start: np.ndarray, compute_costs: _CostFunction
    ) -> Restart:
        """Iterate until a partition repeats, or until a cluster would become empty."""
        labels, visited, n_iter = start, set(), 0
        while n_iter < self.max_iter and labels.tobytes() not in visited:
            visited.add(labels.tobytes())
            new_labels = np.argmin(list(map(compute_costs, group_indices(labels))), axis=0)
            n_iter += 1
            if np.count_nonzero(np.bincount(new_labels)) == self.n_clusters:
                labels = new_labels
        score = separation(X, labels, self.ridge) if self.n_clusters > 1 else math.inf
        return Restart(start, labels, n_iter, score)

    def _make_cost_function(self, X: np.ndarray, rng: np.random.Generator) -> _CostFunction:
        """Return a map from a cluster's row indices to the cost of assigning each row to it."""
        sigma = silverman_sigma(X)
        K = self._precompute_kernel(X) if self.max_iter else None

        def compute_costs(rows: np.ndarray) -> np.ndarray:
            if K is None:
                return self._compute_assignment_costs(self._fit_sphere(X[rows], sigma, 1.0, rng), X)
            K_rows = K[rows]
            sphere = SVDD(C=1.0, kernel="precomputed").fit(K_rows.take(rows, axis=1))
            return self._compute_assignment_costs(sphere, K_rows.T)

        return compute_costs

    def _precompute_kernel(self, X: np.ndarray) -> np.ndarray | None:
        """Return the kernel matrix at Silverman's σ, or None if spheres should compute their own."""
        is_wide = X.shape[1] >= _MIN_FEATURES_TO_PRECOMPUTE
        if self.solver != "smo" or not is_wide or len(X) > _MAX_ROWS_TO_PRECOMPUTE:
            return None
        return rbf_kernel((X - X.mean(axis=0)) / silverman_sigma(X), gamma=0.5)

    def _compute_assignment_costs(self, sphere: SVDD, X: np.ndarray) -> np.ndarray:
        if self.assignment == "centre":
            return sphere.squared_distance(X)
        return -sphere.kernel_sum(X) / sphere.level_
