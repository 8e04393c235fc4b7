"""Plots of cluster labels, for any clustering algorithm."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thesis_ml.plots._style import COLOURS, escape_mathtext, get_or_create_axes

_CLUSTER_COLORS = [color for name, color in COLOURS.items() if name != "grey"]
_MARKERS = "os^Dv"
_MAX_LEGEND_ENTRIES, _MAX_POINTS = 12, 20_000


def plot_clusters(
    X: ArrayLike,
    labels: ArrayLike,
    outliers: ArrayLike | None = None,
    ax: Axes | None = None,
    legend: bool = False,
) -> Axes:
    """Plot samples of two features, colored by cluster.

    Above 20,000 samples, the clusters are subsampled at a regular stride.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        The samples. A DataFrame's column names label the axes.
    labels : array-like of shape (n_samples,)
        The cluster of each sample. Samples labeled -1 are gray crosses.
    outliers : array-like of bool of shape (n_samples,), optional
        The samples to draw as crosses in their cluster's color.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    legend : bool, default=False
        Whether to draw a legend. It is omitted for more than 12 clusters.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> ax = plot_clusters([[0, 0], [0, 1], [5, 5]], [0, 0, 1])
    >>> [len(line.get_xdata()) for line in ax.lines]
    [2, 1]
    """
    points, labels, ax = np.asarray(X, dtype=float), np.asarray(labels), get_or_create_axes(ax)
    if labels.ndim != 1 or points.shape != (len(labels), 2):
        raise ValueError(
            "X and labels must have shapes (n_samples, 2) and (n_samples,); "
            f"got {points.shape} and {labels.shape}."
        )
    is_outlier = np.zeros(len(labels), bool) if outliers is None else np.asarray(outliers, bool)
    is_sampled = np.arange(len(labels)) % (len(labels) // _MAX_POINTS + 1) == 0
    marker_size, cluster_labels = 3.5 if len(labels) <= 1000 else 2, np.unique(labels[labels != -1])
    for index, cluster_label in enumerate(cluster_labels):
        is_member, marker = is_sampled & (labels == cluster_label), _MARKERS[index % len(_MARKERS)]
        style: dict = {"ls": "", "color": _CLUSTER_COLORS[index % len(_CLUSTER_COLORS)]}
        ax.plot(
            *points[is_member & ~is_outlier].T,
            marker=marker,
            ms=marker_size,
            mew=0,
            label=escape_mathtext(cluster_label),
            **style,
        )
        if np.any(is_member & is_outlier):
            ax.plot(*points[is_member & is_outlier].T, marker="x", ms=5, **style)
    if np.any(labels == -1):
        ax.plot(*points[labels == -1].T, "x", ms=5, color=COLOURS["grey"])
    x_label, y_label = map(escape_mathtext, getattr(X, "columns", ("x₁", "x₂")))
    ax.set(xlabel=x_label, ylabel=y_label, aspect="auto" if hasattr(X, "columns") else "equal")
    if legend and len(cluster_labels) <= _MAX_LEGEND_ENTRIES:
        ax.legend(title="cluster", loc="upper left", bbox_to_anchor=(1, 1), markerscale=2)
    return ax


def plot_profiles(table: pd.DataFrame, labels: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot the mean z-score of each column in each cluster as a heatmap.

    Parameters
    ----------
    table : DataFrame
        The samples, with numeric columns.
    labels : array-like of shape (n_samples,)
        The cluster of each sample.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pandas as pd
    >>> ax = plot_profiles(pd.DataFrame({"age": [20, 20, 20, 60]}), [0, 0, 0, 1])
    >>> ax.images[0].get_array().tolist()
    [[-0.5, 1.5]]
    """
    ax = get_or_create_axes(ax)
    means = ((table - table.mean()) / table.std()).groupby(np.asarray(labels)).mean()
    heatmap = ax.imshow(means.T, cmap="RdBu_r", vmin=-2.5, vmax=2.5, aspect="auto")
    ax.set_yticks(
        range(means.shape[1]), [escape_mathtext(str(name)[:30]) for name in means.columns]
    )
    tick_step = len(means) // 20 + 1
    ax.set_xticks(range(0, len(means), tick_step), map(escape_mathtext, means.index[::tick_step]))
    ax.set_xlabel("cluster")
    ax.figure.colorbar(heatmap, ax=ax, label="deviations from the mean")
    return ax
