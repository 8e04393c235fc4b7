import time

import numpy as np
import pytest
from distributed import Client
from numba import njit
from optimize_helpers import (
    BOUNDS,
    METHOD_SETTINGS,
    assert_same_run,
    evaluate_rosenbrock,
    evaluate_rosenbrock_jitted,
)

from thesis_ml.optimize import minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@njit
def evaluate_and_overwrite_input(x):
    value = evaluate_rosenbrock_jitted(x)
    x[:] = 99
    return value


@pytest.mark.parametrize("settings", METHOD_SETTINGS)
def test_backends_give_identical_runs(settings):
    def run_minimize(objective, **overrides):
        return minimize(objective, BOUNDS, max_evals=9001, rng=5, **settings, **overrides)

    expected = run_minimize(evaluate_rosenbrock)
    assert_same_run(run_minimize(evaluate_rosenbrock_jitted), expected)
    assert_same_run(run_minimize(evaluate_rosenbrock, vectorized=True), expected)
    assert_same_run(run_minimize(evaluate_rosenbrock, workers=map), expected)
    assert_same_run(run_minimize(evaluate_and_overwrite_input), expected)
    assert_same_run(run_minimize(evaluate_rosenbrock_jitted, callback=lambda state: None), expected)


def test_vectorized_batch_sizes_do_not_depend_on_timing():
    def record_batch_sizes(delay):
        batch_sizes = []

        def objective(points):
            batch_sizes.append(points.shape[1])
            time.sleep(delay if len(batch_sizes) % 50 == 0 else 0)
            return evaluate_rosenbrock(points)

        minimize(objective, BOUNDS, max_evals=8000, vectorized=True, rng=0)
        return batch_sizes

    assert record_batch_sizes(0) == record_batch_sizes(0.1)


@pytest.mark.parametrize("method", ["auto", "cpso"])
def test_parallel_backend_accepts_lambdas_and_local_jitted_functions(method):
    def run_minimize(objective, **overrides):
        return minimize(
            objective, BOUNDS, method=method, max_evals=300, rng=5, args=2.0, **overrides
        )

    expected = run_minimize(lambda x, scale: scale * evaluate_rosenbrock(x))
    jitted = njit(lambda x, scale: scale * evaluate_rosenbrock_jitted(x))
    assert_same_run(run_minimize(jitted, workers=2), expected)
    with Client(processes=False, n_workers=1, dashboard_address=None) as client:
        result = run_minimize(lambda x, scale: scale * evaluate_rosenbrock(x), workers=client.map)
    assert_same_run(result, expected)
    with pytest.raises(ZeroDivisionError):
        run_minimize(lambda x, scale: 1 / 0, workers=2)


def test_compiled_backend_allows_objective_to_modify_args():
    @njit
    def objective(x, call_count):
        call_count[0] += 1
        return int(x[0] > 0)

    call_count = np.zeros(1)
    assert minimize(objective, BOUNDS, args=(call_count,), max_evals=777, rng=0).fun == 0
    assert call_count[0] == 777


@pytest.mark.parametrize("signature", ["f8(f8[:])", "f8(f8[::1])"])
def test_compiled_backend_accepts_explicit_signature(signature):
    expected = minimize(evaluate_rosenbrock, BOUNDS, max_evals=999, rng=0)
    result = minimize(njit(signature)(evaluate_rosenbrock), BOUNDS, max_evals=999, rng=0)
    assert_same_run(result, expected)
