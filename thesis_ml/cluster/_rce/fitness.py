"""The fitness functions f, which rank sets of centers; lower is better."""

import math
from collections.abc import Callable

import numpy as np

from thesis_ml._core.validation import check_choice
from thesis_ml.cluster._rce.assignment import Assignment
from thesis_ml.cluster._rce.k_means import compute_cluster_means

type FitnessFunction = Callable[[Assignment, np.ndarray], float]


def make_fitness_function(fitness: str | Callable, X: np.ndarray) -> FitnessFunction:
    """Convert the `fitness` parameter of `RCE` to a function of an assignment and its centers."""
    if callable(fitness):
        return _wrap_custom_fitness(fitness, X)
    check_choice("fitness", fitness, ("error", "scatter"))
    if fitness == "scatter":
        return _make_scatter_ratio(X)
    return lambda assignment, _: float(assignment.distances.sum())


def _make_scatter_ratio(X: np.ndarray) -> FitnessFunction:
    """Return tr(S_w) / tr(S_b) (Eq. 9). The traces have a constant sum, so the means suffice."""
    centered = X - X.mean(axis=0)
    total = float(np.square(centered).sum())

    def compute_ratio(assignment: Assignment, centers: np.ndarray) -> float:
        counts = np.bincount(assignment.labels, minlength=len(centers))
        means = compute_cluster_means(centered, assignment.labels, centers)
        between = float((counts @ np.square(means)).sum())
        return max(total - between, 0) / between if between > 1e-12 * total else math.inf

    return compute_ratio


def _wrap_custom_fitness(fitness: Callable, X: np.ndarray) -> FitnessFunction:
    def compute_fitness(assignment: Assignment, centers: np.ndarray) -> float:
        value = float(fitness(X, assignment.labels.copy(), centers.copy()))
        if math.isnan(value):
            raise ValueError("fitness returned NaN; return inf for an invalid partition.")
        return value

    return compute_fitness
