"""`minimize`: all methods behind SciPy's interface."""

from collections.abc import Callable, Mapping
from contextlib import ExitStack
from typing import Any

from numpy.typing import ArrayLike
from scipy.optimize import OptimizeResult
lazy from tqdm.auto import tqdm
lazy from tqdm.std import TqdmDefaultWriteLock

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.optimize._algorithms.swarm_options import parse_options
from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._methods.cooperative_pso import SwarmSolver
from thesis_ml.optimize._methods.portfolio import PortfolioSolver
from thesis_ml.optimize._search_space import SearchSpace

_DEFAULT_EVALS_PER_VARIABLE = 3000
_MAX_EVALS = 1e18


def minimize(
    fun: Callable,
    bounds: Any,
    *,
    method: str = "auto",
    max_evals: float | None = None,
    x0: ArrayLike | None = None,
    args: tuple = (),
    rng: Seed = None,
    callback: Callable[[OptimizeResult], object] | None = None,
    vectorized: bool = False,
    workers: Any = 1,
    options: Mapping[str, Any] | str | None = None,
    progress: bool = False,
) -> OptimizeResult:
    """Find the global minimum of a function within bounds, without derivatives.

    The search is stochastic, and runs until `max_evals` evaluations have been made. It decomposes
    the problem into groups of interacting variables, so it scales to thousands of variables.

    Parameters
    ----------
    fun : callable
        The objective. ``fun(x, *args)`` takes an array of shape (n,) and returns a number; NaN is
        worse than any number. An ``@njit`` function is called from compiled code. Of a
        `SumOfTerms`, only the terms whose variables change are evaluated. A `Problem` is accepted.
    bounds : sequence of (low, high), or scipy.optimize.Bounds
        Finite bounds for each variable, which no evaluated point violates. Equal bounds fix a
        variable.
    method : {"auto", "pso", "cpso", "cpso-sl"}, default="auto"
        The algorithm.

        - "auto" learns which variables interact, and allocates the budget among coordinate
          search, L-BFGS, basin hopping and CMA-ES on the groups.
        - "pso" is particle swarm optimization, with one swarm for all variables.
        - "cpso" is cooperative PSO, with one swarm for each variable.
        - "cpso-sl" is the method of the thesis, with one swarm for each learned group.
    max_evals : int, optional
        The evaluation budget, including the evaluations that learn the groups. By default,
        ``3000 * n``. An integral float such as 1e6 is accepted.
    x0 : array-like of shape (n,), optional
        The initial point. The result is never worse. By default it is drawn uniformly.
    args : tuple, default=()
        Extra arguments of `fun`.
    rng : int or numpy.random.Generator, optional
        The seed. The same seed gives the same result, however `fun` is evaluated.
    callback : callable, optional
        ``callback(state)`` is called after each cycle through the groups or, for "auto", after each
        turn of one search. `state` is an `OptimizeResult` with ``x``, ``fun``, ``nfev``,
        ``nfev_learning``, ``nit`` and ``context``, and for "pso" also ``population``. Returning
        True or raising `StopIteration` stops the run.
    vectorized : bool, default=False
        Whether `fun` takes S points as an array of shape (n, S) and returns S values.
    workers : int or map-like callable, default=1
        The number of worker processes (-1 for all cores), or a map such as Dask's ``client.map``.
    options : dict or {"published", "repaired"}, optional
        Options of the swarm methods: ``preset``, ``groups``, ``update``, ``lifetime``,
        ``keep_edges`` and the others that the reference page on optimisation lists. A string is a
        preset; "published" disables all repairs. "auto" accepts no options.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    scipy.optimize.OptimizeResult
        The result, also after a `KeyboardInterrupt`. Its fields are:

        - ``x``, ``fun``: the best point evaluated, and its value.
        - ``success``, ``status``, ``message``: why the run ended.
        - ``nfev``, ``nfev_learning``: all evaluations, and those that learned the groups.
        - ``nit``: the number of completed cycles or turns.
        - ``history``: an array whose rows are an evaluation count and the best value up to it.
        - ``grouping``, ``groups``: how the groups were found, and a list of index arrays, which
          `plots.plot_structure` draws.
        - ``interdependence``, ``r``: the degrees of interdependence and their threshold, or None
          if they were not estimated.
        - ``effort``: for "auto", a dict of the evaluations made by each type of search.

    See Also
    --------
    SumOfTerms : Declare an objective term by term, for incremental evaluation.
    make_problem : Create a benchmark problem with a known optimum.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Section 2.3.

    Hansen, N. (2016). *The CMA Evolution Strategy: A Tutorial*. arXiv:1604.00772.

    Examples
    --------
    The default method finds the minimum, and that the last two variables interact.

    >>> from thesis_ml.optimize import minimize
    >>> def objective(x):
    ...     return (x[0] - 1) ** 2 + (x[1] - x[2]) ** 2
    >>> result = minimize(objective, [(-5, 5)] * 3, rng=0)
    >>> result.fun < 1e-12, [group.tolist() for group in result.groups]
    (True, [[0], [1, 2]])

    Run CPSO-SL as published, and stop it at a target value.

    >>> result = minimize(
    ...     objective, [(-5, 5)] * 3, method="cpso-sl", options="published", rng=0,
    ...     callback=lambda state: state.fun < 1e-3,
    ... )
    >>> result.message
    'The callback stopped the run.'
    """
    space = SearchSpace.from_bounds(bounds, x0)
    swarm_options = parse_options(method, options)
    generator = make_rng(rng)
    if max_evals is None:
        max_evals = _DEFAULT_EVALS_PER_VARIABLE * len(space)
    budget = check_integer("max_evals", max_evals, maximum=_MAX_EVALS, allow_float=True)
    initial_point = space.sample_point(generator) if x0 is None else space.check_point(x0)
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be callable; got {callback!r:.80}.")

    with ExitStack() as stack:
        evaluator = stack.enter_context(
            Evaluator(fun, args, space, initial_point, vectorized, workers, budget)
        )
        solver = (
            SwarmSolver(evaluator, callback, swarm_options)
            if swarm_options
            else PortfolioSolver(evaluator, callback)
        )
        if progress:
            evaluator.on_progress = _open_progress_bar(stack, budget)
        return solver.solve(generator)


def _open_progress_bar(stack: ExitStack, budget: int) -> Callable[[int, float], None]:
    """Show a progress bar until `stack` exits, and return the function that updates it."""

    class ProgressBar(tqdm):
        pass

    # tqdm's default lock includes a multiprocessing lock, which fixes the process's start method.
    ProgressBar.set_lock(TqdmDefaultWriteLock.th_lock)
    bar = stack.enter_context(ProgressBar(total=budget, unit=" evaluations", unit_scale=True))

    def update_bar(n_evals: int, best_value: float) -> None:
        bar.set_postfix_str(f"best {best_value:.6g}", refresh=False)
        bar.update(n_evals - bar.n)

    return update_bar
