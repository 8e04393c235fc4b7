import pandas as pd
import pytest

from thesis_ml import plots
from thesis_ml.handbook import summarize


@pytest.mark.parametrize("sizes", [[20, 10], ["$a_$", "b"]])
def test_plot_summary_draws_each_series(sizes):
    runs = pd.DataFrame(
        [
            (size, method, loss + shift)
            for size in sizes
            for method, shift in (("x", 0), ("_y", 5))
            for loss in (1, 3)
        ],
        columns=["size", "method", "loss"],
    )
    ax = plots.plot_summary(summarize(runs, ["size", "method"]))
    ax.figure.canvas.draw()
    assert [line.get_ydata().tolist() for line in ax.lines] == [[2, 2], [7, 7]]
    assert [text.get_text() for text in ax.get_legend().texts] == ["x", "_y"]


def test_plot_summary_error_bars_span_confidence_interval(ax):
    columns = ["method", "value", "mean", "ci_low", "ci_high"]
    plots.plot_summary(pd.DataFrame([("pso", "loss", 2, 1, 5)], columns=columns), ax=ax)
    assert ax.collections[0].get_segments()[0].tolist() == [[0, 1], [0, 5]]
