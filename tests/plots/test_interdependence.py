import numpy as np

from thesis_ml import plots
from thesis_ml.optimize import success_probabilities

DEGREES = np.array([[0, 0.4, 0], [0.1, 0, 0], [0, 0.3, 0]])


def test_plot_interdependence_marks_group_members_in_core_row(ax):
    (markers,) = plots.plot_interdependence(DEGREES, 0.2, ax).lines
    assert markers.get_xydata().tolist() == [[0, 0], [1, 0], [1, 1], [1, 2], [2, 2]]


def test_plot_success_draws_mean_over_variables(ax):
    (line,) = plots.plot_success(DEGREES, 0.35, ax, n_cycles=5).lines
    expected = success_probabilities(DEGREES, 0.35, 5).mean(axis=1)
    np.testing.assert_allclose(line.get_ydata(), expected)
