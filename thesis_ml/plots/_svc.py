"""Plots of support vector clustering."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.plots._clusters import plot_clusters
from thesis_ml.plots._explorer import Explorer, make_log_slider, make_slider
from thesis_ml.plots._svdd import compute_kernel_sum_grid


def plot_islands(model: SupportVectorClustering, X: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot the level set whose connected components are the clusters, and the samples.

    Parameters
    ----------
    model : SupportVectorClustering
        A model fitted to two features.
    X : array-like of shape (n_samples, 2)
        The samples that `model` was fitted to.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> from thesis_ml.cluster import SupportVectorClustering
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot_islands(SupportVectorClustering(sigma=0.5).fit(X), X, ax=ax) is ax
    True
    """
    _, x, y, kernel_sums = compute_kernel_sum_grid(model.sphere_, np.asarray(X))
    ax = plot_clusters(X, model.labels_, model.outliers_, ax)
    if kernel_sums.max() > model.level_:
        ax.contourf(x, y, kernel_sums, [model.level_, np.inf], colors="0.93", zorder=0)
        ax.contour(x, y, kernel_sums, [model.level_], colors="black", linewidths=0.7)
    return ax


def explore_islands(X: ArrayLike, sigma: float, nu: float = 0.5, slack: float = 0.3) -> Explorer:
    """Show `plot_islands` with sliders for σ, ν and the slack.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        The samples.
    sigma : float
        The initial bandwidth of the Gaussian kernel.
    nu : float, default=0.5
        The initial `nu` of `SupportVectorClustering`.
    slack : float, default=0.3
        The initial `slack` of `SupportVectorClustering`.

    Returns
    -------
    Explorer
        The widget, with the controls ``sigma``, ``nu`` and ``slack``.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> explorer = explore_islands(X, sigma=0.5)
    >>> explorer.controls["sigma"].value = 1.0
    """

    def draw_plot(ax: Axes, sigma: float, nu: float, slack: float) -> None:
        model = SupportVectorClustering(sigma, nu, slack=slack).fit(X)
        title = f"{model.n_clusters_} islands, {model.outliers_.sum()} rows outside"
        plot_islands(model, X, ax).set_title(title)

    return Explorer(
        draw_plot,
        sigma=make_log_slider("σ", sigma, sigma / 2, sigma * 5),
        nu=make_slider("ν", nu, 0.01, 0.9),
        slack=make_slider("slack", slack, 0, 0.6),
    )
