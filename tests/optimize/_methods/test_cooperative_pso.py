import numpy as np
import pytest
from optimize_helpers import BOUNDS, evaluate_rosenbrock, evaluate_rosenbrock_jitted

from thesis_ml.optimize import make_problem, minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@pytest.mark.parametrize("seed", range(3))
def test_swarm_methods_solve_benchmark_problems(seed):
    def compute_error(name, n, max_evals, **settings):
        problem = make_problem(name, n, rng=10 + seed)
        return minimize(problem, problem.bounds, max_evals=max_evals, rng=seed, **settings).fun

    assert compute_error("rastrigin", 200, 1e6, method="cpso") < 1e-12
    assert compute_error("rosenbrock", 20, 4e6, method="cpso-sl") < 1e-8
    assert compute_error("quadric", 10, 3e4, method="pso") < 1e-9
    assert compute_error("quadric", 20, 1e6, method="cpso-sl") < 1e-3
    assert compute_error("quadric", 20, 1e6, method="cpso-sl", options="published") > 10


def test_cpso_sl_learns_chain_structure():
    result = minimize(evaluate_rosenbrock_jitted, [(-3, 3)] * 300, method="cpso-sl", rng=0)
    assert [group.tolist() for group in result.groups[:2]] == [[0, 1], [0, 1, 2]]
    assert sum(map(len, result.groups)) == 3 * 300 - 2
    assert 0 < result.nfev_learning < result.nfev / 4


def test_cpso_sl_uses_random_groups_with_small_budget():
    bounds = [(-3, 3)] * 300
    result = minimize(evaluate_rosenbrock_jitted, bounds, method="cpso-sl", max_evals=3e4, rng=0)
    assert (result.grouping, result.nfev_learning) == ("random", 0)
    assert result.fun < result.history[0, 1] / 100
    np.testing.assert_array_equal(result.groups, np.arange(300).reshape(-1, 5))


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("cpso-sl", {"particles": 3}, "Did you mean 'n_particles'"),
        ("pso", {"groups": "random"}, "Unknown pso option"),
        ("cpso-sl", {"groups": [[0, 1]]}, "the index 2 is missing"),
        ("cpso-sl", {"groups": [[0, 6]]}, "groups contains the index 6"),
        ("cpso-sl", {"inertia": np.nan}, "inertia.*got nan"),
        ("cpso-sl", {"n_steps": 1.5}, "n_steps.*got 1.5"),
        ("cpso-sl", {"keep_edges": "no"}, "keep_edges must be True or False; got 'no'"),
    ],
)
def test_swarm_methods_reject_invalid_option(method, options, message):
    with pytest.raises(ValueError, match=message):
        minimize(evaluate_rosenbrock, BOUNDS, method=method, options=options)
