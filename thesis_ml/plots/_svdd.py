"""Plots of support vector data descriptions."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thesis_ml.plots._explorer import Explorer, make_log_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes
from thesis_ml.svdd import SVDD

_GRID_SIZE = 140
_SAMPLE_CATEGORIES: tuple[tuple[str, str, dict], ...] = (
    ("inner_", "inner (β = 0)", {"marker": ".", "color": COLOURS["grey"], "ms": 4}),
    ("free_support_", "free (0 < β < C)", {"marker": "o", "color": COLOURS["blue"], "ms": 4}),
    ("bounded_support_", "bounded (β = C)", {"marker": "x", "color": COLOURS["red"], "ms": 5}),
)


def compute_kernel_sum_grid(
    model: SVDD, X: ArrayLike
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Return `X` as floats, the x and y of a mesh grid around it, and the kernel sums there."""
    points = np.asarray(X, dtype=float)
    if model.sigma_ is None:
        raise ValueError(f"model must have a Gaussian kernel; got kernel={model.kernel!r}.")
    if points.shape != (len(model.beta_), 2):
        raise ValueError(
            f"X must be the model's training data, of shape {(len(model.beta_), 2)}; "
            f"got shape {points.shape}."
        )
    # With a large sigma, the boundary extends farther beyond the samples.
    extent = np.ptp(points, axis=0).max() or model.sigma_
    margin = extent * (0.1 if model.sigma_ < extent else 0.25)
    limits = zip(points.min(axis=0) - margin, points.max(axis=0) + margin, strict=True)
    x, y = np.meshgrid(*(np.linspace(low, high, _GRID_SIZE) for low, high in limits))
    grid = np.column_stack([x.ravel(), y.ravel()])
    feature_names = getattr(model, "feature_names_in_", None)
    kernel_sums = model.kernel_sum(
        grid if feature_names is None else pd.DataFrame(grid, columns=feature_names)
    )
    return points, x, y, kernel_sums.reshape(x.shape)


def _plot_sample_categories(ax: Axes, model: SVDD, x: np.ndarray, y: np.ndarray) -> None:
    for attribute, label, style in _SAMPLE_CATEGORIES:
        indices = getattr(model, attribute)
        ax.plot(x[indices], y[indices], ls="", label=label, **style)


def _label_axes(ax: Axes, legend: bool) -> Axes:
    ax.set(xlabel="x₁", ylabel="x₂", aspect="equal")
    if legend:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1), handletextpad=0.2)
    return ax


def plot_description(
    model: SVDD, X: ArrayLike, ax: Axes | None = None, legend: bool = True
) -> Axes:
    """Plot the region inside an SVDD's sphere, and the inner, free and bounded samples.

    Parameters
    ----------
    model : SVDD
        A model with a Gaussian kernel, fitted to two features.
    X : array-like of shape (n_samples, 2)
        The samples that `model` was fitted to.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    legend : bool, default=True
        Whether to draw a legend.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> from thesis_ml.svdd import SVDD
    >>> model = SVDD(sigma=1.0, nu=0.2).fit(X)
    >>> ax = plot_description(model, X)
    >>> ax.lines[-1].get_label()
    'bounded (β = C)'
    """
    points, x, y, kernel_sums = compute_kernel_sum_grid(model, X)
    ax = get_or_create_axes(ax)
    if kernel_sums.max() > model.level_:
        ax.contourf(x, y, kernel_sums, [model.level_, np.inf], colors=[COLOURS["sky"]], alpha=0.25)
        ax.contour(x, y, kernel_sums, [model.level_], colors=[COLOURS["blue"]], linewidths=1.2)
    _plot_sample_categories(ax, model, *points.T)
    return _label_axes(ax, legend)


def plot_density(model: SVDD, X: ArrayLike, ax: Axes | None = None, legend: bool = True) -> Axes:
    """Plot an SVDD's density estimate, darker where higher, and the sphere's boundary.

    Parameters
    ----------
    model : SVDD
        A model with a Gaussian kernel, fitted to two features.
    X : array-like of shape (n_samples, 2)
        The samples that `model` was fitted to.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    legend : bool, default=True
        Whether to draw a legend.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Sun (2012), Eq. 3.13.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> from thesis_ml.svdd import SVDD
    >>> model = SVDD(sigma=1.0, nu=0.2).fit(X)
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot_density(model, X, ax=ax, legend=False) is ax
    True
    """
    points, x, y, kernel_sums = compute_kernel_sum_grid(model, X)
    ax = get_or_create_axes(ax)
    ax.contourf(
        x,
        y,
        kernel_sums,
        np.linspace(0, 1.001 * kernel_sums.max(), 13),
        cmap="Blues",
        vmax=2 * kernel_sums.max(),
    )
    if kernel_sums.max() > model.level_:
        ax.contour(x, y, kernel_sums, [model.level_], colors="black", linewidths=1)
    _plot_sample_categories(ax, model, *points.T)
    return _label_axes(ax, legend)


