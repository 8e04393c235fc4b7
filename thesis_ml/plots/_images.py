"""Image galleries, and plots of CPAM codewords."""

import math
from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike
from sklearn.metrics import pairwise_distances_argmin

from thesis_ml._core.validation import check_choice, check_integer
from thesis_ml.annotate import CPAM
from thesis_ml.cluster import RCE
from thesis_ml.io.images import ImageLike, read_image
from thesis_ml.plots._explorer import Explorer, make_log_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes, make_plain_text_options

_MAX_IMAGES, _THUMBNAIL_SIZE = 300, 160
# Lengths are in units of the width of a gallery cell.
_IMAGE_SIZE, _LINE_HEIGHT = 0.8, 0.125
_MAX_WORD_LENGTH = 22


def plot_gallery(
    images: Sequence[ImageLike],
    captions: Sequence[Sequence[str]] | None = None,
    truth: Sequence[Sequence[str]] | None = None,
    n_columns: int = 6,
    ax: Axes | None = None,
) -> Axes:
    """Plot images in a grid, each above its caption.

    Parameters
    ----------
    images : sequence of paths or arrays
        Between 1 and 300 images.
    captions : sequence of sequences of str, optional
        The words of each image, drawn one per line and truncated to 22 characters.
    truth : sequence of sequences of str, optional
        The ground-truth words of each image. Caption words among them are bold and green.
    n_columns : int, default=6
        The number of images per row.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> images = list(np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8))
    >>> ax = plot_gallery(images[:2], [["sky", "sea"], ["sand"]], truth=[["sky"], []])
    >>> [text.get_text() for text in ax.texts]
    ['sky', 'sea', 'sand']
    """
    if not 0 < len(images) <= _MAX_IMAGES:
        raise ValueError(f"images must have 1 to {_MAX_IMAGES} items; got {len(images)}.")
    check_integer("n_columns", n_columns)
    empty_lists: list[Sequence[str]] = [()] * len(images)
    captions, truth = (
        empty_lists if word_lists is None else word_lists for word_lists in (captions, truth)
    )
    for name, word_lists in {"captions": captions, "truth": truth}.items():
        if len(word_lists) != len(images):
            raise ValueError(
                f"{name} must have one item per image ({len(images)}); got {len(word_lists)}."
            )
    captions = [[words] if isinstance(words, str) else words for words in captions]
    row_height = _IMAGE_SIZE + _LINE_HEIGHT * (max(map(len, captions)) + 1)
    total_height = row_height * math.ceil(len(images) / n_columns)
    if ax is None:
        cell_inches = min(9 / n_columns, 1.5)
        ax = plt.subplots(figsize=(cell_inches * n_columns, cell_inches * total_height + 0.3))[1]
    text_options = make_plain_text_options(ha="center", va="top", size=8)
    for index, (image, words, true_words) in enumerate(zip(images, captions, truth, strict=True)):
        pixels = read_image(image, _THUMBNAIL_SIZE)
        x, y = index % n_columns + 0.5, index // n_columns * row_height + _IMAGE_SIZE
        image_height, image_width = _IMAGE_SIZE * np.array(pixels.shape[:2]) / max(pixels.shape[:2])
        ax.imshow(pixels, extent=(x - image_width / 2, x + image_width / 2, y, y - image_height))
        for line_index, word in enumerate(words):
            label = word if len(word) <= _MAX_WORD_LENGTH else word[: _MAX_WORD_LENGTH - 1] + "…"
            style: dict = (
                {"weight": "bold", "color": COLOURS["green"]} if word in true_words else {}
            )
            ax.text(x, y + _LINE_HEIGHT * (line_index + 0.25), label, **text_options, **style)
    ax.set(xlim=(0, n_columns), ylim=(total_height, -0.02))
    ax.set_axis_off()
    return ax


