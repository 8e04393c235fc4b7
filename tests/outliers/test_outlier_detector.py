"""The interface of `OutlierDetector`: validation, determinism, invariances and fitted state."""

import os
import subprocess
import sys

import numba
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.utils.estimator_checks import parametrize_with_checks

from thesis_ml.outliers import OutlierDetector


@pytest.fixture(params=[False, True], ids=["contaminated", "novelty"])
def detector(request):
    return OutlierDetector(novelty=request.param, random_state=0)


@pytest.fixture
def X():
    return np.random.default_rng(0).normal(size=(300, 6))


@parametrize_with_checks([OutlierDetector(), OutlierDetector(novelty=True)])
def test_detector_passes_sklearn_check(estimator, check):
    check(estimator)


@pytest.mark.parametrize("value", [0, 0.6, -0.1, np.nan, "Auto", None, True, [0.1]])
def test_fit_rejects_invalid_contamination(X, value):
    with pytest.raises(ValueError, match=r"contamination must be 'auto' or a number in \(0, 0.5\]"):
        OutlierDetector(contamination=value).fit(X)


def test_fit_rejects_non_boolean_novelty(X):
    with pytest.raises(ValueError, match="novelty must be True or False; got 'no'"):
        OutlierDetector(novelty="no").fit(X)


def test_fit_restores_model_after_error(detector, X):
    expected = detector.fit(X).score_samples(X)
    with pytest.raises(ValueError, match="at least 2 rows; got n_samples=1"):
        detector.fit([[1.0, 2.0]])
    np.testing.assert_array_equal(detector.score_samples(X), expected)


@pytest.mark.parametrize("n_rows", [200, 10_000])
def test_fit_predict_flags_requested_fraction(detector, n_rows):
    X = np.random.default_rng(0).normal(size=(n_rows, 3))
    labels = detector.set_params(contamination=0.07).fit_predict(X)
    assert (labels == -1).sum() == round(0.07 * n_rows)


def test_fit_is_seeded_without_global_state(detector):
    X = np.random.default_rng(0).normal(size=(100, 150))
    state = np.random.get_state()[1:3]  # noqa: NPY002
    first, second = (clone(detector).fit(X).score_samples(X) for _ in range(2))
    np.testing.assert_array_equal(first, second)
    assert (first != detector.set_params(random_state=1).fit(X).score_samples(X)).any()
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


@pytest.mark.parametrize("n_columns", [1, 7, 150])
def test_score_samples_is_independent_of_batch(detector, n_columns):
    X = np.random.default_rng(0).lognormal(size=(6000, n_columns))
    scores = detector.fit(X[:500]).score_samples(X)
    np.testing.assert_array_equal(detector.score_samples(X[::-1]), scores[::-1])
    for index in (0, 17, 5999):
        assert detector.score_samples(X[[index]])[0] == scores[index]


def test_score_samples_is_independent_of_thread_count(detector, monkeypatch):
    X = np.random.default_rng(0).normal(size=(9000, 8))
    scores = []
    for n_threads in (1, 3):
        monkeypatch.setattr("thesis_ml._core.parallel.get_thread_count", lambda n=n_threads: n)
        scores.append(detector.fit(X).score_samples(X))
    np.testing.assert_array_equal(*scores)


def test_score_samples_is_independent_of_units(detector, X):
    rescaled = X * [1e-200, 1e-6, 1, 1, 1e9, 1e200] + [0, 0, 1e8, -5, 0, 0]
    expected = detector.fit(X).score_samples(X)
    np.testing.assert_allclose(detector.fit(rescaled).score_samples(rescaled), expected, atol=1e-3)


def test_fitted_state_survives_npz_without_pickle(detector, X, tmp_path):
    detector.fit(X)
    np.savez(tmp_path / "model.npz", allow_pickle=False, **vars(detector))
    restored = OutlierDetector()
    with np.load(tmp_path / "model.npz") as arrays:
        vars(restored).update({name: array[()] for name, array in arrays.items()})
    np.testing.assert_array_equal(restored.decision_function(X), detector.decision_function(X))


def test_explain_requires_fit(X):
    with pytest.raises(NotFittedError):
        OutlierDetector().explain(X)


def test_explain_sums_to_anomaly_score(detector, X):
    contributions = detector.fit(X).explain(X)
    assert contributions.shape == X.shape
    assert contributions.min() >= 0
    np.testing.assert_allclose(contributions.sum(axis=1), -detector.score_samples(X))


def test_explain_keeps_dataframe_labels(detector, X):
    table = pd.DataFrame(X, columns=list("abcdef"), index=np.arange(300) + 1000)
    table.loc[1004, "e"] = 30
    contributions = detector.fit(table).explain(table)
    pd.testing.assert_index_equal(contributions.index, table.index)
    pd.testing.assert_index_equal(contributions.columns, table.columns)
    assert contributions.loc[1004].idxmax() == "e"
    with pytest.raises(ValueError, match="feature names"):
        detector.explain(table[list("fedcba")])


@pytest.mark.parametrize("n_shifted", [1, 3])
def test_explain_identifies_shifted_columns(detector, n_shifted):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1040, 3)) @ rng.normal(size=(3, 12)) + rng.normal(size=(1040, 12))
    X *= 10.0 ** np.arange(12)
    expected = np.sort([rng.choice(12, n_shifted, replace=False) for _ in range(40)])
    X[np.arange(40)[:, None], expected] += 10 * X.std(axis=0)[expected]
    contributions = detector.fit(X[40:]).explain(X[:40])
    np.testing.assert_array_equal(np.sort(contributions.argsort()[:, -n_shifted:]), expected)


def test_explain_identifies_broken_correlation(detector):
    X = np.random.default_rng(0).normal(size=(1000, 5))
    X[:, 3] = X[:, 1] + 0.1 * X[:, 3]
    contributions = detector.fit(X).explain([[1, 1.5, -1, -1.5, 1]])[0]
    assert contributions[[1, 3]].sum() > 0.8 * contributions.sum()


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="The comparison needs compiled kernels.")
def test_detector_without_jit_matches_compiled(X, tmp_path):
    script = (
        "import numpy as np; from thesis_ml.outliers import OutlierDetector; X = np.load('X.npy');"
        "np.save('result.npy', [OutlierDetector(novelty=novelty, random_state=0).fit(X).explain(X)"
        " for novelty in (False, True)])"
    )
    X = X[:25, :3]
    np.save(tmp_path / "X.npy", X)
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    expected = [OutlierDetector(novelty=n, random_state=0).fit(X).explain(X) for n in (False, True)]
    np.testing.assert_allclose(np.load(tmp_path / "result.npy"), expected, atol=1e-4)
