import numpy as np
import pytest

from thesis_ml.plots import plot_structure


def test_plot_structure_makes_overlapping_blocks_adjacent(ax):
    plot_structure([[0, 7, 3], [5], [1, 6, 8], [3, 9, 6]], ax)
    expected = np.zeros((8, 8))
    for start in (0, 2, 4):
        expected[start : start + 3, start : start + 3] = 1
    expected[7, 7] = 2
    assert np.array_equal(ax.images[0].get_array(), expected)
    assert ax.get_title() == "3 blocks, 1 variable alone"


def test_plot_structure_limits_resolution(ax):
    plot_structure([range(50_000), *np.arange(50_000, 100_000)[:, None]], ax)
    assert np.bincount(ax.images[0].get_array().astype(int).ravel())[1:].tolist() == [
        60**2,
        60,
    ]


@pytest.mark.parametrize("groups", [[{0, 1}, {2, 3}], np.arange(4).reshape(2, 2)])
def test_plot_structure_accepts_sets_and_arrays(groups, ax):
    assert plot_structure(groups, ax).get_title() == "2 blocks, 0 variables alone"


@pytest.mark.parametrize("groups", [[], [[]], [[0, -1]], [[0.5]], [["a"]]])
def test_plot_structure_rejects_invalid_groups(groups):
    with pytest.raises(ValueError, match="groups must contain"):
        plot_structure(groups)
