"""The colored pattern appearance model (thesis section 4.3.1, after Qiu 2002)."""

from collections.abc import Iterable
from typing import Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.annotate._features.base import FeatureExtractor, FeatureWriter
from thesis_ml.annotate._features.block_patterns import (
    ACHROMATIC_DIMS,
    BLOCK_SIDE,
    CHROMATIC_DIMS,
    convert_to_ycbcr,
    downsample_planes,
    extract_block_patterns,
    render_blocks,
)
from thesis_ml.annotate._features.codebook import assign_codewords, fill_histograms, learn_codebook
from thesis_ml.annotate._validation import check_attribute_shapes
from thesis_ml.io.images import ImageLike, read_image

_MAX_CODEWORDS = 4096


class CPAM(FeatureExtractor):
    """Histograms of an image's achromatic and chromatic 4 × 4 patterns.

    A feature vector is the achromatic histogram followed by the chromatic one, each in percent.
    Images are first reduced to at most 192 pixels a side. Compare vectors with `cpam_distances`.

    Parameters
    ----------
    n_codewords : int, default=128
        The length of each histogram. The thesis uses 64.
    random_state : int, Generator or RandomState, optional
        Seeds the sample of patterns from which the codebooks are learned.

    Attributes
    ----------
    achromatic_codebook_ : ndarray of shape (n_codewords, 16)
        Blocks of luma, with their mean subtracted, divided by that mean.
    chromatic_codebook_ : ndarray of shape (n_codewords, 8)
        2 × 2 values of Cb and then of Cr, divided by the block's mean luma.
    n_features_out_ : int
        The length of a feature vector: ``2 * n_codewords``.

    References
    ----------
    Qiu, G. (2002). Indexing chromatic and achromatic patterns for content-based colour image
    retrieval. *Pattern Recognition*, 35.

    Sun (2012), section 4.3.1.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((5, 64, 64, 3))
    >>> X = CPAM(n_codewords=8, random_state=0).fit_transform(images)
    >>> X.shape, round(float(X[0, :8].sum()))
    ((5, 16), 100)
    """

    metric = "cpam"

    def __init__(self, n_codewords: int = 128, random_state: Seed = None) -> None:
        self.n_codewords = n_codewords
        self.random_state = random_state

    @classmethod
    def as_published(cls, random_state: Seed = None) -> Self:
        """Create the thesis's configuration, with 64 codewords in each codebook.

        Parameters
        ----------
        random_state : int, Generator or RandomState, optional
            As in the constructor.

        Returns
        -------
        CPAM
            An unfitted estimator.

        Examples
        --------
        >>> CPAM.as_published()
        CPAM(n_codewords=64)
        """
        return cls(64, random_state)

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Learn the two codebooks by frequency-sensitive competitive learning.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The training images, of which at most 400 are sampled.
        y : None
            Ignored; present for compatibility with scikit-learn.

        Returns
        -------
        CPAM
            The fitted estimator.

        Examples
        --------
        >>> CPAM(4).fit([np.eye(64)]).achromatic_codebook_.shape
        (4, 16)
        """
        check_integer("n_codewords", self.n_codewords, maximum=_MAX_CODEWORDS)
        rng = make_rng(self.random_state)
        pattern_pairs = [self.patterns(pixels) for pixels in self._read_sample(images, rng)]
        self.achromatic_codebook_, self.chromatic_codebook_ = (
            learn_codebook(pattern_grids, self.n_codewords, rng)
            for pattern_grids in zip(*pattern_pairs, strict=True)
        )
        self.n_features_out_ = 2 * int(self.n_codewords)
        return self

    def patterns(self, image: ImageLike) -> tuple[np.ndarray, np.ndarray]:
        """Extract the two patterns of each 4 × 4 block. This does not require `fit`.

        Parameters
        ----------
        image : path, array or PIL image
            The image.

        Returns
        -------
        achromatic : ndarray of shape (16, n_block_rows, n_block_columns)
            The normalized luma of each block.
        chromatic : ndarray of shape (8, n_block_rows, n_block_columns)
            The normalized, subsampled Cb and Cr of each block.

        Examples
        --------
        >>> [patterns.shape for patterns in CPAM().patterns(np.zeros((64, 80)))]
        [(16, 16, 20), (8, 16, 20)]
        """
        return extract_block_patterns(convert_to_ycbcr(read_image(image, self._get_target_size)))

    def codes(self, image: ImageLike) -> tuple[np.ndarray, np.ndarray]:
        """Find the nearest codewords of each block.

        Parameters
        ----------
        image : path, array or PIL image
            The image.

        Returns
        -------
        achromatic, chromatic : ndarray of shape (n_block_rows, n_block_columns)
            The index of each block's codeword in the corresponding codebook.

        Examples
        --------
        >>> achromatic, chromatic = CPAM(4).fit([np.eye(64)]).codes(np.eye(64))
        >>> achromatic.shape
        (16, 16)
        """
        check_is_fitted(self)
        achromatic, chromatic = self.patterns(image)
        return (
            assign_codewords(achromatic, self.achromatic_codebook_),
            assign_codewords(chromatic, self.chromatic_codebook_),
        )

    def reconstruct(self, image: ImageLike) -> np.ndarray:
        """Replace each block by its codewords, keeping the block's mean luma.

        Parameters
        ----------
        image : path, array or PIL image
            The image.

        Returns
        -------
        ndarray of shape (4 * n_block_rows, 4 * n_block_columns, 3) and dtype uint8
            The quantized RGB image.

        Examples
        --------
        >>> gray = np.full((64, 64, 3), 90)
        >>> np.array_equal(CPAM(4).fit([gray]).reconstruct(gray), gray)
        True
        """
        pixels = read_image(image, self._get_target_size)
        achromatic_codes, chromatic_codes = self.codes(pixels)
        return render_blocks(
            self.achromatic_codebook_[achromatic_codes],
            self.chromatic_codebook_[chromatic_codes],
            mean_luma=downsample_planes(downsample_planes(convert_to_ycbcr(pixels)))[0],
        )

    def codeword_pictures(self) -> tuple[np.ndarray, np.ndarray]:
        """Render each codeword as an RGB block with a mean luma of 128.

        Returns
        -------
        achromatic, chromatic : ndarray of shape (n_codewords, 4, 4, 3) and dtype uint8
            The blocks of the corresponding codebook.

        Examples
        --------
        >>> achromatic, chromatic = CPAM(6).fit([np.eye(64)]).codeword_pictures()
        >>> achromatic.shape
        (6, 4, 4, 3)
        """
        check_is_fitted(self)
        achromatic = self.achromatic_codebook_[:, None]
        chromatic = self.chromatic_codebook_[:, None]
        mean_luma = np.full((len(achromatic), 1), 128)
        shape = (-1, BLOCK_SIDE, BLOCK_SIDE, 3)
        return (
            render_blocks(achromatic, np.zeros_like(chromatic), mean_luma).reshape(shape),
            render_blocks(np.zeros_like(achromatic), chromatic, mean_luma).reshape(shape),
        )

    def _make_feature_writer(self) -> FeatureWriter:
        def write_features(pixels: np.ndarray, out: np.ndarray) -> None:
            achromatic, chromatic = extract_block_patterns(convert_to_ycbcr(pixels))
            fill_histograms(achromatic, self.achromatic_codebook_, out[None, : len(out) // 2])
            fill_histograms(chromatic, self.chromatic_codebook_, out[None, len(out) // 2 :])
            out *= 100

        return write_features

    def _finalize_load(self) -> None:
        n_codewords = check_integer("n_codewords", self.n_features_out_ / 2, allow_float=True)
        check_attribute_shapes(
            self,
            achromatic_codebook_=(n_codewords, ACHROMATIC_DIMS),
            chromatic_codebook_=(n_codewords, CHROMATIC_DIMS),
        )
