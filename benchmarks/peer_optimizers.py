"""Peer optimizers, and the measurements that are applied to them and to `minimize` alike.

An optimizer is ``run(fun, bounds, max_evals, seed)``. It makes about `max_evals` evaluations and
returns their count. Both environments import this module, so each peer is imported where it is used.
"""

import contextlib
import logging
import tempfile
from functools import partial

import numpy as np
from harness import measure_best_times, time_call
from numba import njit
from numba.extending import is_jitted
from peer_process import call_in_peer_process
from scipy.optimize import differential_evolution

POPULATION_SIZE = 50
COCO_SUITES = {2: "bbob", 5: "bbob", 10: "bbob", 20: "bbob", 80: "bbob-largescale"}
COCO_TARGET_ERROR = 1e-8
COCO_EVALS_PER_VARIABLE = 3000


def run_pygmo_sade(fun, bounds, max_evals, seed):
    import pygmo

    class Problem:
        def fitness(self, x):
            return (fun(x),)

        def get_bounds(self):
            return bounds.T

    population = pygmo.population(Problem(), POPULATION_SIZE, seed=seed)
    algorithm = pygmo.sade(gen=max_evals // POPULATION_SIZE, ftol=0, xtol=0, seed=seed)
    return pygmo.algorithm(algorithm).evolve(population).problem.get_fevals()


def run_pycma(fun, bounds, max_evals, seed):
    """Run active CMA-ES with IPOP restarts, as its authors do on COCO."""
    import cma

    rng, (lower, upper) = np.random.default_rng(seed), bounds.T
    options = {"bounds": [lower, upper], "maxfevals": max_evals, "seed": seed + 1, "verbose": -9}
    _, strategy = cma.fmin2(
        fun,
        lambda: lower + rng.uniform(0.1, 0.9, len(lower)) * (upper - lower),
        0.2 * np.mean(upper - lower),
        options,
        restarts=20,
    )
    return strategy.countevals


def run_scipy_de(fun, bounds, max_evals, seed):
    """Allocate 90% of `max_evals` to evolution and 10% to L-BFGS-B; restart until it is used."""
    rng, nfev = np.random.default_rng(seed), 0
    while nfev < max_evals:
        n_generations = max(int(0.9 * (max_evals - nfev) / (15 * len(bounds))) - 1, 1)
        nfev += differential_evolution(fun, bounds, maxiter=n_generations, tol=0, rng=rng).nfev
    return nfev


@njit
def evaluate_rows(points, fun):
    return np.array([fun(point) for point in points])


def run_pyswarms(fun, bounds, max_evals, seed):
    n_iterations = max_evals // POPULATION_SIZE
    # pyswarms writes a log file to the working directory, on import and on each run.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        from pyswarms.single import GlobalBestPSO

        logging.disable()
        np.random.seed(seed)  # noqa: NPY002 (pyswarms has no seed parameter)
        options = {"c1": 1.49618, "c2": 1.49618, "w": 0.7298}
        swarm = GlobalBestPSO(
            POPULATION_SIZE, len(bounds), options, bounds=tuple(bounds.T), bh_strategy="nearest"
        )
        evaluate = evaluate_rows if is_jitted(fun) else evaluate_rows.py_func
        swarm.optimize(lambda points: evaluate(points, fun), n_iterations, verbose=False)
    return n_iterations * POPULATION_SIZE


def run_pypop7_cpso(fun, bounds, max_evals, seed):
    from pypop7.optimizers.pso.cpso import CPSO

    problem = {"fitness_function": fun, "ndim_problem": len(bounds)}
    problem |= {"lower_boundary": bounds[:, 0], "upper_boundary": bounds[:, 1]}
    options = {"max_function_evaluations": max_evals, "seed_rng": seed, "verbose": False}
    return CPSO(problem, options).optimize()["n_function_evaluations"]


def dispatch_measurement(measure, run, *args):
    """Return ``measure(run, *args)``, evaluated in the environment that has the optimizer `run`."""
    if run is run_pygmo_sade:
        return call_in_peer_process(measure, run, *args)
    return measure(run, *args)


def measure_throughput(run, make_objective, bounds, max_evals):
    """Return evaluations per second: the best of several runs, after one that compiles."""
    optimize = partial(run, make_objective(), bounds, max_evals, 0)
    nfev = optimize()
    return nfev / measure_best_times(optimize, min_seconds=1)[0]


def measure_evaluation_time(run, make_objective, bounds, max_evals, warmup_evals=2000):
    """Return microseconds per evaluation in one run, after a warm-up run that compiles."""
    fun = make_objective()
    run(fun, bounds, warmup_evals, 1)
    nfev, seconds = time_call(run, fun, bounds, max_evals, 0)
    return 1e6 * seconds / nfev


class TerminationError(Exception):
    """Raised by the objective, so that all optimizers have the same termination criterion."""


def measure_coco_error(run, n_variables, function_id, instance):
    """Return the final error and the evaluation count on one COCO problem."""
    import cocoex

    suite_options = f"dimensions: {n_variables} function_indices: {function_id}"
    problem = cocoex.Suite(COCO_SUITES[n_variables], f"instances: {instance}", suite_options)[0]
    max_evals = COCO_EVALS_PER_VARIABLE * n_variables

    def evaluate_objective(x):
        value = problem(x)
        if problem.evaluations == max_evals or problem.final_target_hit:
            raise TerminationError
        return value

    with contextlib.suppress(TerminationError):
        bounds = np.column_stack([problem.lower_bounds, problem.upper_bounds])
        run(evaluate_objective, bounds, max_evals, 1000 * instance + function_id)
    # The optimal value depends on neither the suite nor n_variables.
    optimal_value = cocoex.BareProblem("bbob", function_id, 2, instance).best_value()
    error = problem.best_observed_fvalue1 - optimal_value
    return {"error": max(error, COCO_TARGET_ERROR), "nfev": problem.evaluations}
