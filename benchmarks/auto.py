"""The default method of `minimize` against SHADE-ILS, pygmo, pycma, SciPy and pyswarms.

Requires `make peers`. The runs of the cec2013 and coco sections are stored in
thesis_ml/datasets/results, and only missing runs are executed: delete the rows of "auto" there
after changing the method. Executing all of them takes about five hours, and cec2013 then requires
the `cec2013lsgo` package.
"""

import contextlib
import itertools
import tempfile
from functools import partial
from importlib.metadata import version

import numpy as np
from harness import create_parser, run_sections
from objectives import make_centered_rosenbrock, make_quadric, make_sphere
from peer_optimizers import (
    COCO_SUITES,
    dispatch_measurement,
    measure_coco_error,
    measure_evaluation_time,
    run_pycma,
    run_pygmo_sade,
    run_pyswarms,
    run_scipy_de,
)
from peer_process import call_in_peer_process
from scipy.stats import ortho_group
from stored_runs import StoredRuns

from thesis_ml.datasets import load_published
from thesis_ml.optimize import minimize

N_VARIABLES = 1000
SHIFT = np.random.default_rng(7).uniform(-4, 4, N_VARIABLES)
BOUNDS = np.tile([-5.0, 5.0], (N_VARIABLES, 1))
PEERS = {
    "pygmo sade": run_pygmo_sade,
    "pycma": run_pycma,
    "SciPy DE": run_scipy_de,
    "pyswarms": run_pyswarms,
}
OBJECTIVE_FACTORIES = {
    "sphere": partial(make_sphere, SHIFT),
    "Rosenbrock": partial(make_centered_rosenbrock, SHIFT),
    "quadric": partial(make_quadric, SHIFT),
}
# Block size and block count.
BLOCK_STRUCTURES = [(1, 0), (2, 500), (5, 200), (50, 10), (50, 20), (100, 10), (1000, 1)]
MAX_LEARNING_EVALS = 60_000
PILOT_EVALS = 20_000
# Enough evaluations for every algorithm of the portfolio to be compiled.
WARMUP_EVALS = 100_000
TIMED_EVALS = 300_000, 3_000_000


def run_auto(fun, bounds, max_evals, seed):
    return minimize(fun, bounds, max_evals=max_evals, rng=seed).nfev


def learn_structure(fun):
    """Return the result of `minimize`, stopped at its first callback."""
    return minimize(fun, BOUNDS, rng=0, callback=lambda state: True)


def evaluate_rotated_blocks(x, blocks, separable, rotation):
    z = x - SHIFT
    return np.sum((z[blocks] @ rotation) ** 4) + np.sum(z[separable] ** 2)


def benchmark_structure(report, _):
    print("Evaluations to learn the structure of 1,000 permuted variables")
    rng = np.random.default_rng(8)
    for size, n_blocks in BLOCK_STRUCTURES:
        blocks = rng.permutation(N_VARIABLES)[: size * n_blocks].reshape(n_blocks, size)
        separable = np.setdiff1d(range(N_VARIABLES), blocks)
        rotation = ortho_group.rvs(max(size, 2), random_state=rng)[:size, :size]
        result = learn_structure(
            partial(evaluate_rotated_blocks, blocks=blocks, separable=separable, rotation=rotation)
        )
        actual = set(map(frozenset, result.groups))
        expected = set(map(frozenset, [*blocks, *separable[:, None]]))
        name = f"{n_blocks} blocks of size {size}"
        report.record(f"{name}: evaluations", result.nfev_learning, maximum=MAX_LEARNING_EVALS)
        report.record(f"{name}: incorrect or missing groups", len(actual ^ expected), maximum=0)
    result = learn_structure(OBJECTIVE_FACTORIES["Rosenbrock"]())
    report.record("Rosenbrock: evaluations", result.nfev_learning, maximum=MAX_LEARNING_EVALS)


def benchmark_speed(report, _):
    print("Wall time per evaluation, with an @njit objective of 1,000 variables")
    measure = partial(dispatch_measurement, measure_evaluation_time)
    # A pilot run selects the fastest peer, which then gets the same max_evals as `minimize`.
    pilot_times = {}
    for name, run in PEERS.items():
        pilot_times[name] = measure(run, OBJECTIVE_FACTORIES["sphere"], BOUNDS, PILOT_EVALS)
        report.record(f"{name}, sphere, pilot run", pilot_times[name], " µs")
    block_time = measure(run_pycma, lambda: lambda x: x @ x, BOUNDS[:50], 5000)
    report.record("pycma, one block of 50 variables", block_time, " µs")
    peer_name = min(pilot_times, key=pilot_times.get)
    for name, max_evals in itertools.product(OBJECTIVE_FACTORIES, TIMED_EVALS):
        problem = OBJECTIVE_FACTORIES[name], BOUNDS, max_evals
        auto_time = measure(run_auto, *problem, WARMUP_EVALS)
        peer_time = measure(PEERS[peer_name], *problem)
        label = (
            f"{name}, {max_evals:.0e} evaluations: time relative to {peer_name} "
            f"({auto_time:.2f} µs vs {peer_time:.2f} µs)"
        )
        report.record(label, auto_time / peer_time, "×", maximum=0.5)


