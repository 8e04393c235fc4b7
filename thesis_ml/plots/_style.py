"""The shared color-blind-safe style, and helpers for axes and labels."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from cycler import cycler
from matplotlib import font_manager
from matplotlib.axes import Axes

# Okabe and Ito's palette.
COLOURS = {
    "blue": "#0072B2",
    "orange": "#E69F00",
    "green": "#009E73",
    "red": "#D55E00",
    "purple": "#CC79A7",
    "sky": "#56B4E9",
    "grey": "#777777",
}

_STYLE: dict[Any, Any] = {
    "axes.prop_cycle": cycler(color=list(COLOURS.values())),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "figure.constrained_layout.use": True,
    "figure.dpi": 100,
    "figure.figsize": (6.4, 3.8),
    "font.size": 10,
    "image.cmap": "cividis",
    "legend.fontsize": 9,
    "legend.frameon": False,
}

_CJK_FONTS = ("Noto Sans CJK JP", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic")


def use_style() -> None:
    """Set Matplotlib's ``rcParams`` to the book's style, for this process.

    Examples
    --------
    >>> import matplotlib.pyplot as plt
    >>> with plt.rc_context():
    ...     use_style()
    ...     plt.rcParams["image.cmap"]
    'cividis'
    """
    plt.rcParams.update(_STYLE)


def panels(n_columns: int, height: float = 3.5, **options: Any) -> np.ndarray:
    """Create a figure, 9 inches wide, with one row of axes.

    Parameters
    ----------
    n_columns : int
        The number of axes.
    height : float, default=3.5
        The height of the figure, in inches.
    **options
        Passed to ``matplotlib.pyplot.subplots``.

    Returns
    -------
    ndarray of shape (n_columns,)
        The axes, from left to right.

    Examples
    --------
    >>> left, right = panels(2, sharey=True)
    >>> left.figure.get_size_inches().tolist()
    [9.0, 3.5]
    """
    return plt.subplots(1, n_columns, figsize=(9, height), squeeze=False, **options)[1][0]


def get_or_create_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure if it is None."""
    return plt.subplots()[1] if ax is None else ax


def escape_mathtext(label: object) -> str:
    """Return ``str(label)`` with dollar signs escaped, so that it is not parsed as mathtext."""
    return str(label).replace("$", r"\$")


def make_plain_text_options(**options: object) -> dict[str, Any]:
    """Return text `options` with mathtext disabled and the installed CJK fonts as fallbacks."""
    installed_fonts = {font.name for font in font_manager.fontManager.ttflist}
    family = [
        *plt.rcParams["font.family"],
        *(name for name in _CJK_FONTS if name in installed_fonts),
    ]
    return {"parse_math": False, "family": family, **options}
