"""The recursion of Theorems 1 and 2, and the choice of the threshold r (Sun 2012, section 2.4)."""

from bisect import bisect_left
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from thesis_ml._core.validation import check_integer, check_real
from thesis_ml.optimize._decomposition.groups import check_degrees, check_groups, compute_membership

_CONVERGENCE_TOLERANCE = 1e-10
_MAX_CYCLES = 20_000
_MIN_SUCCESS_PROBABILITY = 1 - 1e-6
_MAX_OUTPUT_ELEMENTS = 1e9


def cut_degrees(
    q: ArrayLike, r: float | None = None, *, groups: Iterable[Any] | None = None
) -> np.ndarray:
    """Return the degrees of interdependence that a decomposition ignores.

    The probabilities of Theorem 2 tend to 1 if the spectral radius of this matrix is below 1.

    Parameters
    ----------
    q : array-like of shape (n, n)
        ``q[i, j]`` is the probability that variable i is affected by variable j.
    r : float, optional
        The threshold of `decompose`. Exactly one of `r` and `groups` is required.
    groups : sequence of n sequences of int, optional
        ``groups[i]`` is optimized together with variable i.

    Returns
    -------
    ndarray of shape (n, n)
        A copy of `q` with zero on the diagonal and wherever j is in the group of i.

    References
    ----------
    Sun (2012), Eq. 2.17, whose product is over the nonzero elements of row i.

    Examples
    --------
    >>> from thesis_ml.optimize import cut_degrees
    >>> cut_degrees([[0, 0.8], [0.1, 0]], r=0.5)
    array([[0. , 0. ],
           [0.1, 0. ]])
    """
    degrees = check_degrees(q)
    if r is not None and groups is None:
        return np.where(compute_membership(degrees, r), 0.0, degrees)
    if groups is None or r is not None:
        raise ValueError(f"Pass exactly one of r and groups; got r={r!r}, groups={groups!r:.80}.")
    n = len(degrees)
    variable_groups = check_groups("groups", groups, n)
    if len(variable_groups) != n:
        raise ValueError(
            f"groups must contain one group for each of the {n} variables; "
            f"got {len(variable_groups)}."
        )
    cut = degrees * (1 - np.eye(n))
    cut[variable_groups.labels, variable_groups.indices] = 0
    return cut


def _iterate_probabilities(cut: np.ndarray) -> Iterator[np.ndarray]:
    """Yield P(1), P(2), ... by Eq. 2.17. Logarithms keep both P and 1 - P accurate near 0."""
    rows, columns = cut.nonzero()
    degrees, failure = cut[rows, columns], np.ones(len(cut))
    while True:
        with np.errstate(divide="ignore"):
            log_success = np.bincount(rows, np.log1p(-degrees * failure[columns]), len(cut))
        failure = -np.expm1(log_success)
        yield np.exp(log_success)


def success_probabilities(
    q: ArrayLike,
    r: float | None = None,
    n_cycles: int = 100,
    *,
    groups: Iterable[Any] | None = None,
) -> np.ndarray:
    """Compute the probability that each variable is at its optimum after each cycle, by Theorem 2.

    The theorem's model assumes that influences are independent and binary. Its probabilities do
    not hold for continuous variables; the chapter `convergence` explains why.

    Parameters
    ----------
    q : array-like of shape (n, n)
        ``q[i, j]`` is the probability that variable i is affected by variable j.
    r : float, optional
        The threshold of `decompose`. Exactly one of `r` and `groups` is required.
    n_cycles : int, default=100
        The number of cycles.
    groups : sequence of n sequences of int, optional
        ``groups[i]`` is optimized together with variable i.

    Returns
    -------
    ndarray of shape (n_cycles, n)
        Row t contains the probabilities after cycle t + 1. Row 0 is Theorem 1.

    References
    ----------
    Sun (2012), Eqs. 2.9 and 2.17.

    Examples
    --------
    >>> from thesis_ml.optimize import success_probabilities
    >>> success_probabilities([[0, 0.5], [0.5, 0]], r=1, n_cycles=3)[:, 0]
    array([0.5  , 0.75 , 0.875])
    """
    cut = cut_degrees(q, r, groups=groups)
    max_cycles = _MAX_OUTPUT_ELEMENTS // len(cut)
    n_cycles = check_integer("n_cycles", n_cycles, maximum=max_cycles, allow_float=True)
    return np.array(list(islice(_iterate_probabilities(cut), n_cycles)))


def stable_probabilities(
    q: ArrayLike, r: float | None = None, *, groups: Iterable[Any] | None = None
) -> np.ndarray:
    """Compute the limit of `success_probabilities`.

    The recursion stops when no probability changes by 1e-10, or after 20,000 cycles: at the
    critical threshold it converges sublinearly.

    Parameters
    ----------
    q : array-like of shape (n, n)
        ``q[i, j]`` is the probability that variable i is affected by variable j.
    r : float, optional
        The threshold of `decompose`. Exactly one of `r` and `groups` is required.
    groups : sequence of n sequences of int, optional
        ``groups[i]`` is optimized together with variable i.

    Returns
    -------
    ndarray of shape (n,)
        The probability that each variable eventually reaches its optimum.

    References
    ----------
    Sun (2012), section 2.4.3 and Figure 2.5.

    Examples
    --------
    >>> import numpy as np
    >>> from thesis_ml.optimize import stable_probabilities
    >>> stable_probabilities(np.full((3, 3), 0.75), r=1).round(3)
    array([0.111, 0.111, 0.111])
    """
    previous: np.ndarray | float = np.inf
    for current in islice(_iterate_probabilities(cut_degrees(q, r, groups=groups)), _MAX_CYCLES):
        if np.abs(current - previous).max() < _CONVERGENCE_TOLERANCE:
            break
        previous = current
    return current


def select_threshold(q: ArrayLike, step: float = 0.02) -> float:
    """Select the largest threshold r for which Theorem 2 predicts success with probability 1.

    Parameters
    ----------
    q : array-like of shape (n, n)
        ``q[i, j]`` is the probability that variable i is affected by variable j.
    step : float, default=0.02
        The spacing of the candidate thresholds, from 1e-9 to 1.

    Returns
    -------
    float
        The largest multiple of `step`, up to 1, whose `stable_probabilities` have a mean of at
        least 1 - 1e-6.

    References
    ----------
    Sun (2012), section 2.4.3.

    Examples
    --------
    For uniform degrees, the critical threshold is near ``sqrt(2 / (n - 1))``, which here is 0.1.

    >>> import numpy as np
    >>> from thesis_ml.optimize import select_threshold
    >>> select_threshold(np.random.default_rng(0).random((200, 200)), step=0.03)
    0.09
    """
    degrees = check_degrees(q)
    check_real("step", step, 1e-9, 1)

    def is_too_large(multiple: int) -> bool:
        probabilities = stable_probabilities(degrees, round(multiple * step, 12))
        return bool(probabilities.mean() < _MIN_SUCCESS_PROBABILITY)

    # The probabilities are monotonic in r, so bisection agrees with the thesis's linear search.
    multiples = range(int(1 / step + 1e-9) + 1)
    return round((bisect_left(multiples, True, key=is_too_large) - 1) * step, 12)
