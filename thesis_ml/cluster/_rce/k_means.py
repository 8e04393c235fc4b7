"""Local search on the k-means objective: Lloyd's update and Hartigan's single-row transfers."""

import math

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.cluster._rce.assignment import Patterns

_MAX_REFINEMENT_STEPS, _REFINEMENT_RTOL = 30, 1e-7


@cached_njit(nogil=True)
def compute_cluster_means(X: np.ndarray, labels: np.ndarray, fallback: np.ndarray) -> np.ndarray:
    """Return the mean of each cluster; an empty cluster gets its row of `fallback`."""
    sums, counts = np.zeros(fallback.shape), np.zeros(len(fallback))
    for row in range(len(X)):
        label = np.uintp(labels[row])
        counts[label] += 1
        for column in range(X.shape[1]):
            sums[label, column] += X[row, column]
    for cluster in range(len(sums)):
        for column in range(X.shape[1]):
            count = counts[cluster]
            sums[cluster, column] = (
                sums[cluster, column] / count if count else fallback[cluster, column]
            )
    return sums


@cached_njit(nogil=True)
def transfer_rows(X: np.ndarray, labels: np.ndarray, means: np.ndarray, rows: np.ndarray) -> None:
    """Move each of `rows` to the cluster that minimizes the squared error, updating in place.

    Hartigan's criterion accounts for the change of both means, which Lloyd's update ignores.
    """
    counts = np.zeros(len(means))
    for label in labels:
        counts[label] += 1
    for row in rows:
        source = target = labels[row]
        if counts[source] == 1:
            continue
        min_cost = np.inf
        for cluster in range(len(means)):
            cost = 0.0
            for column in range(X.shape[1]):
                cost += (X[row, column] - means[cluster, column]) ** 2
            cost *= counts[cluster] / (counts[cluster] + (-1 if cluster == source else 1))
            if cost < min_cost or (cost == min_cost and cluster == source):
                min_cost, target = cost, cluster
        if target != source:
            counts[source] -= 1
            counts[target] += 1
            for column in range(X.shape[1]):
                means[source, column] -= (X[row, column] - means[source, column]) / counts[source]
                means[target, column] += (X[row, column] - means[target, column]) / counts[target]
            labels[row] = target


def refine_centers(patterns: Patterns, centers: np.ndarray) -> np.ndarray:
    """Alternate Lloyd's update and Hartigan's transfers until the squared error converges."""
    error = math.inf
    for _ in range(_MAX_REFINEMENT_STEPS):
        labels, distances, second_distances = patterns.assign_to_centers(centers)
        previous_error, error = error, distances.sum()
        centers = compute_cluster_means(patterns.embedded, labels, centers)
        if previous_error - error <= _REFINEMENT_RTOL * error:
            break
        if not patterns.is_pearson:
            # Only rows that are almost equidistant from two centers can benefit from a transfer.
            min_size = max(int(np.bincount(labels).min()), 2)
            is_candidate = second_distances <= distances * (min_size + 2) / (min_size - 1)
            transfer_rows(patterns.embedded, labels, centers, np.flatnonzero(is_candidate))
    return centers
