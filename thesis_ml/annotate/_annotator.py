"""`Annotator`: a pipeline of a feature extractor and a tagger."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone
from sklearn.utils import gen_batches
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.random import Seed
from thesis_ml._core.serialization import ArchiveFormat
from thesis_ml._core.validation import check_choice, check_integer
from thesis_ml.annotate._features.base import FeatureExtractor, check_images
from thesis_ml.annotate._features.cpam import CPAM
from thesis_ml.annotate._features.dinov2 import DINOv2
from thesis_ml.annotate._features.rich import RichFeatures
from thesis_ml.annotate._metrics import AnnotationScores
from thesis_ml.annotate._taggers.base import Tagger
from thesis_ml.annotate._taggers.kernel import KernelTagger
from thesis_ml.annotate._taggers.nearest_neighbors import NeighbourTagger
from thesis_ml.annotate._taggers.svia import SVIA
from thesis_ml.annotate._validation import Tags, check_given_tags, check_training_tags
from thesis_ml.io.images import ImageLike
from thesis_ml.io.writing import write_atomically

_STEP_CLASSES: dict[str, Mapping[str, type]] = {
    "features": {"rich": RichFeatures, "cpam": CPAM, "dinov2": DINOv2},
    "tagger": {"kernel": KernelTagger, "svia": SVIA, "neighbours": NeighbourTagger},
}
_FORMAT = ArchiveFormat("annotator", version=1)
_IMAGES_PER_BATCH = 20_000


class Annotator(BaseEstimator):
    """Learn from tagged images, and predict tags for new ones.

    Images are paths or arrays, of any size. The prediction for an image does not depend on the
    rest of its batch. Unreadable files are skipped, and listed in an `UnreadableImageWarning`.

    Parameters
    ----------
    features : {"rich", "cpam", "dinov2"} or estimator, default="rich"
        `RichFeatures`; the thesis's `CPAM`; or `DINOv2`, which is far more accurate, but is a
        hundred times slower and requires the ``dinov2`` extra.
    tagger : {"kernel", "svia", "neighbours"} or estimator, default="kernel"
        `KernelTagger`, the thesis's `SVIA`, or `NeighbourTagger`.
    random_state : int, Generator or RandomState, default=0
        Seeds `features` and `tagger`, unless their own `random_state` is set.

    Attributes
    ----------
    features_, tagger_ : estimator
        The fitted feature extractor and tagger.
    words_ : list of str
        The vocabulary, sorted.
    image_names_ : list of str
        ``DIRECTORY/FILE`` for each training image; empty for an array.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Chapter 4.

    Examples
    --------
    >>> red, blue = np.full((2, 32, 32, 3), [[[[200, 0, 0]]], [[[0, 0, 200]]]])
    >>> annotator = Annotator().fit([red, blue], [["red"], ["blue"]])
    >>> annotator.predict([blue, red + 3], n_words=1)
    [['blue'], ['red']]
    """

    def __init__(
        self,
        features: str | FeatureExtractor = "rich",
        tagger: str | Tagger = "kernel",
        random_state: Seed = 0,
    ) -> None:
        self.features = features
        self.tagger = tagger
        self.random_state = random_state

    def _make_step(self, step_name: str) -> Any:
        """Return an unfitted, seeded estimator for the parameter `step_name`."""
        value, classes = getattr(self, step_name), _STEP_CLASSES[step_name]
        if not isinstance(value, tuple(classes.values())):
            check_choice(step_name, value, classes)
        estimator = classes[value]() if isinstance(value, str) else clone(value)
        if estimator.get_params().get("random_state", 0) is None:
            estimator.set_params(random_state=self.random_state)
        return estimator

    def fit(self, images: Iterable[ImageLike], tags: Tags, progress: bool = False) -> Self:
        """Fit the feature extractor, then the tagger.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The training images.
        tags : list of lists of str
            The words of each image. Images with no word are skipped.
        progress : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        Annotator
            The fitted estimator.

        Examples
        --------
        >>> Annotator().fit([np.zeros((8, 8)), np.ones((8, 8))], [["night"], ["day"]]).words_
        ['day', 'night']
        """
        extractor, tagger = map(self._make_step, _STEP_CLASSES)
        if tagger.metric == "auto":
            tagger.set_params(metric=extractor.metric)
        images = check_images(images)
        tags = check_training_tags(tags, len(images))
        indices = np.flatnonzero([bool(words) for words in tags])
        tagged_images = [images[index] for index in indices.tolist()]
        X = extractor.fit(tagged_images).transform(tagged_images, progress)
        X, indices = _drop_unreadable_rows(X, indices)
        tagger.fit(X, [tags[index] for index in indices])
        tagger.training_rows_ = indices
        self.features_, self.tagger_ = extractor, tagger
        self.image_names_ = [
            "/".join(Path(image).parts[-2:]) if isinstance(image, str | os.PathLike) else ""
            for image in images
        ]
        return self

    @property
    def words_(self) -> list[str]:
        """The vocabulary, sorted."""
        return self.tagger_.words_

    def _iterate_feature_batches(
        self, images: Iterable[ImageLike], progress: bool
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield the features and the indices of the readable images, in at least one batch."""
        check_is_fitted(self)
        images = check_images(images)
        for batch in gen_batches(max(len(images), 1), _IMAGES_PER_BATCH):
            X = self.features_.transform(images[batch], progress)
            yield _drop_unreadable_rows(X, batch.start + np.arange(len(X)))

    def predict(
        self,
        images: Iterable[ImageLike],
        n_words: int = 5,
        given: Tags | None = None,
        progress: bool = False,
    ) -> list[list[str]]:
        """Predict the words of each image.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The images to tag.
        n_words : int, default=5
            The number of words per image, limited by the vocabulary size.
        given : list of lists of str, optional
            The known words of each image. They start its list and count towards `n_words`; `SVIA`
            also conditions on them.
        progress : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        list of lists of str
            The words of each image, in rank order. An unreadable file gets only its `given` words.

        Examples
        --------
        >>> images = [np.zeros((8, 8)), np.ones((8, 8))]
        >>> annotator = Annotator().fit(images, [["night"], ["day"]])
        >>> annotator.predict(images, n_words=2, given=[["moon"], ["sun"]])
        [['moon', 'night'], ['sun', 'day']]
        """
        check_integer("n_words", n_words)
        images = check_images(images)
        tags = check_given_tags(given, len(images))
        for X, indices in self._iterate_feature_batches(images, progress):
            predictions = self.tagger_.predict(X, n_words, [tags[index] for index in indices])
            for index, words in zip(indices, predictions, strict=True):
                tags[index] = words
        return tags

    def rank(self, images: Iterable[ImageLike], word: str, progress: bool = False) -> np.ndarray:
        """Sort images by their score for one word.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The images to search.
        word : str
            A word of ``words_``.
        progress : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of int
            The indices of the readable images, in descending order of score.

        Examples
        --------
        >>> images = [np.zeros((8, 8)), np.ones((8, 8))]
        >>> Annotator().fit(images, [["night"], ["day"]]).rank(images, "day").tolist()
        [1, 0]
        """
        check_is_fitted(self)
        # Reject an unknown word before reading any image.
        self.tagger_.word_number(word)
        indices, scores = [], []
        for X, batch_indices in self._iterate_feature_batches(images, progress):
            indices.append(batch_indices)
            scores.append(self.tagger_.score_word(X, word))
        return np.concatenate(indices)[np.argsort(-np.concatenate(scores), kind="stable")]

    def explain(self, image: ImageLike, word: str, n_images: int = 5) -> pd.DataFrame:
        """List the training images that contribute most to an image's score for one word.

        Parameters
        ----------
        image : path, array or PIL image
            The image to explain.
        word : str
            A word of ``words_``.
        n_images : int, default=5
            The maximum number of training images to list.

        Returns
        -------
        DataFrame
            The columns are ``row`` (the index in the training set), ``distance``, ``share`` (the
            fraction of all positive contributions, descending) and ``name``.

        Examples
        --------
        >>> images = [np.zeros((8, 8)), np.ones((8, 8))]
        >>> Annotator().fit(images, [["night"], ["day"]]).explain(images[1], "day")["row"].tolist()
        [1]
        """
        check_is_fitted(self)
        table = self.tagger_.explain(self.features_.describe(image), word, n_images)
        return table.assign(name=[self.image_names_[row] for row in table["row"]])

    def held_out_scores(self, n_words: int = 5) -> AnnotationScores:
        """Estimate the accuracy on new images from the held-out predictions made by `fit`.

        Parameters
        ----------
        n_words : int, default=5
            The number of predicted words per image, at most 15.

        Returns
        -------
        AnnotationScores
            The metrics, which are optimistic if the training set has near-duplicates.

        Examples
        --------
        >>> images, tags = [np.zeros((8, 8)), np.ones((8, 8))], [["night"], ["day"]]
        >>> Annotator().fit(images * 3, tags * 3).held_out_scores(n_words=1).f1
        1.0
        """
        check_is_fitted(self)
        return self.tagger_.held_out_scores(n_words)

    def to_bytes(self) -> bytes:
        """Serialize the fitted annotator.

        Returns
        -------
        bytes
            The zip archive that `save` writes.

        Examples
        --------
        >>> annotator = Annotator().fit([np.zeros((8, 8)), np.ones((8, 8))], [["night"], ["day"]])
        >>> annotator.to_bytes()[:2]
        b'PK'
        """
        check_is_fitted(self)
        steps = {"features": self.features_, "tagger": self.tagger_}
        for step_name, estimator in steps.items():
            if type(estimator) not in _STEP_CLASSES[step_name].values():
                raise ValueError(
                    f"{step_name} must be a built-in class to be saved; "
                    f"got {type(estimator).__name__}."
                )
        return _FORMAT.serialize(steps, {"image_names": self.image_names_})

    def save(self, path: str | os.PathLike) -> None:
        """Write the fitted annotator to one file, atomically and without pickle.

        Parameters
        ----------
        path : str or path-like
            The output file. Missing parent directories are created.

        Raises
        ------
        FileExistsError
            If `path` exists, and is neither empty nor a saved annotator.

        Examples
        --------
        >>> import tempfile
        >>> annotator = Annotator().fit([np.zeros((8, 8)), np.ones((8, 8))], [["night"], ["day"]])
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     annotator.save(f"{directory}/sky.annotator")
        """
        output_path = Path(path).expanduser()
        _FORMAT.check_overwrite(output_path)
        content = self.to_bytes()
        output_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(output_path, content)

    @classmethod
    def load(cls, path: str | os.PathLike) -> Self:
        """Read an annotator that this or an earlier version saved. No code in the file is run.

        Parameters
        ----------
        path : str or path-like
            A file written by `save`.

        Returns
        -------
        Annotator
            The fitted estimator.

        Raises
        ------
        ValueError
            If the file is corrupt, or has a newer format version.

        Examples
        --------
        >>> import tempfile
        >>> annotator = Annotator().fit([np.zeros((8, 8)), np.ones((8, 8))], [["night"], ["day"]])
        >>> with tempfile.TemporaryDirectory() as directory:
        ...     annotator.save(f"{directory}/sky.annotator")
        ...     Annotator.load(f"{directory}/sky.annotator").words_
        ['day', 'night']
        """
        allowed_classes = {name: list(classes.values()) for name, classes in _STEP_CLASSES.items()}
        loaded = _FORMAT.load(Path(path).expanduser(), allowed_classes, ["image_names"])
        annotator = cls(clone(loaded["features"]), clone(loaded["tagger"]))
        annotator.features_, annotator.tagger_ = loaded["features"], loaded["tagger"]
        annotator.image_names_ = loaded["image_names"]
        return annotator


def _drop_unreadable_rows(X: np.ndarray, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Remove the NaN rows of `X` and their `indices`, without copying if there are none."""
    is_readable = ~np.isnan(X[:, 0])
    return (X, indices) if is_readable.all() else (X[is_readable], indices[is_readable])