def plot_codebook(model: CPAM, kind: str = "achromatic", ax: Axes | None = None) -> Axes:
    """Plot the codewords of one CPAM codebook as 4 × 4 blocks, in order of increasing norm.

    Parameters
    ----------
    model : CPAM
        A fitted feature extractor.
    kind : {"achromatic", "chromatic"}, default="achromatic"
        The codebook to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import numpy as np
    >>> images = list(np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8))
    >>> from thesis_ml.annotate import CPAM
    >>> plot_codebook(CPAM(4, random_state=0).fit(images)).get_title()
    '4 achromatic codewords'
    """
    kinds = ("achromatic", "chromatic")
    check_choice("kind", kind, kinds)
    blocks = model.codeword_pictures()[kinds.index(kind)]
    order = np.argsort(np.linalg.norm(getattr(model, f"{kind}_codebook_"), axis=1))
    n_columns = math.ceil(math.sqrt(len(blocks)))
    n_rows = math.ceil(len(blocks) / n_columns)
    # Each 4 × 4 block gets a white border on its right and bottom edges.
    tiles = np.full((n_rows * n_columns, 5, 5, 3), 255, np.uint8)
    tiles[: len(blocks), :4, :4] = blocks[order]
    ax = get_or_create_axes(ax)
    ax.imshow(
        tiles.reshape(n_rows, n_columns, 5, 5, 3)
        .swapaxes(1, 2)
        .reshape(5 * n_rows, 5 * n_columns, 3)
    )
    ax.set_title(f"{len(blocks)} {kind} codewords")
    ax.set_axis_off()
    return ax


def explore_codewords(images: Sequence[ImageLike], n_codewords: int = 8, seed: int = 0) -> Explorer:
    """Show the CPAM reconstruction of ``images[0]``, with a slider for the codebook size.

    Parameters
    ----------
    images : sequence of paths or arrays
        The codebooks are fitted to the first 30.
    n_codewords : int, default=8
        The initial size of each codebook.
    seed : int, default=0
        The random seed.

    Returns
    -------
    Explorer
        The widget, with the control ``n_codewords``.

    Examples
    --------
    >>> import numpy as np
    >>> images = list(np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8))
    >>> explore_codewords(images, n_codewords=4).ax.get_title()
    '4 + 4 codewords'
    """
    thumbnails = [read_image(image, _THUMBNAIL_SIZE) for image in images[:30]]

    def draw_plot(ax: Axes, n_codewords: float) -> None:
        model = CPAM(round(n_codewords), random_state=seed).fit(thumbnails)
        ax.imshow(model.reconstruct(thumbnails[0]), interpolation="nearest")
        ax.set_title(f"{model.n_codewords} + {model.n_codewords} codewords")
        ax.set_axis_off()

    return Explorer(draw_plot, n_codewords=make_log_slider("codewords", n_codewords, 1, 128))


def explore_representatives(
    images: Sequence[ImageLike], features: ArrayLike, count: int = 6, seed: int = 0
) -> Explorer:
    """Show the image nearest to each `RCE` centroid, with a slider for the number of clusters.

    Parameters
    ----------
    images : sequence of paths or arrays
        The images.
    features : array-like of shape (n_images, n_features)
        The features to cluster, one row per image.
    count : int, default=6
        The initial number of clusters.
    seed : int, default=0
        The random seed.

    Returns
    -------
    Explorer
        The widget, with the control ``count``.

    Examples
    --------
    >>> import numpy as np
    >>> images = list(np.random.default_rng(0).integers(256, size=(8, 32, 32, 3), dtype=np.uint8))
    >>> features = [image.mean(axis=(0, 1)) for image in images]
    >>> len(explore_representatives(images, features, count=3).ax.images)
    3
    """

    def draw_plot(ax: Axes, count: float) -> None:
        model = RCE(round(count), patience=5, max_iter=15, random_state=seed).fit(features)
        nearest_indices = pairwise_distances_argmin(model.cluster_centers_, features)
        captions = [
            [f"for {size}"] for size in np.bincount(model.labels_, minlength=len(nearest_indices))
        ]
        plot_gallery([images[index] for index in nearest_indices], captions, n_columns=4, ax=ax)

    return Explorer(draw_plot, count=make_log_slider("pictures", count, 2, 16))
