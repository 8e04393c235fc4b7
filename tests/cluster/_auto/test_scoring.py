import math

import numpy as np
import pytest

from thesis_ml.cluster._auto.scoring import PartitionScorer
from thesis_ml.cluster._graph.neighbors import NeighborGraph


def score_grid_clusters(sizes, gaps):
    """Score clusters on a line, with unit spacing inside them and `gaps` between them."""
    spacings = np.ones(sum(sizes))
    spacings[np.cumsum(sizes)[:-1]] = gaps
    scorer = PartitionScorer(NeighborGraph(np.cumsum(spacings)[:, None]))
    return scorer.score_partition(np.arange(len(sizes)).repeat(sizes))


@pytest.mark.parametrize(("gaps", "expected"), [([2.1, 9], True), ([1.9, 9], False)])
def test_isolated_requires_every_gap_to_be_twice_the_spacing(gaps, expected):
    assert score_grid_clusters([10, 10, 10], gaps).isolated is expected


def test_gaps_term_is_logarithmic_in_gap_ratio():
    scores = score_grid_clusters([10, 10], [math.sqrt(1.35)])
    assert (scores.balance, scores.gaps) == pytest.approx((math.log(2), 0.5))


@pytest.mark.parametrize(("size", "expected"), [(2, 0.5), (3, 1.0)])
def test_gaps_term_ignores_clusters_below_minimum_size(size, expected):
    assert score_grid_clusters([10, size], [9]).gaps == expected
