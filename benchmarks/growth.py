"""How the time of SVDD, SupportVectorClustering and HIA grows with the rows and the columns."""

from functools import partial

import numba
import numpy as np
from harness import create_parser, measure_best_times, run_sections
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from thesis_ml.cluster import HIA, SupportVectorClustering
from thesis_ml.svdd import SVDD

SAMPLE_COUNTS = 10_000, 100_000


def measure_fit_times(model, *datasets):
    """Return the seconds per fit on one thread, so that only the amount of work is compared."""
    numba.set_num_threads(1)
    with threadpool_limits(1):
        return measure_best_times(*(partial(model.fit, X) for X in datasets), repeats=2)


def record_growth(report, name, model, datasets, maximum):
    # Compile before timing.
    model.fit(datasets[0])
    small_seconds, large_seconds = measure_fit_times(model, *datasets)
    shapes = " to ".join("{:,} × {}".format(*X.shape) for X in datasets)
    name = f"{name}, {shapes}: time ratio ({small_seconds:.2g} s to {large_seconds:.2g} s)"
    report.record(name, large_seconds / small_seconds, "×", maximum=maximum)


def benchmark_svdd(report, _):
    rng = np.random.default_rng(7)
    for name in ("normal", "uniform", "lognormal"):
        datasets = [getattr(rng, name)(size=(n_samples, 1)) for n_samples in SAMPLE_COUNTS]
        # The default σ shrinks as rows are added, and the absolute tolerance shrinks tenfold.
        record_growth(report, name, SVDD(), datasets, maximum=15)


def benchmark_svc(report, _):
    X, y_true = make_blobs(SAMPLE_COUNTS[-1], 4, centers=8, random_state=7)
    model = SupportVectorClustering()
    record_growth(report, "8 blobs", model, [X[:n] for n in SAMPLE_COUNTS], maximum=10)
    report.record(f"{len(X):,} × 4: ARI", adjusted_rand_score(y_true, model.labels_))
    X, y_true = make_blobs(9000, 8, centers=300, center_box=(-100, 100), random_state=7)
    report.record("300 blobs: ARI", adjusted_rand_score(y_true, model.fit_predict(X)), minimum=0.99)


def benchmark_hia(report, _):
    X = np.random.default_rng(7).normal(size=(3000, 500))
    for n_clusters in (3, 10):
        model = HIA(n_clusters, random_state=0)
        record_growth(report, f"{n_clusters} clusters", model, [X[:, :50], X], maximum=10)


SECTIONS = {"svdd": benchmark_svdd, "svc": benchmark_svc, "hia": benchmark_hia}

if __name__ == "__main__":
    run_sections(create_parser(__doc__), SECTIONS)
