"""The default features: CPAM's histograms, extended by color, texture and gradient descriptors."""

from collections.abc import Iterable
from typing import NamedTuple, Self

import numpy as np

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.annotate._features.base import FeatureExtractor, FeatureWriter
from thesis_ml.annotate._features.block_patterns import (
    ACHROMATIC_DIMS,
    CHROMATIC_DIMS,
    convert_to_ycbcr,
    downsample_planes,
    extract_block_patterns,
)
from thesis_ml.annotate._features.codebook import compute_vlad, fill_histograms, learn_codebook
from thesis_ml.annotate._features.gradients import (
    compute_gradient_descriptors,
    compute_gradient_histograms,
    pool_to_grid,
)
from thesis_ml.annotate._validation import check_attribute_shapes
from thesis_ml.io.images import ImageLike


class _CodebookSpec(NamedTuple):
    attribute_name: str
    n_dims: int
    n_codewords: int
    n_bands: int  # Horizontal bands with one histogram each; 0 selects VLAD instead.


# In the order of `_extract_descriptors`.
_CODEBOOK_SPECS = (
    _CodebookSpec("achromatic_codebook_", ACHROMATIC_DIMS, 256, 1),
    _CodebookSpec("chromatic_codebook_", CHROMATIC_DIMS, 256, 1),
    _CodebookSpec("colour_codebook_", 3, 256, 1),
    _CodebookSpec("surface_codebook_", 7, 256, 3),
    _CodebookSpec("fine_codebook_", 32, 16, 0),
    _CodebookSpec("coarse_codebook_", 32, 16, 0),
)
# 2 scales × 4 orientations × a 4 × 4 grid.
_N_LAYOUT_FEATURES = 128
_N_FEATURES = _N_LAYOUT_FEATURES + sum(
    spec.n_codewords * (spec.n_bands or spec.n_dims) for spec in _CODEBOOK_SPECS
)
# Cb and Cr have a smaller variance than Y.
_YCBCR_SCALE = np.array([1, 2.5, 2.5], np.float32)[:, None, None] / 256


