"""Image annotation on Corel5k, read from $THESIS_ML_DATA/corel5k and never downloaded.

Without that directory, the sections that use it are skipped. The dinov2 section requires the
`dinov2` extra, and runs only when it is named.
"""

import itertools
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numba
import numpy as np
import pandas as pd
from harness import (
    MissingDataError,
    create_parser,
    find_data_directory,
    get_peak_memory_gb,
    measure_best_times,
    measure_in_subprocess,
    run_sections,
    time_call,
)
from PIL import Image
from scipy.cluster.vq import vq
from scipy.spatial.distance import cdist
from scipy.special import logsumexp
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import MultiLabelBinarizer
from sklearn.svm import OneClassSVM
from threadpoolctl import threadpool_limits

from thesis_ml import annotate
from thesis_ml.annotate import CPAM, SVIA, Annotator, KernelTagger, annotation_scores
from thesis_ml.datasets import load
from thesis_ml.io import read_image

SEEDS = range(3)
COREL5K_WORD_COUNT = 260
# Image and word counts of Corel60k and Corel30k.
LARGE_DATASET_SIZES = (60_000, 400), (31_695, 5587)
STARTUP_SETUP = """\
import numpy
from thesis_ml.annotate import Annotator
images = numpy.random.default_rng(0).random((9, 64, 64, 3))"""
STARTUP_STATEMENT = "Annotator().fit(images, [[word] for word in 'abcabcabc']).predict(images)"


def load_corel5k_split():
    """Return the training paths and tags, then the test paths and tags."""
    if (directory := find_data_directory("corel5k")) is None:
        raise MissingDataError("requires a copy of Corel5k in $THESIS_ML_DATA/corel5k")
    data = load("corel5k", directory)
    return [
        column[split] for split in (data.train, data.test) for column in (data.data, data.target)
    ]


def measure_single_threaded(*functions):
    n_threads = numba.get_num_threads()
    numba.set_num_threads(1)
    try:
        with threadpool_limits(1):
            return measure_best_times(*functions)
    finally:
        numba.set_num_threads(n_threads)


def record_scores(report, true_tags, predictions, **min_scores):
    scores = pd.DataFrame([annotation_scores(true_tags, tags).as_dict() for tags in predictions])
    for name, minimum in min_scores.items():
        factor, unit = (1, "") if name == "n_recalled" else (100, "%")
        report.record(name, factor * scores[name].mean(), unit, minimum=minimum)


def benchmark_corel5k(report, _):
    train_paths, train_tags, test_paths, test_tags = load_corel5k_split()
    cases = [
        ("cpam", "svia", 3, {"f1": 27, "micro_f1": 38, "recall": 31.3, "n_recalled": 133}),
        ("rich", "kernel", 8, {"f1": 34, "micro_f1": 43}),
    ]
    for features, tagger, max_time_ratio, min_scores in cases:
        print(f"Corel5k, {features} + {tagger}")
        # Compile before timing.
        Annotator(features, tagger).fit(train_paths[:200], train_tags[:200]).predict(test_paths[:1])
        models = [Annotator(features, tagger, seed) for seed in SEEDS]
        fit_times = [time_call(model.fit, train_paths, train_tags)[1] for model in models]
        predictions = [model.predict(test_paths) for model in models]
        record_scores(report, test_tags, predictions, **min_scores)
        report.record("max fit time", max(fit_times), " s", maximum=20)
        model = models[0]
        decode_seconds, batch_seconds, single_seconds = measure_single_threaded(
            lambda: [Image.open(path).load() for path in test_paths],
            lambda model=model: model.predict(test_paths),
            lambda model=model: model.predict(test_paths[:1]),
        )
        batch_ms, decode_ms = 1e3 * np.array([batch_seconds, decode_seconds]) / len(test_paths)
        name = f"predict time relative to JPEG decoding ({batch_ms:.2f} ms vs {decode_ms:.2f} ms)"
        report.record(name, batch_ms / decode_ms, "×", maximum=max_time_ratio)
        report.record("predict time, single image", 1e3 * single_seconds, " ms")
        report.record("serialized size", len(model.to_bytes()) / 1e6, " MB")


