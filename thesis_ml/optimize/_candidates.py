"""The protocol by which a compiled search requests objective values.

A compiled search is a state and a kernel ``advance(state, batch, tracker)``. The kernel reads the
values of the candidates that it last wrote to `batch`, and writes the next ones. A turn starts with
an empty batch, and the kernel ends the turn by leaving the batch empty.
"""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit

_MIN_CAPACITY = 2**20
_MIN_CANDIDATES = 64


class CandidateBatch(NamedTuple):
    """Sparse candidates: each is the context vector with `variables` set to `coordinates`."""

    variables: np.ndarray
    """A flattened matrix of shape (n_index_rows, n_columns)."""
    coordinates: np.ndarray
    """A flattened matrix of shape (n_asked, n_columns)."""
    values: np.ndarray
    workspace: np.ndarray
    """Two arrays as large as `coordinates`, which a search may use until its turn ends."""
    n_asked: int = 0
    n_told: int = 0
    n_columns: int = 0
    n_index_rows: int = 0
    """1 if all candidates change the same variables, otherwise `n_asked`."""
    turn_limit: int = 0
    """The evaluation count at which the search should end its turn."""
    has_terminated: bool = False
    """Whether the search has converged or stagnated, and needs a restart."""
    best_value: float = np.nan
    """The best value since the last restart."""
    value_spread: float = np.nan
    """The upper quartile minus the minimum of the values of the last CMA-ES generation."""


def create_batch(n_variables: int) -> CandidateBatch:
    """Allocate an empty batch for candidates of up to `n_variables` coordinates."""
    capacity = max(_MIN_CAPACITY, _MIN_CANDIDATES * n_variables)
    return CandidateBatch(
        variables=np.empty(capacity, np.intp),
        coordinates=np.empty(capacity),
        values=np.empty(capacity),
        workspace=np.empty((2, capacity)),
    )


@cached_njit
def begin_turn(batch: Any, turn_limit: int) -> None:
    """Empty the batch for a turn that lasts until the evaluation count `turn_limit`."""
    batch.n_asked = batch.n_told = 0
    batch.turn_limit = turn_limit
    batch.has_terminated = False


@cached_njit(forceinline=True)
def request_points(batch: Any, variables: np.ndarray, n_points: int) -> None:
    """Request the first `n_points` rows of coordinates, each of which sets all of `variables`."""
    for k in range(len(variables)):
        batch.variables[k] = variables[k]
    batch.n_asked, batch.n_told = n_points, 0
    batch.n_index_rows, batch.n_columns = 1, len(variables)


@cached_njit(forceinline=True)
def request_coordinate_changes(batch: Any, n_points: int) -> None:
    """Request `n_points` candidates, where candidate k changes only ``batch.variables[k]``."""
    batch.n_asked, batch.n_told = n_points, 0
    batch.n_index_rows, batch.n_columns = n_points, 1


@cached_njit(forceinline=True)
def end_turn(batch: Any, best_value: float, has_terminated: bool) -> None:
    """Empty the batch, and store the outcome of the turn."""
    batch.n_asked = batch.n_told = 0
    batch.best_value = best_value
    batch.has_terminated = has_terminated


@cached_njit
def get_batch_shape(batch: Any) -> tuple[int, int, int]:
    """Return `n_asked`, `n_index_rows` and `n_columns`."""
    return batch.n_asked, batch.n_index_rows, batch.n_columns


@cached_njit
def get_turn_outcome(batch: Any) -> tuple[bool, float, float]:
    """Return `has_terminated`, `best_value` and `value_spread`."""
    return batch.has_terminated, float(batch.best_value), float(batch.value_spread)
