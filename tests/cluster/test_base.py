"""The contract of `BaseClusterer`, tested on all four estimators."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from sklearn.base import clone
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from thesis_ml.cluster import HIA, RCE, AutoClustering, SupportVectorClustering
from thesis_ml.cluster._base import relabel_by_size

X, TRUE_LABELS = make_blobs(150, centers=[[0, 0], [9, 0], [0, 9]], cluster_std=0.6, random_state=0)
MODELS_WITH_N_CLUSTERS = [AutoClustering(3), HIA(3, random_state=0), RCE(3, random_state=0)]
ALL_MODELS = [*MODELS_WITH_N_CLUSTERS, AutoClustering(), SupportVectorClustering()]
parametrize_models = pytest.mark.parametrize("model", ALL_MODELS, ids=repr)


@parametrize_with_checks([AutoClustering(), HIA(2), RCE(2), SupportVectorClustering()])
def test_clusterer_passes_scikit_learn_checks(estimator, check):
    check(estimator)


@parametrize_models
@pytest.mark.parametrize(
    "transform",
    [
        lambda X: X,
        lambda X: X * 1e-30,
        lambda X: X * 1e30,
        lambda X: X + 1e9,
        lambda X: np.column_stack([X, np.full(len(X), 0.1)]),
        lambda X: np.column_stack([X, X]),
        lambda X: np.tile(X, 40) + 1e9,
    ],
    ids=[
        "identity",
        "small scale",
        "large scale",
        "offset",
        "constant",
        "collinear",
        "80 features",
    ],
)
def test_fit_is_invariant_to_scale_offset_and_redundant_features(model, transform):
    fitted = clone(model).fit(transform(X))
    assert adjusted_rand_score(TRUE_LABELS, fitted.labels_) == 1
    assert np.array_equal(fitted.predict(transform(X)), fitted.labels_)


@parametrize_models
@pytest.mark.parametrize("rows", [X.repeat(30, axis=0), X.round().repeat(30, axis=0)])
def test_fit_is_invariant_to_duplicate_rows(model, rows):
    assert adjusted_rand_score(TRUE_LABELS.repeat(30), clone(model).fit_predict(rows)) == 1


@parametrize_models
def test_predict_labels_rows_independently_after_pickling(model):
    fitted = pickle.loads(pickle.dumps(clone(model).fit(pd.DataFrame(X, columns=["a", "b"]))))
    queries = pd.DataFrame([[0.1, 0.1], [30, 0], [0, 8]], columns=["a", "b"])
    expected = [fitted.labels_[cluster == TRUE_LABELS][0] for cluster in range(3)]
    assert fitted.predict(queries).tolist() == expected
    assert [fitted.predict(queries[row : row + 1])[0] for row in range(3)] == expected


@parametrize_models
def test_fit_is_deterministic_and_preserves_global_random_state(model):
    rows = np.random.default_rng(0).random((200, 3))
    initial_state = pickle.dumps(np.random.get_bit_generator())
    assert np.array_equal(clone(model).fit_predict(rows), clone(model).fit_predict(rows))
    assert pickle.dumps(np.random.get_bit_generator()) == initial_state


@parametrize_models
@pytest.mark.parametrize(
    ("rows", "message"), [(X * 1e200, "rescale"), (X * 1e-200, "rescale"), (X * np.nan, "NaN")]
)
def test_fit_restores_state_on_error(model, rows, message):
    fitted = clone(model).fit(X)
    with pytest.raises(ValueError, match=message):
        fitted.fit(rows[:, :1])
    assert adjusted_rand_score(TRUE_LABELS, fitted.predict(X)) == 1


@pytest.mark.parametrize("model", MODELS_WITH_N_CLUSTERS, ids=repr)
def test_fit_rejects_more_clusters_than_unique_rows(model):
    with pytest.raises(ValueError, match="n_clusters=3 exceeds the 2 unique rows"):
        clone(model).fit(X[:2].repeat(50, axis=0))


@pytest.mark.filterwarnings("error::RuntimeWarning")
@parametrize_models
@settings(max_examples=60, deadline=None)
@given(
    arrays(
        float,
        st.tuples(st.integers(1, 40), st.integers(1, 3)),
        elements=st.sampled_from([0, 1, 2, 3, 0.001, -50, 1e6]),
    ),
    st.integers(1, 6),
)
def test_fit_returns_requested_cluster_count_on_degenerate_input(model, rows, k):
    unique_inverse = np.unique(rows, axis=0, return_inverse=True)[1].ravel()
    k, fitted = min(k, unique_inverse.max() + 1), clone(model)
    if model in MODELS_WITH_N_CLUSTERS:
        fitted.set_params(n_clusters=k)
    labels = fitted.fit_predict(rows)
    assert set(labels) == set(range(k if model in MODELS_WITH_N_CLUSTERS else fitted.n_clusters_))
    assert len(set(zip(unique_inverse, labels, strict=True))) == unique_inverse.max() + 1


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (AutoClustering(2.5), "n_clusters must be None or an integer"),
        (AutoClustering(201), "at most 200; got 201"),
        (HIA(201), "at most 200; got 201"),
        (HIA(outlier_share=1), "outlier_share"),
        (HIA(init="kmeans"), "Did you mean 'k-means'"),
        (RCE(0), "n_clusters"),
        (RCE(metric="Pearson"), "Did you mean 'pearson'"),
        (RCE(fitness=lambda *_: np.nan), "returned NaN"),
        (SupportVectorClustering("auto"), "'neighbours', 'silverman' or"),
        (SupportVectorClustering(slack=-1), "slack"),
    ],
)
def test_fit_rejects_invalid_parameters(model, message):
    with pytest.raises(ValueError, match=message):
        model.fit(X)


def test_relabel_by_size_breaks_ties_by_first_occurrence():
    assert relabel_by_size(np.array([7, 2, 9, 9, 9, 2, 7])).tolist() == [1, 2, 0, 0, 0, 2, 1]
