"""Plots of Rapid Centroid Estimation."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
from IPython.display import Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from thesis_ml.cluster import RCE
from thesis_ml.plots._animation import render_animation
from thesis_ml.plots._explorer import Explorer, make_log_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes


def animate_centroids(model: RCE, X: ArrayLike, steps: Sequence[int] = range(40)) -> Image:
    """Animate the particles of RCE's first group, marking those under substitution.

    Parameters
    ----------
    model : RCE
        The estimator, which is run by ``model.iterate(X)``. It need not be fitted.
    X : array-like of shape (n_samples, 2)
        The samples.
    steps : sequence of int, default=range(40)
        The zero-based iterations to render, with one frame each.

    Returns
    -------
    IPython.display.Image
        A looping animated PNG, which needs no running kernel.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> from thesis_ml.cluster import RCE
    >>> model = RCE.as_published(3, "rce+", random_state=0)
    >>> animate_centroids(model, X, steps=range(3)).format
    'png'
    """
    figure = Figure(figsize=(5.4, 3.8), dpi=100, layout="constrained")
    ax = figure.add_subplot(xlabel="x₁", ylabel="x₂", aspect="equal")
    ax.plot(*np.transpose(X), ".", color="0.7", ms=4)
    (regular_markers,) = ax.plot(
        [], [], "o", color=COLOURS["blue"], mec="black", ms=10, label="particle"
    )
    (substituting_markers,) = ax.plot(
        [], [], "D", color=COLOURS["red"], mec="black", ms=10, label="substituting"
    )
    figure.legend(loc="outside lower center", ncols=2)

    def update_frames() -> Iterator[None]:
        for step, state in enumerate(itertools.islice(model.iterate(X), max(steps) + 1)):
            if step in steps:
                regular_markers.set_data(*state.positions[0, ~state.substituting[0]].T)
                substituting_markers.set_data(*state.positions[0, state.substituting[0]].T)
                ax.set_title(f"iteration {step}: f = {state.fitness[0]:.3f}")
                yield

    return render_animation(
        figure, update_frames(), "Particles move among clusters; one at a time flies away."
    )


def plot_fitness(model: RCE, X: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot the fitness of RCE's first group, the best fitness so far, and the substitutions.

    Parameters
    ----------
    model : RCE
        The estimator, which is run by ``model.iterate(X)``. It need not be fitted.
    X : array-like of shape (n_samples, n_features)
        The samples.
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
    >>> from thesis_ml.cluster import RCE
    >>> model = RCE.as_published(3, "rce+", random_state=0)
    >>> [line.get_label() for line in plot_fitness(model, X).lines]
    ['now', 'best so far', 'substituting']
    """
    states, ax = list(model.iterate(X)), get_or_create_axes(ax)
    fitness = np.array([state.fitness[0] for state in states])
    substitution_steps = np.flatnonzero([state.substituting[0].any() for state in states])
    ax.plot(fitness, lw=1, label="now")
    ax.plot([state.best_fitness for state in states], "k--", lw=1.5, label="best so far")
    ax.plot(
        substitution_steps,
        fitness[substitution_steps],
        ".",
        color=COLOURS["red"],
        ms=4,
        label="substituting",
    )
    ax.set(xlabel="iteration", ylabel="fitness f")
    # Substitution can raise the fitness 100-fold, but a custom fitness may be negative.
    if np.all(fitness > 0):
        ax.set_yscale("log")
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def explore_substitution(X: ArrayLike, n_clusters: int, seed: int = 0) -> Explorer:
    """Show `plot_fitness` for RCE+ as published, with a slider for the substitution rate.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The samples.
    n_clusters : int
        The number of clusters.
    seed : int, default=0
        The random seed.

    Returns
    -------
    Explorer
        The widget, with the control ``rate``.

    Examples
    --------
    >>> from thesis_ml.datasets import make_clouds
    >>> X = make_clouds(rng=0)
    >>> explorer = explore_substitution(X, n_clusters=3)
    >>> explorer.controls["rate"].value = 0.1
    """

    def draw_plot(ax: Axes, rate: float) -> None:
        settings = {"substitution_rate": rate, "max_iter": 200, "patience": 200}
        plot_fitness(RCE.as_published(n_clusters, "rce+", random_state=seed, **settings), X, ax)

    return Explorer(draw_plot, rate=make_log_slider("chance", 0.02, 0.0005, 0.5))
