"""Objectives that are declared term by term."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thesis_ml._core.validation import check_integer
from thesis_ml.optimize._decomposition.groups import check_groups


class SumOfTerms:
    """An objective ``Σₖ term(x[variables[k]], k)``, which `minimize` evaluates incrementally.

    When a candidate changes a few variables, only the terms that depend on them are evaluated.
    Without `combine`, the declaration also tells `minimize` which variables can interact.

    Parameters
    ----------
    term : callable
        ``term(values, k, *args)`` returns term k, given the values of its variables in the
        declared order. Compile it with ``@njit`` for full speed.
    variables : sequence of sequences of int
        ``variables[k]`` contains the indices of the variables on which term k depends.
    args : tuple, default=()
        Extra arguments of `term` and `combine`. They precede any `args` given to `minimize`.
    combine : callable, optional
        For a function *of* sums, such as Ackley's. Each term then returns a tuple of `n_sums`
        floats, and the objective is ``combine(sums, *args)`` of the array of their totals.
    n_sums : int, default=1
        The number of values that each term returns. More than 1 requires `combine`.

    Examples
    --------
    >>> import numpy as np
    >>> from thesis_ml.optimize import SumOfTerms
    >>> def rosenbrock_term(v, k):
    ...     return 100 * (v[1] - v[0] ** 2) ** 2 + (v[0] - 1) ** 2
    >>> rosenbrock = SumOfTerms(rosenbrock_term, [(k, k + 1) for k in range(9)])
    >>> rosenbrock(np.zeros(10))
    9.0

    The variance is a function of two sums.

    >>> variance = SumOfTerms(
    ...     lambda v, k: (v[0], v[0] ** 2), [[0], [1]],
    ...     combine=lambda sums: sums[1] / 2 - (sums[0] / 2) ** 2, n_sums=2,
    ... )
    >>> variance([1, 5])
    4.0
    """

    def __init__(
        self,
        term: Callable,
        variables: Iterable[Any],
        args: tuple = (),
        *,
        combine: Callable | None = None,
        n_sums: int = 1,
    ) -> None:
        if not callable(term):
            raise TypeError(f"term must be callable; got {term!r:.80}.")
        if combine is not None and not callable(combine):
            raise TypeError(f"combine must be callable or None; got {combine!r:.80}.")
        self.n_sums = check_integer("n_sums", n_sums, allow_float=True)
        if combine is None and n_sums != 1:
            raise ValueError(f"n_sums={n_sums!r} requires a combine function; got combine=None.")
        self.term, self.args, self.combine = term, tuple(args), combine
        self.variables = check_groups("variables", variables)

    def check_size(self, n_variables: int) -> None:
        """Raise ValueError if a term depends on a variable that does not exist.

        Parameters
        ----------
        n_variables : int
            The length of the points to evaluate.

        Examples
        --------
        >>> from thesis_ml.optimize import SumOfTerms
        >>> SumOfTerms(lambda v, k: v.sum(), [[0, 5]]).check_size(3)
        Traceback (most recent call last):
        ValueError: variables contains the index 5; expected indices in [0, 3).
        """
        self.variables.check_indices("variables", n_variables)

    def __call__(self, x: ArrayLike, *args: Any) -> float:
        """Evaluate all terms at the point `x`."""
        point, args = np.asarray(x, dtype=float), self.args + args
        self.check_size(len(point))
        inputs, spans = point[self.variables.indices], pairwise(self.variables.offsets.tolist())
        values = [self.term(inputs[start:stop], k, *args) for k, (start, stop) in enumerate(spans)]
        sums = np.array(values, dtype=float).reshape(len(values), -1).sum(axis=0)
        check_term_shape(sums, self.n_sums)
        return float(sums[0] if self.combine is None else self.combine(sums, *args))


def check_term_shape(value: np.ndarray, n_sums: int) -> None:
    """Raise ValueError unless `value` has one element for each sum."""
    if value.shape != (n_sums,):
        raise ValueError(f"term must return n_sums={n_sums} number(s); got shape {value.shape}.")
