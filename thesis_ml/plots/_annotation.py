"""Plots of a tagger's word probabilities and scores."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from thesis_ml.annotate import SVIA, annotation_scores
from thesis_ml.io.images import ImageLike, read_image
from thesis_ml.plots._explorer import Explorer, make_log_slider
from thesis_ml.plots._style import COLOURS, get_or_create_axes, make_plain_text_options

_MARKERS = "osD^vP*"
_MAX_DISPLAYED_WORDS = 8


def plot_word_correlations(model: SVIA, n_words: int = 20, ax: Axes | None = None) -> Axes:
    """Plot the conditional probabilities p(v | w) of the most frequent words as a heatmap.

    Pairs of words that never co-occur are white.

    Parameters
    ----------
    model : SVIA
        A fitted tagger.
    n_words : int, default=20
        The number of words to show.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Sun (2012), Eq. 4.7.

    Examples
    --------
    >>> from thesis_ml.annotate import SVIA
    >>> X = [[3.0, 1.0], [2.0, 2.0], [1.0, 3.0]]
    >>> tags = [["sky"], ["sea", "sky"], ["sea", "boat"]]
    >>> model = SVIA(1.0).fit(X, tags)
    >>> plot_word_correlations(model).images[0].get_array().shape
    (3, 3)
    """
    ax = get_or_create_axes(ax)
    word_indices = np.argsort(-np.diff(model.word_starts_), kind="stable")[:n_words]
    heatmap = ax.imshow(
        np.ma.masked_equal(model.correlations()[np.ix_(word_indices, word_indices)], 0),
        cmap="cividis_r",
        vmin=0,
        vmax=1,
    )
    words = [model.words_[index] for index in word_indices]
    text_options = make_plain_text_options(size=8)
    ax.set_xticks(range(len(words)), words, rotation=90, **text_options)
    ax.set_yticks(range(len(words)), words, **text_options)
    ax.set(xlabel="given the word w", ylabel="the word v")
    ax.figure.colorbar(heatmap, ax=ax, label="p(v | w)")
    return ax


def plot_precision_recall(
    curves: Mapping[str, pd.DataFrame], marked: int = 5, ax: Axes | None = None
) -> Axes:
    """Plot per-word precision against recall, as the number of words per image increases.

    Parameters
    ----------
    curves : mapping of str to DataFrame
        For each legend label, the result of ``annotation_scores(...).curve()``.
    marked : int, default=5
        The number of words per image at which each curve has a large marker.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> from thesis_ml.annotate import annotation_scores
    >>> scores = annotation_scores([["sky"], ["sea"]], [["sky", "sea"], ["sea", "sky"]], 1)
    >>> ax = plot_precision_recall({"tagger": scores.curve()}, marked=1)
    >>> ax.lines[0].get_ydata().tolist()
    [100.0, 50.0]
    """
    ax = get_or_create_axes(ax)
    for index, (name, curve) in enumerate(curves.items()):
        percentages = 100 * curve[["recall", "precision"]]
        (line,) = ax.plot(*percentages.to_numpy().T, ".-", ms=4, lw=1)
        style: dict = {"marker": _MARKERS[index % len(_MARKERS)], "color": line.get_color()}
        ax.plot(*percentages[curve.index == marked].to_numpy().T, label=name, ms=7, **style)
    ax.set(xlabel="per-word recall, %", ylabel="per-word precision, %")
    ax.set(xlim=(0, None), ylim=(0, None))
    ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    return ax


def plot_word_probabilities(
    model: SVIA,
    distances: ArrayLike,
    h: float,
    truth: Sequence[str] = (),
    ax: Axes | None = None,
) -> Axes:
    """Plot the probabilities of the eight most probable words of one image as bars.

    Parameters
    ----------
    model : SVIA
        A fitted tagger.
    distances : array-like
        The image's row of ``model.distances(X)``.
    h : float
        The bandwidth, in units of ``model.median_distance_``.
    truth : sequence of str, default=()
        The ground-truth words, which are drawn in green with a check mark.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    References
    ----------
    Sun (2012), Eq. 4.9.

    Examples
    --------
    >>> from thesis_ml.annotate import SVIA
    >>> X = [[3.0, 1.0], [2.0, 2.0], [1.0, 3.0]]
    >>> tags = [["sky"], ["sea", "sky"], ["sea", "boat"]]
    >>> model = SVIA(1.0).fit(X, tags)
    >>> ax = plot_word_probabilities(model, model.distances(X)[0], h=0.5, truth=tags[0])
    >>> len(ax.patches)
    3
    """
    ax = get_or_create_axes(ax)
    probabilities = np.exp(
        model.word_scores(np.reshape(distances, (1, -1)), h * model.median_distance_)[0]
    )
    word_indices = np.argsort(-probabilities, kind="stable")[:_MAX_DISPLAYED_WORDS]
    words = [model.words_[index] for index in word_indices]
    colors = [COLOURS["green" if word in truth else "grey"] for word in words]
    ax.barh(range(len(word_indices)), probabilities[word_indices], color=colors, alpha=0.5)
    text_options = make_plain_text_options(va="center", size=9)
    for row, word in enumerate(words):
        ax.text(0.01, row, word + " ✓" * (word in truth), **text_options)
    ax.set(xlim=(0, 1), ylim=(len(word_indices) - 0.4, -0.6), yticks=[], xlabel="p(word | picture)")
    ax.set_title(f"h = {h:.2g} × median distance")
    return ax


def explore_bandwidth(
    model: SVIA,
    X: ArrayLike,
    tags: Sequence[Sequence[str]],
    image: ImageLike,
    n_words: int = 5,
) -> Explorer:
    """Show `plot_word_probabilities` for ``X[0]``, with a slider for the bandwidth.

    The title gives the scores over all rows of `X`. The model's multipliers are not refitted.

    Parameters
    ----------
    model : SVIA
        A fitted tagger.
    X : array-like of shape (n_images, n_features)
        The features of the images to score.
    tags : sequence of sequences of str
        The ground-truth words of each row of `X`.
    image : path or array
        The image whose features are ``X[0]``.
    n_words : int, default=5
        The number of words to predict per image.

    Returns
    -------
    Explorer
        The widget, with the control ``h``.

    Examples
    --------
    >>> import numpy as np
    >>> from thesis_ml.annotate import SVIA
    >>> X = [[3.0, 1.0], [2.0, 2.0], [1.0, 3.0]]
    >>> tags = [["sky"], ["sea", "sky"], ["sea", "boat"]]
    >>> model = SVIA(1.0).fit(X, tags)
    >>> explorer = explore_bandwidth(model, X, tags, np.zeros((8, 8, 3), np.uint8), n_words=2)
    >>> explorer.controls["h"].value = 0.5
    """
    distances, pixels = np.ascontiguousarray(model.distances(X)), read_image(image, 160)

    def draw_plot(ax: Axes, h: float) -> None:
        words = model.decode(model.word_scores(distances, h * model.median_distance_), n_words)
        scores = annotation_scores(tags, words)
        plot_word_probabilities(model, distances[0], h, tags[0], ax)
        ax.set_title(
            f"h = {h:.2g}: F1 {100 * scores.f1:.0f}%, {scores.n_recalled} words recalled "
            f"in {len(tags)} pictures"
        )
        inset = ax.inset_axes((1.03, 0.55, 0.4, 0.45))
        inset.imshow(pixels)
        inset.set_axis_off()

    return Explorer(
        draw_plot, h=make_log_slider("h", model.h_.mean() / model.median_distance_, 0.003, 1)
    )
