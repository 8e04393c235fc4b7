"""Features from the pretrained vision transformer DINOv2 (Oquab et al. 2023)."""

import math
import os
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any, Self

import numpy as np

from thesis_ml.annotate._features.base import FeatureExtractor, FeatureWriter
from thesis_ml.io.images import ImageLike, Size

_PATCH_SIDE = 14
_N_PATCHES = 256
_MAX_PATCHES_PER_SIDE = 64
# The per-channel input normalization with which the network was trained.
_PIXEL_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_PIXEL_STD = np.array([0.229, 0.224, 0.225], np.float32) * 255


@lru_cache(maxsize=1)
def _load_network(model: str) -> Any:
    # Imported dynamically, so that neither mypy nor `import thesis_ml.annotate` loads PyTorch.
    try:
        import_module("torch")
        transformers = import_module("transformers")
    except ImportError as error:
        raise ImportError(
            'DINOv2 requires PyTorch and transformers. In a checkout: pip install ".[dinov2]"'
        ) from error
    try:
        network, loading_info = transformers.Dinov2Model.from_pretrained(
            model, use_safetensors=True, output_loading_info=True
        )
    except (OSError, ValueError) as error:
        raise OSError(
            f"Cannot load DINOv2 from model={model!r}. Pass a name on the Hugging Face hub, or a "
            f"directory with config.json and model.safetensors. {error}"
        ) from error
    if loading_info["missing_keys"]:
        raise ValueError(f"model={model!r} does not contain DINOv2 weights.")
    return network.eval().requires_grad_(False)


def _get_fingerprint(network: Any) -> np.ndarray:
    return network.embeddings.cls_token.numpy().ravel().copy()


class DINOv2(FeatureExtractor):
    """The class token and the mean patch token of a DINOv2 network, concatenated.

    Requires the ``dinov2`` extra. The image is resized to about 256 patches, without cropping, and
    each of the two tokens is normalized to unit length.

    Parameters
    ----------
    model : str or path, default="facebook/dinov2-small"
        A name on the Hugging Face hub, from which the weights are downloaded once, or a directory
        that contains ``config.json`` and ``model.safetensors``.

    Attributes
    ----------
    fingerprint_ : ndarray of shape (hidden_size,)
        The network's class token embedding, by which `transform` detects different weights.
    n_features_out_ : int
        The length of a feature vector: 768 for the default model.

    References
    ----------
    Oquab, M. et al. (2023). DINOv2: Learning robust visual features without supervision.
    arXiv:2304.07193.

    Examples
    --------
    >>> DINOv2().fit_transform([np.zeros((64, 64, 3))]).shape  # doctest: +SKIP
    (1, 768)
    """

    # PyTorch has its own thread pool.
    _USE_THREADS = False

    def __init__(self, model: str | os.PathLike = "facebook/dinov2-small") -> None:
        self.model = model

    def _get_network(self) -> Any:
        # `Path` would rewrite the slash in a hub name on Windows.
        return _load_network(os.path.expanduser(self.model))  # noqa: PTH111

    def fit(self, images: Iterable[ImageLike] = (), y: object = None) -> Self:
        """Load the pretrained network.

        Parameters
        ----------
        images : iterable, optional
            Ignored: no parameter is learned.
        y : None
            Ignored; present for compatibility with scikit-learn.

        Returns
        -------
        DINOv2
            The fitted estimator.

        Examples
        --------
        >>> DINOv2().fit().n_features_out_  # doctest: +SKIP
        768
        """
        self.fingerprint_ = _get_fingerprint(self._get_network())
        self.n_features_out_ = 2 * len(self.fingerprint_)
        return self

    def _get_target_size(self, size: Size) -> Size:
        scale = math.sqrt(_N_PATCHES / (size[0] * size[1]))
        n_columns, n_rows = (
            min(max(round(side * scale), 1), _MAX_PATCHES_PER_SIDE) for side in size
        )
        return n_columns * _PATCH_SIDE, n_rows * _PATCH_SIDE

    def _make_feature_writer(self) -> FeatureWriter:
        network, torch = self._get_network(), import_module("torch")
        if not np.array_equal(_get_fingerprint(network), self.fingerprint_):
            raise ValueError(
                f"model={str(self.model)!r} has different weights from those used in fit."
            )

        def write_features(pixels: np.ndarray, out: np.ndarray) -> None:
            # Batch size 1: in a larger batch, round-off would depend on the other images.
            batch = torch.from_numpy((pixels - _PIXEL_MEAN) / _PIXEL_STD).permute(2, 0, 1)[None]
            tokens = network(pixel_values=batch).last_hidden_state[0].numpy()
            pooled = np.stack([tokens[0], tokens[1:].mean(axis=0)])
            out[:] = (pooled / np.linalg.norm(pooled, axis=1, keepdims=True)).ravel()

        return write_features
