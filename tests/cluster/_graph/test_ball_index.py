import numpy as np
import pytest
from scipy.spatial.distance import cdist

from thesis_ml.cluster._graph.ball_index import BallIndex


@pytest.mark.parametrize("shape", [(6, 1), (700, 2), (300, 12)])
def test_ball_index_matches_brute_force(shape):
    rng = np.random.default_rng(0)
    X, queries = rng.lognormal(size=shape), rng.normal(0, 3, (100, shape[1]))
    distances, indices = BallIndex(X).query_rows(queries, 6)
    assert np.array_equal(indices, cdist(queries, X).argsort()[:, :6])
    np.testing.assert_allclose(distances, np.sort(cdist(queries, X))[:, :6])