def run_cec2013_function(function_id, seed):
    from cec2013lsgo.cec2013 import Benchmark

    suite = Benchmark()
    info = suite.get_info(function_id)
    # The package reports 1,000 variables for every function, but F13 and F14 read only 905.
    bounds = [(info["lower"], info["upper"])] * (905 if function_id in (13, 14) else N_VARIABLES)
    # cec2013lsgo writes a log file to the working directory.
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        result = minimize(suite.get_function(function_id), bounds, max_evals=3e6, rng=seed)
    nfevs, values = result.history.T
    milestones = {f"error_{nfev}": values[nfevs <= nfev][-1] for nfev in (120_000, 600_000)}
    group_sizes = np.array([len(group) for group in result.groups])
    return milestones | {
        "error": result.fun,
        "nfev_learning": result.nfev_learning,
        "n_separable": np.sum(group_sizes == 1),
        "n_blocks": np.sum(group_sizes > 1),
    }


def benchmark_cec2013(report, arguments):
    runs = StoredRuns(
        "cec2013", ["function", "seed"], lambda: {"cec2013lsgo": version("cec2013lsgo")}
    )
    for seed, function_id in itertools.product(range(arguments.seeds), range(1, 16)):
        if (function_id, seed) not in runs:
            runs.add_run((function_id, seed), run_cec2013_function(function_id, seed))
    print("CEC2013 LSGO, stored runs: mean error after 3e6 evaluations")
    table = load_published("cec2013").set_index("function")
    errors = runs.read_table().groupby("function")["error"]
    table[["auto", "seeds"]] = errors.agg(["mean", "count"])
    print(table.to_string(float_format="{:.3g}".format))
    report.record("wins over SHADE-ILS", np.sum(table["auto"] < table["SHADE-ILS"]), minimum=10)


def get_coco_versions():
    versions = {name: version(name) for name in ("coco-experiment", "cma", "pyswarms", "scipy")}
    return versions | {"pygmo": call_in_peer_process(version, "pygmo")}


def benchmark_coco(report, arguments):
    optimizers = {"auto": run_auto} | PEERS
    problem_columns = ["n", "function", "instance"]
    runs = StoredRuns("coco", [*problem_columns, "optimiser"], get_coco_versions)
    instances = range(1, max(arguments.instances) + 1)
    grid = itertools.product(instances, COCO_SUITES, range(1, 25), optimizers)
    for instance, n_variables, function_id, name in grid:
        problem = n_variables, function_id, instance
        if instance <= arguments.instances[n_variables > 20] and (*problem, name) not in runs:
            result = dispatch_measurement(measure_coco_error, optimizers[name], *problem)
            runs.add_run((*problem, name), result)
    print("COCO, stored runs: mean rank after 3,000 evaluations per variable")
    errors = runs.read_table().pivot(index=problem_columns, columns="optimiser", values="error")
    ranks = errors.dropna().rank(axis=1)
    print(ranks.groupby("n").mean().round(2).to_string())
    is_large = ranks.index.get_level_values("n") > 20
    for label, mask in (("2 to 20 variables", ~is_large), ("80 variables", is_large)):
        for name in PEERS:
            margin = ranks[name][mask] - ranks["auto"][mask]
            counts = f"{sum(margin > 0)} wins, {sum(margin == 0)} ties, {sum(margin < 0)} losses"
            report.record(
                f"{label}: mean rank margin over {name} ({counts})", margin.mean(), minimum=0.001
            )


SECTIONS = {
    "structure": benchmark_structure,
    "speed": benchmark_speed,
    "cec2013": benchmark_cec2013,
    "coco": benchmark_coco,
}

if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument("--seeds", type=int, default=3, help="seed count for cec2013")
    parser.add_argument(
        "--instances",
        type=int,
        nargs=2,
        default=(3, 1),
        metavar=("SMALL", "LARGE"),
        help="instance counts for coco, up to 20 variables and at 80",
    )
    run_sections(parser, SECTIONS)
