"""Logistic calibration of regression scores, which underestimate the probability of rare words."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, log_expit

# The approximate standard deviation of the score of an absent word.
_SCORE_NOISE = 0.02
# The weights to which a small training set is shrunk. They map a score of 0.5 to about 0.5.
_PRIOR_WEIGHTS = np.array([3.0, 0.0, 2.0])
_MAX_WORDS_PER_IMAGE = 40


def _compute_soft_log(scores: np.ndarray) -> np.ndarray:
    """Return ``log(scores + _SCORE_NOISE)``, extended linearly below 0."""
    return np.log(np.maximum(scores, 0) + _SCORE_NOISE) + np.minimum(scores, 0) / _SCORE_NOISE


def compute_probabilities(
    scores: np.ndarray, word_frequencies: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """Apply a logistic model whose inputs are the log score and the log word frequency."""
    log_scores = _compute_soft_log(scores)
    return expit(weights[0] * log_scores + weights[1] * np.log(word_frequencies) + weights[2])


def fit_calibration(
    scores: np.ndarray, is_true: np.ndarray, word_frequencies: np.ndarray
) -> np.ndarray:
    """Fit the `weights` of `compute_probabilities` to held-out `scores`, by penalized likelihood.

    All words share the three weights, since most have too few images for a separate fit.
    """
    k = min(_MAX_WORDS_PER_IMAGE, scores.shape[1])
    rows, columns = np.nonzero(scores >= np.maximum(np.partition(scores, -k)[:, [-k]], 0))
    log_scores = _compute_soft_log(scores[rows, columns])
    inputs = np.array([log_scores, np.log(word_frequencies)[columns], np.ones(len(rows))])
    signed_inputs = inputs * np.where(is_true[rows, columns], 1, -1)

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        margins, offset = weights @ signed_inputs, weights - _PRIOR_WEIGHTS
        loss = offset @ offset - log_expit(margins).sum()
        return loss, 2 * offset - signed_inputs @ expit(-margins)

    # In a tiny training set, leave-one-out scores are lowest for the true words, so an unbounded
    # slope would become negative.
    bounds = [(1, None), (-1, 0), (None, None)]
    return minimize(compute_loss_and_gradient, _PRIOR_WEIGHTS, jac=True, bounds=bounds, tol=1e-12).x
