"""Clustering against its peers: quality, speed and memory.

Requires `make peers`. --sets names a copy of Gagolewski's clustering-data-v1, or any directory of
NAME.data.gz and NAME.labels0.gz files. Without it, the measurements on those data sets are skipped.
The section "tables" reads PMLB tables, with the class in `label`, from $THESIS_ML_DATA/tables.
"""

import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from cluster_generators import GENERATORS, HELD_OUT_GENERATORS, generate_dataset
from harness import (
    CLI_COMMAND,
    MissingDataError,
    create_parser,
    find_data_directory,
    get_library_root,
    measure_best_times,
    measure_in_subprocess,
    run_command,
    run_sections,
    time_call,
)
from peer_clustering import fit_genie, time_genie
from peer_process import call_in_peer_process
from sklearn.cluster import HDBSCAN, KMeans, SpectralClustering
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, silhouette_score
from sklearn.preprocessing import scale
lazy import fast_hdbscan

from thesis_ml.cluster import HIA, RCE, AutoClustering, SupportVectorClustering, labelling_error
from thesis_ml.datasets import load, load_published, make_noisy
from thesis_ml.handbook import load_sweep

SUITE_NAMES = """atom chainlink engytime lsun target tetra twodiamonds wingnut dense fuzzyx line
parabolic ring_noisy zigzag_noisy hdbscan aggregation compound flame jain pathbased r15 spiral mk2
mk3 smile twosplashes x2 z2""".split()  # noqa: SIM905
CENTROID_NAMES = ["r15", "a1", "a3", "d31"]
# AutoClustering was developed on seeds below 200.
HELD_OUT_SEEDS = range(200, 208)
HDBSCAN_MIN_CLUSTER_SIZES = [5, 10, 15, 25]
MAX_TABLE_ROWS, SILHOUETTE_COUNTS = 2000, range(2, 14)
SAMPLE_COUNTS = 1000, 10_000, 100_000
MEMORY_SETUP = """\
from sklearn.datasets import make_blobs
from thesis_ml.cluster import AutoClustering
X, _ = make_blobs(1_000_000, 4, centers=8, random_state=0)"""
MISSING_DATA_MESSAGE = "requires --sets DIRECTORY or $THESIS_ML_DATA/clustering"


def read_datasets(directory):
    """Return X and the true labels of each data set under `directory`, by name."""
    datasets = {}
    for path in sorted(directory.rglob("*.data.gz")) if directory else ():
        name = path.name.removesuffix(".data.gz")
        datasets[name] = np.loadtxt(path), np.loadtxt(path.with_name(f"{name}.labels0.gz"), int)
    return datasets


def compute_ari_scores(X, y_true):
    """Return each method's adjusted Rand index, excluding samples with the noise label 0."""
    k, mask = int(y_true.max()), y_true > 0
    models = {
        "auto": AutoClustering(k),
        "auto, no k": AutoClustering(),
        "spectral": SpectralClustering(k, affinity="nearest_neighbors", random_state=0),
        "k-means": KMeans(k, n_init=10, random_state=0),
    } | {f"HDBSCAN {size}": HDBSCAN(size, copy=True) for size in HDBSCAN_MIN_CLUSTER_SIZES}
    predictions = {"Genie": call_in_peer_process(fit_genie, X, k)}
    with warnings.catch_warnings(action="ignore"):
        predictions |= {name: model.fit_predict(X) for name, model in models.items()}
    return {name: adjusted_rand_score(y_true[mask], y[mask]) for name, y in predictions.items()}


def compare_quality(report, collection_name, named_datasets, min_ari=None, min_ari_without_k=None):
    print(f"Adjusted Rand index (ARI) on {len(named_datasets)} {collection_name} data sets")
    names, datasets = zip(*named_datasets, strict=True)
    scores = pd.DataFrame([compute_ari_scores(*dataset) for dataset in datasets], list(names))
    # HDBSCAN gets the min_cluster_size with the highest mean ARI on the collection.
    best_hdbscan = scores.filter(like="HDBSCAN").mean().idxmax()
    scores = scores[[name for name in scores if name == best_hdbscan or "HDBSCAN" not in name]]
    print(scores.groupby(level=0, sort=False).mean().round(2).to_string())
    means = scores.mean()
    minimums = {"auto": min_ari, "auto, no k": min_ari_without_k}
    for name, mean in means.items():
        report.record(f"mean ARI: {name}", mean, minimum=minimums.get(name))
    margin = means["auto"] - means[["Genie", "spectral", best_hdbscan]].max()
    report.record("ARI margin over the best peer", margin, minimum=0.04)
    margin = means["auto, no k"] - means[best_hdbscan]
    report.record("ARI margin over HDBSCAN, without k", margin, minimum=0)