def _extract_descriptors(pixels: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the grid of patterns for each codebook, and the spatial layout of the gradients."""
    planes = convert_to_ycbcr(pixels)
    half_planes = downsample_planes(planes)
    colors = downsample_planes(half_planes) * _YCBCR_SCALE
    histograms = [compute_gradient_histograms(luma) for luma in (planes[0], half_planes[0])]
    # Adding opposite directions gives four unsigned orientations.
    orientations = [histogram[:4] + histogram[4:] for histogram in histograms]
    color_textures = np.concatenate([colors, np.sqrt(orientations[0]) / 16])
    gradient_descriptors = map(compute_gradient_descriptors, histograms)
    layout = np.sqrt(np.concatenate(list(map(pool_to_grid, orientations))))
    return [*extract_block_patterns(planes), colors, color_textures, *gradient_descriptors], layout


def _compute_feature_groups(pixels: np.ndarray, codebooks: list[np.ndarray]) -> list[np.ndarray]:
    """Return the seven groups of unscaled features."""
    pattern_grids, layout = _extract_descriptors(pixels)
    groups = []
    for patterns, codebook, spec in zip(pattern_grids, codebooks, _CODEBOOK_SPECS, strict=True):
        if spec.n_bands:
            encoding = np.empty((spec.n_bands, len(codebook)), np.float32)
            fill_histograms(patterns, codebook, encoding)
        else:
            encoding = compute_vlad(patterns, codebook)
            encoding /= np.abs(encoding).sum() or 1
        # The signed square root keeps a few large bins from dominating a distance.
        groups.append(np.copysign(np.sqrt(np.abs(encoding)), encoding).ravel())
    return [*groups, layout.ravel()]


def _estimate_total_variance(group: np.ndarray) -> float:
    """Return the variance summed over columns, floored so that scaling cannot amplify noise."""
    return max(group.var(axis=0).sum(), 0.01 * (group * group).sum() / len(group), 1e-6)


class RichFeatures(FeatureExtractor):
    """2,688 pattern, color, gradient and layout features, without a neural network.

    The seven groups are CPAM's two histograms; a color histogram; joint color and texture
    histograms for three horizontal bands; VLAD encodings of gradient descriptors at two scales; and
    gradient magnitudes on a 4 × 4 grid. Each group is centered and scaled to the same total
    variance, so Euclidean distance suits the result, for tagging or for clustering.

    Parameters
    ----------
    random_state : int, Generator or RandomState, optional
        Seeds the sample of patterns from which the codebooks are learned.

    Attributes
    ----------
    achromatic_codebook_, chromatic_codebook_ : ndarray of shapes (256, 16) and (256, 8)
        The codebooks of block patterns, as in `CPAM`.
    colour_codebook_, surface_codebook_ : ndarray of shapes (256, 3) and (256, 7)
        The codebooks of a block's mean color, without and with its four gradient orientations.
    fine_codebook_, coarse_codebook_ : ndarray of shape (16, 32)
        The codebooks of gradient descriptors at full and at half resolution.
    mean_, scale_ : ndarray of shape (2688,)
        The output is ``(unscaled - mean_) * scale_``.
    n_features_out_ : int
        The length of a feature vector.

    References
    ----------
    Jégou, H., Douze, M., Schmid, C. and Pérez, P. (2010). Aggregating local descriptors into a
    compact image representation. *CVPR*.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((5, 64, 64, 3))
    >>> RichFeatures(random_state=0).fit_transform(images).shape
    (5, 2688)
    """

    def __init__(self, random_state: Seed = None) -> None:
        self.random_state = random_state

    def fit(self, images: Iterable[ImageLike], y: object = None) -> Self:
        """Learn the codebooks, and the mean and scale of each feature.

        Parameters
        ----------
        images : iterable of paths, arrays or PIL images
            The training images, of which at most 400 are sampled.
        y : None
            Ignored; present for compatibility with scikit-learn.

        Returns
        -------
        RichFeatures
            The fitted estimator.

        Examples
        --------
        >>> RichFeatures().fit([np.eye(64)]).n_features_out_
        2688
        """
        rng = make_rng(self.random_state)
        sample = self._read_sample(images, rng)
        grids_by_codebook = zip(
            *(_extract_descriptors(pixels)[0] for pixels in sample), strict=True
        )
        codebooks = [
            learn_codebook(pattern_grids, spec.n_codewords, rng)
            for pattern_grids, spec in zip(grids_by_codebook, _CODEBOOK_SPECS, strict=True)
        ]
        groups_by_image = [_compute_feature_groups(pixels, codebooks) for pixels in sample]
        groups = [np.array(group, float) for group in zip(*groups_by_image, strict=True)]
        variances = [_estimate_total_variance(group) for group in groups]
        group_sizes = [group.shape[1] for group in groups]
        self.scale_ = np.repeat(variances, group_sizes).astype(np.float32) ** -0.5
        self.mean_ = np.hstack(groups).mean(axis=0).astype(np.float32)
        for spec, codebook in zip(_CODEBOOK_SPECS, codebooks, strict=True):
            setattr(self, spec.attribute_name, codebook)
        self.n_features_out_ = len(self.mean_)
        return self

    def _make_feature_writer(self) -> FeatureWriter:
        codebooks = [getattr(self, spec.attribute_name) for spec in _CODEBOOK_SPECS]

        def write_features(pixels: np.ndarray, out: np.ndarray) -> None:
            unscaled = np.concatenate(_compute_feature_groups(pixels, codebooks))
            out[:] = (unscaled - self.mean_) * self.scale_

        return write_features

    def _finalize_load(self) -> None:
        check_integer("n_features_out_", self.n_features_out_, _N_FEATURES, _N_FEATURES)
        shapes = {spec.attribute_name: (spec.n_codewords, spec.n_dims) for spec in _CODEBOOK_SPECS}
        check_attribute_shapes(self, mean_=(_N_FEATURES,), scale_=(_N_FEATURES,), **shapes)
