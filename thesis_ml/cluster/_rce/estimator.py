"""The `RCE` estimator."""

import math
from collections.abc import Callable, Iterator
from dataclasses import fields
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from thesis_ml._core.estimators import check_matrix
from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_integer, check_real
from thesis_ml.cluster._base import BaseClusterer, check_unique_row_count
from thesis_ml.cluster._rce.assignment import Patterns
from thesis_ml.cluster._rce.fitness import make_fitness_function
from thesis_ml.cluster._rce.group import Group, GroupOptions, Knowledge
from thesis_ml.cluster._rce.k_means import refine_centers

_CHOICES = {
    "metric": ("euclidean", "pearson"),
    "init": ("k-means++", "uniform"),
    "step": ("mean", "swarm"),
    "substitution": ("guided", "farthest", "none"),
    "redirect": ("worst-row", "fullest", "nearest"),
    "awareness": ("inverse", "fitness"),
}
_PUBLISHED_PARAMS = {
    "fitness": "scatter",
    "init": "uniform",
    "step": "swarm",
    "redirect": "nearest",
    "awareness": "fitness",
    "max_iter": 500,
}
_VARIANT_PARAMS: dict[str, dict[str, Any]] = {
    "rce": {"substitution": "none", "patience": 150},
    "rce+": {"substitution": "farthest", "patience": 150},
    "swarm": {"substitution": "farthest", "patience": 50, "n_groups": 5},
}


class RCEState(NamedTuple):
    """The state of all groups at one iteration of `RCE.iterate`.

    Attributes
    ----------
    positions : ndarray of shape (n_groups, n_clusters, n_features)
        The position of each particle.
    substituting : ndarray of bool of shape (n_groups, n_clusters)
        Whether each particle is in the substitution state (Eq. 12).
    fitness : ndarray of shape (n_groups,)
        The fitness of each group's current positions.
    best_fitness : float
        The minimum fitness over all groups and iterations so far.

    Examples
    --------
    >>> *_, state = RCE(2, random_state=0).iterate([[0.0], [1.0], [10.0], [12.0]])
    >>> state.best_fitness
    2.5
    """

    positions: np.ndarray
    substituting: np.ndarray
    fitness: np.ndarray
    best_fitness: float


