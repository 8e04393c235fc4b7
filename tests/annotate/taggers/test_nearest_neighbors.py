import numpy as np
from tagger_data import TAGS, TEST_DISTANCES, X_TEST, X, Y

from thesis_ml.annotate import NeighbourTagger


def test_decision_function_weights_votes_by_reciprocal_rank():
    votes = np.einsum("r,qrw->qw", 1 / np.arange(1, 4), Y[TEST_DISTANCES.argsort(axis=1)[:, :3]])
    np.testing.assert_allclose(
        NeighbourTagger(3).fit(X, TAGS).decision_function(X_TEST), votes, atol=1e-5
    )


def test_predict_breaks_ties_by_word_frequency():
    model = NeighbourTagger(1).fit([[0], [9]], [["a", "b"], ["b"]])
    assert model.predict([[0]], 2) == [["b", "a"]]
