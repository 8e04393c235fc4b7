import io

import numpy as np
import PIL.Image
import pytest
from scipy.optimize import OptimizeResult

from thesis_ml import plots
from thesis_ml.optimize import make_problem


def test_animate_swarm_renders_one_frame_per_step():
    animation = plots.animate_swarm(make_problem("sphere", 2, rng=0), n_steps=5)
    assert PIL.Image.open(io.BytesIO(animation.data)).n_frames == 5


def test_plot_convergence_draws_geometric_mean_error():
    runs = [
        OptimizeResult(nfev=100, history=np.array([[1, 5 + initial_error], [100, 5 + final_error]]))
        for initial_error, final_error in [(1, 0), (100, 1)]
    ]
    curve = plots.plot_convergence({"a": runs}, f_opt=5, floor=1e-4).lines[0].get_ydata()
    np.testing.assert_allclose(curve[[0, -2, -1]], [10, 10, 0.01])


def test_plot_coordinate_search_simultaneous_updates_diverge_above_half():
    final_values = [
        [line.get_ydata()[-1] for line in plots.plot_coordinate_search(coupling).lines]
        for coupling in (0.4, 0.6)
    ]
    assert (np.array(final_values) > 1).tolist() == [[False, False], [True, False]]


def test_plot_landscape_rejects_three_variables():
    with pytest.raises(ValueError, match=r"got shape \(3, 2\)"):
        plots.plot_landscape(sum, [(0, 1)] * 3)