def benchmark_public_datasets(report, arguments):
    datasets = read_datasets(arguments.sets)
    if not datasets:
        raise MissingDataError(MISSING_DATA_MESSAGE)
    if suite := [(name, datasets[name]) for name in SUITE_NAMES if name in datasets]:
        compare_quality(report, "public", suite, min_ari=0.89, min_ari_without_k=0.85)
    others = [
        (name, (X, y_true))
        for name, (X, y_true) in datasets.items()
        if name not in SUITE_NAMES + CENTROID_NAMES and len(X) <= 10_000
    ]
    if others:
        compare_quality(report, "other public", others, min_ari=0.88, min_ari_without_k=0.84)


def benchmark_generated_datasets(report, _):
    for name, generators in (("generated", GENERATORS), ("held-out", HELD_OUT_GENERATORS)):
        named_datasets = [
            (generator.__name__.removeprefix("generate_"), generate_dataset(generator, seed))
            for generator in generators
            for seed in HELD_OUT_SEEDS
        ]
        compare_quality(report, name, named_datasets, min_ari=0.88, min_ari_without_k=0.84)


def read_table(path):
    """Return at most `MAX_TABLE_ROWS` standardized rows of a PMLB table, and their classes."""
    table = pd.read_csv(path)
    table = table.iloc[np.random.default_rng(0).permutation(len(table))[:MAX_TABLE_ROWS]]
    y_true = table.pop("label").to_numpy()
    return scale(table.loc[:, table.nunique() > 1].to_numpy(float)), y_true


def compute_table_scores(X, y_true):
    k = len(np.unique(y_true))
    models = {
        "auto": AutoClustering(k),
        "auto, no k": AutoClustering(),
        "k-means": KMeans(k, n_init=10, random_state=0),
        "spectral": SpectralClustering(k, affinity="nearest_neighbors", random_state=0),
        "HDBSCAN": HDBSCAN(copy=True),
    }
    with warnings.catch_warnings(action="ignore"):
        predictions = {name: model.fit_predict(X) for name, model in models.items()}
    predictions["silhouette k-means"] = max(
        (KMeans(count, n_init=3, random_state=0).fit_predict(X) for count in SILHOUETTE_COUNTS),
        key=partial(silhouette_score, X),
    )
    return {name: adjusted_rand_score(y_true, labels) for name, labels in predictions.items()}


def benchmark_tables(report, _):
    directory = find_data_directory("tables")
    if not (paths := sorted(directory.glob("*.csv.gz")) if directory else []):
        raise MissingDataError("requires $THESIS_ML_DATA/tables")
    # Every third table played no part in the design of AutoClustering.
    held_out = paths[2::3]
    for name, subset in (("held-out", held_out), ("design", sorted({*paths} - {*held_out}))):
        scores = pd.DataFrame({p.name: compute_table_scores(*read_table(p)) for p in subset}).T
        means = scores.mean()
        print(f"{scores.round(2).to_string()}\n{means.round(3).to_string()}")
        margin = means["auto, no k"] - means["silhouette k-means"]
        report.record(f"{name}: ARI margin over silhouette k-means", margin, minimum=0.05)
        margin = means["auto"] - means[["k-means", "spectral"]].max()
        report.record(f"{name}: ARI margin with k over the best peer", margin, minimum=0.02)


def benchmark_speed(report, _):
    X, _ = make_blobs(1000, 4, centers=8, random_state=1000)
    (seconds,) = measure_best_times(partial(AutoClustering().fit, X))
    report.record("1,000 × 4, without k", seconds, " s", maximum=0.05)
    for n_samples, name, peer in (
        (10_000, "HDBSCAN", HDBSCAN(15, copy=True)),
        (100_000, "fast_hdbscan", fast_hdbscan.HDBSCAN(min_cluster_size=15)),
    ):
        X, _ = make_blobs(n_samples, 8, centers=8, random_state=n_samples)
        fits = partial(AutoClustering().fit, X), partial(peer.fit, X)
        seconds, peer_seconds = measure_best_times(*fits)
        label = f"{n_samples:,} × 8: speed-up over {name} ({seconds:.2f} s vs {peer_seconds:.2f} s)"
        report.record(label, peer_seconds / seconds, "×", minimum=2)


def benchmark_memory(report, _):
    seconds, peak_gb = measure_in_subprocess(MEMORY_SETUP, "AutoClustering().fit(X)")
    report.record(f"1,000,000 × 4: peak memory ({seconds:.1f} s)", peak_gb, " GB", maximum=4)


