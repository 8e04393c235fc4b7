"""Greedy selection of words, each conditioned on the previous ones (thesis section 4.4)."""

import numpy as np
from scipy import sparse

# A finite log 0. It dominates any density, but if every word has probability 0, the word with the
# smallest number of zero factors is selected.
_LOG_ZERO = -1e9


def compute_word_correlations(labels: sparse.csc_array, smoothing: float = 0) -> np.ndarray:
    """Return p(v | w) at [v, w] (Eq. 4.7), with `smoothing` pseudo-counts distributed as p(v)."""
    correlations = (labels.T @ labels).astype(np.float32).toarray()
    word_counts = correlations.diagonal().copy()
    correlations += np.float32(smoothing / labels.shape[0]) * word_counts[:, None]
    correlations /= np.maximum(word_counts + np.float32(smoothing), 1)
    return correlations


def compute_log_correlations(
    labels: sparse.csc_array, smoothing: float, weight: float
) -> np.ndarray:
    """Return at [v, w] the term that selecting v adds to the score of w (Eq. 4.12)."""
    values = compute_word_correlations(labels, smoothing)
    with np.errstate(divide="ignore"):
        np.log(values, out=values)
    np.maximum(values, _LOG_ZERO, out=values)
    values *= weight
    return values


def decode_greedily(
    scores: np.ndarray, log_correlations: np.ndarray, n_words: int, given: list[list[int]]
) -> np.ndarray:
    """Return the indices of each image's next `n_words` words. Overwrites `scores`."""
    # Reserve -inf for selected words, so that they rank below words with density 0.
    np.maximum(scores, -1e300, out=scores)
    for image_scores, word_indices in zip(scores, given, strict=True):
        if word_indices:
            image_scores += log_correlations[word_indices].sum(axis=0, dtype=float)
            image_scores[word_indices] = -np.inf
    rows, selected = np.arange(len(scores)), np.empty((len(scores), n_words), int)
    for step in range(n_words):
        best = selected[:, step] = scores.argmax(axis=1)
        scores += log_correlations[best]
        scores[rows, best] = -np.inf
    return selected
