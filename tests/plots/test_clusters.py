import numpy as np
import pandas as pd
import pytest

from thesis_ml import plots


def test_plot_profiles_shows_mean_z_scores(ax):
    heatmap = plots.plot_profiles(pd.DataFrame({"a": [0, 0, 0, 4]}), [0, 0, 0, 1], ax).images[0]
    np.testing.assert_allclose(heatmap.get_array(), [[-0.5, 1.5]])


def test_plot_clusters_separates_noise_and_outliers(ax):
    points = np.arange(8).reshape(4, 2)
    plots.plot_clusters(points, [0, 0, 1, -1], [False, True, False, False], ax)
    drawn = [(line.get_marker(), line.get_xdata().tolist()) for line in ax.lines]
    assert drawn == [("o", [0]), ("x", [2]), ("s", [4]), ("x", [6])]


def test_plot_clusters_rejects_mismatched_shapes(ax):
    with pytest.raises(ValueError, match=r"got \(3, 2\) and \(2,\)"):
        plots.plot_clusters(np.zeros((3, 2)), [0, 1], ax=ax)


def test_plot_clusters_subsamples_large_input(ax):
    plots.plot_clusters(np.zeros((50_000, 2)), np.zeros(50_000, int), ax=ax)
    assert 10_000 <= len(ax.lines[0].get_xdata()) <= 20_000
