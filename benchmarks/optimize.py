"""The particle swarm methods against pygmo, pypop7 and pyswarms, on 1,000 shifted variables.

Requires `make peers`.
"""

import itertools
import time
from functools import partial

from harness import (
    create_parser,
    measure_best_times,
    measure_interrupt_latency,
    run_sections,
    time_call,
)
from numba import njit
from objectives import make_rosenbrock
from peer_optimizers import (
    dispatch_measurement,
    measure_throughput,
    run_pygmo_sade,
    run_pypop7_cpso,
    run_pyswarms,
)

from thesis_ml.optimize import SumOfTerms, make_problem, minimize

N_VARIABLES = 1000
PROBLEM = make_problem("rosenbrock", N_VARIABLES, rng=7)
SHIFT, BOUNDS = PROBLEM.x_opt - 1, PROBLEM.bounds
# Name: optimizer and max_evals.
PEERS = {
    "pygmo sade": (run_pygmo_sade, 100_000),
    "pypop7 CPSO": (run_pypop7_cpso, 50_000),
    "pyswarms": (run_pyswarms, 50_000),
}
MAX_EVALS = {"cpso": 3e6, "cpso-sl": 3e6, "pso": 2e5}


@njit
def evaluate_rosenbrock_term(v, k):
    a, b = v[0] - SHIFT[k], v[1] - SHIFT[k + 1]
    return 100 * (b - a * a) ** 2 + (a - 1) ** 2


@njit
def run_bare_objective(fun, bounds, max_evals, seed):
    """Call `fun` in a compiled loop. Its throughput is an upper bound for any optimizer's."""
    x, total = SHIFT + 2, 0.0
    for call_index in range(max_evals):
        x[call_index % len(x)] += 1e-9
        total += fun(x)
    # The result depends on `total`, so that the compiler cannot eliminate the calls.
    return max_evals if total > 0 else 0


def return_constant(x):
    return 1.0


def measure_method_throughput(method, fun, max_evals):
    def run_method(fun, bounds, max_evals, seed):
        return minimize(fun, bounds, method=method, max_evals=max_evals, rng=seed).nfev

    return measure_throughput(run_method, lambda: fun, BOUNDS, max_evals)


def benchmark_throughput(report, _):
    def record_method(method, name, value, unit, **bounds):
        # "pso" updates all variables for each evaluation, so it has no targets.
        report.record(f"{method}: {name}", value, unit, **({} if method == "pso" else bounds))

    peer_rates = []
    for fastmath in (False, True):
        print(f"Rosenbrock, @njit(fastmath={fastmath}); rates are evaluations per second")
        make_objective = partial(make_rosenbrock, SHIFT, fastmath)
        peer_rate = 0
        for name, (run, max_evals) in PEERS.items():
            rate = dispatch_measurement(measure_throughput, run, make_objective, BOUNDS, max_evals)
            report.record(name, rate, "/s")
            peer_rate = max(peer_rate, rate)
        peer_rates.append(peer_rate)
        bare_rate = measure_throughput(run_bare_objective, make_objective, BOUNDS, 500_000)
        name = f"bare objective: speed-up over the fastest peer ({bare_rate:.3g}/s)"
        report.record(name, bare_rate / peer_rate, "×")
        # Without fastmath the bare objective itself is less than 5 times as fast as pygmo, so the
        # only target there is the ratio to the bare objective.
        min_speedup = 5 if fastmath else None
        fun = make_objective()
        for method, max_evals in MAX_EVALS.items():
            rate = measure_method_throughput(method, fun, max_evals)
            name = f"speed-up over the fastest peer ({rate:.3g}/s)"
            record_method(method, name, rate / peer_rate, "×", minimum=min_speedup)
            name = "time relative to the bare objective"
            record_method(method, name, bare_rate / rate, "×", maximum=1.3)

    print("A Python objective, and Rosenbrock as a SumOfTerms against the fastest peer above")
    terms = SumOfTerms(evaluate_rosenbrock_term, [(k, k + 1) for k in range(N_VARIABLES - 1)])
    x, n_calls = SHIFT.copy(), 100_000
    (loop_seconds,) = measure_best_times(
        lambda: [return_constant(x) for _ in range(n_calls)], min_seconds=0.2
    )
    for method, max_evals in MAX_EVALS.items():
        rate = measure_method_throughput(method, return_constant, max_evals)
        overhead = 1e6 * (1 / rate - loop_seconds / n_calls)
        record_method(method, "overhead per Python call", overhead, " µs", maximum=2)
        rate = measure_method_throughput(method, terms, max_evals * (1 if method == "pso" else 10))
        name = f"SumOfTerms speed-up ({rate:.3g}/s)"
        record_method(method, name, rate / max(peer_rates), "×", minimum=100)


def benchmark_quality(report, _):
    for seed in range(3):
        problem = make_problem("rosenbrock", N_VARIABLES, rng=100 + seed)
        result, seconds = time_call(
            minimize, problem, problem.bounds, method="cpso-sl", max_evals=2e8, rng=seed
        )
        name = f"Rosenbrock, 2e8 evaluations, seed {seed}"
        report.record(f"{name}: error", result.fun, maximum=1e-8)
        report.record(f"{name}: wall time", seconds, " s", maximum=60)
    problems = [make_problem("rastrigin", N_VARIABLES, rng=100 + seed) for seed in range(10)]
    errors = [
        minimize(problem, problem.bounds, method="cpso", max_evals=5e6, rng=seed).fun
        for seed, problem in enumerate(problems)
    ]
    report.record("Rastrigin, 5e6 evaluations: max error of 10 seeds", max(errors), maximum=1e-12)


def benchmark_interrupts(report, _):
    def evaluate_slowly(x):
        time.sleep(0.1)
        return 0.0

    latencies = []
    objectives = make_rosenbrock(SHIFT), PROBLEM, evaluate_slowly
    for fun, method in itertools.product(objectives, ("cpso-sl", "auto")):
        optimize = partial(minimize, fun, BOUNDS, method=method, rng=0)
        if fun is not evaluate_slowly:
            optimize(max_evals=1e5)  # Compile before timing.
        latencies.append(measure_interrupt_latency(partial(optimize, max_evals=1e12), delay=1))
    report.record("max interrupt latency", max(latencies), " s", maximum=1)


SECTIONS = {
    "throughput": benchmark_throughput,
    "quality": benchmark_quality,
    "interrupts": benchmark_interrupts,
}

if __name__ == "__main__":
    run_sections(create_parser(__doc__), SECTIONS)
