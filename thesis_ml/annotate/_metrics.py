"""Precision, recall and coverage of predicted tags (thesis Eqs. 4.14 and 4.15)."""

from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd
from scipy import sparse

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.annotate._validation import Tags, check_tags


def build_rank_matrix(tags: Sequence[Sequence[str]], vocabulary: Sequence[str]) -> sparse.csr_array:
    """Return a matrix of shape (n_images, len(vocabulary)) with each tag's 1-based rank."""
    word_indices = {word: index for index, word in enumerate(vocabulary)}
    indices = np.array([word_indices[word] for words in tags for word in words], np.int32)
    ranks = np.array([rank for words in tags for rank in range(1, len(words) + 1)], np.int32)
    indptr = np.cumsum([0, *map(len, tags)])
    return sparse.csr_array((ranks, indices, indptr), shape=(len(tags), len(vocabulary)))


def compute_metrics(
    n_correct: np.ndarray, n_predicted: np.ndarray, n_true: np.ndarray
) -> dict[str, float]:
    """Return all metrics from per-word counts, averaging over the words with ``n_true > 0``."""
    n_true_words = max(int(np.count_nonzero(n_true)), 1)
    n_recalled = int(np.count_nonzero(n_correct))
    precision = float(np.sum(n_correct / np.maximum(n_predicted, 1))) / n_true_words
    recall = float(np.sum(n_correct / np.maximum(n_true, 1))) / n_true_words
    total_correct = float(n_correct.sum())
    total_predicted = float(n_predicted.sum())
    total_true = float(n_true.sum())
    return {
        "precision": precision,
        "recall": recall,
        "f1": 2 * precision * recall / (precision + recall or 1),
        "n_recalled": n_recalled,
        "coverage": n_recalled / n_true_words,
        "micro_precision": total_correct / (total_predicted or 1),
        "micro_recall": total_correct / (total_true or 1),
        "micro_f1": 2 * total_correct / (total_predicted + total_true or 1),
    }


