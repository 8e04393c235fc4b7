"""Support vector based image annotation (thesis chapter 4)."""

from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse
from scipy.special import log_softmax, softmax
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_integer, check_real
from thesis_ml.annotate._distances import DistanceCalculator, estimate_median_distance
from thesis_ml.annotate._taggers.bandwidth_selection import (
    RELATIVE_BANDWIDTHS,
    Split,
    compute_mean_f1,
    generate_splits,
    select_candidate,
)
from thesis_ml.annotate._taggers.base import MAX_HELD_OUT_WORDS, Tagger
from thesis_ml.annotate._taggers.decoding import (
    compute_log_correlations,
    compute_word_correlations,
    decode_greedily,
)
from thesis_ml.annotate._taggers.spheres import compute_log_kernel_sums, fit_spheres
from thesis_ml.annotate._validation import Tags, check_attribute_shapes, check_given_tags
from thesis_ml.svdd import SVDD

type PerWordValues = float | Mapping[str, float] | ArrayLike


class SVIA(Tagger):
    """One SVDD density model per word; words are selected greedily by Bayes's rule.

    Parameters
    ----------
    h : {"f1", "nearest-sphere"}, float, dict or array-like, default="f1"
        The bandwidth of the kernel exp(-d / h): a rule, one number, or one for each word, by name
        or in sorted order. "f1" maximizes per-word F1 plus micro-F1 on held-out training images.
        "nearest-sphere" is the published rule, which selects a far too large bandwidth.
    correlation_weight : float, default=0.3
        The exponent of the word correlations in Eq. 4.12. As published it is 1; 0 ignores them.
    smoothing : float, default=1.0
        The pseudo-count added to each word in Eq. 4.7. As published it is 0, so two words that
        never co-occur in training exclude each other.
    word_weights : float, dict or array-like, default=1.0
        Factors on the priors of Eq. 4.13. A word missing from a dict has the factor 1.
    nu : float in [0, 1], default=0.0
        The maximum fraction of a word's images outside its sphere. At 1 the multipliers are
        uniform, which gives the Parzen estimator.
    solver : {"smo", "one-variable"}, default="smo"
        Sequential minimal optimization, or the solver of thesis section 3.3 as published.
    metric : {"auto", "cpam", "sqeuclidean"}, default="auto"
        `cpam_distances` or squared Euclidean distance. "auto" is "cpam" for non-negative features.
    random_state : int, Generator or RandomState, optional
        Seeds the choice of held-out images, and the solver.

    Attributes
    ----------
    words_ : list of str
        The vocabulary, sorted.
    h_, word_weights_ : ndarray of shape (vocabulary_size,)
        The bandwidth and the weight of each word.
    median_distance_ : float
        The median distance between training images: the natural unit for `h`.
    tried_h_, tried_scores_ : ndarray
        The bandwidths that the rule compared, and their scores. Empty if `h` is numeric.
    beta_ : ndarray
        The Lagrange multipliers of all spheres, concatenated by word. See `multipliers`.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Sections 4.3, 4.4.

    Examples
    --------
    >>> tags = [["night"], ["night", "moon"], ["day"], ["day", "sun"]]
    >>> model = SVIA(h=0.1).fit([[0], [1], [8], [20]], tags)
    >>> model.predict([[18]], n_words=2)
    [['day', 'sun']]
    >>> model.explain([18], "day")["row"].tolist()
    [3, 2]
    """

    def __init__(
        self,
        h: str | PerWordValues = "f1",
        correlation_weight: float = 0.3,
        smoothing: float = 1.0,
        word_weights: PerWordValues = 1.0,
        nu: float = 0.0,
        solver: str = "smo",
        metric: str = "auto",
        random_state: Seed = None,
    ) -> None:
        self.h = h
        self.correlation_weight = correlation_weight
        self.smoothing = smoothing
        self.word_weights = word_weights
        self.nu = nu
        self.solver = solver
        self.metric = metric
        self.random_state = random_state

    @classmethod
    def as_published(cls, **params: Any) -> Self:
        """Create the thesis's configuration, with every repair disabled.

        Parameters
        ----------
        **params
            Constructor parameters that override the published values.

        Returns
        -------
        SVIA
            An unfitted estimator.

        Examples
        --------
        >>> SVIA.as_published(h="f1")
        SVIA(correlation_weight=1.0, smoothing=0.0, solver='one-variable')
        """
        return cls("nearest-sphere", 1.0, 0.0, solver="one-variable").set_params(**params)

    def _fit(self, X: np.ndarray) -> None:
        check_real("correlation_weight", self.correlation_weight, 0, 100)
        check_real("smoothing", self.smoothing, 0, 1e9)
        check_real("nu", self.nu, 0, 1)
        check_choice("solver", self.solver, ("smo", "one-variable"))
        self.word_weights_ = self._broadcast_to_words("word_weights", self.word_weights, 1.0)
        self.features_, self.median_distance_ = X.copy(), estimate_median_distance(X, self.metric_)
        rng = make_rng(self.random_state)
        self.tried_h_ = self.tried_scores_ = np.empty(0)
        self.held_out_rows_, self.held_out_words_ = np.empty(0, int), np.empty((0, 0), np.int16)
        h = self._select_bandwidth(self.h, rng) if isinstance(self.h, str) else self.h
        self.h_ = self._broadcast_to_words("h", h)
        self._build_caches()
        svdd = self._make_svdd(rng)
        (self.beta_,), _ = fit_spheres(X, self._labels_csc, self.metric_, self.h_[None], svdd)

    def _broadcast_to_words(
        self, name: str, value: PerWordValues, default: float | None = None
    ) -> np.ndarray:
        """Validate the parameter `name`, and return one positive float per word."""
        if isinstance(value, Mapping):
            for word in value:
                self.word_number(word)
            if default is None and (missing := sorted(set(self.words_) - set(value))):
                raise ValueError(f"{name} has no value for the word {missing[0]!r}.")
            value = np.array([value.get(word, default) for word in self.words_])
        values = np.asarray(value)
        is_broadcastable = values.shape in ((), (len(self.words_),)) and values.dtype.kind in "iuf"
        if not is_broadcastable or not np.all((values >= 1e-20) & (values <= 1e30)):
            raise ValueError(
                f"{name} must be a positive number, or one for each of the {len(self.words_)} "
                f"words; got {value!r:.80}."
            )
        return np.full(len(self.words_), values, float)

    def _make_svdd(self, rng: np.random.Generator) -> SVDD:
        bound = {"nu": self.nu} if self.nu else {"C": 1.0}
        svdd = SVDD(kernel="precomputed", solver=self.solver, sum_constraint="ratio")
        return svdd.set_params(random_state=rng, **bound)

    def _select_bandwidth(self, rule: str, rng: np.random.Generator) -> float:
        """Return the best bandwidth under `rule`, and store the scores and held-out predictions."""
        check_choice("rule for h", rule, RELATIVE_BANDWIDTHS)
        self.tried_h_ = self.median_distance_ * RELATIVE_BANDWIDTHS[rule]
        labels = self._build_label_matrix().tocsr()
        splits = list(generate_splits(rule, len(self.features_), rng))
        results = [self._predict_held_out(labels, split, rng) for split in splits]
        predicted, nearest = (np.concatenate(folds, axis=1) for folds in zip(*results, strict=True))
        self.held_out_rows_ = np.concatenate([held_out for _, held_out in splits])
        is_true = labels[self.held_out_rows_].toarray() > 0
        if rule == "nearest-sphere":
            self.tried_scores_ = is_true[np.arange(len(is_true)), nearest].mean(axis=1)
        else:
            # Five words for Corel's 3.4 tags per image, and one word for one tag.
            n_words = min(round(1.4 * labels.nnz / labels.shape[0]), max(len(self.words_) // 2, 1))
            self.tried_scores_ = np.array(
                [compute_mean_f1(indices[:, :n_words], is_true) for indices in predicted]
            )
        best_index = select_candidate(rule, self.tried_scores_)
        self.held_out_words_ = predicted[best_index].astype(np.int16)
        return float(self.tried_h_[best_index])

    def _predict_held_out(
        self, all_labels: sparse.csr_array, split: Split, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return, for each of `tried_h_`, the predicted word indices and the nearest spheres."""
        train, held_out = split
        X, labels = self.features_[train], all_labels[train].tocsc()
        bandwidths = np.repeat(self.tried_h_[:, None], len(self.words_), axis=1)
        betas, center_norms = fit_spheres(X, labels, self.metric_, bandwidths, self._make_svdd(rng))
        distances = DistanceCalculator(X, self.metric_).compute_distances(self.features_[held_out])
        distances = np.ascontiguousarray(distances)
        log_correlations = compute_log_correlations(labels, self.smoothing, self.correlation_weight)
        word_counts = np.diff(labels.indptr)
        log_priors = np.log(np.maximum(word_counts, 1) * self.word_weights_)
        n_words = min(MAX_HELD_OUT_WORDS, len(self.words_))
        given: list[list[int]] = [[]] * len(held_out)
        predicted, nearest = [], []
        for h, beta, squared_norms in zip(bandwidths, betas, center_norms, strict=True):
            log_sums = compute_log_kernel_sums(distances, labels, beta, h)
            # Eq. 3.5 without the constant K(x, x) = 1.
            center_distances = np.where(word_counts, squared_norms - 2 * np.exp(log_sums), np.inf)
            nearest.append(center_distances.argmin(axis=1))
            scores = log_sums + log_priors
            predicted.append(decode_greedily(scores, log_correlations, n_words, given))
        return np.array(predicted), np.array(nearest)

    def _build_caches(self) -> None:
        super()._build_caches()
        self._labels_csc = self._build_label_matrix()
        self._log_correlations = compute_log_correlations(
            self._labels_csc, self.smoothing, self.correlation_weight
        )

    def _finalize_load(self) -> None:
        shape = (len(self.words_),)
        check_attribute_shapes(self, h_=shape, word_weights_=shape, beta_=self.word_images_.shape)
        super()._finalize_load()

    def _compute_scores(self, distances: np.ndarray) -> np.ndarray:
        return self.word_scores(distances)

    def _select_words(self, scores: np.ndarray, n_words: int, given: list[list[int]]) -> np.ndarray:
        return decode_greedily(scores, self._log_correlations, n_words, given)

    def _compute_contributions(
        self, distances: np.ndarray, word_index: int
    ) -> tuple[np.ndarray, np.ndarray]:
        entries = self._get_word_slice(word_index)
        is_support = self.beta_[entries] > 0
        indices, beta = self.word_images_[entries][is_support], self.beta_[entries][is_support]
        return indices, softmax(np.log(beta) - distances[indices] / self.h_[word_index])

    def word_scores(
        self,
        distances: ArrayLike,
        h: PerWordValues | None = None,
        word_weights: PerWordValues | None = None,
    ) -> np.ndarray:
        """Compute the log posterior of each word (Eq. 4.9) from precomputed distances.

        Parameters
        ----------
        distances : array-like of shape (n_images, n_stored_images)
            The output of the method `distances`.
        h, word_weights : float, dict or array-like, optional
            Values to use in place of ``h_`` and ``word_weights_``. The multipliers are not
            refitted, so a search over these values is fast.

        Returns
        -------
        ndarray of shape (n_images, vocabulary_size)
            log p(word | image), which `decode` converts to words.

        Examples
        --------
        >>> model = SVIA(h=1.0).fit([[0], [9]], [["night"], ["day"]])
        >>> np.exp(model.word_scores([[0.5, 0.5]], word_weights={"day": 3})).round(2)
        array([[0.75, 0.25]])
        """
        check_is_fitted(self)
        distances = np.asarray(distances, np.float32)
        _check_column_count("distances", distances, len(self.features_))
        bandwidths = self.h_ if h is None else self._broadcast_to_words("h", h)
        weights = self.word_weights_
        if word_weights is not None:
            weights = self._broadcast_to_words("word_weights", word_weights, 1.0)
        log_sums = compute_log_kernel_sums(distances, self._labels_csc, self.beta_, bandwidths)
        # The prior of Eq. 4.13 up to a constant, and the factor 1 / h of Eq. 4.6.
        log_factors = np.log(np.diff(self.word_starts_) * weights / bandwidths)
        return log_softmax(log_sums + log_factors, axis=1)

    def decode(
        self, word_scores: ArrayLike, n_words: int = 5, given: Tags | None = None
    ) -> list[list[str]]:
        """Select words greedily by Eq. 4.12, as `predict` does.

        Parameters
        ----------
        word_scores : array-like of shape (n_images, vocabulary_size)
            The output of the method `word_scores`.
        n_words : int, default=5
            The number of words per image, limited by the vocabulary size.
        given : list of lists of str, optional
            The known words of each image, on which the selection is conditioned.

        Returns
        -------
        list of lists of str
            The `given` words of each image, then the others in order of selection.

        Examples
        --------
        >>> model = SVIA(h=1.0).fit([[0], [9]], [["night"], ["day"]])
        >>> model.decode(model.word_scores(model.distances([[7]])), n_words=1)
        [['day']]
        """
        check_is_fitted(self)
        check_integer("n_words", n_words)
        scores = np.array(word_scores, float)
        _check_column_count("word_scores", scores, len(self.words_))
        return self._complete_tags(scores, n_words, check_given_tags(given, len(scores)))

    def multipliers(self, word: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the Lagrange multipliers of one word's sphere.

        Parameters
        ----------
        word : str
            A word of ``words_``.

        Returns
        -------
        rows : ndarray of int
            The indices of the training images tagged with `word`.
        beta : ndarray of float
            Their multipliers β of Eq. 4.6, which are positive for the support vectors.

        Examples
        --------
        >>> rows, beta = SVIA(h=1.0).fit([[0], [8], [9]], [["a"], ["b"], ["b"]]).multipliers("b")
        >>> rows.tolist(), beta.round(2).tolist()
        ([1, 2], [0.5, 0.5])
        """
        entries = self._get_word_slice(self.word_number(word))
        return self.training_rows_[self.word_images_[entries]], self.beta_[entries]

    def correlations(self) -> np.ndarray:
        """Compute the word-to-word correlations of Eq. 4.7, without smoothing.

        Returns
        -------
        ndarray of shape (vocabulary_size, vocabulary_size)
            p(v | w) in row v and column w.

        Examples
        --------
        >>> SVIA(h=1.0).fit([[0], [9]], [["day"], ["day", "sun"]]).correlations().tolist()
        [[1.0, 1.0], [0.5, 1.0]]
        """
        check_is_fitted(self)
        return compute_word_correlations(self._labels_csc)


def _check_column_count(name: str, array: np.ndarray, n_columns: int) -> None:
    if array.shape[1:] != (n_columns,):
        raise ValueError(f"{name} has shape {array.shape}; expected (n_images, {n_columns}).")
