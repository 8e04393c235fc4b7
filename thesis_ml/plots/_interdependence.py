"""Plots of interdependence degrees, and of Theorem 2's success probabilities."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from thesis_ml.optimize import cut_degrees, decompose, success_probabilities
from thesis_ml.plots._explorer import Explorer, make_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes


def plot_interdependence(
    degrees: ArrayLike, r: float | None = None, ax: Axes | None = None, darkest: float = 0.5
) -> Axes:
    """Plot a matrix of interdependence degrees as a heatmap.

    Zeros are white. Color is linear in the square root of the degree, so that small degrees are
    visible.

    Parameters
    ----------
    degrees : array-like of shape (n_variables, n_variables)
        ``degrees[i, j]`` is the degree to which variable i is affected by variable j.
    r : float, optional
        A threshold. If given, markers in row i show the members of group i of ``decompose(degrees,
        r)``.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    darkest : float, default=0.5
        The degree at which the color map saturates.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Sun (2012), Figure 2.3.

    Examples
    --------
    >>> q = [[0, 0.4, 0], [0.4, 0, 0.1], [0, 0.4, 0]]
    >>> plot_interdependence(q, r=0.2).get_title()
    'r = 0.20: 2.0 variables per group'
    """
    matrix, ax = np.asarray(degrees, dtype=float), get_or_create_axes(ax)
    intensities = np.ma.masked_equal(matrix, 0) ** 0.5
    ax.imshow(intensities, cmap="Blues", vmin=-0.15 * darkest**0.5, vmax=darkest**0.5)
    if r is not None:
        groups = decompose(matrix, r)
        core_indices = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
        ax.plot(
            np.concatenate(groups),
            core_indices,
            "o",
            color=COLOURS["orange"],
            ms=min(90 / len(matrix), 6),
        )
        ax.set_title(f"r = {r:.2f}: {len(core_indices) / len(groups):.1f} variables per group")
    ax.set(xlabel="affected by variable j", ylabel="variable i")
    ax.spines[:].set_visible(True)
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(MaxNLocator(4, integer=True))
    return ax


def explore_decomposition(degrees: ArrayLike, r: float = 0.1) -> Explorer:
    """Show `plot_interdependence` with a slider for the threshold.

    Parameters
    ----------
    degrees : array-like of shape (n_variables, n_variables)
        ``degrees[i, j]`` is the degree to which variable i is affected by variable j.
    r : float, default=0.1
        The initial threshold.

    Returns
    -------
    Explorer
        The widget, with the control ``r``.

    Examples
    --------
    >>> q = [[0, 0.4, 0], [0.4, 0, 0.1], [0, 0.4, 0]]
    >>> explorer = explore_decomposition(q)
    >>> explorer.controls["r"].value = 0.5
    >>> explorer.ax.get_title()
    'r = 0.50: 1.0 variables per group'
    """
    return Explorer(
        lambda ax, r: plot_interdependence(degrees, r, ax), r=make_slider("r", r, 0, 0.5)
    )


def plot_success(q: ArrayLike, r: float, ax: Axes | None = None, n_cycles: int = 40) -> Axes:
    """Plot the mean and range over variables of `success_probabilities`, for each cycle.

    The title gives the spectral radius of ``cut_degrees(q, r)``.

    Parameters
    ----------
    q : array-like of shape (n_variables, n_variables)
        ``q[i, j]`` is the degree to which variable i is affected by variable j.
    r : float
        The decomposition threshold.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    n_cycles : int, default=40
        The number of cycles.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Sun (2012), Theorem 2.

    Examples
    --------
    >>> q = [[0, 0.4, 0], [0.4, 0, 0.1], [0, 0.4, 0]]
    >>> plot_success(q, r=0.5).get_title()
    'r = 0.50, radius 0.45'
    """
    P, ax = success_probabilities(q, r, n_cycles), get_or_create_axes(ax)
    cycles = np.arange(1, n_cycles + 1)
    spectral_radius = abs(np.linalg.eigvals(cut_degrees(q, r))).max()
    ax.fill_between(cycles, P.min(axis=1), P.max(axis=1), color=COLOURS["sky"], alpha=0.4, lw=0)
    ax.plot(cycles, P.mean(axis=1), color=COLOURS["blue"])
    ax.set(
        xlabel="cycle t",
        ylabel="P(t)",
        ylim=(0, 1.02),
        title=f"r = {r:.2f}, radius {spectral_radius:.2f}",
    )
    return ax


def explore_threshold(q: ArrayLike, r: float = 0.15) -> Explorer:
    """Show `plot_success` with a slider for the threshold.

    Parameters
    ----------
    q : array-like of shape (n_variables, n_variables)
        ``q[i, j]`` is the degree to which variable i is affected by variable j.
    r : float, default=0.15
        The initial threshold.

    Returns
    -------
    Explorer
        The widget, with the control ``r``.

    Examples
    --------
    >>> q = [[0, 0.4, 0], [0.4, 0, 0.1], [0, 0.4, 0]]
    >>> explorer = explore_threshold(q)
    >>> explorer.controls["r"].value = 0.5
    """
    return Explorer(lambda ax, r: plot_success(q, r, ax), r=make_slider("r", r, 0, 0.6))
