"""`make_problem`: the benchmark functions of Sun (2012), Tables 2.1 and 2.4, in any dimension."""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_integer, format_unknown_name
from thesis_ml.optimize._evaluation.sum_of_terms import SumOfTerms
from thesis_ml.optimize._problems import functions as f
from thesis_ml.optimize._problems.problem import Problem
from thesis_ml.optimize._problems.rotations import (
    sample_conditioned_matrix,
    sample_salomon_rotation,
)

_MAX_VARIABLES, _MAX_ROTATED_VARIABLES = 1e6, 5000
_EMPTY_MATRIX = np.empty((0, 0))


class _FunctionSpec(NamedTuple):
    kind: int
    low: float
    high: float
    optimum: float = 0.0
    bias: float = 0.0
    condition_number: float = 0
    """Of the matrix that CEC2005 prescribes; 0 for none."""


class _CompositionSpec(NamedTuple):
    kinds: tuple[int, ...]
    sigmas: tuple[float, ...]
    lambdas: tuple[float, ...]
    condition_numbers: tuple[float, ...]
    bias: float


_CLASSICAL = {
    "sphere": _FunctionSpec(f.SPHERE, -100, 100),
    "schwefel": _FunctionSpec(f.SCHWEFEL_2_22, -10, 10),
    "step": _FunctionSpec(f.STEP, -100, 100),
    "rastrigin": _FunctionSpec(f.RASTRIGIN, -5.12, 5.12),
    "penalized1": _FunctionSpec(f.PENALIZED_1, -50, 50, optimum=-1),
    "penalized2": _FunctionSpec(f.PENALIZED_2, -50, 50, optimum=1),
    "quadric": _FunctionSpec(f.QUADRIC, -100, 100),
    "rosenbrock": _FunctionSpec(f.ROSENBROCK, -30, 30, optimum=1),
    "ackley": _FunctionSpec(f.ACKLEY, -32, 32),
    "griewank": _FunctionSpec(f.GRIEWANK, -600, 600),
}
_CEC = {
    "cec01": _FunctionSpec(f.SPHERE, -100, 100, bias=-450),
    "cec02": _FunctionSpec(f.QUADRIC, -100, 100, bias=-450),
    "cec06": _FunctionSpec(f.ROSENBROCK, -100, 100, bias=390),
    "cec07": _FunctionSpec(f.GRIEWANK, -600, 600, bias=-180, condition_number=3),
    "cec08": _FunctionSpec(f.ACKLEY, -32, 32, bias=-140, condition_number=100),
    "cec09": _FunctionSpec(f.RASTRIGIN, -5, 5, bias=-330),
    "cec13": _FunctionSpec(f.GRIEWANK_ROSENBROCK, -3, 1, bias=-130),
}
# Each kind is used by two of the ten components.
_COMPOSITIONS = {
    "cec15": _CompositionSpec(
        (f.RASTRIGIN, f.WEIERSTRASS, f.GRIEWANK, f.ACKLEY, f.SPHERE),
        (1,) * 10,
        (1, 1, 10, 10, 5 / 60, 5 / 60, 5 / 32, 5 / 32, 5 / 100, 5 / 100),
        (),
        120,
    ),
    "cec18": _CompositionSpec(
        (f.ACKLEY, f.RASTRIGIN, f.SPHERE, f.WEIERSTRASS, f.GRIEWANK),
        (1, 2, 1.5, 1.5, 1, 1, 1.5, 1.5, 2, 2),
        (10 / 32, 5 / 32, 2, 1, 10 / 100, 5 / 100, 20, 10, 10 / 60, 5 / 60),
        (2, 3, 2, 3, 2, 3, 20, 30, 200, 300),
        10,
    ),
    "cec21": _CompositionSpec(
        (f.SCHAFFER, f.RASTRIGIN, f.GRIEWANK_ROSENBROCK, f.WEIERSTRASS, f.GRIEWANK),
        (1,) * 5 + (2,) * 5,
        (25 / 100, 5 / 100, 5, 1, 5, 1, 50, 10, 25 / 200, 5 / 200),
        (1,) * 10,
        360,
    ),
}
CLASSICAL_PROBLEMS = tuple(_CLASSICAL)
CEC2005_PROBLEMS = (*_CEC, *_COMPOSITIONS)
_THESIS_NAMES = {f"f{index}": name for index, name in enumerate(_CLASSICAL, start=1)}


