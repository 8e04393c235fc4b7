import numpy as np
from optimize_helpers import create_recording_evaluator, evaluate_quadric

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.base import SearchResources
from thesis_ml.optimize._algorithms.coordinate_search import (
    ParabolicCoordinateSearch,
    create_coordinate_search,
)
from thesis_ml.optimize._candidates import create_batch


def test_coordinate_search_evaluates_parabola_minima_and_combines_best_moves():
    x0 = np.array([9.0, 7, 5, 3])
    evaluator, points = create_recording_evaluator(evaluate_quadric, x0, budget=100)
    evaluator.evaluate_context()
    resources = SearchResources(evaluator, Struct(create_batch(4)), np.random.default_rng(0))
    state = Struct(create_coordinate_search(np.arange(4), evaluator, is_separable=False))
    ParabolicCoordinateSearch(resources, state).run_turn(3 * 4)

    hessian = np.tri(4).T @ np.tri(4)
    moves = np.diag(-hessian @ x0 / hessian.diagonal())
    sorted_moves = moves[evaluate_quadric(x0 + moves).argsort()]
    combinations = [x0 + sorted_moves[:n_moves].sum(axis=0) for n_moves in (4, 2)]
    np.testing.assert_allclose(points[9:], [*(x0 + moves), *combinations])
    np.testing.assert_array_equal(evaluator.context, min(points, key=evaluate_quadric))
