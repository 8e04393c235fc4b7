"""Kernels for the terms of the velocity update (Eqs. 1–3 and 15, and Figure 1).

As in the paper, i indexes the particles x, and j the patterns y.
"""

import numpy as np

from thesis_ml._core.jit import cached_njit


@cached_njit(nogil=True)
def update_particle_bests(
    embedded_y: np.ndarray,
    embedded_x: np.ndarray,
    x: np.ndarray,
    p: np.ndarray,
    p_distances: np.ndarray,
) -> None:
    """Update ``p[i]``, the position at which particle i has been closest to any pattern."""
    for i in range(len(x)):
        min_distance = np.inf
        for j in range(len(embedded_y)):
            distance = 0.0
            for column in range(embedded_y.shape[1]):
                distance += (embedded_y[j, column] - embedded_x[i, column]) ** 2
            min_distance = min(min_distance, distance)
        if min_distance < p_distances[i]:
            p_distances[i] = min_distance
            for column in range(embedded_y.shape[1]):
                p[i, column] = x[i, column]


@cached_njit(nogil=True)
def update_pattern_bests(
    labels: np.ndarray, distances: np.ndarray, x: np.ndarray, g: np.ndarray, g_distances: np.ndarray
) -> None:
    """Update ``g[j]``, the position at which any particle has been closest to pattern j."""
    for j in range(len(labels)):
        if distances[j] < g_distances[j]:
            g_distances[j] = distances[j]
            for column in range(g.shape[1]):
                g[j, column] = x[labels[j], column]


@cached_njit(nogil=True)
def add_attraction(
    targets: np.ndarray,
    labels: np.ndarray,
    phi: np.ndarray,
    x: np.ndarray,
    counts: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add to ``out[i]`` the mean of φ ⊗ (target − x[i]) over the targets labeled i.

    This is the form of the social, self-organizing and awareness terms (Eqs. 2, 3 and 15).
    """
    for j in range(len(targets)):
        i = np.uintp(labels[j])
        weight = 1.0 / counts[i]
        for column in range(targets.shape[1]):
            difference = targets[j, column] - x[i, column]
            out[i, column] += weight * phi[j, column] * difference
