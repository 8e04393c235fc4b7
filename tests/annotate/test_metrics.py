import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import f1_score, precision_recall_fscore_support
from sklearn.preprocessing import MultiLabelBinarizer

from thesis_ml.annotate import annotation_scores

word_lists = st.lists(st.sampled_from("abcdef"), unique=True)
tag_pairs = st.lists(st.tuples(word_lists, word_lists), min_size=1).filter(
    lambda pairs: any(true for true, _ in pairs)
)


@given(tag_pairs, st.integers(1, 6))
def test_annotation_scores_match_scikit_learn(pairs, n_words):
    true, predicted = zip(*pairs, strict=True)
    scores = annotation_scores(true, predicted, n_words)
    binarize = MultiLabelBinarizer(classes=list("abcdef")).fit_transform
    Y_true, Y_predicted = binarize(true), binarize([words[:n_words] for words in predicted])
    true_columns = np.flatnonzero(Y_true.any(axis=0))
    precision, recall, *_ = precision_recall_fscore_support(
        Y_true, Y_predicted, labels=true_columns, average=None, zero_division=0
    )
    expected = [
        precision.mean(),
        recall.mean(),
        np.mean(recall > 0),
        f1_score(Y_true, Y_predicted, average="micro"),
    ]
    assert [scores.precision, scores.recall, scores.coverage, scores.micro_f1] == pytest.approx(
        expected
    )
    assert scores.f1 * (scores.precision + scores.recall) == pytest.approx(
        2 * expected[0] * expected[1]
    )
    curve = scores.curve()
    assert curve.loc[min(n_words, len(curve))].to_dict() == pytest.approx(scores.as_dict())
    assert curve["recall"].is_monotonic_increasing
    assert scores.per_word().query("n_true > 0")["recall"].tolist() == pytest.approx(recall)


def test_deviations_match_binomial_standard_error():
    scores = annotation_scores([["a"]] * 400, [["a"], ["b"]] * 200)
    assert scores.deviations(500)["micro_recall"] == pytest.approx(0.025, rel=0.15)


@pytest.mark.parametrize(
    ("true", "predicted", "message"),
    [
        (["cat"], [["cat"]], "one list of words for each image"),
        ([[1]], [[1]], r"true_tags\[0\]=\[1\]"),
        ([["cat"]], [], "1 images"),
        ([[]], [["cat"]], "at least one word"),
    ],
)
def test_annotation_scores_rejects_invalid_tags(true, predicted, message):
    with pytest.raises(ValueError, match=message):
        annotation_scores(true, predicted)
