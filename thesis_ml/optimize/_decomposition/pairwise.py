"""Statistical variable interdependence learning (Sun 2012, section 2.2.1 and Figure 2.2).

One sample for the pair (i, j) needs the objective at a context vector, with i changed, with j
changed, and with both changed. Here all pairs share a sample's context vector and changed
coordinates. Each estimate has the same distribution as in Figure 2.2, for 1/8 of the evaluations.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import sparse

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_integer
from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._search_space import SearchSpace

MAX_PAIRWISE_VARIABLES = 5000
_MAX_PAIRS = MAX_PAIRWISE_VARIABLES**2 // 2


def find_candidate_pairs(evaluator: Evaluator) -> np.ndarray | None:
    """Return the pairs i < j that may interact, or None if there are too many to store."""
    free = evaluator.space.free_variables
    if (adjacency := get_declared_adjacency(evaluator)) is not None:
        return free[np.column_stack(sparse.triu(adjacency, 1).tocsr().sorted_indices().nonzero())]
    if len(free) > MAX_PAIRWISE_VARIABLES:
        return None
    return free[np.column_stack(np.triu_indices(len(free), 1))]


def estimate_relative_roundoff(n_variables: int) -> float:
    """Return the round-off of a difference of objective values, relative to the largest value."""
    return float(np.finfo(float).eps * (8 + 2 * n_variables**0.5))


def get_declared_adjacency(evaluator: Evaluator) -> sparse.csr_array | None:
    """Return which free variables share a term. In a sum without `combine`, no others interact.

    Return None for any other objective, or if the matrix would be too large.
    """
    space, terms = evaluator.space, evaluator.sum_of_terms
    if terms is None or terms.combine is not None:
        return None
    free = space.free_variables
    if len(free) > MAX_PAIRWISE_VARIABLES and np.sum(terms.variables.sizes**2.0) > 2 * _MAX_PAIRS:
        return None
    incidence = terms.variables.to_incidence_matrix(len(space))[:, free]
    return (incidence.T @ incidence).tocsr()


def count_sample_evals(pairs: np.ndarray) -> int:
    """Return the number of evaluations that one call of `sample_interactions` makes."""
    return 1 + int(np.count_nonzero(np.bincount(pairs.ravel()))) + len(pairs) if len(pairs) else 0


def sample_interactions(
    evaluator: Evaluator, pairs: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Test `pairs` at one random context vector.

    Return whether the effect of each variable is reversed by changing the other one, with the shape
    of `pairs`, and whether each pair's effects are non-additive.
    """
    space = evaluator.space
    changed_point = space.sample_point(rng)
    evaluator.set_context(space.sample_point(rng))
    base_value = evaluator.evaluate_context()
    variables = np.flatnonzero(np.bincount(pairs.ravel()))[:, None].copy()
    value_by_variable = np.zeros(len(space))
    value_by_variable[variables[:, 0]] = evaluator.evaluate_candidates(
        variables, changed_point[variables]
    )
    single_values = value_by_variable[pairs]
    pair_values = evaluator.evaluate_candidates(pairs, changed_point[pairs])[:, None]
    with np.errstate(invalid="ignore", over="ignore"):
        # Differences within the round-off of the four values are ties.
        magnitude = np.maximum(
            np.maximum(abs(base_value), abs(pair_values)),
            np.maximum(abs(single_values[:, :1]), abs(single_values[:, 1:])),
        )
        tolerance = magnitude * estimate_relative_roundoff(len(space))
        effect = single_values - base_value
        conditional_effect = pair_values - single_values[:, ::-1]
        is_reversed = (effect > tolerance) & (conditional_effect < -tolerance)
        is_reversed |= (effect < -tolerance) & (conditional_effect > tolerance)
        return is_reversed, abs(conditional_effect[:, 0] - effect[:, 0]) > tolerance[:, 0]


def estimate_degrees(
    evaluator: Evaluator, pairs: np.ndarray, n_samples: int, rng: np.random.Generator
) -> np.ndarray:
    """Return the matrix d of Figure 2.2, with zeros outside `pairs`."""
    reversal_counts, degrees = np.zeros(pairs.shape), np.zeros((len(evaluator.space),) * 2)
    for _ in range(n_samples if len(pairs) else 0):
        reversal_counts += sample_interactions(evaluator, pairs, rng)[0]
    degrees[pairs, pairs[:, ::-1]] = reversal_counts / n_samples
    return degrees


def learn_interdependence(
    fun: Callable,
    bounds: Any,
    n_samples: int = 50,
    *,
    args: tuple = (),
    rng: Seed = None,
    vectorized: bool = False,
    workers: Any = 1,
) -> np.ndarray:
    """Estimate how often changing xⱼ reverses which of two values of xᵢ is better.

    It makes ``n_samples * (n * (n + 1) / 2 + 1)`` evaluations, or fewer for a `SumOfTerms`.

    Parameters
    ----------
    fun : callable
        The objective ``fun(x, *args)``, in any form that `minimize` accepts.
    bounds : sequence of (low, high), or scipy.optimize.Bounds
        Finite bounds for each of at most 5,000 variables.
    n_samples : int, default=50
        The number of random context vectors.
    args : tuple, default=()
        Extra arguments of `fun`.
    rng : int or numpy.random.Generator, optional
        The seed.
    vectorized : bool, default=False
        Whether `fun` takes S points as an array of shape (n, S) and returns S values.
    workers : int or map-like callable, default=1
        The number of worker processes (-1 for all cores), or a map such as Dask's ``client.map``.

    Returns
    -------
    ndarray of shape (n, n)
        ``d[i, j]`` is the degree, in [0, 1], to which variable i is affected by variable j.

    See Also
    --------
    decompose : Form groups from the result.

    References
    ----------
    Sun (2012), section 2.2.1 and Figure 2.2.

    Examples
    --------
    >>> from thesis_ml.optimize import learn_interdependence
    >>> d = learn_interdependence(lambda x: x[0] * x[1] + x[2] ** 2, [(-1, 1)] * 3, 2000, rng=0)
    >>> d.round(1)
    array([[0. , 0.5, 0. ],
           [0.5, 0. , 0. ],
           [0. , 0. , 0. ]])
    """
    space = SearchSpace.from_bounds(bounds)
    n_samples = check_integer("n_samples", n_samples, allow_float=True)
    generator = make_rng(rng)
    if len(space) > MAX_PAIRWISE_VARIABLES:
        raise ValueError(
            f"bounds must have at most {MAX_PAIRWISE_VARIABLES} variables; got {len(space)}."
        )
    with Evaluator(fun, args, space, space.lower, vectorized, workers) as evaluator:
        pairs = find_candidate_pairs(evaluator)
        assert pairs is not None
        return estimate_degrees(evaluator, pairs, n_samples, generator)
