"""Candidate bandwidths, validation splits and scores for SVIA's two bandwidth rules."""

import math
from collections.abc import Iterator

import numpy as np

from thesis_ml.annotate._metrics import compute_metrics

# The indices of the training images and of the held-out images.
type Split = tuple[np.ndarray, np.ndarray]

# The candidates of each rule, in units of the median distance.
RELATIVE_BANDWIDTHS = {
    "f1": 2 ** np.arange(-7.5, -1.9, 0.5),
    "nearest-sphere": 2 ** np.arange(-7.5, 1.1, 0.5),
}
_N_FOLDS = 5
_TARGET_HELD_OUT_SAMPLES = 1500
_MAX_TRAINING_SAMPLES = 8000


def generate_splits(rule: str, n_samples: int, rng: np.random.Generator) -> Iterator[Split]:
    """Yield the thesis's single split, or for "f1" enough folds for `_TARGET_HELD_OUT_SAMPLES`."""
    order = rng.permutation(n_samples)
    if rule == "nearest-sphere":
        # 10% and 5% of the whole collection, of which the training set is 90%.
        n_train, n_held_out = (
            min(math.ceil(n_samples / divisor), _MAX_TRAINING_SAMPLES) for divisor in (9, 18)
        )
        yield order[:n_train], order[-n_held_out:]
        return
    fold_size = min(math.ceil(n_samples / _N_FOLDS), _TARGET_HELD_OUT_SAMPLES)
    for start in range(0, min(n_samples, _TARGET_HELD_OUT_SAMPLES), fold_size):
        fold = slice(start, start + fold_size)
        yield np.delete(order, fold)[:_MAX_TRAINING_SAMPLES], order[fold]


def compute_mean_f1(predicted: np.ndarray, is_true: np.ndarray) -> float:
    """Return the mean of per-word F1 and micro-F1, for a matrix of `predicted` word indices."""
    is_correct = np.take_along_axis(is_true, predicted, axis=1)
    n_correct = np.bincount(predicted[is_correct], minlength=is_true.shape[1])
    n_predicted = np.bincount(predicted.ravel(), minlength=is_true.shape[1])
    metrics = compute_metrics(n_correct, n_predicted, is_true.sum(axis=0))
    return (metrics["f1"] + metrics["micro_f1"]) / 2


def select_candidate(rule: str, scores: np.ndarray) -> int:
    """Return the index of the best candidate; among ties, the middle one."""
    if rule == "f1":
        # F1 is noisy, and drops sharply above the optimum, so use a moving sum of three.
        scores = np.convolve(np.pad(scores, 1, "edge"), np.ones(3), "valid")
    ties = np.flatnonzero(scores == scores.max())
    return int(ties[len(ties) // 2])
