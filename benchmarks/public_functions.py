"""Every public function and estimator: first call, later calls, and ten times the input size.

The numba cache starts empty, so a first call includes the kernels that it is the first to compile.
The target is that time grows by at most three times the factor that the expected complexity gives.
Each package is a section.
"""

# ruff: noqa: E402
import os
import tempfile

TEMPORARY_DIRECTORY = tempfile.TemporaryDirectory()
os.environ["NUMBA_CACHE_DIR"] = TEMPORARY_DIRECTORY.name

import importlib
import inspect
import pkgutil
import warnings
from functools import cache, partial
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import PIL.Image
from harness import create_parser, measure_best_times, run_sections, time_call
from sklearn.metrics.cluster import contingency_matrix

import thesis_ml
from thesis_ml import annotate, cluster, datasets, handbook, io, optimize, svdd

RNG, DATA_DIRECTORY = np.random.default_rng(0), Path(TEMPORARY_DIRECTORY.name)
# Data classes, warnings, and functions whose cost is negligible.
TRIVIAL_NAMES = """AnnotationScores Claim RCEState Restart TableWarning TaggedImages UnreadableImageWarning
check_close derive_seed from_scratch new_folder panels record report_claims show_claims use_style
verdict"""
# These require a sweep, a download or widgets; the other scripts measure them.
SEPARATELY_MEASURED_NAMES = "DINOv2 Explorer load_sweep"


