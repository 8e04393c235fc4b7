"""Groups of variables: their type, the overlapping decomposition, and their search volume."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import logsumexp

from thesis_ml._core.validation import check_real
from thesis_ml.optimize._search_space import SearchSpace


@dataclass(frozen=True, eq=False)
class VariableGroups:
    """A sequence of index arrays, which may overlap, in the compressed form that kernels read.

    Group k is ``indices[offsets[k] : offsets[k + 1]]``. The public API converts it to a list.
    """

    indices: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_arrays(cls, arrays: Iterable[np.ndarray]) -> Self:
        """Concatenate index arrays, or the rows of a matrix, without validating them."""
        if isinstance(arrays, np.ndarray) and arrays.ndim == 2:
            return cls(arrays.flatten(), np.arange(len(arrays) + 1) * arrays.shape[1])
        arrays = list(arrays)
        # An empty list has a float dtype, which must not propagate.
        nonempty = [array for array in arrays if len(array)] or [np.empty(0, np.intp)]
        return cls(np.concatenate(nonempty), np.cumsum([0, *map(len, arrays)]))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __iter__(self) -> Iterator[np.ndarray]:
        return (self.indices[start:stop] for start, stop in pairwise(self.offsets.tolist()))

    @property
    def sizes(self) -> np.ndarray:
        """The number of variables in each group."""
        return np.diff(self.offsets)

    @property
    def labels(self) -> np.ndarray:
        """For each element of `indices`, the index of its group."""
        return np.repeat(np.arange(len(self)), self.sizes)

    def to_incidence_matrix(self, n_variables: int) -> sparse.csr_array:
        """Return the boolean matrix of shape (n_groups, n_variables) of group membership."""
        data = np.ones(len(self.indices), bool)
        return sparse.csr_array((data, self.indices, self.offsets), (len(self), n_variables))

    def check_indices(self, name: str, n_variables: float) -> None:
        """Raise ValueError, for the parameter `name`, unless all indices are valid."""
        if len(invalid := self.indices[(self.indices < 0) | (self.indices >= n_variables)]):
            raise ValueError(
                f"{name} contains the index {invalid[0]}; expected indices in [0, {n_variables})."
            )


@dataclass(frozen=True)
class Grouping:
    """The groups of a run, and how they were found."""

    kind: str
    """The value of ``result.grouping``."""
    groups: VariableGroups
    has_cores: bool = False
    """Whether variable i is the core of group i."""
    interdependence: np.ndarray | None = None
    r: float | None = None


def check_groups(name: str, groups: Iterable[Any], n_variables: float = math.inf) -> VariableGroups:
    """Validate and convert the user's parameter `name`, which contains sequences or sets."""
    arrays = groups
    if not (isinstance(groups, np.ndarray) and groups.ndim == 2):
        arrays = [np.ravel(sorted(g) if isinstance(g, set | frozenset) else g) for g in groups]
    converted = VariableGroups.from_arrays(arrays)
    if converted.indices.dtype.kind not in "iu" or not converted:
        raise ValueError(
            f"{name} must contain one or more sequences of integer indices; got {groups!r:.80}."
        )
    converted.check_indices(name, n_variables)
    return VariableGroups(converted.indices.astype(np.intp), converted.offsets)


def check_degrees(q: ArrayLike) -> np.ndarray:
    """Return `q` as an array, or raise ValueError unless it is a square matrix of probabilities."""
    degrees = np.asarray(q, dtype=float)
    if degrees.ndim != 2 or degrees.shape[0] != degrees.shape[1] or not degrees.size:
        raise ValueError(f"q must be a non-empty square matrix; got shape {degrees.shape}.")
    if len(invalid := degrees[~((degrees >= 0) & (degrees <= 1))]):
        raise ValueError(f"q must contain probabilities in [0, 1]; got {invalid[0]}.")
    return degrees


def compute_membership(degrees: np.ndarray, r: float) -> np.ndarray:
    """Return the matrix whose element (i, j) is whether variable j is in the group of core i."""
    check_real("r", r, 0, math.inf)
    return (degrees >= r) | np.eye(len(degrees), dtype=bool)


def decompose(q: ArrayLike, r: float) -> list[np.ndarray]:
    """Form one group for each variable: itself, and all variables that affect it by at least `r`.

    Parameters
    ----------
    q : array-like of shape (n, n)
        ``q[i, j]`` is the degree, in [0, 1], to which variable i is affected by variable j.
    r : float
        The threshold. At 0 every group contains all variables; above 1, only its core.

    Returns
    -------
    list of n ndarrays
        The sorted indices of each group. Variable i is the core of group i. Groups may overlap.

    See Also
    --------
    learn_interdependence : Estimate `q`.
    select_threshold : Choose `r`.

    References
    ----------
    Sun (2012), section 2.2.2 and Figure 2.3.

    Examples
    --------
    >>> from thesis_ml.optimize import decompose
    >>> decompose([[0, 0.8, 0], [0.8, 0, 0.1], [0, 0.8, 0]], r=0.5)
    [array([0, 1]), array([0, 1]), array([1, 2])]
    """
    return [np.flatnonzero(row) for row in compute_membership(check_degrees(q), r)]


def log10_search_volume(bounds: Any, groups: Iterable[Any] | None = None) -> float:
    """Compute the base-10 logarithm of the volume of the search space.

    The volume itself, such as 200¹⁰⁰⁰, would overflow. Fixed variables are excluded.

    Parameters
    ----------
    bounds : sequence of (low, high), or scipy.optimize.Bounds
        Finite bounds for each variable.
    groups : sequence of sequences of int, optional
        If given, the volume is the sum of the volumes of the groups' subspaces.

    Returns
    -------
    float
        The logarithm of the volume.

    References
    ----------
    Sun (2012), section 2.4.4.

    Examples
    --------
    >>> from thesis_ml.optimize import log10_search_volume
    >>> bounds = [(0, 10)] * 10
    >>> log10_search_volume(bounds)
    10.0
    >>> round(log10_search_volume(bounds, groups=[[i] for i in range(10)]), 9)
    2.0
    """
    space = SearchSpace.from_bounds(bounds)
    log_widths = np.log10(np.where(space.lower < space.upper, space.upper - space.lower, 1))
    if groups is None:
        return float(log_widths.sum())
    log_volumes = np.array(
        [log_widths[np.unique(group)].sum() for group in check_groups("groups", groups, len(space))]
    )
    return float(logsumexp(log_volumes * np.log(10)) / np.log(10))
