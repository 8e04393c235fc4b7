import numpy as np
import pandas as pd
import pytest
from scipy.stats import norm

from thesis_ml import plots
from thesis_ml.cluster import HIA
from thesis_ml.datasets import make_clouds

X = make_clouds(120, 10, rng=0)


@pytest.mark.parametrize(("stage", "n_contours"), [(1, 1), (2, 0), (3, 3), (4, 0)])
def test_plot_stage_draws_one_contour_per_sphere(ax, stage, n_contours):
    table = pd.DataFrame(X, columns=["$a_$", "b"])
    plots.plot_stage(HIA(3, random_state=0).fit(table), table, stage, ax)
    assert (len(ax.collections), ax.get_xlabel()) == (n_contours, r"\$a_\$")


def test_plot_overlap_reports_bayes_error_and_bound(ax):
    bound, error = (
        float(text.get_text()[-5:]) for text in plots.plot_overlap(2, 1, ax).get_legend().texts
    )
    np.testing.assert_allclose([bound, error], [np.exp(-0.5) / 2, norm.sf(1)], atol=1e-3)


@pytest.mark.parametrize("stage", [0, 5])
def test_plot_stage_rejects_invalid_stage(stage):
    with pytest.raises(ValueError, match=f"stage must be .*; got {stage}"):
        plots.plot_stage(HIA(3), X, stage)


def test_plot_overlap_treats_ratio_as_standard_deviation(ax):
    expected = np.log((1 + 3**2) / (2 * 3)) / 2
    assert plots.plot_overlap(0, 3, ax).get_title() == f"B = {expected:.2f}"
