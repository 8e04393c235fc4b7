"""A widget that redraws a figure when a slider changes."""

import base64
import io
import math
from collections.abc import Callable
from typing import Any

import ipywidgets
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Continuous updates would queue redraws faster than they can be rendered.
_UPDATE_ON_RELEASE = {"continuous_update": False}


class Explorer(ipywidgets.VBox):
    """A widget that redraws a figure whenever one of its controls changes.

    Its notebook output includes the initial figure as a PNG, for readers who have no running
    kernel.

    Parameters
    ----------
    draw : callable
        Called as ``draw(ax, **values)`` on cleared axes, with the value of each control.
    **controls : ipywidgets.ValueWidget
        The controls, keyed by the parameter of `draw` that each sets.

    Attributes
    ----------
    figure : matplotlib.figure.Figure
        The figure, which pyplot does not manage.
    ax : matplotlib.axes.Axes
        The axes that are passed to `draw`.
    picture : ipywidgets.Image
        The rendered figure, as a PNG.

    Examples
    --------
    >>> import ipywidgets
    >>> slope = ipywidgets.FloatSlider(1.0)
    >>> explorer = Explorer(lambda ax, slope: ax.plot([0, slope]), slope=slope)
    >>> initial_png = explorer.picture.value
    >>> slope.value = 2.0
    >>> explorer.picture.value != initial_png
    True
    """

    def __init__(self, draw: Callable[..., object], **controls: ipywidgets.ValueWidget) -> None:
        self.draw, self.controls = draw, controls
        self.picture = ipywidgets.Image(format="png", width=640, layout={"max_width": "100%"})
        # Fixed margins: a layout engine would double the redraw time.
        self.figure = Figure(figsize=(6.4, 4.4), dpi=100)
        self.figure.set_layout_engine("none")
        self.ax: Axes = self.figure.add_axes((0.13, 0.12, 0.6, 0.8))
        super().__init__([*controls.values(), self.picture])
        self._redraw()
        for control in controls.values():
            control.observe(self._redraw, names="value")

    def _redraw(self, change: object = None) -> None:
        self.ax.clear()
        self.draw(self.ax, **{name: control.value for name, control in self.controls.items()})
        buffer = io.BytesIO()
        self.figure.savefig(buffer, format="png", pil_kwargs={"compress_level": 3})
        self.picture.value = buffer.getvalue()

    def _repr_mimebundle_(self, **options: Any) -> dict[str, Any]:
        return super()._repr_mimebundle_(**options) | {
            "text/plain": f"Explorer({', '.join(self.controls)})",
            "image/png": base64.b64encode(self.picture.value).decode(),
        }


def make_slider(label: str, value: float, minimum: float, maximum: float) -> ipywidgets.FloatSlider:
    """Return a linear slider with step 0.01, whose range is extended to include `value`."""
    limits = {"min": min(minimum, value), "max": max(maximum, value)}
    return ipywidgets.FloatSlider(
        value, step=0.01, description=label, **limits, **_UPDATE_ON_RELEASE
    )


def make_log_slider(
    label: str, value: float, minimum: float, maximum: float
) -> ipywidgets.FloatLogSlider:
    """Return a logarithmic slider, whose range is extended to include `value`."""
    return ipywidgets.FloatLogSlider(
        value,
        min=math.log10(min(minimum, value)),
        max=math.log10(max(maximum, value)),
        step=0.02,
        description=label,
        readout_format=".3g",
        **_UPDATE_ON_RELEASE,
    )
