"""`NeighbourTagger`: the k-nearest-neighbors baseline."""

import math

import numpy as np

from thesis_ml._core.validation import check_integer
from thesis_ml.annotate._taggers.base import Tagger, generate_row_batches

_MAX_HELD_OUT_SAMPLES = 3000


class NeighbourTagger(Tagger):
    """The nearest training images vote for their words, the r-th nearest with weight 1 / r.

    Ties go to the more frequent word.

    Parameters
    ----------
    n_neighbours : int, default=10
        The number of images that vote.
    metric : {"auto", "cpam", "sqeuclidean"}, default="auto"
        `cpam_distances` or squared Euclidean distance. "auto" is "cpam" for non-negative features.

    Attributes
    ----------
    words_ : list of str
        The vocabulary, sorted.
    metric_ : str
        The metric used.
    features_ : ndarray of shape (n_tagged_images, n_features)
        The features of the training images.

    Examples
    --------
    >>> NeighbourTagger().fit([[0], [9]], [["night"], ["day", "sun"]]).predict([[7]], n_words=2)
    [['day', 'sun']]
    """

    def __init__(self, n_neighbours: int = 10, metric: str = "auto") -> None:
        self.n_neighbours = n_neighbours
        self.metric = metric

    def _fit(self, X: np.ndarray) -> None:
        check_integer("n_neighbours", self.n_neighbours)
        self.features_ = X.copy()
        self._build_caches()
        held_out = np.arange(0, len(X), math.ceil(len(X) / _MAX_HELD_OUT_SAMPLES))
        scores = []
        for batch in generate_row_batches(len(held_out), len(X)):
            distances = self._references.compute_distances(X[held_out[batch]])
            # Leave-one-out: an image is not its own neighbor.
            distances[np.arange(len(distances)), held_out[batch]] = np.inf
            scores.append(self._compute_scores(distances))
        self._store_held_out_predictions(held_out, np.vstack(scores))

    def _build_caches(self) -> None:
        super()._build_caches()
        self._labels_csr = self._build_label_matrix().tocsr()

    def _find_neighbors(self, distances: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the indices and weights of one query's neighbors; ties go to the lowest index."""
        k = min(self.n_neighbours, len(distances))
        radius = np.partition(distances, k - 1)[k - 1]
        candidates = np.flatnonzero((distances <= radius) & (distances < np.inf))
        neighbors = candidates[np.argsort(distances[candidates], kind="stable")[:k]]
        return neighbors, 1 / np.arange(1, len(neighbors) + 1)

    def _compute_scores(self, distances: np.ndarray) -> np.ndarray:
        indptr, word_indices = self._labels_csr.indptr, self._labels_csr.indices
        tie_breakers = 1e-6 * np.diff(self.word_starts_) / len(self.features_)
        scores = np.tile(tie_breakers, (len(distances), 1))
        for query_distances, votes in zip(distances, scores, strict=True):
            for neighbor, weight in zip(*self._find_neighbors(query_distances), strict=True):
                votes[word_indices[indptr[neighbor] : indptr[neighbor + 1]]] += weight
        return scores

    def _compute_contributions(
        self, distances: np.ndarray, word_index: int
    ) -> tuple[np.ndarray, np.ndarray]:
        neighbors, weights = self._find_neighbors(distances)
        has_word = np.isin(neighbors, self.word_images_[self._get_word_slice(word_index)])
        return neighbors, weights * has_word