def benchmark_scaling(report, _):
    for n_samples in SAMPLE_COUNTS:
        X, y_true = make_blobs(n_samples, 4, centers=8, random_state=n_samples)
        models = {
            "auto": AutoClustering(8),
            "auto, no k": AutoClustering(),
            "SVC": SupportVectorClustering(),
            "HDBSCAN": HDBSCAN(15, copy=True),
        }
        best_times = measure_best_times(*(partial(model.fit, X) for model in models.values()))
        times = dict(zip(models, best_times, strict=True))
        labels = {name: model.labels_ for name, model in models.items()}
        labels["Genie"], times["Genie"] = call_in_peer_process(time_genie, X, 8)
        for name, seconds in times.items():
            ari = adjusted_rand_score(y_true, labels[name])
            report.record(f"{n_samples:,} × 4: {name} (ARI {ari:.3f})", seconds, " s")
    speedup = times["HDBSCAN"] / max(times["auto"], times["auto, no k"])
    report.record(f"{n_samples:,} × 4: speed-up over HDBSCAN", speedup, "×", minimum=2)


def compute_hia_error(dataset, seed):
    """Return the labeling error in percent, on complete samples that are not outliers."""
    is_complete = np.isfinite(dataset.data).all(axis=1)
    y_true = dataset.target[is_complete]
    labels = HIA(y_true.max() + 1, random_state=seed).fit_predict(dataset.data[is_complete])
    return 100 * labelling_error(y_true[y_true >= 0], labels[y_true >= 0])


def benchmark_hia(report, _):
    for name, max_error in (("iris", 12), ("wisconsin", 4.5)):
        error = max(compute_hia_error(load(name), seed) for seed in range(10))
        report.record(f"{name}: max error of 10 seeds", error, "%", maximum=max_error)
    error = max(compute_hia_error(make_noisy("rings", rng=200 + seed), seed) for seed in range(10))
    report.record("noisy rings: max error of 10 seeds", error, "%", maximum=2)
    _, seconds = time_call(compute_hia_error, load("spambase"), 0)
    report.record("Spambase: wall time", seconds, " s", maximum=3)


def benchmark_rce(report, arguments):
    print("RCE against KMeans(n_init=10), means of 10 seeds")
    datasets, cases = read_datasets(arguments.sets), {}
    for name in CENTROID_NAMES:
        if name in datasets:
            X, y_true = datasets[name]
            cases[name] = X, int(y_true.max())
        else:
            report.add_row("SKIPPED", f"{name}: {MISSING_DATA_MESSAGE}")
    blobs, _ = make_blobs(20_000, 20, centers=30, cluster_std=5, random_state=0)
    cases["blobs 20,000 × 20"] = blobs, 30
    cases["Spambase, log1p"] = np.log1p(load("spambase").data), 10
    for name, (X, k) in cases.items():
        times, inertias = [], []
        for seed in range(10):
            models = RCE(k, random_state=seed), KMeans(k, n_init=10, random_state=seed)
            fits = [partial(model.fit, X) for model in models]
            times.append(measure_best_times(*fits, min_seconds=0))
            inertias.append([model.inertia_ for model in models])
        seconds, peer_seconds = np.mean(times, axis=0)
        inertia, peer_inertia = np.mean(inertias, axis=0)
        max_excess = 1e-9 if name in CENTROID_NAMES else None
        report.record(
            f"{name}: relative excess inertia", inertia / peer_inertia - 1, maximum=max_excess
        )
        label = f"{name}: speed-up ({1e3 * seconds:.1f} ms vs {1e3 * peer_seconds:.1f} ms)"
        report.record(label, peer_seconds / seconds, "×", minimum=2)


def benchmark_published_purity(report, _, n_runs=200):
    print(f"RCE.as_published against Table I, {n_runs} runs per cell")
    grid_path = get_library_root() / "book/experiments/centroid-table.yaml"
    with tempfile.TemporaryDirectory() as output_directory:
        options = "--sweep", grid_path, "-p", "n_runs", n_runs, "--out", output_directory
        run_command(*CLI_COMMAND, "run", "centroid-table", *options)
        runs = load_sweep(output_directory).query("version == 'published'")
    published = load_published("centroids").set_index(["dataset", "variant"])["purity"]
    # Table I includes Pima, which is not distributed, so its cells have no runs.
    deficit = (published - runs.groupby(["dataset", "variant"])["purity"].mean()).dropna()
    name = f"max purity deficit in {len(deficit)} of {len(published)} cells, at {deficit.idxmax()}"
    report.record(name, deficit.max(), " points", maximum=1)


# "memory" is first, because a child process inherits its parent's peak memory.
SECTIONS = {
    "memory": benchmark_memory,
    "public": benchmark_public_datasets,
    "generated": benchmark_generated_datasets,
    "tables": benchmark_tables,
    "speed": benchmark_speed,
    "scaling": benchmark_scaling,
    "hia": benchmark_hia,
    "rce": benchmark_rce,
    "published-purity": benchmark_published_purity,
}

if __name__ == "__main__":
    parser = create_parser(__doc__)
    parser.add_argument(
        "--sets",
        type=Path,
        default=find_data_directory("clustering"),
        metavar="DIRECTORY",
        help="default: $THESIS_ML_DATA/clustering",
    )
    run_sections(parser, SECTIONS)
