"""OutlierDetector against IsolationForest and five nearest neighbors.

--sets names a directory of NAME.npz files with arrays X and y (1 marks an anomaly), such as
ADBench's. Without it, the sections "design" and "held-out" are skipped.
"""

import tempfile
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from harness import (
    MissingDataError,
    create_parser,
    find_data_directory,
    measure_best_times,
    measure_in_subprocess,
    run_sections,
)
from sklearn.ensemble import IsolationForest
from sklearn.metrics import precision_score, recall_score, roc_auc_score
from sklearn.neighbors import NearestNeighbors
from sklearn.preprocessing import StandardScaler

from thesis_ml.outliers import OutlierDetector

# The data sets on which the detector was designed. All others are held out.
DESIGN_NAMES = {
    *("aloi", "cardio", "donors", "http", "letter", "mnist"),
    *("pendigits", "shuttle", "stamps", "waveform", "wine"),
}
SEEDS = range(3)
# By value of `novelty`: the label, the baseline, and the minimum lead in points of ROC-AUC.
PROTOCOLS = {
    False: ("fitted on all rows", "IsolationForest", 4),
    True: ("fitted on half of the normal rows", "5 neighbors", 1),
}
IMPORTS = "import numpy as np\nfrom thesis_ml.outliers import OutlierDetector"
FIT_AND_SCORE = "OutlierDetector().fit(X).score_samples(X)"


def evaluate_detectors(X, y, novelty, seed, max_rows):
    """Return each method's ROC-AUC, and the recall and precision of the default threshold."""
    indices = np.random.default_rng(seed).permutation(len(X))[:max_rows]
    X_train = X_test = X[indices].astype(float)
    y = y[indices]
    if novelty:
        is_train = (y == 0) & (np.cumsum(y == 0) <= np.sum(y == 0) // 2)
        X_train, X_test, y = X_train[is_train], X_test[~is_train], y[~is_train]
    if not y.any():
        return {}

    detector = OutlierDetector(novelty=novelty, random_state=seed).fit(X_train)
    scaler = StandardScaler().fit(X_train)
    neighbors = NearestNeighbors(n_neighbors=5).fit(scaler.transform(X_train))
    # With None, kneighbors excludes each training row from its own neighbors.
    distances = neighbors.kneighbors(scaler.transform(X_test) if novelty else None)[0]
    scores = {
        "OutlierDetector": -detector.score_samples(X_test),
        "IsolationForest": -IsolationForest(random_state=seed).fit(X_train).score_samples(X_test),
        "5 neighbors": distances[:, -1],
    }
    is_flagged = detector.predict(X_test) == -1
    return {name: roc_auc_score(y, values) for name, values in scores.items()} | {
        "recall": recall_score(y, is_flagged),
        "precision": precision_score(y, is_flagged, zero_division=0),
        "false positive rate": is_flagged[y == 0].mean(),
    }


def benchmark_accuracy(is_design, report, arguments):
    paths = sorted(arguments.sets.glob("*.npz")) if arguments.sets else []
    paths = [path for path in paths if (path.stem in DESIGN_NAMES) == is_design]
    if not paths:
        raise MissingDataError("requires --sets DIRECTORY or $THESIS_ML_DATA/outliers")
    for novelty, (label, baseline, min_lead) in PROTOCOLS.items():
        means = {}
        for path in paths:
            with np.load(path) as arrays:
                evaluate = partial(evaluate_detectors, arrays["X"], arrays["y"], novelty)
            results = [evaluate(seed, arguments.max_rows) for seed in SEEDS]
            means[path.stem] = 100 * pd.DataFrame(results).mean()
        table = pd.DataFrame(means).T
        table.loc["mean"] = table.mean()
        print(f"{label}, %\n{table.round(1).to_string()}")
        lead = table.loc["mean", "OutlierDetector"] - table.loc["mean", baseline]
        report.record(f"{label}: lead in ROC-AUC over {baseline}", lead, minimum=min_lead)


def benchmark_false_positives(report, _):
    rng = np.random.default_rng(7)
    for novelty in (False, True):
        rates = []
        for n_rows, n_columns in product((10, 30, 100, 300, 1000, 10_000), (1, 2, 3, 10, 30, 200)):
            detector = OutlierDetector(novelty=novelty, random_state=rng)
            samples = rng.normal(size=(max(1, 3000 // max(n_rows, 100)), n_rows + 500, n_columns))
            is_flagged = np.array([detector.fit(X[:n_rows]).predict(X) == -1 for X in samples])
            rates.append([is_flagged[:, :n_rows].mean(), is_flagged[:, n_rows:].mean()])
        for kind, percentages in zip(("training", "new"), 100 * np.array(rates).T, strict=True):
            name = f"novelty={novelty}: normal {kind} rows flagged, worst of {len(rates)} shapes"
            report.record(
                f"{name} (mean {percentages.mean():.2f}%)", percentages.max(), "%", maximum=1
            )


def fit_and_score(estimator, X):
    estimator.fit(X).score_samples(X)


def benchmark_speed(report, _):
    estimators = IsolationForest(), OutlierDetector(), OutlierDetector(novelty=True)
    for shape in product((1000, 100_000), (5, 30, 100, 300)):
        X = np.random.default_rng(7).normal(size=shape)
        peer_seconds, *times = measure_best_times(
            *(partial(fit_and_score, estimator, X) for estimator in estimators), repeats=2
        )
        for novelty, seconds in zip((False, True), times, strict=True):
            name = f"{shape[0]:,} × {shape[1]}, novelty={novelty}: speed-up"
            name += f" ({1e3 * seconds:.3g} ms vs {1e3 * peer_seconds:.4g} ms)"
            report.record(name, peer_seconds / seconds, "×", minimum=2)


def benchmark_startup(report, _):
    setup = f"{IMPORTS}\nX = np.random.default_rng(7).normal(size=(500, 20))"
    with tempfile.TemporaryDirectory() as cache_directory:
        for state in ("cold", "warm"):
            seconds = measure_in_subprocess(setup, FIT_AND_SCORE, NUMBA_CACHE_DIR=cache_directory)[
                0
            ]
            report.record(f"first call, {state} cache", seconds, " s")


def benchmark_memory(report, _):
    for n_columns in (10, 100):
        setup = f"{IMPORTS}\nX = np.random.default_rng(7).normal(size=(10**6, {n_columns}))"
        seconds, peak_gb = measure_in_subprocess(setup, FIT_AND_SCORE)
        name = f"1,000,000 × {n_columns}: peak memory, X included ({seconds:.1f} s)"
        report.record(name, peak_gb, " GB", maximum=2)


# "memory" precedes the in-process sections, because a child inherits its parent's peak memory.
SECTIONS = {
    "startup": benchmark_startup,
    "memory": benchmark_memory,
    "speed": benchmark_speed,
    "false-positives": benchmark_false_positives,
    "design": partial(benchmark_accuracy, True),
    "held-out": partial(benchmark_accuracy, False),
}

if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument(
        "--sets",
        type=Path,
        default=find_data_directory("outliers"),
        metavar="DIRECTORY",
        help="default: $THESIS_ML_DATA/outliers",
    )
    parser.add_argument(
        "--max-rows", type=int, default=10_000, help="rows sampled per set; default: %(default)s"
    )
    run_sections(parser, SECTIONS)