class RCE(BaseClusterer):
    """Rapid Centroid Estimation: particle swarm clustering with one particle per cluster.

    The defaults repair the published algorithm, and minimize the k-means objective.
    `as_published` selects the paper's settings.

    Parameters
    ----------
    n_clusters : int, default=8
        The number of clusters, and of particles in a group.
    metric : {"euclidean", "pearson"}, default="euclidean"
        The squared Euclidean distance (Eq. 10), or one minus the correlation across features
        (Eq. 11).
    fitness : {"error", "scatter"} or callable, default="error"
        The function to minimize. "error" is the sum of the distances from the samples to their
        centers. "scatter" is the ratio of the traces of the within- and between-cluster scatter
        matrices (Eq. 9), at the cluster means. A callable takes ``(X, labels, centers)`` and
        returns a number.
    init : {"k-means++", "uniform"}, default="k-means++"
        Initialize the particles by k-means++ seeding, or uniformly in the bounding box of `X`.
    step : {"mean", "swarm"}, default="mean"
        Move each particle to the mean of its cluster, or by the velocity update of Eqs. 1–6.
    substitution : {"guided", "farthest", "none"}, default="guided"
        How to escape local minima. Whenever a group converges, "guided" moves the center of lowest
        removal cost to the cluster of highest error, and keeps the change if the fitness improves.
        "farthest" moves random particles toward the particle farthest from them (Eq. 12).
    substitution_rate : float in (0, 1], default=0.02
        With "farthest", the probability per iteration that a particle starts a substitution.
    substitution_steps : int, default=5
        With "farthest", the number of iterations that a substitution lasts.
    redirect : {"worst-row", "fullest", "nearest"}, default="worst-row"
        Where the particle of an empty cluster moves: to the sample farthest from any center, toward
        the particle of the largest cluster, or toward the particle closest to a sample (Figure 1).
    n_groups : int, default=1
        The number of groups. They are independent, except that with ``step="swarm"`` each is
        attracted to the best centers of all (Eq. 15).
    awareness : {"inverse", "fitness"}, default="inverse"
        A group's weight in Eq. 15: the best fitness divided by its own, or its own fitness as in
        Eq. 14, which gives worse groups more weight.
    max_iter : int, default=2000
        The maximum number of iterations.
    patience : int, default=60
        Stop after this many consecutive iterations without a relative improvement of `tol`.
    tol : float in (0, 1], default=1e-4
        The minimum relative improvement of the fitness: the paper's ε.
    random_state : int, Generator or RandomState, optional
        The seed of the initialization and of all updates. Pass an int for reproducible results.

    Attributes
    ----------
    cluster_centers_ : ndarray of shape (n_clusters, n_features)
        The best combination of positions, M (Eq. 4).
    labels_ : ndarray of shape (n_samples,)
        The index of each sample's nearest center. As published, a cluster can be empty.
    inertia_ : float
        The sum of the distances from the samples to their centers, under `metric`.
    fitness_ : float
        The fitness of `cluster_centers_`.
    n_iter_ : int
        The number of iterations run.
    best_iter_ : int
        The last iteration that improved the fitness by `tol`: the paper's "iterations needed".
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if `X` had string column names.

    References
    ----------
    Yuwono, M., Su, S. W., Moulton, B. D. and Nguyen, H. T. (2012). *Optimization Strategies for
    Rapid Centroid Estimation*.

    Examples
    --------
    >>> model = RCE(2, random_state=0).fit([[0.0], [1.0], [10.0], [12.0]])
    >>> sorted(model.cluster_centers_[:, 0].tolist()), model.inertia_
    ([0.5, 11.0], 2.5)
    """

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        metric: str = "euclidean",
        fitness: str | Callable[[np.ndarray, np.ndarray, np.ndarray], float] = "error",
        init: str = "k-means++",
        step: str = "mean",
        substitution: str = "guided",
        substitution_rate: float = 0.02,
        substitution_steps: int = 5,
        redirect: str = "worst-row",
        n_groups: int = 1,
        awareness: str = "inverse",
        max_iter: int = 2000,
        patience: int = 60,
        tol: float = 1e-4,
        random_state: Seed = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.metric = metric
        self.fitness = fitness
        self.init = init
        self.step = step
        self.substitution = substitution
        self.substitution_rate = substitution_rate
        self.substitution_steps = substitution_steps
        self.redirect = redirect
        self.n_groups = n_groups
        self.awareness = awareness
        self.max_iter = max_iter
        self.patience = patience
        self.tol = tol
        self.random_state = random_state

    @classmethod
    def as_published(cls, n_clusters: int = 8, variant: str = "swarm", **params: Any) -> Self:
        """Create an estimator with the paper's settings and no repairs.

        Parameters
        ----------
        n_clusters : int, default=8
            The number of clusters.
        variant : {"rce", "rce+", "swarm"}, default="swarm"
            Plain RCE, RCE with substitution, or a swarm of five groups with substitution.
        **params : dict
            Parameters of `RCE` that override the preset.

        Returns
        -------
        RCE
            An unfitted estimator.

        Examples
        --------
        >>> RCE.as_published(3, "rce+", metric="pearson").substitution
        'farthest'
        """
        check_choice("variant", variant, _VARIANT_PARAMS)
        return cls(n_clusters).set_params(**(_PUBLISHED_PARAMS | _VARIANT_PARAMS[variant] | params))

    def iterate(self, X: ArrayLike) -> Iterator[RCEState]:
        """Run the iterations of `fit` one at a time, without changing the fitted attributes.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training data.

        Yields
        ------
        RCEState
            The state after each evaluation of the fitness.

        Examples
        --------
        >>> states = RCE.as_published(2, "rce", random_state=0).iterate([[0.0], [1.0], [9.0]])
        >>> next(states).positions.shape
        (1, 2, 1)
        """
        groups = self._create_groups(check_matrix(X))
        for _ in self._run_iterations(groups):
            yield RCEState(
                np.array([group.positions for group in groups]),
                np.array([group.remaining_substitution_steps > 0 for group in groups]),
                np.array([group.fitness for group in groups]),
                min(group.best_fitness for group in groups),
            )

    def _check_parameters(self) -> None:
        for name in ("n_clusters", "substitution_steps", "n_groups", "max_iter", "patience"):
            check_integer(name, getattr(self, name))
        for name, choices in _CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        check_real("substitution_rate", self.substitution_rate, 0, 1, closed="right")
        check_real("tol", self.tol, 0, 1, closed="right")

    def _create_groups(self, X: np.ndarray) -> list[Group]:
        self._check_parameters()
        patterns, rng = Patterns(X, self.metric), make_rng(self.random_state)
        check_unique_row_count(patterns.embedded, self.n_clusters)
        compute_fitness = make_fitness_function(self.fitness, X)
        options = GroupOptions(*(getattr(self, field.name) for field in fields(GroupOptions)))
        return [Group(patterns, options, compute_fitness, rng) for _ in range(self.n_groups)]

    def _run_iterations(self, groups: list[Group]) -> Iterator[int]:
        """Run the loop of Figure 1; after each evaluation, yield the last improving iteration."""
        best_iteration, best_fitness = 1, math.inf
        has_awareness = self.n_groups > 1 and self.step == "swarm"
        for iteration in range(1, self.max_iter + 1):
            for group in groups:
                group.evaluate_positions()
            previous_best = best_fitness
            best_fitness = min(group.best_fitness for group in groups)
            if best_fitness + self.tol * abs(best_fitness) < previous_best:
                best_iteration = iteration
            yield best_iteration
            if iteration - best_iteration >= self.patience:
                return
            knowledge = self._collect_knowledge(groups, best_fitness) if has_awareness else None
            for group in groups:
                group.update_positions(knowledge)

    def _collect_knowledge(self, groups: list[Group], f_best: float) -> Knowledge:
        group_weights = [group.best_fitness for group in groups]
        if self.awareness == "inverse":
            # Equal to f_best / f if both are positive, and in [0, 1] for any sign.
            group_weights = [
                1.0 if f == f_best else abs(f_best) / (abs(f_best) + f - f_best)
                for f in group_weights
            ]
        weights = np.nan_to_num(np.repeat(group_weights, self.n_clusters), nan=0, posinf=0)
        centers = np.concatenate([group.best_positions for group in groups])
        return Knowledge(Patterns(centers, self.metric, allow_constant_rows=True), weights[:, None])

    def _fit(self, X: np.ndarray) -> None:
        groups = self._create_groups(X)
        best_iterations = list(self._run_iterations(groups))
        self.n_iter_, self.best_iter_ = len(best_iterations), best_iterations[-1]
        best_group = min(groups, key=lambda group: group.best_fitness)
        centers = best_group.best_positions
        if self.step == "mean" and self.fitness == "error":
            centers = refine_centers(best_group.patterns, centers)
        assignment = best_group.patterns.assign_to_centers(centers)
        self.cluster_centers_, self.labels_ = centers, assignment.labels
        self.inertia_ = float(assignment.distances.sum())
        self.fitness_ = best_group.compute_fitness(assignment, centers)

    def _predict(self, X: np.ndarray) -> np.ndarray:
        return Patterns(X, self.metric).assign_to_centers(self.cluster_centers_).labels
