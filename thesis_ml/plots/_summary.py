"""The plot of a sweep's summary."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.plots._style import escape_mathtext, get_or_create_axes

_MARKERS = "os^Dv<>P"


def plot_summary(summary: pd.DataFrame, value: str | None = None, ax: Axes | None = None) -> Axes:
    """Plot the means and confidence intervals of one recorded value of a sweep.

    The first grouping column is the x axis, and each combination of the others is a series. A
    numeric x axis gives lines with bands; a categorical one gives markers with error bars.

    Parameters
    ----------
    summary : DataFrame
        The result of `thesis_ml.handbook.summarize`.
    value : str, optional
        The name of the value to plot. By default, the first.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default, those of a new figure.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn on.

    Examples
    --------
    >>> import pandas as pd
    >>> columns = ["size", "value", "mean", "ci_low", "ci_high"]
    >>> rows = [(10, "loss", 3.0, 2.5, 3.5), (20, "loss", 2.0, 1.8, 2.2)]
    >>> ax = plot_summary(pd.DataFrame(rows, columns=columns))
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('size', 'loss')
    """
    value_names = list(summary["value"].unique())
    value = value_names[0] if value is None else value
    if value not in value_names:
        raise ValueError(format_unknown_name("value", value, value_names))
    ax = get_or_create_axes(ax)
    x_column, *series_columns = summary.columns[: list(summary.columns).index("value")]
    rows = summary[summary["value"] == value]
    is_numeric = rows[x_column].dtype.kind in "iuf" and rows[x_column].notna().all()
    codes, categories = pd.factorize(rows[x_column], use_na_sentinel=False)
    rows = rows.assign(_x=rows[x_column] if is_numeric else codes).sort_values("_x", kind="stable")
    series = (
        list(rows.groupby(series_columns, sort=False, dropna=False))
        if series_columns
        else [((), rows)]
    )
    handles = []
    for index, (_, series_rows) in enumerate(series):
        x_offset = 0 if is_numeric else 0.5 * ((index + 0.5) / len(series) - 0.5)
        x, marker = series_rows["_x"] + x_offset, _MARKERS[index % len(_MARKERS)]
        (line,) = ax.plot(x, series_rows["mean"], marker=marker, ms=4, ls="-" if is_numeric else "")
        handles.append(line)
        if is_numeric:
            ax.fill_between(
                x,
                series_rows["ci_low"],
                series_rows["ci_high"],
                color=line.get_color(),
                alpha=0.2,
                lw=0,
            )
        else:
            ax.vlines(x, series_rows["ci_low"], series_rows["ci_high"], color=line.get_color())
    if not is_numeric:
        ax.set_xticks(
            np.arange(len(categories)), [escape_mathtext(category) for category in categories]
        )
        ax.set_xlim(-0.5, len(categories) - 0.5)
    if series_columns:
        ax.legend(handles, [escape_mathtext(", ".join(map(str, key))) for key, _ in series])
    ax.set(xlabel=escape_mathtext(x_column), ylabel=escape_mathtext(value))
    return ax
