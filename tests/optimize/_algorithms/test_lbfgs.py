import numpy as np
from optimize_helpers import create_recording_evaluator, evaluate_quadric
from scipy.optimize import LbfgsInvHessProduct

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.lbfgs import advance_lbfgs, create_lbfgs
from thesis_ml.optimize._candidates import create_batch


def run_lbfgs(objective, x0, turn_length, n_turns=1):
    n = len(x0)
    state = create_lbfgs(n, follows_context=True)
    state.variables[:], state.lower[:], state.upper[:] = range(n), -100, 100
    evaluator, _ = create_recording_evaluator(objective, x0)
    struct, batch = Struct(state), Struct(create_batch(n))
    for _ in range(n_turns):
        evaluator.run_turn(advance_lbfgs, struct, batch, turn_length)
    return state


def test_advance_lbfgs_direction_matches_scipy():
    state = run_lbfgs(evaluate_quadric, np.linspace(5, 40, 8), 50)
    n_pairs = np.count_nonzero(state.curvatures)
    s, y = state.s[:n_pairs], state.y[:n_pairs]
    hessian = 2 * 200**2 * np.tri(8).T @ np.tri(8)
    np.testing.assert_allclose(y, s @ hessian, atol=1e-4 * abs(y).max())
    # SciPy's initial inverse Hessian is the identity; here it is gamma times the identity.
    gamma = s[-1] @ y[-1] / (y[-1] @ y[-1])
    expected = LbfgsInvHessProduct(s, gamma * y).matvec(-gamma * state.gradient)
    assert n_pairs > 2
    np.testing.assert_allclose(state.direction, expected, rtol=1e-8)


def test_advance_lbfgs_projects_gradient_at_active_bound():
    state = run_lbfgs(lambda x: (x[1] - 3) ** 2 - x[0], np.array([100.0, 50]), 1)
    assert state.gradient[0] == state.direction[0] == 0 and state.direction[1] < 0


def test_advance_lbfgs_discards_pairs_with_negative_curvature():
    # On a concave function, such a pair would give an ascent direction.
    state = run_lbfgs(lambda x: -(x @ x), np.array([1.0, 1e-4]), 1, n_turns=2)
    assert state.curvatures[0] < 0 and state.direction @ state.gradient < 0
