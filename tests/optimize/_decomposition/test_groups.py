import numpy as np
import pytest

from thesis_ml.optimize import decompose, log10_search_volume
from thesis_ml.optimize._decomposition.groups import check_groups


def test_check_groups_accepts_sets_lists_and_empty_groups():
    groups = check_groups("groups", [{2, 0}, [], np.array([1, 2], np.uint8)], 3)
    assert [group.tolist() for group in groups] == [[0, 2], [], [1, 2]]
    assert (groups.sizes.tolist(), groups.labels.tolist()) == ([2, 0, 2], [0, 0, 2, 2])
    incidence = groups.to_incidence_matrix(3).toarray()
    np.testing.assert_array_equal(incidence, [[1, 0, 1], [0, 0, 0], [0, 1, 1]])


def test_log10_search_volume_does_not_overflow():
    assert log10_search_volume([(-100, 100)] * 1000) == pytest.approx(1000 * np.log10(200))


def test_log10_search_volume_sums_groups_without_fixed_variables():
    assert 10 ** log10_search_volume([(0, 2), (0, 3), (5, 5)], [[0, 1], [1, 2]]) == pytest.approx(9)


@pytest.mark.parametrize(
    ("q", "r", "message"),
    [
        (np.ones((2, 3)), 0.5, r"square matrix; got shape \(2, 3\)"),
        ([[np.nan]], 0.5, r"probabilities in \[0, 1\]; got nan"),
        ([[1.5]], 0.5, "got 1.5"),
        ([[0]], np.nan, "r must be a number"),
    ],
)
def test_decompose_rejects_invalid_argument(q, r, message):
    with pytest.raises(ValueError, match=message):
        decompose(q, r)