def compute_reference_cpam(pixels, codebooks):
    """Compute the CPAM histograms with Pillow, NumPy and SciPy."""
    planes = np.asarray(Image.fromarray(pixels).convert("YCbCr"), np.float32)
    blocks = planes.reshape(len(planes) // 4, 4, -1, 4, 3).transpose(4, 0, 2, 1, 3)
    luma, chroma = blocks[0].reshape(-1, 16), blocks[1:].reshape(2, -1, 2, 2, 2, 2)
    mean = luma.mean(axis=1, keepdims=True)
    chromatic = np.hstack((chroma.sum(axis=3).sum(axis=4) / 4 - 128).reshape(2, -1, 4))
    return [
        np.bincount(vq(patterns / (mean + 2), codebook, False)[0], minlength=len(codebook))
        for patterns, codebook in zip([luma - mean, chromatic], codebooks, strict=True)
    ]


def fit_reference_spheres(X, Y, h):
    """Return each word's support indices and multipliers, from SciPy and scikit-learn."""
    spheres = []
    for indices in map(np.flatnonzero, Y.T):
        K = np.exp(-cdist(X[indices] + 0.5, X[indices] + 0.5, "canberra") / h)
        model = OneClassSVM(kernel="precomputed", nu=0.999 / len(K)).fit(K)
        spheres.append((indices[model.support_], model.dual_coef_[0]))
    return spheres


def compute_reference_densities(X_test, X_train, spheres, h):
    log_kernel = -cdist(X_test + 0.5, X_train + 0.5, "canberra") / h
    return [logsumexp(log_kernel[:, indices], b=beta, axis=1) for indices, beta in spheres]


def benchmark_peers(report, _):
    train_paths, tags, test_paths, _ = load_corel5k_split()
    print("Speed-up over the same steps in SciPy and scikit-learn, on one thread")
    cpam, rich = CPAM(random_state=0).fit(train_paths), annotate.RichFeatures(0).fit(train_paths)
    cpam_train, cpam_test = cpam.transform(train_paths), cpam.transform(test_paths)
    rich_train, rich_test = rich.transform(train_paths), rich.transform(test_paths)
    Y = MultiLabelBinarizer().fit_transform(tags).astype(np.float32)
    test_images = list(map(read_image, test_paths))
    svia = SVIA(random_state=0).fit(cpam_train, tags)
    tagger = KernelTagger(random_state=0).fit(rich_train, tags)
    h, codebooks = svia.h_[0], (cpam.achromatic_codebook_, cpam.chromatic_codebook_)
    spheres = fit_reference_spheres(cpam_train, Y, h)
    ridge = KernelRidge(0.05, kernel="rbf", gamma=1 / tagger.h_).fit(rich_train, Y)
    grid_search = GridSearchCV(ridge, {"gamma": ridge.gamma * 2.0 ** np.arange(-2, 2)}, cv=3)
    cases = {
        "CPAM.transform, decoded images": (
            lambda: cpam.transform(test_images),
            lambda: [compute_reference_cpam(image, codebooks) for image in test_images],
        ),
        "SVIA.fit, fixed h": (
            lambda: SVIA(h).fit(cpam_train, tags),
            lambda: fit_reference_spheres(cpam_train, Y, h),
        ),
        "SVIA.decision_function": (
            lambda: svia.decision_function(cpam_test),
            lambda: compute_reference_densities(cpam_test, cpam_train, spheres, h),
        ),
        "KernelTagger.fit, four bandwidths": (
            lambda: tagger.fit(rich_train, tags),
            lambda: grid_search.fit(rich_train, Y),
        ),
        "KernelTagger.predict_proba, batch": (
            lambda: tagger.predict_proba(rich_test),
            lambda: ridge.predict(rich_test),
        ),
        "KernelTagger.predict_proba, single image": (
            lambda: tagger.predict_proba(rich_test[:1]),
            lambda: ridge.predict(rich_test[:1]),
        ),
    }
    for name, functions in cases.items():
        seconds, peer_seconds = measure_single_threaded(*functions)
        label = f"{name} ({seconds:.3g} s vs {peer_seconds:.3g} s)"
        report.record(label, peer_seconds / seconds, "×", minimum=2)


def benchmark_decoding(report, _):
    train_paths, *_ = load_corel5k_split()
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "image.jpg")
        Image.open(train_paths[0]).resize((8660, 5774)).save(path, quality=90)
        seconds, full_seconds = measure_best_times(
            lambda: read_image(path, 192), lambda: Image.open(path).load()
        )
    name = f"50 megapixels: speed-up over full decoding ({seconds:.2f} s vs {full_seconds:.2f} s)"
    report.record(name, full_seconds / seconds, "×", minimum=2)


