"""Plots of HIA's stages, and of the Bhattacharyya distance that it uses."""

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from scipy import stats

from thesis_ml._core.validation import check_integer
from thesis_ml.cluster import HIA, bhattacharyya
from thesis_ml.plots._clusters import plot_clusters
from thesis_ml.plots._explorer import Explorer, make_log_slider, make_slider
from thesis_ml.plots._style import get_or_create_axes
from thesis_ml.plots._svdd import compute_kernel_sum_grid


def plot_stage(model: HIA, X: ArrayLike, stage: int, ax: Axes | None = None) -> Axes:
    """Plot the result of one stage of `HIA`.

    Parameters
    ----------
    model : HIA
        A model fitted to two features.
    X : array-like of shape (n_samples, 2)
        The samples that `model` was fitted to.
    stage : {1, 2, 3, 4}
        The stage: refinement, clustering, local spheres or relabeling.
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
    >>> from thesis_ml.cluster import HIA
    >>> plot_stage(HIA(3, random_state=0).fit(X), X, stage=3).get_title()
    '3. Local spheres'
    """
    titles = "1. Refine", "2. Cluster", "3. Local spheres", "4. Relabel"
    stage = check_integer("stage", stage, 1, len(titles), allow_float=True)
    refined_labels, points = model.refined_labels_, np.asarray(X, dtype=float)
    labels = (
        np.minimum(refined_labels, 0)
        if stage == 1
        else model.labels_
        if stage == 4
        else refined_labels
    )
    ax = plot_clusters(X, labels, model.outliers_, ax)
    limits = {"xlim": ax.get_xlim(), "ylim": ax.get_ylim()}
    spheres_by_stage = {
        1: [(model.sphere_, points)],
        3: [
            (sphere, points[refined_labels == index]) for index, sphere in enumerate(model.spheres_)
        ],
    }
    for sphere, members in spheres_by_stage.get(stage, ()):
        _, x, y, kernel_sums = compute_kernel_sum_grid(sphere, members)
        if kernel_sums.max() > sphere.level_:
            ax.contour(x, y, kernel_sums, [sphere.level_], colors="black", linewidths=0.7)
    ax.set(title=titles[stage - 1], **limits)
    return ax


def plot_overlap(shift: float, ratio: float, ax: Axes | None = None) -> Axes:
    """Plot N(0, 1) and N(shift, ratio²), their Bayes error, and its Bhattacharyya bound.

    Parameters
    ----------
    shift : float
        The mean of the second Gaussian.
    ratio : float
        The standard deviation of the second Gaussian.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> plot_overlap(shift=2.0, ratio=1.0).get_title()
    'B = 0.50'
    """
    ax, margin = get_or_create_axes(ax), 5 * max(ratio, 1)
    x = np.linspace(min(shift, 0) - margin, max(shift, 0) + margin, 1500)
    p, q = stats.norm.pdf(x) / 2, stats.norm.pdf(x, shift, ratio) / 2
    distance, bayes_error = bhattacharyya(0, 1, shift, ratio**2), np.trapezoid(np.minimum(p, q), x)
    ax.plot(x, p, x, q)
    bound_label = f"√(pq) / 2: bound {np.exp(-distance) / 2:.3f}"
    ax.fill_between(x, np.sqrt(p * q), color="0.85", label=bound_label)
    ax.fill_between(
        x, np.minimum(p, q), color="0.45", label=f"min(p, q) / 2: error {bayes_error:.3f}"
    )
    ax.set(xlabel="x", ylabel="half the density", title=f"B = {distance:.2f}")
    ax.set_ylim(0, 1.35 * max(p.max(), q.max()))
    ax.legend(loc="upper right")
    return ax


def explore_overlap(shift: float = 2.0, ratio: float = 1.0) -> Explorer:
    """Show `plot_overlap` with sliders for both of its parameters.

    Parameters
    ----------
    shift : float, default=2.0
        The initial mean of the second Gaussian.
    ratio : float, default=1.0
        The initial standard deviation of the second Gaussian.

    Returns
    -------
    Explorer
        The widget, with the controls ``shift`` and ``ratio``.

    Examples
    --------
    >>> explorer = explore_overlap()
    >>> explorer.controls["shift"].value = 4.0
    >>> explorer.ax.get_title()
    'B = 2.00'
    """
    return Explorer(
        lambda ax, shift, ratio: plot_overlap(shift, ratio, ax),
        shift=make_slider("shift", shift, 0, 8),
        ratio=make_log_slider("width ratio", ratio, 0.05, 4),
    )
