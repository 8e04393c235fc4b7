"""Objectives and assertions that the tests of `thesis_ml.optimize` share."""

import numpy as np
from numba import njit

from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._search_space import SearchSpace

BOUNDS = [(-3, 3)] * 6
METHOD_SETTINGS = [
    {},
    {"method": "pso"},
    {"method": "cpso"},
    {"method": "cpso", "options": "published"},
    {"method": "cpso-sl"},
    {"method": "cpso-sl", "options": {"preset": "published", "n_samples": 2}},
    {"method": "cpso-sl", "options": {"update": "cores-in-turn", "lifetime": "fresh"}},
    {"method": "cpso-sl", "options": {"groups": "random", "group_size": 2, "lifetime": "kept"}},
]


def evaluate_rosenbrock(x):
    """Rounds identically on one point, on columns of points, and when compiled."""
    total = 0.0 * x[0]
    for i in range(len(x) - 1):
        residual, offset = x[i + 1] - x[i] * x[i], x[i] - 1
        total = total + (100 * (residual * residual) + offset * offset)
    return total


evaluate_rosenbrock_jitted = njit(evaluate_rosenbrock)


@njit
def evaluate_rosenbrock_term(v, k):
    return evaluate_rosenbrock_jitted(v)


def evaluate_quadric(x):
    return np.sum(np.cumsum(x, axis=-1) ** 2, axis=-1)


def assert_same_run(actual, expected):
    np.testing.assert_array_equal(actual.x, expected.x)
    np.testing.assert_array_equal(actual.history, expected.history)
    assert actual.nit == expected.nit


def create_recording_evaluator(objective, x0, **settings):
    """Return an evaluator on [-100, 100]ⁿ, and the list to which it appends each point."""
    points, space = [], SearchSpace.from_bounds([(-100, 100)] * len(x0))
    return Evaluator(lambda x: points.append(x) or objective(x), (), space, x0, **settings), points
