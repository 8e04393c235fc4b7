"""The base class of the taggers: vocabulary, validation, prediction and explanation.

Tags are stored as the index arrays of a CSC label matrix of shape (n_images, vocabulary_size):
``word_images_[word_starts_[w] : word_starts_[w + 1]]`` are the images with word ``w``. These image
indices count only tagged images; ``training_rows_`` maps them to the rows passed to `fit`.
"""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse
from sklearn.base import BaseEstimator
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.estimators import restore_on_error
from thesis_ml._core.validation import check_integer
from thesis_ml.annotate._distances import DistanceCalculator, check_features, resolve_metric
from thesis_ml.annotate._metrics import AnnotationScores, annotation_scores, build_rank_matrix
from thesis_ml.annotate._validation import (
    Tags,
    check_attribute_shapes,
    check_given_tags,
    check_training_tags,
)

MAX_HELD_OUT_WORDS = 15
_ELEMENTS_PER_BATCH = 2**23


def generate_row_batches(n_rows: int, n_columns: int) -> Iterator[slice]:
    """Yield at least one slice of rows, each covering about `_ELEMENTS_PER_BATCH` elements."""
    return gen_batches(max(n_rows, 1), max(_ELEMENTS_PER_BATCH // n_columns, 64))


def _find_top_k(scores: np.ndarray, k: int) -> np.ndarray:
    """Return the indices of the `k` highest scores along the last axis; ties go to the lowest."""
    return np.argsort(-scores, kind="stable")[..., :k]


class Tagger(BaseEstimator):
    """Base class of the estimators that predict words from feature vectors."""

    metric: str
    training_rows_: np.ndarray
    words_: list[str]
    word_starts_: np.ndarray
    word_images_: np.ndarray
    metric_: str
    n_features_in_: int
    features_: np.ndarray
    held_out_rows_: np.ndarray
    held_out_words_: np.ndarray

    def _fit(self, X: np.ndarray) -> None:
        """Set `features_` and the held-out attributes, and call `_build_caches`."""
        raise NotImplementedError

    def _compute_scores(self, distances: np.ndarray) -> np.ndarray:
        """Return the score of each word, from the `distances` to `features_`."""
        raise NotImplementedError

    def _compute_contributions(
        self, distances: np.ndarray, word_index: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return indices into `features_`, and their contributions to one query's word score."""
        raise NotImplementedError

    def _select_words(self, scores: np.ndarray, n_words: int, given: list[list[int]]) -> np.ndarray:
        """Return the indices of each image's next `n_words` words. May overwrite `scores`."""
        for image_scores, word_indices in zip(scores, given, strict=True):
            image_scores[word_indices] = -np.inf
        return _find_top_k(scores, n_words)

    def _get_reference_indices(self) -> np.ndarray:
        """Return the image index of each row of `features_`."""
        return np.arange(len(self.training_rows_))

    def _build_caches(self) -> None:
        """Build the state that is derived from the fitted attributes, and is not serialized."""
        self._references = DistanceCalculator(self.features_, self.metric_)

    def _finalize_load(self) -> None:
        """Validate the fitted attributes that were loaded from a file, and call `_build_caches`."""
        self._build_label_matrix().check_format(full_check=True)
        check_attribute_shapes(
            self,
            features_=(len(self._get_reference_indices()), self.n_features_in_),
            word_images_=(int(self.word_starts_[-1]),),
        )
        self._build_caches()

    def _build_label_matrix(self) -> sparse.csc_array:
        """Return the indicator matrix of shape (n_images, vocabulary_size)."""
        arrays = np.ones(len(self.word_images_)), self.word_images_, self.word_starts_
        return sparse.csc_array(arrays, shape=(len(self.training_rows_), len(self.words_)))

    def _get_word_slice(self, word_index: int) -> slice:
        return slice(self.word_starts_[word_index], self.word_starts_[word_index + 1])

    def _store_held_out_predictions(self, indices: np.ndarray, scores: np.ndarray) -> None:
        n_words = min(MAX_HELD_OUT_WORDS, len(self.words_))
        given: list[list[int]] = [[]] * len(indices)
        self.held_out_rows_ = indices
        self.held_out_words_ = self._select_words(scores, n_words, given).astype(np.int16)

    def _iterate_score_batches(self, X: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
        check_is_fitted(self)
        for batch in generate_row_batches(len(X), max(len(self.features_), len(self.words_))):
            yield batch, self._compute_scores(self._references.compute_distances(X[batch]))

    def _complete_tags(
        self, scores: np.ndarray, n_words: int, given: list[list[str]]
    ) -> list[list[str]]:
        """Extend each list of `given` to `n_words` words, selected by `scores`."""
        vocabulary = {word: index for index, word in enumerate(self.words_)} if any(given) else {}
        given_indices = [
            [vocabulary[word] for word in words if word in vocabulary] for words in given
        ]
        selections = self._select_words(scores, min(n_words, len(self.words_)), given_indices)
        tags = []
        for words, excluded, selected in zip(
            given, given_indices, selections.tolist(), strict=True
        ):
            n_new = min(max(n_words - len(words), 0), len(self.words_) - len(excluded))
            tags.append(words + [self.words_[index] for index in selected[:n_new]])
        return tags

    def fit(self, X: ArrayLike, tags: Tags) -> Self:
        """Fit the tagger. If an exception is raised, its previous state is kept.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the training images.
        tags : list of lists of str
            The words of each image. Images with no word are skipped.

        Returns
        -------
        estimator
            The fitted tagger.

        Examples
        --------
        >>> from thesis_ml.annotate import KernelTagger
        >>> KernelTagger().fit([[0], [9]], [["night"], ["day", "sun"]]).words_
        ['day', 'night', 'sun']
        """
        X = check_features(X)
        tags = check_training_tags(tags, len(X))
        with restore_on_error(self):
            self.training_rows_ = np.flatnonzero([bool(words) for words in tags])
            self.words_ = sorted(set().union(*tags))
            labels = build_rank_matrix([words for words in tags if words], self.words_).tocsc()
            self.word_starts_ = labels.indptr.astype(int)
            self.word_images_ = labels.indices.astype(int)
            X = X if all(tags) else X[self.training_rows_]
            self.metric_, self.n_features_in_ = resolve_metric(self.metric, X), X.shape[1]
            self._fit(X)
        return self

    def word_number(self, word: str) -> int:
        """Look up a word in the vocabulary.

        Parameters
        ----------
        word : str
            The word. An unknown one raises `ValueError`, with the closest matches.

        Returns
        -------
        int
            The index of `word` in ``words_``.

        Examples
        --------
        >>> from thesis_ml.annotate import KernelTagger
        >>> KernelTagger().fit([[0], [9]], [["night"], ["day"]]).word_number("night")
        1
        """
        check_is_fitted(self)
        if word not in self.words_:
            matches = get_close_matches(str(word).lower(), self.words_, cutoff=0.5)
            hint = f" Closest matches: {', '.join(matches)}." if matches else ""
            raise ValueError(f"word={word!r} is not in the training vocabulary.{hint}")
        return self.words_.index(word)

    def distances(self, X: ArrayLike) -> np.ndarray:
        """Compute the distances to the training images stored in ``features_``.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.

        Returns
        -------
        ndarray of shape (n_images, n_stored_images)
            The distances in the metric ``metric_``.

        Examples
        --------
        >>> from thesis_ml.annotate import SVIA
        >>> SVIA(metric="sqeuclidean").fit([[0], [9]], [["night"], ["day"]]).distances([[7]])
        array([[49.,  4.]], dtype=float32)
        """
        check_is_fitted(self)
        return self._references.compute_distances(check_features(X))

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """Score every word for each image.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.

        Returns
        -------
        ndarray of shape (n_images, vocabulary_size)
            The scores. A higher score means a more probable word.

        Examples
        --------
        >>> from thesis_ml.annotate import NeighbourTagger
        >>> NeighbourTagger().fit([[0], [9]], [["night"], ["day"]]).decision_function([[7]]).round(2)
        array([[1. , 0.5]])
        """
        return np.vstack([scores for _, scores in self._iterate_score_batches(check_features(X))])

    def predict(self, X: ArrayLike, n_words: int = 5, given: Tags | None = None) -> list[list[str]]:
        """Predict the words of each image.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.
        n_words : int, default=5
            The number of words per image, limited by the vocabulary size.
        given : list of lists of str, optional
            The known words of each image. They start its list, and count towards `n_words`.

        Returns
        -------
        list of lists of str
            The words of each image, in rank order.

        Examples
        --------
        >>> from thesis_ml.annotate import KernelTagger
        >>> KernelTagger().fit([[0], [9]], [["night"], ["day"]]).predict([[7]], 2, given=[["sun"]])
        [['sun', 'day']]
        """
        check_integer("n_words", n_words)
        X = check_features(X)
        given = check_given_tags(given, len(X))
        return [
            words
            for batch, scores in self._iterate_score_batches(X)
            for words in self._complete_tags(scores, n_words, given[batch])
        ]

    def score_word(self, X: ArrayLike, word: str) -> np.ndarray:
        """Score one word for each image.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.
        word : str
            A word of ``words_``.

        Returns
        -------
        ndarray of shape (n_images,)
            The column of `decision_function` for `word`.

        Examples
        --------
        >>> from thesis_ml.annotate import NeighbourTagger
        >>> tagger = NeighbourTagger().fit([[0], [9]], [["night"], ["day"]])
        >>> tagger.score_word([[0], [7]], "day").round(2)
        array([0.5, 1. ])
        """
        word_index = self.word_number(word)
        batches = self._iterate_score_batches(check_features(X))
        # Copying the column releases each batch's score matrix.
        return np.concatenate([scores[:, word_index].copy() for _, scores in batches])

    def rank(self, X: ArrayLike, word: str) -> np.ndarray:
        """Sort images by their score for one word.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.
        word : str
            A word of ``words_``.

        Returns
        -------
        ndarray of shape (n_images,)
            The row indices of `X`, in descending order of score.

        Examples
        --------
        >>> from thesis_ml.annotate import KernelTagger
        >>> KernelTagger().fit([[0], [9]], [["night"], ["day"]]).rank([[0], [8], [3]], "day")
        array([1, 2, 0])
        """
        return np.argsort(-self.score_word(X, word), kind="stable")

    def explain(self, x: ArrayLike, word: str, n_images: int = 5) -> pd.DataFrame:
        """List the training images that contribute most to an image's score for one word.

        Parameters
        ----------
        x : array-like of shape (n_features,)
            The features of the query image.
        word : str
            A word of ``words_``.
        n_images : int, default=5
            The maximum number of training images to list.

        Returns
        -------
        DataFrame
            The columns are ``row`` (the index in the training set), ``distance``, and ``share``
            (the fraction of all positive contributions, descending).

        Examples
        --------
        >>> from thesis_ml.annotate import NeighbourTagger
        >>> NeighbourTagger().fit([[0], [9]], [["night"], ["day"]]).explain([9], "day")
           row  distance  share
        0    1       0.0    1.0
        """
        check_integer("n_images", n_images)
        word_index, distances = self.word_number(word), self.distances(np.reshape(x, (1, -1)))[0]
        indices, contributions = self._compute_contributions(distances, word_index)
        is_positive = contributions > 0
        top = _find_top_k(contributions, min(n_images, int(is_positive.sum())))
        rows = self.training_rows_[self._get_reference_indices()[indices[top]]]
        fractions = contributions[top] / (contributions[is_positive].sum() or 1)
        return pd.DataFrame({"row": rows, "distance": distances[indices[top]], "share": fractions})

    def held_out_scores(self, n_words: int = 5) -> AnnotationScores:
        """Estimate the accuracy on new images from the held-out predictions made by `fit`.

        Parameters
        ----------
        n_words : int, default=5
            The number of predicted words per image, at most 15.

        Returns
        -------
        AnnotationScores
            The metrics. They are optimistic if the training set has near-duplicates, and slightly
            so because hyperparameters were selected on the same images.

        Examples
        --------
        >>> from thesis_ml.annotate import NeighbourTagger
        >>> tags = [["night"], ["night"], ["day"], ["day"]]
        >>> NeighbourTagger(1).fit([[1], [2], [8], [9]], tags).held_out_scores(n_words=1).f1
        1.0
        """
        check_is_fitted(self)
        check_integer("n_words", n_words, maximum=MAX_HELD_OUT_WORDS)
        if not len(self.held_out_rows_):
            raise ValueError("No image was held out: held_out_scores requires h to name a rule.")
        vocabulary = np.array(self.words_, object)
        labels = self._build_label_matrix().tocsr()[self.held_out_rows_]
        true_tags = np.split(vocabulary[labels.indices], labels.indptr[1:-1])
        return annotation_scores(true_tags, vocabulary[self.held_out_words_], n_words)
