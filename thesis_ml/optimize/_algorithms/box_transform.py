"""Bound handling for CMA-ES: a periodic map from the real line onto [low, high].

It is the identity in the interior and quadratic near each bound, so that a minimum on a bound
becomes a smooth minimum of the transformed objective.
"""

import numpy as np

from thesis_ml._core.jit import cached_njit

# The width of each quadratic section, as a fraction of the range.
_MARGIN = 0.05


@cached_njit(forceinline=True, error_model="numpy")
def transform_into_box(x: float, low: float, high: float) -> float:
    """Map `x` into [low, high]."""
    # Branch-free, so that a loop over it vectorizes. `t` and `distance` are fractions of the range.
    width, period = high - low, 2 + 4 * _MARGIN
    t = (x - low) / width + _MARGIN
    is_interior = (t >= 2 * _MARGIN) & (t <= 1)
    t = abs(t - period * np.rint(t * (1 / period)))
    is_upper_half = t > period / 4
    distance = period / 2 - t if is_upper_half else t
    is_quadratic = distance < 2 * _MARGIN
    offset = width * (
        distance * distance * (0.25 / _MARGIN) if is_quadratic else distance - _MARGIN
    )
    return min(
        max(low, x if is_interior else high - offset if is_upper_half else low + offset), high
    )


def invert_box_transform(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """Return the preimage of `x` under `transform_into_box` that is nearest to the box."""
    margin = _MARGIN * (high - low)
    near_low = low - margin + 2 * np.sqrt(margin) * np.sqrt(x - low)
    near_high = high + margin - 2 * np.sqrt(margin) * np.sqrt(high - x)
    return np.where(x < low + margin, near_low, np.where(x > high - margin, near_high, x))