def make_problem(
    name: str, n: int, *, shifted: Any = True, rotated: Any = False, rng: Seed = None
) -> Problem:
    """Create one of the benchmark problems of the thesis, in `n` variables.

    Parameters
    ----------
    name : str
        "sphere", "schwefel", "step", "rastrigin", "penalized1", "penalized2", "quadric",
        "rosenbrock", "ackley" or "griewank", which are also "f1" to "f10"; or CEC2005's "cec01",
        "cec02", "cec06", "cec07", "cec08", "cec09", "cec13", "cec15", "cec18" or "cec21".
    n : int
        The number of variables, from 2 to a million; at most 5,000 with a rotation matrix.
    shifted : bool or array-like, default=True
        Whether to move the optimum to a random point in the central 80% of each range, so that an
        optimizer gains nothing from a bias towards the center. An array is the optimum itself, of
        shape (n,), or (10, n) for a composition. CEC2005 functions are always shifted.
    rotated : bool, {"salomon", "uniform"} or array-like, default=False
        A rotation about the optimum. True means Salomon's, as in the thesis; "uniform" is harder.
        An array M gives ``(x - x_opt) @ M``, and has shape (n, n), or (10, n, n) for a composition.
        CEC2005 functions that have matrices get random ones unless an array is given.
    rng : int or numpy.random.Generator, optional
        The seed of the shift and the rotation.

    Returns
    -------
    Problem
        The callable problem, with its ``bounds``, ``x_opt`` and ``f_opt``.

    References
    ----------
    Sun (2012), section 2.5.1, Tables 2.1 and 2.4.

    Examples
    --------
    >>> from thesis_ml.optimize import make_problem
    >>> problem = make_problem("rastrigin", 1000, rng=0)
    >>> problem(problem.x_opt), problem.f_opt, problem.bounds.shape
    (0.0, 0.0, (1000, 2))
    """
    key = _THESIS_NAMES.get(str(name).lower(), str(name).lower())
    if key not in (known_names := CLASSICAL_PROBLEMS + CEC2005_PROBLEMS):
        raise ValueError(format_unknown_name("problem", str(name), known_names))
    if key in CEC2005_PROBLEMS and (shifted is False or (np.ndim(rotated) == 0 and rotated)):
        raise ValueError(
            f"{key!r} defines its own shift and rotation, which only arrays can replace; "
            f"got shifted={shifted!r:.40}, rotated={rotated!r:.40}."
        )
    n = check_integer("n", n, 2, _MAX_VARIABLES, allow_float=True)
    generator = make_rng(rng)
    if generator is not rng:
        # Otherwise an optimizer with the same seed would draw the optimum as its first point.
        (generator,) = generator.spawn(1)
    build_problem = _build_composition if key in _COMPOSITIONS else _build_function
    return build_problem(key, n, shifted, rotated, generator)


def _check_array(name: str, value: Any, shape: tuple[int, ...]) -> np.ndarray:
    array = np.array(value, dtype=float, order="C")
    if array.shape != shape:
        raise ValueError(f"{name} has shape {array.shape}; expected {shape}.")
    if len(invalid := array[~np.isfinite(array)]):
        raise ValueError(f"{name} must be finite; got {invalid[0]}.")
    return array


