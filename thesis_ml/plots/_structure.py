"""A plot of the variable groups that `minimize` found."""

from collections.abc import Iterable, Set
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.ticker import MaxNLocator
from scipy import sparse
from scipy.sparse.csgraph import reverse_cuthill_mckee

from thesis_ml.plots._style import COLOURS, get_or_create_axes

_MAX_RESOLUTION = 120


def _format_count(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _concatenate_groups(groups: Iterable[Any]) -> tuple[np.ndarray, np.ndarray]:
    """Return the CSR ``indices`` and ``indptr`` of the group-by-variable incidence matrix."""
    arrays = [np.ravel(sorted(group) if isinstance(group, Set) else group) for group in groups]
    nonempty_arrays = [array for array in arrays if array.size]
    if not nonempty_arrays:
        raise ValueError("groups must contain at least one variable index; got none.")
    for array in nonempty_arrays:
        if array.dtype.kind not in "iu" or array.min() < 0:
            raise ValueError(f"groups must contain non-negative integers; got the group {array}.")
    return np.concatenate(nonempty_arrays, dtype=np.intp), np.cumsum([0, *map(len, arrays)])


def plot_structure(groups: Iterable[Any], ax: Axes | None = None) -> Axes:
    """Plot variable groups as a block matrix: blue blocks, and singletons in orange.

    The groups are in reverse Cuthill–McKee order, so that overlapping blocks are adjacent on the
    diagonal.

    Parameters
    ----------
    groups : iterable of sequences of int
        The variable indices of each group, such as ``result.groups`` from `minimize`.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> plot_structure([[0, 2], [2, 3], [1]]).get_title()
    '2 blocks, 1 variable alone'
    """
    members, offsets = _concatenate_groups(groups)
    variables, members = np.unique(members, return_inverse=True)
    incidence = sparse.csr_array((np.ones(len(members)), members, offsets))
    group_sizes = np.diff(offsets)
    group_order = reverse_cuthill_mckee(
        sparse.csr_matrix(incidence @ incidence.T), symmetric_mode=True
    )
    # Singletons are ranked last. Each variable is sorted by the mean rank of its groups.
    group_ranks = group_order.argsort() + len(group_order) * (group_sizes == 1)
    variable_ranks = (
        ((incidence.T @ group_ranks) / incidence.sum(axis=0)).argsort(kind="stable").argsort()
    )

    n_variables, ax = len(variables), get_or_create_axes(ax)
    resolution = min(n_variables, _MAX_RESOLUTION)
    image = np.zeros((resolution, resolution))
    pixel_indices = variable_ranks[members] * resolution // n_variables
    singleton_pixels = pixel_indices[offsets[:-1][group_sizes == 1]]
    image[singleton_pixels, singleton_pixels] = 2
    for start, stop in pairwise(offsets):
        if stop - start > 1:
            block_pixels = np.unique(pixel_indices[start:stop])
            image[np.ix_(block_pixels, block_pixels)] = 1
    color_map = ListedColormap(["white", COLOURS["blue"], COLOURS["orange"]])
    extent = (-0.5, n_variables - 0.5, n_variables - 0.5, -0.5)
    ax.imshow(image, cmap=color_map, vmin=0, vmax=2, extent=extent, interpolation="nearest")
    ax.set(xlabel="variable, sorted by group", ylabel="variable, sorted by group")
    blocks_label = _format_count(len(group_sizes) - len(singleton_pixels), "block")
    ax.set_title(f"{blocks_label}, {_format_count(len(singleton_pixels), 'variable')} alone")
    ax.spines[:].set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    return ax
