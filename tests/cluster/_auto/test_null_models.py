import numpy as np

from thesis_ml.cluster._auto.null_models import compute_nonnormality, find_null_model


def test_nonnormality_has_mean_zero_for_gaussian():
    samples = np.random.default_rng(0).normal(size=(50, 200, 3))
    assert abs(np.mean([compute_nonnormality(X) for X in samples])) < 0.4


def test_find_null_model_rejects_crossing_lines():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2)) * np.repeat([[1, 0.03], [0.03, 1]], 300, axis=0)
    assert find_null_model(X, rng) is None
