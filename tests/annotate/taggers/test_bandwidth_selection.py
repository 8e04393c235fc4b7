import numpy as np

from thesis_ml.annotate._taggers.bandwidth_selection import select_candidate


def test_select_candidate_smooths_only_f1_scores():
    scores = np.array([0.5, 0.6, 0.7, 0.6, 0.1, 0.8, 0.1])
    assert select_candidate("f1", scores) == 2
    assert select_candidate("nearest-sphere", scores) == 5
