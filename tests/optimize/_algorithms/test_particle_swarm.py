"""The compiled swarm against Eqs. 2.1 and 2.2 in NumPy, with the same random numbers."""

import numpy as np
import pytest

from thesis_ml.optimize import minimize
from thesis_ml.optimize._algorithms import particle_swarm
from thesis_ml.optimize._algorithms.splitmix import draw_uniform_pair


def draw_uniform_matrices(counter, shape):
    pairs = [draw_uniform_pair(counter + k) for k in range(np.prod(shape))]
    return np.array(pairs).T.reshape(2, *shape)


def test_pso_matches_reference_equations():
    def objective(x):
        return np.sum((x - [0.9, -0.5, 0.2]) ** 2, axis=-1)

    points, shape, x0 = [], (7, 3), np.zeros(3)
    options = {"n_particles": 7, "inertia": 0.6, "cognitive": 1.2, "social": 1.9}
    minimize(
        lambda x: points.append(x) or objective(x),
        [(-1, 1)] * 3, method="pso", x0=x0, max_evals=1 + 7 * 11, options=options, rng=4,
    )  # fmt: skip

    counter = int(np.random.default_rng(4).integers(2**62))
    x, target = 2 * draw_uniform_matrices(counter, shape) - 1
    v, personal_best, expected = (target - x) / 2, x, [x0, x]
    for step in range(1, 11):
        global_best = min([x0, *personal_best], key=objective)
        r1, r2 = draw_uniform_matrices(counter + 21 * step, shape)
        v = 0.6 * v + 1.2 * r1 * (personal_best - x) + 1.9 * r2 * (global_best - x)
        x, v = (x + v).clip(-1, 1), v * (abs(x + v) <= 1)
        has_improved = objective(x) < objective(personal_best)
        personal_best = np.where(has_improved[:, None], x, personal_best)
        expected.append(x)
    np.testing.assert_allclose(points, np.vstack(expected), atol=1e-12)


def test_update_option_matches_jacobi_and_gauss_seidel():
    # With 300 steps, each visit solves its subproblem exactly.
    A, x0 = np.full((3, 3), 0.6) + 0.4 * np.eye(3), np.ones(3)
    groups = [[0, 1], [1, 2], [0, 2]]

    def run_one_cycle(update):
        states = []
        options = {"update": update, "groups": groups, "n_steps": 300, "lifetime": "fresh"}
        minimize(
            lambda x: np.sum(x * (A @ x), axis=0), [(-9, 9)] * 3, method="cpso-sl", x0=x0, rng=0,
            options=options, vectorized=True, max_evals=1e6,
            callback=lambda state: states.append(state) or True,
        )  # fmt: skip
        return states[0].context

    def solve_subproblem(x, group):
        x, fixed = x.copy(), np.setdiff1d(range(3), group)
        x[group] = np.linalg.solve(A[np.ix_(group, group)], -A[np.ix_(group, fixed)] @ x[fixed])
        return x

    cores_in_turn, groups_in_turn = x0.copy(), x0
    for core, group in enumerate(groups):
        cores_in_turn[core] = solve_subproblem(cores_in_turn, group)[core]
        groups_in_turn = solve_subproblem(groups_in_turn, group)
    cores_at_once = [solve_subproblem(x0, group)[core] for core, group in enumerate(groups)]
    np.testing.assert_allclose(run_one_cycle("cores-at-once"), cores_at_once, atol=1e-6)
    np.testing.assert_allclose(run_one_cycle("cores-in-turn"), cores_in_turn, atol=1e-6)
    np.testing.assert_allclose(run_one_cycle("groups-in-turn"), groups_in_turn, atol=1e-6)


def test_local_swarm_resets_radius_after_convergence():
    points = []
    minimize(
        lambda x: points.append(x[0]) or abs(x[0]),
        [(-1, 1)], method="cpso", x0=[0], max_evals=21 * 9, rng=0,
        options={"n_particles": 4, "n_steps": 1},
    )  # fmt: skip
    # Each visit evaluates the context vector, then 4 particles twice, and never improves on x0.
    # The radius starts at the width of the range, 2, and decays by 0.1 with each visit.
    initial_radii = np.abs(points).reshape(21, 9)[:, 1:5].max(axis=1)
    assert (initial_radii[:17] <= 2.01 * 0.1 ** np.arange(17)).all()
    assert initial_radii[17:].max() > 0.1


def test_create_swarms_rejects_excessive_memory(monkeypatch):
    monkeypatch.setattr(particle_swarm, "_MAX_BYTES", 10_000)
    minimize(sum, [(0, 1)] * 10, method="pso", max_evals=1, options={"n_particles": 17})
    with pytest.raises(ValueError, match="n_particles=18 and lifetime='kept' need"):
        minimize(sum, [(0, 1)] * 10, method="pso", max_evals=1, options={"n_particles": 18})
