"""Exact nearest-neighbor search that scans small balls of rows with vectorized loops.

scikit-learn's trees and brute-force search are several times slower for many queries against a few
thousand rows of 4 to 20 features.
"""

import math

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.parallel import run_in_chunks

_MAX_BALL_SIZE = 64


@cached_njit(nogil=True, fastmath={"contract"})
def _compute_squared_distances(columns: np.ndarray, query: np.ndarray, out: np.ndarray) -> None:
    for j in range(len(out)):
        out[j] = 0.0
    for feature in range(len(query)):
        coordinate = query[feature]
        for j in range(len(out)):
            out[j] += (columns[feature, j] - coordinate) ** 2


@cached_njit(nogil=True)
def _search_balls(
    blocks: np.ndarray,
    center_columns: np.ndarray,
    radii: np.ndarray,
    queries: np.ndarray,
    nearest: np.ndarray,
    slots: np.ndarray,
) -> None:
    """Fill `nearest`, initially infinite, with squared distances, and `slots` with positions."""
    n_balls, last = len(radii), nearest.shape[1] - 1
    to_centers, to_rows = np.empty(n_balls), np.empty(blocks.shape[2])
    for i in range(len(queries)):
        query, first_ball, bound = queries[i], 0, np.inf
        _compute_squared_distances(center_columns, query, to_centers)
        for ball in range(n_balls):
            if to_centers[ball] < to_centers[first_ball]:
                first_ball = ball
        for step in range(-1, n_balls):
            ball = first_ball if step < 0 else step
            # By the triangle inequality, such a ball has no row within `bound`.
            if step == first_ball or to_centers[ball] > (bound + radii[ball]) ** 2:
                continue
            _compute_squared_distances(blocks[ball], query, to_rows)
            worst = nearest[i, last]
            for j in range(len(to_rows)):
                if to_rows[j] < worst:
                    rank = last
                    while rank and nearest[i, rank - 1] > to_rows[j]:
                        nearest[i, rank], slots[i, rank] = nearest[i, rank - 1], slots[i, rank - 1]
                        rank -= 1
                    nearest[i, rank], slots[i, rank] = to_rows[j], ball * len(to_rows) + j
                    worst = nearest[i, last]
            bound = math.sqrt(worst)


def _split_rows(X: np.ndarray, rows: np.ndarray) -> list[np.ndarray]:
    """Bisect `rows` recursively between two distant rows, which tends to keep clusters apart."""
    if len(rows) <= _MAX_BALL_SIZE:
        return [rows]
    centered = X[rows] - X[rows].mean(axis=0)
    projections = centered @ centered[np.einsum("ij,ij->i", centered, centered).argmax()]
    order = np.argsort(projections, kind="stable")
    # Split at the widest gap that leaves an eighth of the rows on each side.
    margin = len(rows) // 8
    split = margin + np.diff(projections[order][margin - 1 : -margin]).argmax()
    return _split_rows(X, rows[order[:split]]) + _split_rows(X, rows[order[split:]])


class BallIndex:
    """Indexes the rows of `X`."""

    def __init__(self, X: np.ndarray) -> None:
        balls = _split_rows(X, np.arange(len(X)))
        # Unused slots are infinitely far from every query.
        self._blocks = np.full((len(balls), X.shape[1], _MAX_BALL_SIZE), np.inf)
        self._slot_rows = np.zeros((len(balls), _MAX_BALL_SIZE), np.intp)
        self._center_columns, self._radii = np.empty((X.shape[1], len(balls))), np.empty(len(balls))
        for ball, rows in enumerate(balls):
            self._blocks[ball, :, : len(rows)], self._slot_rows[ball, : len(rows)] = X[rows].T, rows
            center = self._center_columns[:, ball] = X[rows].mean(axis=0)
            self._radii[ball] = (1 + 1e-9) * np.linalg.norm(X[rows] - center, axis=1).max()

    def query_rows(self, queries: np.ndarray, n_neighbors: int) -> tuple[np.ndarray, np.ndarray]:
        """Return the distances and indices of each query's neighbors, nearest first."""
        queries = np.ascontiguousarray(queries)
        nearest = np.full((len(queries), n_neighbors), np.inf)
        slots = np.zeros(nearest.shape, np.intp)

        def query_chunk(chunk: slice) -> None:
            arrays = self._blocks, self._center_columns, self._radii
            _search_balls(*arrays, queries[chunk], nearest[chunk], slots[chunk])

        run_in_chunks(query_chunk, len(queries), self._blocks.size / 4)
        return np.sqrt(nearest), self._slot_rows.ravel()[slots]