def benchmark_startup(report, _):
    with tempfile.TemporaryDirectory() as cache_directory:
        for cache_state in ("cold", "warm"):
            seconds, _ = measure_in_subprocess(
                STARTUP_SETUP, STARTUP_STATEMENT, NUMBA_CACHE_DIR=cache_directory
            )
            report.record(f"first call, {cache_state} cache", seconds, " s", maximum=15)


def measure_large_fit(features, tagger, n_images, n_words):
    """Return the fit time and peak memory in GB, on crops of Corel5k with added random words."""
    paths, source_tags, *_ = load_corel5k_split()
    source_images = list(map(read_image, paths))
    extra_words = np.random.default_rng(7).integers(n_words - COREL5K_WORD_COUNT, size=n_images)
    images, tags = [], []
    for index, extra_word in enumerate(extra_words):
        offset, source_index = divmod(index, len(paths))
        images.append(source_images[source_index][offset:, offset:])
        tags.append([*source_tags[source_index], f"extra {extra_word}"])
    model, seconds = time_call(Annotator(features, tagger).fit, images, tags)
    model.predict(images[:3000])
    return seconds, get_peak_memory_gb()


def benchmark_memory(report, _):
    pipelines = ("cpam", "svia"), ("rich", "kernel")
    for (n_images, n_words), pipeline in itertools.product(LARGE_DATASET_SIZES, pipelines):
        with ProcessPoolExecutor(1, get_context("spawn")) as executor:
            future = executor.submit(measure_large_fit, *pipeline, n_images, n_words)
            seconds, peak_gb = future.result()
        name = f"{' + '.join(pipeline)}, {n_images:,} images, {n_words:,} words"
        report.record(f"{name}: peak memory ({seconds:.0f} s)", peak_gb, " GB", maximum=4)


def benchmark_dinov2(report, _):
    train_paths, train_tags, test_paths, test_tags = load_corel5k_split()
    print("Corel5k, dinov2 + kernel")
    X, seconds = time_call(annotate.DINOv2().fit_transform, train_paths + test_paths)
    X_train, X_test = np.split(X, [len(train_paths)])
    predictions = [
        KernelTagger(random_state=seed).fit(X_train, train_tags).predict(X_test) for seed in SEEDS
    ]
    record_scores(report, test_tags, predictions, f1=54, micro_f1=60)
    report.record("feature extraction time per image", 1e3 * seconds / len(X), " ms")


# "memory" is first, because a child process inherits its parent's peak memory.
SECTIONS = {
    "memory": benchmark_memory,
    "corel5k": benchmark_corel5k,
    "peers": benchmark_peers,
    "decoding": benchmark_decoding,
    "startup": benchmark_startup,
    "dinov2": benchmark_dinov2,
}

if __name__ == "__main__":
    run_sections(create_parser(__doc__), SECTIONS, optional={"dinov2"})
