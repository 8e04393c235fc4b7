"""SVDD against scikit-learn's OneClassSVM."""

import tempfile
from functools import partial

import numba
import numpy as np
from harness import (
    create_parser,
    measure_best_times,
    measure_in_subprocess,
    measure_interrupt_latency,
    run_sections,
)
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.preprocessing import scale
from sklearn.svm import OneClassSVM

from thesis_ml.datasets import load
from thesis_ml.svdd import SVDD, silverman_sigma

NU, TOL = 0.1, 1e-3
THREAD_COUNTS = 1, 2
IMPORTS = "from sklearn.datasets import make_blobs\nfrom thesis_ml.svdd import SVDD"


def generate_blobs(n_samples):
    return make_blobs(n_samples, n_features=4, random_state=7)[0]


def generate_cases():
    """Yield a name, X, and the minimum speed-ups of fit and decision_function."""
    rng = np.random.default_rng(7)
    yield "blobs 1,000 × 4", generate_blobs(1000), 5, 20
    yield "blobs 20,000 × 4", generate_blobs(20_000), 15, 50
    yield "Spambase, standardized", scale(load("spambase").data), 5, 20
    yield "moons 5,000 × 2", make_moons(5000, noise=0.1, random_state=7)[0], 2, 2
    yield "normal 5,000 × 4", rng.normal(size=(5000, 4)), 2, 2
    yield "digits 1,797 × 64", load_digits().data, 2, 2
    yield "normal 2,000 × 500", rng.normal(size=(2000, 500)), 2, 2
    yield "Wine 178 × 13, standardized", scale(load("wine").data), 2, 2


def call_with_threads(n_threads, function, X):
    numba.set_num_threads(n_threads)
    function(X)


def compare_with_peer(report, X, min_fit_speedup, min_score_speedup):
    def record_speedup(name, seconds, peer_seconds, minimum=None):
        times = f"{1e3 * seconds:.3g} ms vs {1e3 * peer_seconds:.4g} ms"
        report.record(f"{name}: speed-up ({times})", peer_seconds / seconds, "×", minimum=minimum)

    sigma = silverman_sigma(X)
    model = SVDD(sigma, NU, tol=TOL).fit(X)
    peer = OneClassSVM(gamma=0.5 / sigma**2, nu=NU, tol=TOL).fit(X)
    # Compare βᵀKβ, not W = 1 - βᵀKβ, whose relative differences are far smaller.
    beta, peer_beta = model.beta_[model.support_], peer.dual_coef_[0] / (NU * len(X))
    objective = beta @ rbf_kernel(X[model.support_], gamma=peer.gamma) @ beta
    peer_objective = peer_beta @ rbf_kernel(peer.support_vectors_, gamma=peer.gamma) @ peer_beta
    excess = objective / peer_objective - 1
    report.record("relative excess of βᵀKβ over the peer's", excess, maximum=1e-4)

    for method, min_speedup in (("fit", min_fit_speedup), ("decision_function", min_score_speedup)):
        peer_seconds, *times = measure_best_times(
            partial(call_with_threads, 1, getattr(peer, method), X),
            *(partial(call_with_threads, n, getattr(model, method), X) for n in THREAD_COUNTS),
        )
        for n_threads, seconds in zip(THREAD_COUNTS, times, strict=True):
            record_speedup(f"{method}, {n_threads} thread(s)", seconds, peer_seconds, min_speedup)
    times = measure_best_times(lambda: SVDD().fit(X), lambda: OneClassSVM(nu=NU).fit(X))
    record_speedup("fit, each with its default bandwidth", *times)


def benchmark_speed(report, _):
    for name, *case in generate_cases():
        print(name)
        compare_with_peer(report, *case)


def benchmark_startup(report, _):
    script = f"{IMPORTS}\nX = make_blobs(500, 20)[0]", "SVDD().fit(X).predict(X)"
    with tempfile.TemporaryDirectory() as cache_directory:
        cold_seconds, warm_seconds = (
            measure_in_subprocess(*script, NUMBA_CACHE_DIR=cache_directory)[0] for _ in range(2)
        )
    report.record("first call, cold cache", cold_seconds, " s", maximum=15)
    report.record("first call, warm cache", warm_seconds, " s", maximum=cold_seconds / 4)


def benchmark_memory(report, _):
    for n_features, sigma in ((4, "silverman"), (4, "auto"), (50, "auto")):
        setup = f"{IMPORTS}\nX = make_blobs(200_000, {n_features}, random_state=7)[0]"
        seconds, peak_gb = measure_in_subprocess(setup, f"SVDD({sigma!r}).fit(X)")
        name = f"200,000 × {n_features}, sigma={sigma!r}: peak memory ({seconds:.1f} s)"
        report.record(name, peak_gb, " GB", maximum=2)


def benchmark_interrupts(report, _):
    rng = np.random.default_rng(7)
    long_fits = [
        partial(SVDD(0.3).fit, rng.normal(size=(200_000, 4))),
        partial(SVDD(10.0).fit, rng.normal(size=(30_000, 1000))),
        partial(SVDD(0.3, solver="one-variable").fit, rng.normal(size=(15_000, 4))),
    ]
    # Compile before timing.
    for model in (SVDD(), SVDD(solver="one-variable")):
        model.fit(generate_blobs(100))
    latency = max(measure_interrupt_latency(fit, delay) for fit in long_fits for delay in (0.2, 2))
    report.record("max interrupt latency", latency, " s", maximum=1)


# "memory" precedes the in-process sections, because a child inherits its parent's peak memory.
SECTIONS = {
    "startup": benchmark_startup,
    "memory": benchmark_memory,
    "interrupts": benchmark_interrupts,
    "speed": benchmark_speed,
}

if __name__ == "__main__":
    run_sections(create_parser(__doc__), SECTIONS)
