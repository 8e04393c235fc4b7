"""The transforms and the neighbor search, against direct NumPy and SciPy computations."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from thesis_ml._core.gaussian_kernel import pack_tiles
from thesis_ml.outliers._ensemble import Ensemble
from thesis_ml.outliers._kernels import unpack_tiles
from thesis_ml.outliers._neighbors import NeighborIndex
from thesis_ml.outliers._transforms import NormalScorer, Standardizer, Whitener


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def apply_transform(transform, rows):
    return unpack_tiles(transform.transform(pack_tiles(rows)), len(rows))


@pytest.mark.parametrize(("n_references", "n_subsamples"), [(2, 1), (37, 1), (37, 5), (64, 32)])
def test_neighbor_index_matches_brute_force(rng, n_references, n_subsamples):
    rows = rng.normal(size=(70, 5)).astype(np.float32)
    means, indices = NeighborIndex.fit(rows[:n_references], n_subsamples).query(pack_tiles(rows))
    distances = cdist(rows, rows[:n_references])
    np.fill_diagonal(distances[:n_references], np.inf)
    starts = np.arange(n_subsamples) * n_references // n_subsamples
    expected = np.minimum.reduceat(distances, starts, axis=1)
    np.testing.assert_allclose(means[:70], expected.mean(axis=1), rtol=1e-5)
    np.testing.assert_allclose(
        np.take_along_axis(distances, unpack_tiles(indices, 70), 1), expected
    )


def test_neighbor_index_ignores_only_one_exact_match():
    rows = np.array([[0.0], [-0.0], [5], [5], [8]], np.float32)
    assert NeighborIndex.fit(rows, 1).query(pack_tiles(rows))[0][:5].tolist() == [0, 0, 0, 0, 3]


def test_standardizer_resists_extreme_value(rng):
    X = rng.normal(50, 3, size=(2000, 1))
    X[0] = 1e15
    standardizer = Standardizer.fit(X)
    rows = unpack_tiles(standardizer.transform(X), 2000)
    np.testing.assert_allclose(rows[1:], (X[1:] - 50) / 3, rtol=0.1, atol=0.1)


@pytest.mark.parametrize("frequency", [0.001, 0.05])
def test_standardizer_bounds_rare_indicator(frequency):
    X = 40.0 * (np.arange(1000) < 1000 * frequency)[:, None]
    assert Standardizer.fit(X).transform(X).max() == pytest.approx(1 - np.log(frequency))


def test_normal_scorer_inverts_monotone_transform(rng):
    normal = rng.normal(size=(4000, 2))
    rows = np.exp(normal).astype(np.float32)
    errors = apply_transform(NormalScorer.fit(rows), rows) - normal
    assert errors[np.abs(normal).max(axis=1) < 2.3].std(axis=0).max() < 0.06


def test_normal_scorer_extrapolates_with_saturation():
    scorer = NormalScorer.fit(np.linspace(0, 1, 101, dtype=np.float32)[:, None])
    queries = np.array([[-1e8], [-3.99], [0.01], [0.99], [4.99], [1e8]], np.float32)
    steps = np.diff(apply_transform(scorer, queries).ravel())
    np.testing.assert_allclose(steps[[0, 1, 3, 4]], 2, rtol=1e-4)


@pytest.mark.parametrize("n_columns", [7, 60, 150])
def test_whitener_matches_regularized_mahalanobis_distance(rng, n_columns):
    rows = rng.normal(size=(4000, 3)) @ rng.normal(size=(3, n_columns))
    rows = (rows + 0.3 * rng.normal(size=rows.shape) + 5).astype(np.float32)
    covariance = np.cov(rows.T)
    ridge = (0.05 + 0.5 * n_columns**1.5 / 4000) * covariance.diagonal().mean()
    precision = np.linalg.inv(covariance + ridge * np.eye(n_columns))
    expected = cdist(rows[:200], [rows.mean(axis=0)], "mahalanobis", VI=precision).ravel()
    norms = np.linalg.norm(apply_transform(Whitener.fit(rows, rng), rows[:200]), axis=1)
    np.testing.assert_allclose(norms / norms.mean(), expected / expected.mean(), rtol=0.02)


def test_tail_statistic_weights_longer_tail_more(rng):
    X = rng.exponential(size=(2000, 2)) * [1, -1]
    ensemble = Ensemble.fit(X, False, rng)[0]
    queries = pack_tiles(np.array([[2, -2], [-2, 2]], np.float32))
    long_tail, short_tail = ensemble._compute_statistics(queries)[:2, 2]
    assert long_tail > 2 * short_tail


def test_core_whitener_excludes_group_of_outliers(rng):
    X = rng.normal(size=(1000, 5))
    X[:200] += 10
    ensemble = Ensemble.fit(X, False, rng)[0]
    center, factor, _ = ensemble.standardizer
    assert np.abs(center + ensemble.core_whitener.mean / factor).max() < 0.2


def test_local_statistic_is_relative_to_cluster_density(rng):
    X = rng.normal(size=(1000, 10))
    X[:200] = 0.05 * X[:200] + 10
    ensemble = Ensemble.fit(X, True, rng)[0]
    local = ensemble._compute_statistics(ensemble.standardizer.transform(X))[:1000, 3]
    assert [np.median(local[:200]), np.median(local[200:])] == pytest.approx([1, 1], abs=0.1)
