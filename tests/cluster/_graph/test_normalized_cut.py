import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from thesis_ml.cluster._graph.neighbors import NeighborGraph
from thesis_ml.cluster._graph.normalized_cut import (
    GraphPartitioner,
    agglomerate_nodes,
    refine_labels,
)

SEEDS = st.integers(0, 1000)


def compute_normalized_cut(W, labels, cut_penalty):
    masks = [labels == label for label in set(labels)]
    return sum((W[mask][:, ~mask].sum() + cut_penalty) / W[mask].sum() for mask in masks)


def make_random_graph(seed, n):
    W = np.triu(np.random.default_rng(seed).random((n, n)) ** 4, 1)
    return W + W.T


@given(SEEDS)
def test_agglomerate_nodes_selects_optimal_merge(seed):
    W = make_random_graph(seed, 7)
    hierarchy = agglomerate_nodes(W.copy(), 0.1)
    for after, before in itertools.pairwise(hierarchy):
        merges = [np.where(before == a, b, before) for a in before for b in before if a != b]
        min_cut = min(compute_normalized_cut(W, labels, 0.1) for labels in merges)
        assert compute_normalized_cut(W, after, 0.1) == pytest.approx(min_cut)


@given(SEEDS)
def test_refine_labels_reaches_local_minimum(seed):
    W, labels = make_random_graph(seed, 12), np.arange(12) % 3
    graph = sparse.csr_array(W)
    refine_labels(graph.indptr.astype(int), graph.indices.astype(int), graph.data, labels, 0.1)
    moves = [
        np.where(np.arange(12) == node, target, labels) for node in range(12) for target in range(3)
    ]
    min_cut = min(compute_normalized_cut(W, move, 0.1) for move in moves if len(set(move)) == 3)
    assert compute_normalized_cut(W, labels, 0.1) == pytest.approx(min_cut)


@pytest.mark.parametrize(("max_clusters", "expected_node_count"), [(2, 200), (50, 250), (90, 300)])
def test_graph_partitioner_coarsens_to_exact_node_count(max_clusters, expected_node_count):
    graph = NeighborGraph(np.random.default_rng(0).normal(size=(300, 2)))
    partitioner = GraphPartitioner(graph.build_heavy_tailed_affinity(10), max_clusters)
    assert partitioner.eigenpairs[1].shape == (expected_node_count, max_clusters + 1)
