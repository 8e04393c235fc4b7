import numpy as np
import pytest
from image_helpers import make_tagged_features
from matplotlib.colors import to_hex

from thesis_ml import plots
from thesis_ml.annotate import SVIA, annotation_scores

X, TAGS = make_tagged_features(60)


def test_plot_word_correlations_conditions_on_column_word(ax):
    model = SVIA(1.0).fit(X[:3], [["$a_$", "b"], ["b"], ["b", "c"]])
    probabilities = plots.plot_word_correlations(model, ax=ax).images[0].get_array()
    ax.figure.canvas.draw()
    assert [label.get_text() for label in ax.get_xticklabels()] == ["b", "$a_$", "c"]
    assert (
        probabilities[0, 1] == 1
        and probabilities[1, 0] == pytest.approx(1 / 3)
        and probabilities.mask[1, 2]
    )


def test_plot_precision_recall_marks_requested_word_count(ax):
    model = SVIA(1.0).fit(X, TAGS)
    scores = annotation_scores(TAGS, model.predict(X, 8), 3)
    line, marker = plots.plot_precision_recall({"a": scores.curve()}, 3, ax).lines
    assert len(line.get_xdata()) == 8
    np.testing.assert_allclose(marker.get_xydata(), [[100 * scores.recall, 100 * scores.precision]])


def test_plot_word_probabilities_matches_decision_function():
    model = SVIA(1.0).fit(X, TAGS)
    bars = plots.plot_word_probabilities(
        model, model.distances(X[:1]), 1 / model.median_distance_
    ).patches
    expected = np.sort(np.exp(model.decision_function(X[:1])[0]))[::-1]
    np.testing.assert_allclose([bar.get_width() for bar in bars], expected, rtol=1e-5)


def test_plot_word_probabilities_highlights_true_words(ax):
    model = SVIA(1.0).fit(X, TAGS)
    plots.plot_word_probabilities(model, model.distances(X[:1]), 0.5, TAGS[0], ax)
    green_labels = {
        text.get_text()
        for text, bar in zip(ax.texts, ax.patches, strict=True)
        if to_hex(bar.get_facecolor()).upper() == plots.COLOURS["green"]
    }
    assert green_labels == {f"{word} ✓" for word in TAGS[0]}
