import io

import PIL.Image
import pytest

from thesis_ml import plots
from thesis_ml.cluster import RCE
from thesis_ml.datasets import make_clouds

X = make_clouds(120, 10, rng=0)


@pytest.fixture
def model():
    return RCE.as_published(3, "rce+", random_state=0)


def test_animate_centroids_renders_one_frame_per_step(model):
    animation = plots.animate_centroids(model, X, range(0, 8, 2))
    assert PIL.Image.open(io.BytesIO(animation.data)).n_frames == 4


def test_plot_fitness_ends_at_fitted_fitness(model, ax):
    assert plots.plot_fitness(model, X, ax).lines[1].get_ydata()[-1] == model.fit(X).fitness_


def test_plot_fitness_marks_substitution_steps(model, ax):
    expected = [step for step, state in enumerate(model.iterate(X)) if state.substituting.any()]
    assert expected
    assert plots.plot_fitness(model, X, ax).lines[2].get_xdata().tolist() == expected
