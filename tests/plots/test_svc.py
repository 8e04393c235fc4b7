import numpy as np

from thesis_ml import plots
from thesis_ml.cluster import SupportVectorClustering
from thesis_ml.datasets import make_clouds

X = make_clouds(120, 10, rng=0)


def test_plot_islands_draws_level_set_and_all_samples(ax):
    model = SupportVectorClustering(0.5).fit(X)
    boundary = plots.plot_islands(model, X, ax).collections[-1].get_paths()[0].vertices
    np.testing.assert_allclose(model.sphere_.kernel_sum(boundary), model.level_, rtol=0.01)
    assert sum(len(line.get_xdata()) for line in ax.lines) == len(X)
    assert (
        sum(len(line.get_xdata()) for line in ax.lines if line.get_marker() == "x")
        == model.outliers_.sum()
    )
