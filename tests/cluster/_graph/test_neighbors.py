import numpy as np
import pytest
from sklearn.neighbors import NearestNeighbors

from thesis_ml.cluster._graph.neighbors import NeighborIndex


@pytest.mark.parametrize(
    ("shape", "algorithm"), [((50, 2), "kd_tree"), ((9000, 2), "kd_tree"), ((50, 9), "brute")]
)
@pytest.mark.parametrize("n_copies", [1, 7])
def test_neighbor_index_matches_scikit_learn(shape, algorithm, n_copies):
    X = np.random.default_rng(0).normal(size=shape).repeat(n_copies, axis=0)
    index, reference = NeighborIndex(X), NearestNeighbors(algorithm=algorithm).fit(X)
    np.testing.assert_array_equal(index.query_self(3), reference.kneighbors(n_neighbors=3))
    np.testing.assert_array_equal(index.query_rows(X + 1, 3), reference.kneighbors(X + 1, 3))
