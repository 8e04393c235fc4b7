"""A benchmark problem: an objective with its bounds and its known optimum."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Problem:
    """A benchmark problem, as `make_problem` returns it. Call it, or pass it to `minimize`.

    Attributes
    ----------
    name : str
        The name of the function.
    bounds : ndarray of shape (n, 2)
        The lower and upper bound of each variable.
    x_opt : ndarray of shape (n,)
        A global minimizer.
    f_opt : float
        The value at `x_opt`.
    objective : callable
        A `SumOfTerms` or an ``@njit`` function, called as ``objective(x, *args)``.
    args : tuple
        The extra arguments of `objective`.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem
    >>> problem = make_problem("sphere", 2, shifted=[1, 1])
    >>> problem
    Problem(name='sphere', f_opt=0.0)
    >>> problem([4, 5])
    25.0
    """

    name: str
    bounds: np.ndarray = field(repr=False)
    x_opt: np.ndarray = field(repr=False)
    f_opt: float
    objective: Callable = field(repr=False)
    args: tuple = field(repr=False)

    def check_size(self, n_variables: int) -> None:
        """Raise ValueError for a wrong number of variables, which compiled code would not detect.

        Parameters
        ----------
        n_variables : int
            The length of the points to evaluate.

        Examples
        --------
        >>> from thesis_ml.optimize import make_problem
        >>> make_problem("sphere", 2).check_size(3)
        Traceback (most recent call last):
        ValueError: The problem 'sphere' has 2 variables; got 3.
        """
        if n_variables != len(self.x_opt):
            raise ValueError(
                f"The problem {self.name!r} has {len(self.x_opt)} variables; got {n_variables}."
            )

    def __call__(self, x: ArrayLike) -> float:
        """Evaluate the objective at the point `x`."""
        point = np.array(x, dtype=float, order="C")
        if point.ndim != 1:
            raise ValueError(f"x has shape {point.shape}; expected one point, {self.x_opt.shape}.")
        self.check_size(len(point))
        return float(self.objective(point, *self.args))