def _create_matrix(
    n: int, rotated: Any, condition_number: float, rng: np.random.Generator
) -> np.ndarray:
    if np.ndim(rotated):
        return _check_array("rotated", rotated, (n, n))
    if not (rotated or condition_number):
        return _EMPTY_MATRIX
    check_integer("n, with a rotation,", n, 2, _MAX_ROTATED_VARIABLES)
    if rotated in (True, "salomon"):
        return np.ascontiguousarray(sample_salomon_rotation(n, rng).T)
    if rotated:
        check_choice("rotation", rotated, ["salomon", "uniform"])
    return np.ascontiguousarray(sample_conditioned_matrix(n, condition_number or 1, rng))


def _create_bounds(low: float, high: float, optimum: np.ndarray) -> np.ndarray:
    if len(invalid := optimum[(optimum < low) | (optimum > high)]):
        raise ValueError(f"shifted must be within the bounds [{low}, {high}]; got {invalid[0]}.")
    return np.tile([float(low), high], (len(optimum), 1))


def _build_function(
    name: str, n: int, shifted: Any, rotated: Any, rng: np.random.Generator
) -> Problem:
    kind, low, high, unshifted_optimum, bias, condition_number = (_CLASSICAL | _CEC)[name]
    margin, bias = (high - low) / 10, float(bias)
    if np.ndim(shifted):
        optimum = _check_array("shifted", shifted, (n,))
    elif shifted:
        optimum = rng.uniform(low + margin, high - margin, n)
    else:
        optimum = np.full(n, float(unshifted_optimum))
    if name == "cec08":
        optimum[: n // 2 * 2 : 2] = low
    matrix = _create_matrix(n, rotated, condition_number, rng)
    if name == "cec07" and not np.ndim(rotated):
        matrix = matrix * (1 + 0.3 * np.abs(rng.normal(size=(n, n))))

    singletons = np.arange(n)[:, None]
    args: tuple
    if len(matrix) or kind == f.QUADRIC:
        objective, args = f.evaluate_dense, (kind, optimum, matrix, bias)
    elif kind >= f.SCHWEFEL_2_22:
        objective = SumOfTerms(
            f.evaluate_vector_term, singletons, combine=f.combine_sums, n_sums=f.N_SUMS
        )
        args = kind, optimum
    else:
        is_univariate = kind < f.ROSENBROCK
        variables = list(
            singletons if is_univariate else np.c_[singletons, np.roll(singletons, -1)]
        )
        if kind != f.GRIEWANK_ROSENBROCK:
            variables[-1] = singletons[-1]
        objective = SumOfTerms(f.evaluate_scalar_term, [*variables, []])
        args = kind, optimum, bias
    return Problem(name, _create_bounds(low, high, optimum), optimum.copy(), bias, objective, args)


def _build_composition(
    name: str, n: int, shifted: Any, rotated: Any, rng: np.random.Generator
) -> Problem:
    kinds, sigmas, lambdas, condition_numbers, bias = _COMPOSITIONS[name]
    shape = 10, n
    optima = (
        _check_array("shifted", shifted, shape) if np.ndim(shifted) else rng.uniform(-4, 4, shape)
    )
    if name == "cec18":
        optima[9] = 0
    if np.ndim(rotated):
        matrices = _check_array("rotated", rotated, (10, n, n))
    else:
        matrices = np.array(
            [
                _create_matrix(n, False, condition, rng)
                for condition in condition_numbers or (0,) * 10
            ]
        )
    table = np.column_stack([np.repeat(kinds, 2), sigmas, lambdas, np.zeros(10)])
    for row, matrix in zip(table, matrices, strict=True):
        # Each component is scaled to 2,000 at the upper bounds.
        corner = f.shift_and_rotate(np.full(n, 5 / row[2]), np.zeros(n), matrix)
        row[3] = 2000 / abs(f.evaluate_component(int(row[0]), corner))
    bounds, args = _create_bounds(-5, 5, optima[0]), (table, optima, matrices, float(bias))
    return Problem(name, bounds, optima[0].copy(), float(bias), f.evaluate_composition, args)
