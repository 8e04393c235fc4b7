"""`KernelTagger`: calibrated kernel ridge regression, the default tagger."""

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer, check_real
from thesis_ml.annotate._distances import (
    compute_kernel,
    compute_pairwise_distances,
    estimate_median_distance,
)
from thesis_ml.annotate._taggers.base import Tagger
from thesis_ml.annotate._taggers.calibration import compute_probabilities, fit_calibration
from thesis_ml.annotate._taggers.kernel_ridge import (
    BatchInvariantMatmul,
    solve_exact_ridge,
    solve_nystroem_ridge,
)
from thesis_ml.annotate._validation import check_attribute_shapes

# In units of the median distance. Below `_MIN_TUNING_SAMPLES`, the first is used.
_RELATIVE_BANDWIDTHS = (0.5, 1.0, 0.25, 0.125)
_MIN_TUNING_SAMPLES = 50
_MAX_TUNING_SAMPLES = 1500
_MAX_CENTERS = 15_000
_MAX_HELD_OUT_SAMPLES = 3000
# Below about this probability, predicting a rare word loses more precision than it gains recall.
_BREAK_EVEN_PROBABILITY = 0.1


class KernelTagger(Tagger):
    """Kernel ridge regression of every word, calibrated on leave-one-out predictions.

    Unlike `SVIA`, it also learns from negative examples: the images without a word.

    Parameters
    ----------
    h : "auto" or float, default="auto"
        The bandwidth of the kernel exp(-d / h). "auto" minimizes the leave-one-out squared error.
    ridge : float, default=0.05
        The regularization strength.
    rare_words : float, default=1.0
        The weight of inverse word frequency in `predict`. 0 selects the most probable words, which
        is best for micro-F1; larger values raise per-word recall.
    metric : {"auto", "cpam", "sqeuclidean"}, default="auto"
        `cpam_distances` or squared Euclidean distance. "auto" is "cpam" for non-negative features.
    max_centres : int, default=6000
        The maximum number of basis functions. A larger training set is fitted in full, with the
        Nyström approximation. Memory grows with the square of this number.
    random_state : int, Generator or RandomState, optional
        Seeds the choice of centers, and of the 1,500 images on which bandwidths are compared.

    Attributes
    ----------
    words_ : list of str
        The vocabulary, sorted.
    h_ : float
        The bandwidth used.
    metric_ : str
        The metric used.
    features_ : ndarray of shape (n_centers, n_features)
        The features of the images that are centers of basis functions.
    coefficients_ : ndarray of shape (n_centers, vocabulary_size)
        The dual coefficients.

    Examples
    --------
    >>> tags = [["night"], ["night", "moon"], ["day"], ["day", "sun"]]
    >>> KernelTagger().fit([[0], [1], [8], [20]], tags).predict([[18]], n_words=2)
    [['sun', 'day']]
    """

    def __init__(
        self,
        h: str | float = "auto",
        ridge: float = 0.05,
        rare_words: float = 1.0,
        metric: str = "auto",
        max_centres: int = 6000,
        random_state: Seed = None,
    ) -> None:
        self.h = h
        self.ridge = ridge
        self.rare_words = rare_words
        self.metric = metric
        self.max_centres = max_centres
        self.random_state = random_state

    def _fit(self, X: np.ndarray) -> None:
        if self.h != "auto":
            check_real("h", self.h, 1e-30, 1e30, alternatives=["auto"])
        check_real("ridge", self.ridge, 1e-3, 1e6)
        check_real("rare_words", self.rare_words, 0, 1000)
        check_integer("max_centres", self.max_centres, maximum=_MAX_CENTERS)
        rng, labels = make_rng(self.random_state), self._build_label_matrix().tocsr()
        self.centres_ = self._sample_centers(rng)
        self.features_ = X[self.centres_]
        self._build_caches()
        frequencies = self._word_frequencies
        self.h_ = self._select_bandwidth(labels, rng) if self.h == "auto" else float(self.h)
        if len(self.centres_) == len(X):
            held_out = self.centres_
            coefficients, residuals = solve_exact_ridge(
                compute_kernel(self._references.compute_distances(X), self.h_),
                self.ridge,
                labels.toarray() - frequencies,
            )
        else:
            # Prefer images that are not centers, since new images are not centers either.
            order = rng.permutation(len(X))
            order = order[np.argsort(np.isin(order, self.centres_), kind="stable")]
            held_out = order[:_MAX_HELD_OUT_SAMPLES]
            coefficients, residuals = solve_nystroem_ridge(
                X, labels, self.centres_, held_out, self._references, self.h_, self.ridge
            )
        self.coefficients_ = np.ascontiguousarray(coefficients, np.float32)
        self._matmul = BatchInvariantMatmul(self.coefficients_)
        targets = labels[held_out].toarray()
        scores = targets - residuals
        self.calibration_ = fit_calibration(scores, targets > 0, frequencies)
        probabilities = compute_probabilities(scores, frequencies, self.calibration_)
        self._store_held_out_predictions(held_out, probabilities)

    def _sample_centers(self, rng: np.random.Generator) -> np.ndarray:
        """Return at most `max_centres` image indices, giving priority to one image of each word."""
        sort_keys = rng.permutation(len(self.training_rows_)) + 1.0
        sort_keys[self.word_images_[self.word_starts_[:-1]]] = 0
        return np.sort(np.argsort(sort_keys, kind="stable")[: self.max_centres])

    def _select_bandwidth(self, labels: sparse.csr_array, rng: np.random.Generator) -> float:
        """Return the bandwidth with the least leave-one-out squared error on a sample."""
        median_distance = estimate_median_distance(self.features_, self.metric_)
        bandwidths = [median_distance * factor for factor in _RELATIVE_BANDWIDTHS]
        sample = rng.permutation(len(self.centres_))[:_MAX_TUNING_SAMPLES]
        if len(sample) < _MIN_TUNING_SAMPLES:
            return bandwidths[0]
        Y = labels[self.centres_[sample]].toarray() - self._word_frequencies
        distances = compute_pairwise_distances(self.features_[sample], self.metric_)

        def compute_squared_error(h: float) -> float:
            _, residuals = solve_exact_ridge(compute_kernel(distances, h), self.ridge, Y)
            return np.sum(residuals**2)

        return min(bandwidths, key=compute_squared_error)

    def _build_caches(self) -> None:
        super()._build_caches()
        self._word_frequencies = np.diff(self.word_starts_) / len(self.training_rows_)

    def _finalize_load(self) -> None:
        check_attribute_shapes(
            self, coefficients_=(len(self.features_), len(self.words_)), calibration_=(3,)
        )
        super()._finalize_load()
        self._matmul = BatchInvariantMatmul(self.coefficients_)

    def _compute_scores(self, distances: np.ndarray) -> np.ndarray:
        frequencies = self._word_frequencies
        scores = self._matmul.multiply(compute_kernel(distances, self.h_, np.float32)) + frequencies
        return compute_probabilities(scores, frequencies, self.calibration_)

    def _select_words(self, scores: np.ndarray, n_words: int, given: list[list[int]]) -> np.ndarray:
        # Every correct word adds the same to micro-F1, but adds to per-word F1 in inverse
        # proportion to its frequency.
        weights = self.rare_words * self._word_frequencies.mean() / self._word_frequencies
        gains = scores + weights * np.maximum(scores - _BREAK_EVEN_PROBABILITY, 0)
        return super()._select_words(gains, n_words, given)

    def _get_reference_indices(self) -> np.ndarray:
        return self.centres_

    def _compute_contributions(
        self, distances: np.ndarray, word_index: int
    ) -> tuple[np.ndarray, np.ndarray]:
        has_word = np.isin(self.centres_, self.word_images_[self._get_word_slice(word_index)])
        indices = np.flatnonzero(has_word)
        kernel_values = compute_kernel(distances[indices], self.h_)
        return indices, kernel_values * self.coefficients_[indices, word_index]

    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """Estimate the probability that each word is among each image's tags.

        Parameters
        ----------
        X : array-like of shape (n_images, n_features)
            The features of the query images.

        Returns
        -------
        ndarray of shape (n_images, vocabulary_size)
            The probabilities. A row need not sum to 1.

        Examples
        --------
        >>> KernelTagger().fit([[0], [9]], [["night"], ["day"]]).predict_proba([[9]]) > 0.5
        array([[ True, False]])
        """
        return self.decision_function(X)
