import numpy as np
import pytest
from image_helpers import make_tagged_features
from tagger_data import TAGS, VOCABULARY, X_TEST, X

from thesis_ml.annotate import KernelTagger
from thesis_ml.annotate._metrics import build_rank_matrix


def test_predict_proba_is_calibrated():
    noise = np.random.default_rng(0).lognormal(0, 0.5, (2000, 13))
    rows, tags = make_tagged_features(2000)
    probabilities = (
        KernelTagger(random_state=0)
        .fit((rows * noise)[:500], tags[:500])
        .predict_proba((rows * noise)[500:])
    )
    is_true = build_rank_matrix(tags[500:], VOCABULARY).toarray() > 0
    for lower_edge in (0.1, 0.4, 0.7):
        in_bin = (probabilities > lower_edge) & (probabilities <= lower_edge + 0.3)
        assert is_true[in_bin].mean() == pytest.approx(probabilities[in_bin].mean(), abs=0.07)


def test_rare_words_raises_frequency_of_rare_predictions():
    tags = [
        [*words, "rare"] if row < 12 and "w0" in words else words for row, words in enumerate(TAGS)
    ]
    unweighted, weighted = (
        KernelTagger(rare_words=weight, random_state=0).fit(X, tags) for weight in (0, 100)
    )
    most_probable = np.array(unweighted.words_)[unweighted.predict_proba(X_TEST).argmax(axis=1)]
    assert unweighted.predict(X_TEST, 1) == [[word] for word in most_probable]
    assert weighted.predict(X_TEST, 1).count(["rare"]) > unweighted.predict(X_TEST, 1).count(
        ["rare"]
    )


def test_fit_keeps_a_center_for_each_word():
    tags = [*TAGS[:-5], *([f"rare{index}"] for index in range(5))]
    model = KernelTagger(max_centres=20, random_state=0).fit(X, tags)
    assert {word for index in model.centres_ for word in tags[index]} == set(model.words_)
