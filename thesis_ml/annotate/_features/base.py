"""The base class of the feature extractors: image loading, and handling of unreadable files."""

import os
import warnings
from collections.abc import Callable, Iterable
from typing import Self

import numpy as np
from PIL import Image
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from thesis_ml.io.images import (
    ImageLike,
    Size,
    UnreadableImageError,
    UnreadableImageWarning,
    limit_size,
    process_images,
    read_image,
)

# Called as ``write_features(pixels, out)``, where `out` is one row of the feature matrix.
type FeatureWriter = Callable[[np.ndarray, np.ndarray], None]

_MAX_SAMPLE_SIZE = 400
# The long side of the Corel images, for which the thesis chose 4 × 4 blocks.
_MAX_LONG_SIDE = 192
_MIN_LONG_SIDE = 64
_MIN_SHORT_SIDE = 32


def check_images(images: Iterable[ImageLike]) -> list[ImageLike]:
    """Return `images` as a list. Reject a single image, whose rows would be read as images."""
    is_color_array = (
        isinstance(images, np.ndarray) and images.ndim == 3 and images.shape[2] in (3, 4)
    )
    if is_color_array or isinstance(images, str | os.PathLike | Image.Image):
        raise ValueError(
            f"images must be a list of paths or arrays; got a single {type(images).__name__}. "
            "Pass [image] for one image, or thesis_ml.io.find_images(directory) for a directory."
        )
    return list(images)


class FeatureExtractor(BaseEstimator):
    """Base class of the estimators that map each image to a feature vector."""

    n_features_out_: int
    metric = "sqeuclidean"
    """The distance metric that suits the features."""
    _USE_THREADS = True

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Set `n_features_out_` and the other fitted attributes."""
        raise NotImplementedError

    def _get_target_size(self, size: Size) -> Size:
        """Return the size to which an image of `size` is resampled."""
        upscale_factor = max(1, _MIN_LONG_SIDE / max(size))
        width, height = (
            max(round(side * upscale_factor), _MIN_SHORT_SIDE)
            for side in limit_size(size, _MAX_LONG_SIDE)
        )
        return width, height

    def _make_feature_writer(self) -> FeatureWriter:
        raise NotImplementedError

    def _finalize_load(self) -> None:
        """Validate the fitted attributes that were loaded from a file."""

    def _read_sample(
        self, images: Iterable[ImageLike], rng: np.random.Generator
    ) -> list[np.ndarray]:
        """Return the pixels of at most `_MAX_SAMPLE_SIZE` readable images, drawn at random."""
        images = check_images(images)
        sample, reasons = [], {}
        for index in rng.permutation(len(images)):
            try:
                sample.append(read_image(images[index], self._get_target_size))
            except UnreadableImageError as error:
                reasons[error.name] = error.reason
            if len(sample) == _MAX_SAMPLE_SIZE:
                break
        if not sample:
            details = f" {UnreadableImageWarning(reasons)}" if reasons else ""
            raise ValueError(f"images contains no readable image.{details}")
        return sample

    def transform(self, images: Iterable[ImageLike], progress: bool = False) -> np.ndarray:
        """Compute the features of each image, independently of the others.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The images, of any size.
        progress : bool, default=False
            Whether to show a progress bar.

        Returns
        -------
        ndarray of shape (n_images, n_features) and dtype float32
            The features. An unreadable file gets a row of NaN, and is listed in an
            `UnreadableImageWarning`.

        Examples
        --------
        >>> from thesis_ml.annotate import CPAM
        >>> images = np.random.default_rng(0).random((5, 64, 64, 3))
        >>> CPAM(8).fit(images).transform(images[:2]).shape
        (2, 16)
        """
        check_is_fitted(self)
        images = check_images(images)
        write_features = self._make_feature_writer()
        X = np.empty((len(images), self.n_features_out_), np.float32)
        errors = process_images(
            images,
            self._get_target_size,
            lambda index, pixels: write_features(pixels, X[index]),
            progress,
            self._USE_THREADS,
        )
        if errors:
            X[list(errors)] = np.nan
            reasons = {error.name: error.reason for error in errors.values()}
            warnings.warn(UnreadableImageWarning(reasons), stacklevel=2)
        return X

    def describe(self, image: ImageLike) -> np.ndarray:
        """Compute the features of one image.

        Parameters
        ----------
        image : path, array or PIL image
            The image. An unreadable file raises `ValueError`.

        Returns
        -------
        ndarray of shape (n_features,) and dtype float32
            The feature vector.

        Examples
        --------
        >>> from thesis_ml.annotate import CPAM
        >>> image = np.random.default_rng(0).random((64, 64, 3))
        >>> CPAM(8).fit([image]).describe(image).shape
        (16,)
        """
        check_is_fitted(self)
        features = np.empty(self.n_features_out_, np.float32)
        write_features = self._make_feature_writer()
        write_features(read_image(image, self._get_target_size), features)
        return features

    def fit_transform(self, images: Iterable[ImageLike], y: object = None) -> np.ndarray:
        """Call `fit`, then `transform`, on the same images.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The images, of any size.
        y : None
            Ignored; present for compatibility with scikit-learn.

        Returns
        -------
        ndarray of shape (n_images, n_features) and dtype float32
            The features.

        Examples
        --------
        >>> from thesis_ml.annotate import CPAM
        >>> CPAM(8).fit_transform(np.random.default_rng(0).random((5, 64, 64, 3))).shape
        (5, 16)
        """
        images = check_images(images)
        return self.fit(images).transform(images)
