import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.sparse.csgraph import minimum_spanning_tree
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster._graph.spanning_tree import build_spanning_tree, cut_tree

SEEDS = st.integers(0, 1000)


@given(SEEDS, st.integers(2, 40), st.integers(1, 5))
def test_build_spanning_tree_matches_scipy(seed, n, d):
    rng = np.random.default_rng(seed)
    X, core_distances = rng.normal(size=(n, d)), rng.random(n)
    lengths = np.maximum(cdist(X, X), np.maximum(core_distances, core_distances[:, None]))
    tree = build_spanning_tree(X, core_distances)
    assert tree.lengths.sum() == pytest.approx(minimum_spanning_tree(lengths).sum())
    np.testing.assert_allclose(tree.lengths[1:], lengths[np.arange(n), tree.parents][1:])
    assert np.all(np.argsort(tree.order)[tree.parents] <= np.argsort(tree.order))


@given(SEEDS, st.integers(2, 8))
def test_cut_tree_matches_single_linkage_and_respects_min_size(seed, k):
    X = np.random.default_rng(seed).normal(size=(60, 2))
    tree = build_spanning_tree(X)
    assert adjusted_rand_score(cut_tree(tree, k, 1), fcluster(linkage(X), k, "maxclust")) == 1
    assert np.bincount(cut_tree(tree, k, 6)).min() >= 6
