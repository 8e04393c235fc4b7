import numpy as np
import pytest
from optproblems import cec2005

from thesis_ml.optimize import CEC2005_PROBLEMS, CLASSICAL_PROBLEMS, make_problem, minimize

PI = np.pi


def compute_penalty(x, a):
    return np.sum(100 * np.maximum(abs(x) - a, 0) ** 4)


def evaluate_penalized1(x):
    y = 1 + (x + 1) / 4
    pair_terms = np.sum((y[:-1] - 1) ** 2 * (1 + 10 * np.sin(PI * y[1:]) ** 2))
    return PI / len(x) * (
        10 * np.sin(PI * y[0]) ** 2 + pair_terms + (y[-1] - 1) ** 2
    ) + compute_penalty(x, 10)


def evaluate_penalized2(x):
    pair_terms = np.sum((x[:-1] - 1) ** 2 * (1 + np.sin(3 * PI * x[1:]) ** 2))
    last_term = (x[-1] - 1) ** 2 * (1 + np.sin(2 * PI * x[-1]) ** 2)
    return 0.1 * (np.sin(3 * PI * x[0]) ** 2 + pair_terms + last_term) + compute_penalty(x, 5)


def evaluate_ackley(x):
    root_mean_square, mean_cosine = np.sqrt(np.mean(x**2)), np.mean(np.cos(2 * PI * x))
    return -20 * np.exp(-0.2 * root_mean_square) - np.exp(mean_cosine) + 20 + np.e


REFERENCE_FUNCTIONS = {
    "sphere": lambda x: x @ x,
    "schwefel": lambda x: abs(x).sum() + abs(x).prod(),
    "step": lambda x: np.sum(np.floor(x + 0.5) ** 2),
    "rastrigin": lambda x: np.sum(x**2 - 10 * np.cos(2 * PI * x) + 10),
    "penalized1": evaluate_penalized1,
    "penalized2": evaluate_penalized2,
    "quadric": lambda x: np.sum(x.cumsum() ** 2),
    "rosenbrock": lambda x: np.sum(100 * (x[1:] - x[:-1] ** 2) ** 2 + (x[:-1] - 1) ** 2),
    "ackley": evaluate_ackley,
    "griewank": lambda x: x @ x / 4000 - np.cos(x / np.sqrt(np.arange(len(x)) + 1)).prod() + 1,
}


@pytest.mark.parametrize("n", [2, 7])
@pytest.mark.parametrize("name", CLASSICAL_PROBLEMS)
def test_make_problem_matches_classical_definition(name, n):
    rng = np.random.default_rng(0)
    matrix = np.linalg.qr(rng.normal(size=(n, n)))[0]
    unshifted, shifted = make_problem(name, n, shifted=False), make_problem(name, n, rng=1)
    rotated = make_problem(name, n, rotated=matrix, rng=1)
    for scale in (1, 0.1, 0.01):
        for x in rng.uniform(*unshifted.bounds.T, (10, n)) * scale:
            expected, offset = REFERENCE_FUNCTIONS[name](x), x - unshifted.x_opt
            values = (
                unshifted(x),
                shifted(shifted.x_opt + offset),
                rotated(rotated.x_opt + offset @ matrix.T),
            )
            assert values == pytest.approx([expected] * 3, rel=1e-9, abs=1e-12)


@pytest.mark.parametrize("n", [2, 10, 30, 50])
@pytest.mark.parametrize("name", CEC2005_PROBLEMS)
def test_make_problem_with_official_cec2005_data_matches_optproblems(name, n):
    oracle = getattr(cec2005, f"F{int(name[3:])}")(n)
    shift, matrix = np.array(oracle.offsets)[..., :n], getattr(oracle, "matrices", False)
    if name != "cec15" and matrix:
        matrix = matrix[n] if isinstance(matrix, dict) else matrix
    problem = make_problem(name, n, shifted=shift, rotated=False if name == "cec15" else matrix)
    rng = np.random.default_rng(n)
    for fraction in (1, 1, 0.3, 0.01, 0):
        x = problem.x_opt + fraction * (rng.uniform(*problem.bounds.T) - problem.x_opt)
        assert problem(x) == pytest.approx(oracle.objective_function(list(x)), rel=1e-7)


@pytest.mark.parametrize("name", CLASSICAL_PROBLEMS + CEC2005_PROBLEMS)
def test_make_problem_has_feasible_optimum_and_finite_values_in_high_dimension(name):
    n = 1000 if name in CLASSICAL_PROBLEMS else 101
    problem, duplicate = make_problem(name, n, rng=3), make_problem(name, n, rng=3)
    low, high = problem.bounds.T
    assert (low <= problem.x_opt).all() and (problem.x_opt <= high).all()
    assert problem(problem.x_opt) == problem.f_opt
    assert problem.f_opt < problem(high) == duplicate(high) < np.inf


def test_make_problem_optimum_is_independent_of_minimize_with_same_seed():
    problem = make_problem("sphere", 500, rng=0)
    first_point = minimize(problem, problem.bounds, max_evals=1, rng=0).x
    assert abs(np.corrcoef(first_point, problem.x_opt)[0, 1]) < 0.2


@pytest.mark.parametrize("rotation", [True, "uniform"])
def test_make_problem_rotation_preserves_norm_and_mixes_variables(rotation):
    x = np.random.default_rng(0).normal(size=20)

    def evaluate_both(name):
        return [make_problem(name, 20, rotated=rotated, rng=0)(x) for rotated in (False, rotation)]

    assert np.isclose(*evaluate_both("sphere")) and not np.isclose(*evaluate_both("rastrigin"))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: make_problem("rosenbrok", 5), "Did you mean 'rosenbrock'"),
        (lambda: make_problem("f1", 1), "n must be"),
        (lambda: make_problem("f1", 10**5, rotated=True), "with a rotation"),
        (lambda: make_problem("f1", 3, rotated="salmon"), "Did you mean 'salomon'"),
        (lambda: make_problem("f1", 3, shifted=[0, 0]), "shape"),
        (lambda: make_problem("f1", 2, shifted=[0, np.nan]), "shifted must be finite"),
        (
            lambda: make_problem("f1", 2, shifted=[0, 101]),
            "shifted must be within the bounds.*got 101",
        ),
        (lambda: make_problem("cec01", 3, rotated=True), "its own"),
        (lambda: make_problem("f7", 3)(np.zeros(4)), "3 variables; got 4"),
    ],
)
def test_make_problem_rejects_invalid_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
