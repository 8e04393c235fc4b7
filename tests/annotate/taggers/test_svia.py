import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp
from sklearn.svm import OneClassSVM
from tagger_data import TAGS, TEST_DISTANCES, VOCABULARY, X_TEST, X, Y

from thesis_ml.annotate import SVIA
from thesis_ml.annotate._taggers import spheres


@pytest.mark.parametrize("solver", ["smo", "one-variable"])
def test_multipliers_match_libsvm(solver):
    rows, beta = SVIA(h=3.0, solver=solver, random_state=0).fit(X, TAGS).multipliers("w2")
    K = np.exp(-cdist(X[rows] + 0.5, X[rows] + 0.5, "canberra") / 3)
    reference = OneClassSVM(kernel="precomputed", nu=1 / len(K), tol=1e-9).fit(K)
    expected_beta = np.bincount(reference.support_, reference.dual_coef_[0], len(K))
    assert np.array_equal(rows, np.flatnonzero(Y[:, 2])) and (beta == 0).any()
    assert beta @ K @ beta == pytest.approx(expected_beta @ K @ expected_beta, rel=1e-4)


@pytest.mark.parametrize("scale", [1e-4, 0.1, 5.0])
def test_word_scores_match_equations_4_6_and_4_9(scale):
    h, weights = scale * np.linspace(1, 2, 8), np.linspace(3, 1, 8)
    model = SVIA(dict(zip(VOCABULARY, h, strict=True)), word_weights=weights).fit(X, TAGS)
    word_multipliers = map(model.multipliers, VOCABULARY)
    sums = [
        logsumexp(-TEST_DISTANCES[:, rows] / h[w], b=beta, axis=1)
        for w, (rows, beta) in enumerate(word_multipliers)
    ]
    expected = log_softmax(np.transpose(sums) + np.log(weights * Y.sum(axis=0) / h), axis=1)
    np.testing.assert_allclose(
        model.decision_function(X_TEST), expected, rtol=1e-4, atol=1e-5 / scale + 1e-5
    )


def test_word_scores_overrides_match_refit():
    model, settings = (
        SVIA(1.0, nu=1).fit(X, TAGS),
        {"h": np.arange(1, 9) / 9, "word_weights": {"w1": 5}},
    )
    decoded = model.decode(model.word_scores(model.distances(X_TEST), **settings), 3)
    assert (
        decoded
        == SVIA(nu=1, **settings).fit(X, TAGS).predict(X_TEST, 3)
        != model.predict(X_TEST, 3)
    )


@pytest.mark.parametrize(("weight", "smoothing"), [(1, 0), (0.3, 1), (0, 0)])
def test_predict_matches_reference_greedy_decoder(weight, smoothing):
    model = SVIA(0.5, weight, smoothing).fit(X, TAGS)
    counts, cooccurrences = Y.sum(axis=0), Y.T.astype(int) @ Y
    np.testing.assert_allclose(model.correlations(), cooccurrences / counts, rtol=1e-6)
    factors = (
        (cooccurrences + smoothing * counts[:, None] / len(Y)) / (counts + smoothing)
    ) ** weight
    predicted = model.predict(X_TEST, 4, given=[["w5"]] * len(X_TEST))
    for probabilities, words in zip(
        np.exp(model.decision_function(X_TEST)), predicted, strict=True
    ):
        selected = [5]
        while len(selected) < 4:
            remaining = [w for w in range(8) if w not in selected]
            selected.append(
                max(remaining, key=lambda w: probabilities[w] * factors[selected, w].prod())
            )
        assert words == [VOCABULARY[w] for w in selected]


def test_predict_ranks_by_density_when_all_correlations_are_zero():
    model = SVIA.as_published(h=1.0).fit([[0], [9], [3]], [["a"], ["b"], ["c"]])
    assert model.predict([[0]], 3) == [["a", "c", "b"]]


def test_nearest_sphere_rule_matches_reference():
    model = SVIA.as_published(solver="smo", random_state=3).fit(X, TAGS)
    order = np.random.default_rng(3).permutation(240)
    train, held_out = order[:27], order[-14:]
    K = np.exp(-cdist(X + 0.5, X + 0.5, "canberra") / model.tried_h_[12])
    subset_model = SVIA(model.tried_h_[12]).fit(X[train], [TAGS[row] for row in train])
    word_multipliers = [
        (train[rows], beta) for rows, beta in map(subset_model.multipliers, subset_model.words_)
    ]
    center_distances = [
        beta @ K[np.ix_(rows, rows)] @ beta - 2 * beta @ K[np.ix_(rows, held_out)]
        for rows, beta in word_multipliers
    ]
    is_correct = [
        subset_model.words_[w] in TAGS[row]
        for w, row in zip(np.argmin(center_distances, 0), held_out, strict=True)
    ]
    assert model.tried_scores_[12] == np.mean(is_correct)
    assert model.h_[0] in model.tried_h_[model.tried_scores_ == model.tried_scores_.max()]


def test_fit_splits_frequent_word_over_several_spheres(monkeypatch):
    monkeypatch.setattr(spheres, "_MAX_IMAGES_PER_SPHERE", 25)
    rows, beta = SVIA(h=3.0).fit(X, TAGS).multipliers("w0")
    _, sphere_beta = SVIA(h=3.0).fit(X[rows[::3]], [["a"]] * len(rows[::3])).multipliers("a")
    assert 50 < len(rows) <= 75 and beta.sum() == pytest.approx(1)
    np.testing.assert_allclose(3 * beta[::3], sphere_beta)
