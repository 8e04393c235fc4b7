"""The bounds of the variables, and their validation."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from scipy.optimize import Bounds

_MAX_ABSOLUTE_BOUND = 1e300


@dataclass(frozen=True)
class SearchSpace:
    """Finite lower and upper bounds."""

    lower: np.ndarray
    upper: np.ndarray

    @classmethod
    def from_bounds(cls, bounds: Any, x0: Any = None) -> Self:
        """Validate (low, high) pairs, or SciPy's `Bounds`, whose scalars broadcast to `x0`."""
        if isinstance(bounds, Bounds):
            shape = np.shape(x0) if bounds.lb.size == 1 and np.ndim(x0) == 1 else bounds.lb.shape
            bounds = np.column_stack(
                [np.broadcast_to(limits, shape) for limits in (bounds.lb, bounds.ub)]
            )
        try:
            pairs = np.array(bounds, dtype=float)
        except TypeError, ValueError:
            pairs = np.empty(0)
        if pairs.ndim != 2 or pairs.shape[1] != 2 or not len(pairs):
            raise ValueError(
                "bounds must contain one (low, high) pair of numbers for each variable; "
                f"got {bounds!r:.80}."
            )
        is_finite = (np.abs(pairs) <= _MAX_ABSOLUTE_BOUND).all(axis=1)
        for is_valid, requirement in (
            (is_finite, f"be finite and at most {_MAX_ABSOLUTE_BOUND:g} in magnitude"),
            (pairs[:, 0] <= pairs[:, 1], "satisfy low <= high"),
        ):
            if not is_valid.all():
                index = is_valid.argmin()
                pair = tuple(pairs[index].tolist())
                raise ValueError(f"bounds[{index}] must {requirement}; got {pair}.")
        return cls(pairs[:, 0].copy(), pairs[:, 1].copy())

    def __len__(self) -> int:
        return len(self.lower)

    @property
    def free_variables(self) -> np.ndarray:
        """The indices of the variables that are not fixed by equal bounds."""
        return np.flatnonzero(self.lower < self.upper)

    def sample_point(self, rng: np.random.Generator) -> np.ndarray:
        """Draw a point uniformly within the bounds."""
        return rng.uniform(self.lower, self.upper).clip(self.lower, self.upper)

    def check_point(self, x0: Any) -> np.ndarray:
        """Return a float copy of `x0`, or raise ValueError unless it is within the bounds."""
        point = np.array(x0, dtype=float)
        if point.shape != self.lower.shape:
            raise ValueError(
                f"x0 has shape {point.shape}; expected {self.lower.shape} from bounds."
            )
        is_feasible = (self.lower <= point) & (point <= self.upper)
        if not is_feasible.all():
            index = is_feasible.argmin()
            raise ValueError(
                f"x0[{index}] must be within its bounds [{self.lower[index]}, "
                f"{self.upper[index]}]; got {point[index]}."
            )
        return point