def plot_multipliers(model: SVDD, X: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot each sample's multiplier β / C against its squared distance from the center.

    By the KKT conditions, this is a step function from 0 to 1 at the squared radius.

    Parameters
    ----------
    model : SVDD
        A fitted model.
    X : array-like of shape (n_samples, n_features)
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
    >>> from thesis_ml.svdd import SVDD
    >>> model = SVDD(sigma=1.0, nu=0.2).fit(X)
    >>> plot_multipliers(model, X).get_ylabel()
    'multiplier β / C'
    """
    ax = get_or_create_axes(ax)
    ax.axvline(model.radius_**2, color="black", lw=0.8, ls="--", label="R²")
    _plot_sample_categories(ax, model, model.squared_distance(X), model.beta_ / model.C_)
    ax.set(xlabel="squared distance from the centre, f(x)", ylabel="multiplier β / C")
    ax.legend()
    return ax


def plot_three_multipliers(
    K: ArrayLike, C: float, stops: ArrayLike, ax: Axes | None = None
) -> Axes:
    """Plot the SVDD dual of three samples, and where runs of the one-variable solver ended.

    Dotted lines are the solver's three search directions, at the end point whose distance from the
    optimum is the median.

    Parameters
    ----------
    K : array-like of shape (3, 3)
        The kernel matrix.
    C : float
        The upper bound of each multiplier.
    stops : array-like of shape (n_runs, 3)
        The final multipliers of each run.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> K = [[1.0, 0.6, 0.1], [0.6, 1.0, 0.3], [0.1, 0.3, 1.0]]
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot_three_multipliers(K, C=0.45, stops=[[0.45, 0.2, 0.35]], ax=ax) is ax
    True
    """
    ax = get_or_create_axes(ax)
    kernel_matrix = np.asarray(K, dtype=float)
    final_betas = np.asarray(stops, dtype=float)
    optimal_beta = SVDD(kernel="precomputed", C=C, tol=1e-9).fit(kernel_matrix).beta_
    min_beta = 1 - 2 * C
    beta_grid = np.linspace(min_beta - 0.03, C + 0.06, 200)
    beta_2, beta_1 = np.meshgrid(beta_grid, beta_grid)
    beta = np.stack([beta_1, beta_2, 1 - beta_1 - beta_2], axis=-1)
    objective = beta @ kernel_matrix.diagonal() - np.einsum(
        "...i,ij,...j", beta, kernel_matrix, beta
    )
    levels = np.quantile(objective, [0.1, 0.25, 0.4, 0.55, 0.7, 0.8, 0.9, 0.96])
    contours = ax.contour(
        beta_2, beta_1, objective, levels, colors=[COLOURS["grey"]], linewidths=0.6
    )
    ax.clabel(contours, levels[:4:2], fmt="W = %.3f", fontsize=8)
    ax.fill(
        [min_beta, C, C], [C, C, min_beta], color=COLOURS["sky"], alpha=0.3, lw=0, label="feasible"
    )
    median_beta = final_betas[
        np.abs(final_betas - optimal_beta).sum(axis=1).argsort()[len(final_betas) // 2]
    ]
    for index, vertex in enumerate(np.eye(3)):
        label = None if index else "one-variable moves"
        line_points = (median_beta[1], median_beta[0]), (vertex[1], vertex[0])
        ax.axline(*line_points, color=COLOURS["orange"], ls=":", lw=1.8, label=label)
    ax.plot(
        final_betas[:, 1], final_betas[:, 0], "x", color=COLOURS["red"], label="where runs stop"
    )
    ax.plot(optimal_beta[1], optimal_beta[0], "*", color="black", ms=12, label="optimum")
    limits = beta_grid[0], beta_grid[-1]
    ax.set(xlim=limits, ylim=limits, xlabel="β₂", ylabel="β₁", aspect="equal")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def _format_support_counts(model: SVDD) -> str:
    return f"{len(model.bounded_support_)} bounded, {len(model.free_support_)} free"


def explore_description(X: ArrayLike, sigma: float, nu: float = 0.1) -> Explorer:
    """Show `plot_description` with a slider for ν.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        The samples.
    sigma : float
        The bandwidth of the Gaussian kernel.
    nu : float, default=0.1
        The initial upper bound on the fraction of outliers.

    Returns
    -------
    Explorer
        The widget, with the control ``nu``.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> explorer = explore_description(X, sigma=1.0)
    >>> explorer.controls["nu"].value = 0.3
    """

    def draw_plot(ax: Axes, nu: float) -> None:
        model = SVDD(sigma=sigma, nu=nu).fit(X)
        plot_description(model, X, ax).set_title(
            f"νN = {nu * len(model.beta_):.1f}: {_format_support_counts(model)}"
        )

    return Explorer(draw_plot, nu=make_log_slider("ν", nu, 0.005, 1))


def explore_density(X: ArrayLike, sigma: float, C: float = 1.0) -> Explorer:
    """Show `plot_density` with sliders for σ and C.

    Parameters
    ----------
    X : array-like of shape (n_samples, 2)
        The samples.
    sigma : float
        The initial bandwidth of the Gaussian kernel.
    C : float, default=1.0
        The initial upper bound of each multiplier, from 1 / n_samples to 1 (a hard margin).

    Returns
    -------
    Explorer
        The widget, with the controls ``sigma`` and ``C``.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> explorer = explore_density(X, sigma=1.0)
    >>> explorer.controls["C"].value = 0.02
    """
    min_C = 1 / len(np.asarray(X))

    def draw_plot(ax: Axes, sigma: float, C: float) -> None:
        # The slider's minimum can be just below 1/N, because of round-off.
        model = SVDD(sigma=sigma, C=max(C, min_C)).fit(X)
        plot_density(model, X, ax).set_title(
            f"σ = {sigma:.2f}, C = {C:.3g}: {_format_support_counts(model)}"
        )

    return Explorer(
        draw_plot,
        sigma=make_log_slider("σ", sigma, sigma / 5, sigma * 5),
        C=make_log_slider("C", C, min_C, 1),
    )
