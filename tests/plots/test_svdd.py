import matplotlib.pyplot as plt
import numpy as np
import pytest

from thesis_ml import plots
from thesis_ml.datasets import make_clouds
from thesis_ml.svdd import SVDD

X = make_clouds(120, 6, rng=0)


@pytest.mark.parametrize("plot", [plots.plot_description, plots.plot_density])
def test_svdd_plots_draw_sphere_boundary(plot):
    model, (_, ax) = SVDD(1.0, 0.3).fit(X), plt.subplots()
    assert plot(model, X, ax=ax) is ax
    boundary = ax.collections[-1].get_paths()[0].vertices
    np.testing.assert_allclose(model.squared_distance(boundary), model.radius_**2, atol=1e-3)
    assert np.array_equal(ax.lines[2].get_xydata(), X[model.bounded_support_])


def test_plot_description_rejects_other_data():
    with pytest.raises(ValueError, match=r"got shape \(5, 2\)"):
        plots.plot_description(SVDD().fit(X), X[:5])


def test_plot_multipliers_steps_at_radius():
    model = SVDD(1.0, 0.3).fit(X)
    _, inner, free, bounded = plots.plot_multipliers(model, X).lines
    assert inner.get_xdata().max() < model.radius_**2 < bounded.get_xdata().min()
    np.testing.assert_allclose(free.get_xdata(), model.radius_**2, atol=1e-4)
    np.testing.assert_allclose(bounded.get_ydata(), 1)


def test_plot_description_rejects_precomputed_kernel():
    with pytest.raises(ValueError, match="got kernel='precomputed'"):
        plots.plot_description(SVDD(kernel="precomputed", C=1).fit(np.eye(2)), np.eye(2))
