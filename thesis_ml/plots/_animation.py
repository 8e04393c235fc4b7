"""Animated PNGs, which play in a browser without a running kernel."""

import io
from collections.abc import Iterable

import numpy as np
import PIL.Image
from IPython.display import Image
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure


def render_animation(figure: Figure, updates: Iterable[object], alt_text: str) -> Image:
    """Render one frame per item of `updates`, a generator that mutates `figure`."""
    canvas, frames = FigureCanvasAgg(figure), []
    for _ in updates:
        canvas.draw()
        # Freeze the layout after the first frame, so that the axes do not move.
        figure.set_layout_engine("none")
        frames.append(PIL.Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    palette, buffer = frames[0].quantize(48, PIL.Image.Quantize.MAXCOVERAGE), io.BytesIO()
    first_frame, *other_frames = (
        frame.quantize(palette=palette, dither=PIL.Image.Dither.NONE) for frame in frames
    )
    first_frame.save(buffer, "png", save_all=True, append_images=other_frames, duration=250, loop=0)
    return Image(buffer.getvalue(), alt=alt_text)