class AnnotationScores:
    """The result of `annotation_scores`. All metrics except `n_recalled` are in [0, 1].

    Parameters
    ----------
    true, predicted : list of lists of str
        The true and the predicted words of each image, as validated by `annotation_scores`.
    n_words : int
        The number of predicted words per image that the attributes count.

    Attributes
    ----------
    precision, recall : float
        Eq. 4.14, averaged over the words in the true tags. A word never predicted has precision 0.
    f1 : float
        The harmonic mean of those two averages, as in the annotation literature. It is not
        scikit-learn's macro F1, which averages the F1 of each word.
    n_recalled : int
        The number of words with nonzero recall.
    coverage : float
        `n_recalled` as a fraction of the words in the true tags (Eq. 4.15).
    micro_precision, micro_recall, micro_f1 : float
        The metrics of counts pooled over all words, which weights words by their frequency.

    Examples
    --------
    >>> scores = annotation_scores([["sea", "sky"]], [["sky"]])
    >>> scores.micro_precision, scores.micro_recall
    (1.0, 0.5)
    """

    precision: float
    recall: float
    f1: float
    n_recalled: int
    coverage: float
    micro_precision: float
    micro_recall: float
    micro_f1: float

    def __init__(self, true: list[list[str]], predicted: list[list[str]], n_words: int) -> None:
        self._vocabulary = sorted({word for words in true + predicted for word in words})
        self._is_true = build_rank_matrix(true, self._vocabulary).astype(bool)
        self._predicted_ranks = build_rank_matrix(predicted, self._vocabulary)
        self._n_words = n_words
        vars(self).update(self.as_dict())

    def _count_tags(self, n_words: int, weights: np.ndarray | None = None) -> list[np.ndarray]:
        """Return the correct, predicted and true count of each word, with `weights` on images."""
        is_predicted = self._predicted_ranks.copy()
        is_predicted.data = is_predicted.data <= n_words
        is_correct = is_predicted.multiply(self._is_true)
        weights = np.ones(is_predicted.shape[0], int) if weights is None else weights
        return [weights @ indicator for indicator in (is_correct, is_predicted, self._is_true)]

    def as_dict(self) -> dict[str, float]:
        """Return all metrics.

        Returns
        -------
        dict of str to float
            The value of each attribute, by name.

        Examples
        --------
        >>> annotation_scores([["sea", "sky"]], [["sky"]]).as_dict()["coverage"]
        0.5
        """
        return compute_metrics(*self._count_tags(self._n_words))

    def per_word(self) -> pd.DataFrame:
        """Compute the metrics of each true or predicted word.

        Returns
        -------
        DataFrame
            Indexed by word, with the columns ``n_true``, ``n_predicted``, ``n_correct``,
            ``precision`` and ``recall``.

        Examples
        --------
        >>> annotation_scores([["sea", "sky"]], [["sky"]]).per_word()["recall"].to_dict()
        {'sea': 0.0, 'sky': 1.0}
        """
        n_correct, n_predicted, n_true = self._count_tags(self._n_words)
        columns = {"n_true": n_true, "n_predicted": n_predicted, "n_correct": n_correct}
        columns["precision"] = n_correct / np.maximum(n_predicted, 1)
        columns["recall"] = n_correct / np.maximum(n_true, 1)
        return pd.DataFrame(columns, index=pd.Index(self._vocabulary, name="word"))

    def curve(self) -> pd.DataFrame:
        """Compute the metrics of the first 1, 2, ... predicted words of each image.

        Returns
        -------
        DataFrame
            One column per metric, indexed by ``n_words`` up to the longest predicted list.

        Examples
        --------
        >>> annotation_scores([["sea", "sky"]], [["sky", "sea"]]).curve()["recall"].to_dict()
        {1: 0.5, 2: 1.0}
        """
        lengths = pd.RangeIndex(1, self._predicted_ranks.data.max(initial=1) + 1, name="n_words")
        rows = [compute_metrics(*self._count_tags(length)) for length in lengths]
        return pd.DataFrame(rows, index=lengths)

    def deviations(self, n_resamples: int = 200, rng: Seed = 0) -> dict[str, float]:
        """Estimate the standard error of each metric by bootstrapping the images.

        Parameters
        ----------
        n_resamples : int, default=200
            The number of bootstrap resamples.
        rng : int, Generator or RandomState, default=0
            Seeds the resampling.

        Returns
        -------
        dict of str to float
            The standard deviation of each metric over the resamples.

        Examples
        --------
        >>> scores = annotation_scores([["sky"]] * 100, [["sky"], ["sea"]] * 50)
        >>> round(scores.deviations()["recall"], 2)
        0.05
        """
        check_integer("n_resamples", n_resamples)
        n_images = self._is_true.shape[0]
        resamples = make_rng(rng).integers(n_images, size=(n_resamples, n_images))
        weights = np.array([np.bincount(indices, minlength=n_images) for indices in resamples])
        resample_counts = zip(*self._count_tags(self._n_words, weights), strict=True)
        return (
            pd.DataFrame([compute_metrics(*counts) for counts in resample_counts]).std().to_dict()
        )

    def __repr__(self) -> str:
        return (
            f"AnnotationScores(precision={self.precision:.3f}, recall={self.recall:.3f}, "
            f"f1={self.f1:.3f}, n_recalled={self.n_recalled}, micro_f1={self.micro_f1:.3f})"
        )


def annotation_scores(
    true_tags: Tags, predicted_tags: Iterable[Sequence[str]], n_words: int | None = None
) -> AnnotationScores:
    """Compute per-word precision, recall, F1 and coverage, and their micro-averages.

    Parameters
    ----------
    true_tags : list of lists of str
        The true words of each image.
    predicted_tags : list of lists of str
        The predicted words of each image, in rank order.
    n_words : int, optional
        Score only the first `n_words` predicted words of each image. To get the thesis's table and
        its curves together, predict 15 words, pass ``n_words=5``, and call ``curve()``.

    Returns
    -------
    AnnotationScores
        The metrics, with methods for per-word results, curves and standard errors.

    References
    ----------
    Sun (2012), Eqs. 4.14 and 4.15.

    Examples
    --------
    >>> scores = annotation_scores([["sea", "sky"], ["sky"]], [["sky", "cat"], ["sky", "sea"]])
    >>> scores
    AnnotationScores(precision=0.500, recall=0.500, f1=0.500, n_recalled=1, micro_f1=0.571)
    >>> scores.curve()["micro_precision"].tolist()
    [1.0, 0.5]
    """
    true = check_tags(true_tags, name="true_tags")
    predicted = check_tags(predicted_tags, len(true), "predicted_tags")
    if not any(true):
        raise ValueError("true_tags must contain at least one word; got none.")
    if n_words is not None:
        check_integer("n_words", n_words)
    return AnnotationScores(true, predicted, n_words or max(map(len, predicted)))
