"""The dual problem (Eq. 3.3), as both solvers use it.

With a unit diagonal it is: minimize βᵀKβ subject to 0 ≤ β ≤ upper and Σβ = 1. `sums` always means
Kβ. The KKT conditions require a `level` such that ``sums >= level`` where β = 0, ``sums <= level``
where β = upper, and ``sums == level`` at the free support vectors.
"""

from dataclasses import dataclass
from typing import Protocol, Self

import numpy as np

from thesis_ml._core.jit import cached_njit

_MIN_GAP_TOLERANCE = 1e-14
# A bound on the error that each multiplier adds to Σβ in double precision.
ROUNDOFF_PER_SAMPLE = 1e-15


class Kernel(Protocol):
    """A kernel matrix with a unit diagonal, computed on demand."""

    def take_rows(self, rows: np.ndarray) -> Self:
        """Return the kernel restricted to `rows`."""

    def compute_matrix(self) -> np.ndarray:
        """Return all entries, with each row padded to a multiple of the SIMD width."""

    def compute_sums(
        self, rows: np.ndarray, weights: np.ndarray, use_cache: bool = False
    ) -> np.ndarray:
        """Return ``K[:, rows] @ weights``; set `use_cache` if `rows` may be requested again."""


@cached_njit
def compute_kkt_statistics(
    beta: np.ndarray, sums: np.ndarray, upper: np.ndarray
) -> tuple[float, float, int, float]:
    """Return the KKT gap, the level, the number of free support vectors, and βᵀKβ."""
    # The extreme sums among the multipliers that can increase, and those that can decrease.
    min_up, max_down = np.inf, -np.inf
    free_total, n_free, center_norm = 0.0, 0, 0.0
    for i in range(len(beta)):
        center_norm += beta[i] * sums[i]
        if beta[i] < upper[i]:
            min_up = min(min_up, sums[i])
        if beta[i] > 0:
            max_down = max(max_down, sums[i])
        if 0 < beta[i] < upper[i]:
            free_total += sums[i]
            n_free += 1
    if n_free:
        level = free_total / n_free
    elif min_up == np.inf:
        level = max_down
    else:
        # Any level between the two is optimal; LIBSVM also takes the midpoint.
        level = (min_up + max_down) / 2
    return max(max_down - min_up, 0.0), level, n_free, center_norm


@dataclass(frozen=True)
class DualSolution:
    """A feasible β with its KKT statistics. `center_norm` is βᵀKβ, the center's squared norm."""

    beta: np.ndarray
    sums: np.ndarray
    level: float
    center_norm: float
    gap: float
    gap_tolerance: float
    n_steps: int

    @classmethod
    def from_multipliers(
        cls, beta: np.ndarray, sums: np.ndarray, upper: np.ndarray, tol: float, n_steps: int
    ) -> Self:
        snap_to_bounds(beta, upper)
        gap, level, _, center_norm = compute_kkt_statistics(beta, sums, upper)
        # LIBSVM measures the gap in units of C. That alone is too coarse if the sums are tiny
        # (a small bandwidth) or nearly equal (a large one).
        squared_radius = 1 - 2 * level + center_norm
        unit = min(upper.sum() / len(upper), max(center_norm, 1 / len(beta)), squared_radius)
        gap_tolerance = max(tol * unit, _MIN_GAP_TOLERANCE)
        return cls(beta, sums, level, center_norm, gap, gap_tolerance, n_steps)

    @property
    def converged(self) -> bool:
        return self.gap <= self.gap_tolerance

    @property
    def squared_radius(self) -> float:
        return max(1 - 2 * self.level + self.center_norm, 0.0)


@cached_njit(nogil=True)
def add_rows(matrix: np.ndarray, rows: np.ndarray, weights: np.ndarray, out: np.ndarray) -> None:
    """Add ``weights @ matrix[rows]`` to `out`, in double precision and without a copy."""
    for k in range(len(rows)):
        row, weight = matrix[rows[k]], weights[k]
        for i in range(len(out)):
            out[i] += weight * row[i]


@cached_njit
def snap_to_bounds(beta: np.ndarray, upper: np.ndarray) -> None:
    """Set ``beta[i]`` to 0 or ``upper[i]`` if within round-off, so that it does not count as free."""
    for i in range(len(beta)):
        roundoff = min(ROUNDOFF_PER_SAMPLE * len(beta), 1e-4 * upper[i])
        if beta[i] < roundoff:
            beta[i] = 0.0
        elif beta[i] > upper[i] - roundoff:
            beta[i] = upper[i]


@cached_njit
def initialize_greedily(beta: np.ndarray, order: np.ndarray, upper: np.ndarray) -> None:
    """Make `beta` feasible by setting multipliers to their bounds in `order` until Σβ = 1."""
    remaining = 1.0
    for i in order:
        beta[i] = min(remaining, upper[i])
        remaining -= beta[i]
    snap_to_bounds(beta, upper)
