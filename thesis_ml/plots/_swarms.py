"""Plots of objective functions, particle swarms and convergence."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from IPython.display import Image
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from numpy.typing import ArrayLike
from scipy import stats
from scipy.optimize import OptimizeResult

from thesis_ml.optimize import Problem, minimize
from thesis_ml.plots._animation import render_animation
from thesis_ml.plots._explorer import Explorer, make_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes

_GRID_SIZE = 120


def plot_landscape(fun: Callable, bounds: ArrayLike, ax: Axes | None = None) -> Axes:
    """Plot filled contours of a function of two variables, darker where it is lower.

    The levels are quantiles of the values, so the plot does not depend on their scale.

    Parameters
    ----------
    fun : callable
        The objective, called as ``fun(x)`` with an array of shape (2,).
    bounds : array-like of shape (2, 2)
        The lower and upper bound of each variable.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from matplotlib.figure import Figure
    >>> ax = Figure().add_subplot()
    >>> plot_landscape(lambda x: x[0] ** 2 + 10 * x[1] ** 2, [(-1, 1), (-1, 1)], ax=ax) is ax
    True
    """
    if np.shape(bounds) != (2, 2):
        raise ValueError(f"bounds must have shape (2, 2); got shape {np.shape(bounds)}.")
    x, y = np.meshgrid(*(np.linspace(low, high, _GRID_SIZE) for low, high in np.asarray(bounds)))
    values = [fun(point) for point in np.column_stack([x.ravel(), y.ravel()])]
    ranks = stats.rankdata(values, nan_policy="omit").reshape(x.shape) / x.size
    ax = get_or_create_axes(ax)
    ax.contourf(x, y, ranks**0.5, np.linspace(0, 1, 13), cmap="Blues_r", vmin=-0.5)
    ax.set(xlabel="x₁", ylabel="x₂", aspect="equal")
    return ax


def _record_swarm_states(
    problem: Problem, n_steps: int, seed: int, **options: Any
) -> list[OptimizeResult]:
    states: list[OptimizeResult] = []

    def record_state(state: OptimizeResult) -> bool:
        states.append(state)
        return len(states) == n_steps

    minimize(
        problem,
        problem.bounds,
        method="pso",
        max_evals=1e9,
        options=options,
        callback=record_state,
        rng=seed,
    )
    return states


def animate_swarm(
    problem: Problem, n_particles: int = 20, n_steps: int = 36, seed: int = 0
) -> Image:
    """Animate particle swarm optimization on a problem of two variables.

    Parameters
    ----------
    problem : Problem
        A test problem from `make_problem`.
    n_particles : int, default=20
        The size of the swarm.
    n_steps : int, default=36
        The number of iterations, with one frame each.
    seed : int, default=0
        The random seed.

    Returns
    -------
    IPython.display.Image
        A looping animated PNG, which needs no running kernel.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem
    >>> problem = make_problem("sphere", 2, rng=0)
    >>> animate_swarm(problem, n_steps=3).format
    'png'
    """
    figure = Figure(figsize=(4.6, 4.4), dpi=100, layout="constrained")
    ax = plot_landscape(problem, problem.bounds, figure.add_subplot())
    ax.plot(*problem.x_opt, "w*", mec="black", ms=14)
    (particles,) = ax.plot([], [], "o", color=COLOURS["orange"], mec="black", ms=6)

    def update_frames() -> Iterator[None]:
        for state in _record_swarm_states(problem, n_steps, seed, n_particles=n_particles):
            particles.set_data(*state.population.T)
            ax.set_title(f"step {state.nit}: best value {state.fun:.2g}")
            yield

    return render_animation(
        figure, update_frames(), "Particles gather at the lowest point of a landscape."
    )


def plot_flight(problem: Problem, inertia: float, seed: int = 0, ax: Axes | None = None) -> Axes:
    """Plot the first coordinate of each of 10 particles over 80 iterations.

    Parameters
    ----------
    problem : Problem
        A test problem from `make_problem`.
    inertia : float
        The inertia weight w.
    seed : int, default=0
        The random seed.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem
    >>> problem = make_problem("sphere", 2, rng=0)
    >>> plot_flight(problem, inertia=0.7).lines[0].get_ydata().shape
    (80,)
    """
    states = _record_swarm_states(problem, 80, seed, n_particles=10, inertia=inertia)
    ax = get_or_create_axes(ax)
    ax.plot([state.population[:, 0] for state in states], color=COLOURS["blue"], lw=0.7, alpha=0.7)
    ax.axhline(problem.x_opt[0], color="black", ls="--", lw=1)
    ax.set(xlabel="step", ylabel="x₁ of each particle", ylim=problem.bounds[0])
    ax.set_title(f"w = {inertia:.2f}: error {states[-1].fun - problem.f_opt:.1g}")
    return ax


def explore_inertia(problem: Problem, seed: int = 0) -> Explorer:
    """Show `plot_flight` with a slider for the inertia weight.

    Parameters
    ----------
    problem : Problem
        A test problem from `make_problem`.
    seed : int, default=0
        The random seed.

    Returns
    -------
    Explorer
        The widget, with the control ``w``.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem
    >>> problem = make_problem("sphere", 2, rng=0)
    >>> explorer = explore_inertia(problem)
    >>> explorer.controls["w"].value = 0.9
    """
    return Explorer(
        lambda ax, w: plot_flight(problem, w, seed, ax), w=make_slider("w", 0.73, 0, 1.1)
    )


def plot_convergence(
    runs: Mapping[str, Sequence[OptimizeResult]],
    f_opt: float = 0.0,
    ax: Axes | None = None,
    floor: float = 1e-16,
) -> Axes:
    """Plot the geometric mean of the best error so far against the number of evaluations.

    A label with more than one run also gets a 95% bootstrap confidence band.

    Parameters
    ----------
    runs : mapping of str to sequence of OptimizeResult
        For each legend label, results of `minimize`.
    f_opt : float, default=0.0
        The optimal value, which is subtracted to give the error.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.
    floor : float, default=1e-16
        Smaller errors are clipped to this value.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem, minimize
    >>> problem = make_problem("sphere", 2, rng=0)
    >>> result = minimize(problem, problem.bounds, method="pso", max_evals=500, rng=0)
    >>> plot_convergence({"PSO": [result]}, problem.f_opt).get_yscale()
    'log'
    """
    ax = get_or_create_axes(ax)
    for label, results in runs.items():
        evaluation_counts = np.linspace(1, max(result.nfev for result in results), 150)
        best_values = [
            run.history[np.searchsorted(run.history[:, 0], evaluation_counts, "right") - 1, 1]
            for run in results
        ]
        log_errors = np.log10(np.maximum(np.array(best_values) - f_opt, floor))
        (line,) = ax.semilogy(evaluation_counts, 10 ** log_errors.mean(axis=0), label=label)
        if len(results) > 1:
            bootstrap_result = stats.bootstrap(
                (log_errors,), np.mean, n_resamples=999, method="percentile", rng=0
            )
            low, high = 10 ** np.array(bootstrap_result.confidence_interval)
            ax.fill_between(evaluation_counts, low, high, color=line.get_color(), alpha=0.2, lw=0)
    ax.set(xlabel="evaluations", ylabel="error")
    ax.ticklabel_format(axis="x", scilimits=(0, 4))
    ax.legend()
    return ax


def plot_coordinate_search(coupling: float, ax: Axes | None = None) -> Axes:
    """Plot exact coordinate descent with simultaneous and with sequential updates.

    The objective is ``Σ xᵢ² + 2 coupling Σ xᵢxⱼ`` over i < j, in three variables. Simultaneous
    updates diverge if `coupling` exceeds 0.5.

    Parameters
    ----------
    coupling : float
        The off-diagonal entry of the quadratic form, in [0, 1).
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> [bool(line.get_ydata()[-1] < 1) for line in plot_coordinate_search(0.6).lines]
    [False, True]
    """
    A, ax = coupling + (1 - coupling) * np.eye(3), get_or_create_axes(ax)
    # Exact coordinate minimization is the Jacobi or Gauss–Seidel iteration for A x = 0.
    splitting_matrices = {"all at once": np.eye(3), "in turn": np.tril(A)}
    for (label, splitting_matrix), marker in zip(splitting_matrices.items(), "so", strict=True):
        x, values = np.array([1.0, 0.5, -0.3]), []
        for _ in range(21):
            values.append(max(x @ A @ x, 1e-12))
            x = x - np.linalg.solve(splitting_matrix, A @ x)
        ax.semilogy(values, marker=marker, ms=4, label=label)
    ax.set(xlabel="cycle", ylabel="value at the context", ylim=(1e-10, 1e8), xticks=range(0, 21, 5))
    ax.set_title(f"coupling {coupling:.2f}")
    ax.legend(loc="upper left")
    return ax


def explore_coupling(coupling: float = 0.6) -> Explorer:
    """Show `plot_coordinate_search` with a slider for the coupling.

    Parameters
    ----------
    coupling : float, default=0.6
        The initial coupling.

    Returns
    -------
    Explorer
        The widget, with the control ``c``.

    Examples
    --------
    >>> explorer = explore_coupling()
    >>> explorer.controls["c"].value = 0.4
    >>> explorer.ax.get_title()
    'coupling 0.40'
    """
    return Explorer(
        lambda ax, c: plot_coordinate_search(c, ax), c=make_slider("coupling", coupling, 0, 0.95)
    )
