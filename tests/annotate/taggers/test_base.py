import pickle

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from tagger_data import TAGS, TEST_DISTANCES, TEST_TAGS, VOCABULARY, X_TEST, X, Y

from thesis_ml.annotate import SVIA, KernelTagger, NeighbourTagger, annotation_scores

TAGGERS = {
    "svia": SVIA(random_state=0),
    "kernel": KernelTagger(random_state=0),
    "nystroem": KernelTagger(max_centres=100, random_state=0),
    "neighbors": NeighbourTagger(),
}


@pytest.fixture(scope="module", params=TAGGERS)
def tagger(request):
    return clone(TAGGERS[request.param]).fit(X, TAGS)


def test_held_out_scores_match_test_accuracy(tagger):
    score = annotation_scores(TEST_TAGS, tagger.predict(X_TEST, 2)).micro_f1
    assert score > 0.85
    assert tagger.held_out_scores(2).micro_f1 == pytest.approx(score, abs=0.06)


def test_held_out_scores_are_at_chance_for_shuffled_features(tagger):
    shuffled = np.random.default_rng(0).permutation(X)
    assert clone(tagger).fit(shuffled, TAGS).held_out_scores(2).micro_f1 < 0.33


def test_decision_function_is_independent_of_batch(tagger):
    row_by_row = np.vstack([tagger.decision_function(X_TEST[[row]]) for row in range(40)])
    assert np.array_equal(tagger.decision_function(X_TEST)[:40], row_by_row)
    assert tagger.predict(X_TEST[:0]) == []


def test_tagger_is_reproduced_by_pickle_and_refit(tagger):
    for other in (pickle.loads(pickle.dumps(tagger)), clone(tagger).fit(X, TAGS)):
        assert np.array_equal(other.decision_function(X_TEST), tagger.decision_function(X_TEST))


def test_predict_gives_unique_words_after_given_ones(tagger):
    assert [sorted(words) for words in tagger.predict(X_TEST[:3], 20)] == [VOCABULARY] * 3
    assert tagger.predict(X_TEST, 2) == [words[:2] for words in tagger.predict(X_TEST, 5)]
    first, second, third = tagger.predict(X_TEST[:3], 3, [["w1", "other"], VOCABULARY, []])
    assert first[:2] == ["w1", "other"] and len(set(first)) == 3
    assert second == VOCABULARY and third == tagger.predict(X_TEST[2:3], 3)[0]


def test_rank_and_explain_select_images_with_the_word(tagger):
    top_rows = tagger.rank(X_TEST, "w3")[:10]
    assert all("w3" in TEST_TAGS[row] for row in top_rows)
    table = tagger.explain(X_TEST[top_rows[0]], "w3")
    assert len(table) and Y[table["row"], 3].all() and table["share"].is_monotonic_decreasing
    np.testing.assert_allclose(
        table["distance"], TEST_DISTANCES[top_rows[0], table["row"]], rtol=1e-4
    )
    with pytest.raises(ValueError, match="Closest matches: w3"):
        tagger.rank(X_TEST, "W33")


def test_fit_skips_untagged_rows_and_keeps_row_indices(tagger):
    padded = clone(tagger).fit(np.vstack([X_TEST[:5], X]), [[]] * 5 + TAGS)
    assert padded.predict(X_TEST) == tagger.predict(X_TEST)
    word = TEST_TAGS[0][0]
    assert padded.explain(X_TEST[0], word)["row"].equals(tagger.explain(X_TEST[0], word)["row"] + 5)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("n_rows", [2, 3, 7, 60])
def test_fit_handles_tiny_and_constant_training_sets(tagger, n_rows):
    unique_tags = [[f"only {row}"] for row in range(n_rows)]
    assert clone(tagger).fit(X[:n_rows], unique_tags).predict(X[:n_rows], 1) == unique_tags
    assert clone(tagger).fit(0 * X[:n_rows], [["a"]] * n_rows).predict(X[:1]) == [["a"]]


def test_fit_rejects_invalid_data_and_keeps_state(tagger):
    expected = tagger.predict(X_TEST)
    for rows, tags, message in [
        (X, TAGS[1:], "240 images"),
        (X[:2], [["a"], []], "at least 2"),
        (X * np.nan, TAGS, "NaN"),
        (X[:2], [["a"], map(str, range(10_000))], "limits"),
    ]:
        with pytest.raises(ValueError, match=message):
            tagger.fit(rows, tags)
    assert tagger.predict(X_TEST) == expected


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (SVIA(h="f2"), "Did you mean 'f1'"),
        (SVIA(h=0), "positive"),
        (SVIA(h={"w0": 1.0}), "no value for the word 'w1'"),
        (SVIA(word_weights={"cat": 2}), "'cat'"),
        (SVIA(word_weights=[1, 2]), "each of the 8"),
        (SVIA(nu=2), "nu must"),
        (KernelTagger(ridge=0), "ridge must"),
        (KernelTagger(metric="euclid"), "sqeuclidean"),
        (NeighbourTagger(0), "n_neighbours"),
    ],
)
def test_fit_rejects_invalid_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X, TAGS)


def test_fit_restores_state_after_partial_update(tagger):
    # `metric` is validated after the vocabulary has been replaced.
    fitted, unfitted = clone(tagger).fit(X, TAGS), clone(tagger)
    for model in (fitted, unfitted):
        with pytest.raises(ValueError, match="Unknown metric"):
            model.set_params(metric="invalid").fit(X[:2], [["a"], ["b"]])
    assert fitted.predict(X_TEST) == tagger.predict(X_TEST)
    with pytest.raises(NotFittedError):
        unfitted.predict(X_TEST)