def make_points(n):
    return datasets.make_clouds(n, n // 10, rng=0)


def make_labeled(n):
    return RNG.normal(size=(n, 8)), RNG.integers(5, size=n)


def make_frame(n):
    values, labels = make_labeled(n)
    values[RNG.random(values.shape) < 0.05] = np.nan
    return [pd.DataFrame(values).add_prefix("x").assign(kind=np.array(list("abcde"))[labels])]


def make_degrees(n):
    return RNG.random((n, n))


def make_rosenbrock(n):
    return optimize.make_problem("rosenbrock", n, rng=0)


@cache
def sample_clipart(n):
    data = datasets.load("clipart")
    indices = RNG.permutation(len(data.data))[:n]
    return [data.data[i] for i in indices], [data.target[i] for i in indices]


@cache
def extract_features(n):
    return annotate.CPAM(random_state=0).fit_transform(sample_clipart(n)[0]), sample_clipart(n)[1]


@cache
def write_table(n):
    path = DATA_DIRECTORY / f"{n}.csv"
    pd.DataFrame(make_labeled(n)[0]).add_prefix("x").to_csv(path, index=False)
    return path


@cache
def write_image_directory(n):
    for index, image in enumerate(sample_clipart(n)[0]):
        directory = DATA_DIRECTORY / f"images-{n}" / f"tag{index % 5}"
        directory.mkdir(parents=True, exist_ok=True)
        PIL.Image.fromarray(io.read_image(image)).save(directory / f"{index}.jpg")
    return DATA_DIRECTORY / f"images-{n}"


def write_jpeg(n):
    path, side = DATA_DIRECTORY / f"{n}.jpg", int((n * 1e6) ** 0.5)
    PIL.Image.fromarray(io.read_image(sample_clipart(300)[0][0])).resize((side, side)).save(path)
    return path


def write_objective():
    (DATA_DIRECTORY / "objective.py").write_text("def f(x):\n    return x @ x\n")
    return f"{DATA_DIRECTORY / 'objective.py'}:f"


def write_examples(n):
    for _ in range(n):
        datasets.write_example_folders(tempfile.mkdtemp(dir=DATA_DIRECTORY))


def make_runs(n):
    return pd.DataFrame({"method": RNG.integers(5, size=n), "loss": RNG.random(n)})


def make_records(n):
    return ["method", "loss"], make_runs(n).to_dict("records")


def fit_on_points(model, n):
    return model.fit(make_points(n)), make_points(n)


def fit_svia(n):
    return annotate.SVIA(random_state=0).fit(*extract_features(n))


def fit_table_preprocessor(table):
    return thesis_ml.preprocessing.TablePreprocessor().fit_transform(table)


def fit_outlier_detector(X):
    return thesis_ml.outliers.OutlierDetector(random_state=0).fit_predict(X)


def run_minimize(n):
    problem = make_rosenbrock(n)
    return optimize.minimize(problem, problem.bounds, max_evals=100 * n, rng=0)


def run_sum_of_terms(n):
    objective = optimize.SumOfTerms(
        lambda x, k: (x[0] - x[1]) ** 2, [[i, i + 1] for i in range(n - 1)]
    )
    return optimize.minimize(objective, [(-1, 1)] * n, method="cpso-sl", max_evals=100 * n, rng=0)


# Name: unit of n, typical n, exponent of the expected complexity in n, callable (None for the
# public function itself), and a function that returns its arguments for a given n.
SCALING_CASES = {
    "SVDD": ("samples", 1000, 2, svdd.SVDD().fit, lambda n: [make_points(n)]),
    "silverman_sigma": ("samples", 10_000, 1, None, lambda n: [make_points(n)]),
    "make_problem": ("variables", 1000, 1, None, lambda n: ["rosenbrock", n]),
    "Problem": ("variables", 1000, 1, lambda p: p(p.x_opt), lambda n: [make_rosenbrock(n)]),
    "minimize": ("variables", 50, 2, run_minimize, lambda n: [n]),
    "SumOfTerms": ("variables", 50, 1, run_sum_of_terms, lambda n: [n]),
    "learn_interdependence": (
        "variables",
        15,
        3,
        None,
        lambda n: [make_rosenbrock(n), make_rosenbrock(n).bounds],
    ),
    "decompose": ("variables", 100, 2, None, lambda n: [make_degrees(n), 0.5]),
    "cut_degrees": ("variables", 100, 2, None, lambda n: [make_degrees(n), 0.5]),
    "success_probabilities": ("variables", 100, 2, None, lambda n: [make_degrees(n), 0.1, 20]),
    "stable_probabilities": ("variables", 100, 2, None, lambda n: [make_degrees(n), 0.3]),
    "select_threshold": ("variables", 50, 2, None, lambda n: [make_degrees(n)]),
    "log10_search_volume": (
        "variables",
        1000,
        1,
        None,
        lambda n: [make_rosenbrock(n).bounds, [[i] for i in range(n)]],
    ),
    "RCE": ("samples", 10_000, 1, cluster.RCE(10, random_state=0).fit, lambda n: [make_points(n)]),
    "SupportVectorClustering": (
        "samples",
        1000,
        2,
        cluster.SupportVectorClustering().fit,
        lambda n: [make_points(n)],
    ),
    "HIA": ("samples", 1000, 2, cluster.HIA(3, random_state=0).fit, lambda n: [make_points(n)]),
    "AutoClustering": (
        "samples",
        1000,
        1,
        cluster.AutoClustering().fit,
        lambda n: [make_points(n)],
    ),
    "prepare_columns": ("samples", 10_000, 1, None, lambda n: [pd.DataFrame(make_labeled(n)[0])]),
    "TablePreprocessor": ("samples", 10_000, 1, fit_table_preprocessor, lambda n: [make_runs(n)]),
    "OutlierDetector": ("samples", 1000, 2, fit_outlier_detector, lambda n: [make_points(n)]),
    "bhattacharyya": ("features", 20, 3, None, lambda n: [np.zeros(n), np.eye(n)] * 2),
    "separation": ("samples", 10_000, 1, None, make_labeled),
    **{
        name: ("samples", 10_000, 1, None, lambda n: [make_labeled(n)[1], make_labeled(n)[1]])
        for name in ("purity", "entropy", "misclassification", "labelling_error")
    },
    "CPAM": ("images", 300, 1, annotate.CPAM().fit_transform, lambda n: sample_clipart(n)[:1]),
    "RichFeatures": (
        "images",
        300,
        1,
        annotate.RichFeatures().fit_transform,
        lambda n: sample_clipart(n)[:1],
    ),
    "cpam_distances": ("images", 300, 2, None, lambda n: extract_features(n)[:1]),
    "SVIA": ("images", 300, 2, annotate.SVIA().fit, extract_features),
    "KernelTagger": ("images", 300, 2, annotate.KernelTagger().fit, extract_features),
    "NeighbourTagger": ("images", 300, 2, annotate.NeighbourTagger().fit, extract_features),
    "Annotator": ("images", 300, 2, annotate.Annotator().fit, sample_clipart),
    "annotation_scores": ("images", 300, 1, None, lambda n: [sample_clipart(n)[1]] * 2),
    "write_example_folders": ("copies", 1, 1, write_examples, lambda n: [n]),
    "TableModel": ("rows", 1000, 1, lambda X: cluster.TableModel().fit(X).predict(X), make_frame),
    "read_table": ("rows", 10_000, 1, None, lambda n: [write_table(n)]),
    "read_image": ("megapixels", 2, 1, None, lambda n: [write_jpeg(n)]),
    "find_images": ("images", 300, 1, None, lambda n: [write_image_directory(n)]),
    "read_tagged_images": ("images", 300, 1, None, lambda n: [write_image_directory(n)]),
    "csv_content": ("rows", 10_000, 1, None, make_records),
    "write_csv": (
        "rows",
        10_000,
        1,
        None,
        lambda n: [DATA_DIRECTORY / "out.csv", *make_records(n)],
    ),
    "write_atomically": (
        "MB",
        1,
        1,
        None,
        lambda n: [DATA_DIRECTORY / "out", RNG.bytes(n * 10**6)],
    ),
    "write_new": ("MB", 1, 1, None, lambda n: [DATA_DIRECTORY / f"new{n}", RNG.bytes(n * 10**6)]),
    "make_clouds": ("samples", 10_000, 1, None, lambda n: [n]),
    "make_noisy": ("samples", 10_000, 1, None, lambda n: ["rings", n]),
    "summarize": ("runs", 100, 1, None, lambda n: [make_runs(n), "method"]),
    "plot_description": ("samples", 300, 1, None, lambda n: fit_on_points(svdd.SVDD(), n)),
    "plot_density": ("samples", 300, 1, None, lambda n: fit_on_points(svdd.SVDD(), n)),
    "plot_multipliers": ("samples", 300, 1, None, lambda n: fit_on_points(svdd.SVDD(), n)),
    "plot_islands": (
        "samples",
        300,
        1,
        None,
        lambda n: fit_on_points(cluster.SupportVectorClustering(), n),
    ),
    "plot_stage": ("samples", 300, 1, None, lambda n: [*fit_on_points(cluster.HIA(), n), 3]),
    "plot_fitness": (
        "samples",
        300,
        1,
        None,
        lambda n: fit_on_points(cluster.RCE(random_state=0), n),
    ),
    "animate_centroids": (
        "samples",
        300,
        1,
        None,
        lambda n: fit_on_points(cluster.RCE(random_state=0), n),
    ),
    "plot_clusters": (
        "samples",
        10_000,
        1,
        None,
        lambda n: [make_labeled(n)[0][:, :2], make_labeled(n)[1]],
    ),
    "plot_profiles": ("samples", 10_000, 1, None, lambda n: [make_runs(n), make_labeled(n)[1]]),
    "plot_interdependence": ("variables", 50, 2, None, lambda n: [make_degrees(n)]),
    "plot_success": ("variables", 50, 2, None, lambda n: [make_degrees(n), 0.1]),
    "plot_structure": ("variables", 50, 2, None, lambda n: [run_minimize(n).groups]),
    "plot_convergence": ("runs", 5, 1, None, lambda n: [{"auto": [run_minimize(5)] * n}]),
    "plot_flight": ("variables", 10, 1, None, lambda n: [make_rosenbrock(n), 0.7]),
    "animate_swarm": ("particles", 20, 1, None, lambda n: [make_rosenbrock(2), n]),
    "plot_gallery": ("images", 12, 1, None, sample_clipart),
    "plot_codebook": (
        "codewords",
        25,
        1,
        None,
        lambda n: [annotate.CPAM(n).fit(sample_clipart(300)[0])],
    ),
    "plot_word_correlations": ("images", 300, 1, None, lambda n: [fit_svia(n)]),
    "plot_word_probabilities": (
        "images",
        300,
        1,
        None,
        lambda n: [fit_svia(n), fit_svia(n).distances(extract_features(n)[0][:1])[0], 0.05],
    ),
}
# Functions whose input has no size parameter.
FIXED_SIZE_CASES = {
    "load": lambda: ["clipart"],
    "load_results": lambda: ["centroid-table"],
    "load_published": lambda: ["swarms"],
    "load_claims": list,
    "load_function": lambda: [write_objective()],
    "plot_overlap": lambda: [2, 1],
    "plot_coordinate_search": lambda: [0.6],
    "plot_landscape": lambda: [make_rosenbrock(2), make_rosenbrock(2).bounds],
    "plot_three_multipliers": lambda: [np.eye(3), 0.4, np.full((3, 3), 1 / 3)],
    "plot_summary": lambda: [handbook.summarize(make_runs(100), "method")],
    "plot_precision_recall": lambda: [
        {"a": annotate.annotation_scores(*[sample_clipart(300)[1]] * 2).curve()}
    ],
}
PEERS = {
    "read_table": pd.read_csv,
    "purity": contingency_matrix,
    "read_image": lambda path: np.asarray(PIL.Image.open(path)),
}
PACKAGES = [
    importlib.import_module(f"thesis_ml.{module.name}")
    for module in pkgutil.iter_modules(thesis_ml.__path__)
    if module.ispkg and not module.name.startswith("_")
]


def get_public_callables(package):
    """Return the functions and classes of ``package.__all__`` that this script measures."""
    excluded = {*TRIVIAL_NAMES.split(), *SEPARATELY_MEASURED_NAMES.split()}
    members = {name: getattr(package, name) for name in package.__all__}
    return {
        name: member
        for name, member in members.items()
        if inspect.isroutine(member) or inspect.isclass(member)
        if name not in excluded and not name.startswith("explore_")
    }


def measure_call_times(function, arguments):
    """Return the milliseconds of the first call, and of the fastest later call."""

    def call_and_render():
        function(*arguments)
        if plt.get_fignums():
            plt.gcf().canvas.draw()
            plt.close("all")

    _, first_seconds = time_call(call_and_render)
    (best_seconds,) = measure_best_times(call_and_render, min_seconds=0, repeats=2)
    return 1e3 * first_seconds, 1e3 * best_seconds


def benchmark_package(package, report, _):
    callables = get_public_callables(package)
    for name, (unit, size, exponent, function, make_arguments) in SCALING_CASES.items():
        if name not in callables:
            continue
        function = function or callables[name]
        first_ms, best_ms = measure_call_times(function, make_arguments(size))
        _, large_ms = measure_call_times(function, make_arguments(10 * size))
        details = f"{size} {unit}: first call {first_ms:,.1f} ms, later {best_ms:,.1f} ms"
        if name in PEERS:
            details += f", peer {measure_call_times(PEERS[name], make_arguments(size))[1]:,.1f} ms"
        label = f"{name}: time ratio at 10× the size ({details})"
        report.record(label, large_ms / best_ms, "×", maximum=3 * 10**exponent)
    for name, make_arguments in FIXED_SIZE_CASES.items():
        if name in callables:
            first_ms, best_ms = measure_call_times(callables[name], make_arguments())
            report.record(f"{name} (first call {first_ms:,.1f} ms)", best_ms, " ms")


def benchmark_coverage(report, _):
    public_names = {name for package in PACKAGES for name in get_public_callables(package)}
    missing = sorted(public_names - {*SCALING_CASES, *FIXED_SIZE_CASES})
    report.record(f"public names without a case: {missing}", len(missing), maximum=0)


SECTIONS = {"coverage": benchmark_coverage} | {
    package.__name__.removeprefix("thesis_ml."): partial(benchmark_package, package)
    for package in PACKAGES
}

if __name__ == "__main__":
    plt.switch_backend("agg")
    warnings.simplefilter("ignore")
    run_sections(create_parser(__doc__), SECTIONS)
