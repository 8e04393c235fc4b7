"""The guarantees of `minimize` that hold for every method."""

import os
import pickle
import signal
import threading

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numba import njit
from optimize_helpers import (
    BOUNDS,
    METHOD_SETTINGS,
    evaluate_rosenbrock,
    evaluate_rosenbrock_jitted,
    evaluate_rosenbrock_term,
)
from scipy.optimize import Bounds

from thesis_ml.optimize import SumOfTerms, make_problem, minimize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")


@given(
    st.lists(
        st.tuples(st.floats(-1e6, 1e6), st.sampled_from([0, 1e-9, 1, 1e5])), min_size=1, max_size=7
    ),
    st.integers(1, 4000),
    st.sampled_from(METHOD_SETTINGS),
    st.sampled_from(["smooth", "non-finite", "noisy", "constant"]),
)
def test_minimize_respects_bounds_and_budget_and_returns_best_point(
    intervals, max_evals, settings, landscape
):
    low, width = np.array(intervals).T
    calls, noise = [], np.random.default_rng(0)

    def objective(x):
        value = {"smooth": np.sin(x).prod(), "noisy": noise.random(), "constant": 0.0}.get(
            landscape
        )
        value = [np.nan, np.inf, x.sum()][hash(x.sum()) % 3] if value is None else value
        calls.append((x.copy(), value))
        x[:] = np.nan
        return value

    result = minimize(objective, np.c_[low, low + width], max_evals=max_evals, rng=1, **settings)
    points, values = map(np.array, zip(*calls, strict=True))
    assert (low <= points).all() and (points <= low + width).all()
    assert result.nfev == len(calls) == (max_evals if (low + width > low).any() else 1)
    best = np.argsort(values, kind="stable")[0]
    np.testing.assert_array_equal([*result.x, result.fun], [*points[best], values[best]])
    assert result.success == (values[best] < np.inf)
    running_minima = np.fmin.accumulate(values)[result.history[:, 0].astype(int) - 1]
    np.testing.assert_array_equal(result.history[:, 1], running_minima)


@pytest.mark.parametrize("settings", METHOD_SETTINGS)
def test_minimize_keeps_optimal_x0_and_does_not_modify_it(settings):
    x0 = np.ones(6)
    result = minimize(
        evaluate_rosenbrock_jitted, Bounds(-3, 3), x0=x0, max_evals=2000, rng=0, **settings
    )
    assert result.fun == 0 and (x0 == 1).all()


@pytest.mark.parametrize(
    "wrap", [lambda f: f, njit, lambda f: SumOfTerms(lambda v, k: f(v), [[0]])]
)
def test_minimize_propagates_exception_of_objective(wrap):
    def objective(x):
        if x[0] > 2:
            raise KeyError("from the objective")
        return -x[0]

    with pytest.raises(KeyError, match="from the objective"):
        minimize(wrap(objective), BOUNDS, rng=0)


@pytest.mark.parametrize("n_calls", [0, 5, 500])
def test_minimize_propagates_stop_iteration_of_objective(n_calls):
    values = iter(range(n_calls))
    with pytest.raises(StopIteration):
        minimize(lambda x: next(values), BOUNDS)


def stop_at_third_iteration(state):
    if state.nit == 3:
        raise StopIteration


@pytest.mark.parametrize("method", ["auto", "cpso"])
@pytest.mark.parametrize("callback", [stop_at_third_iteration, lambda state: state.nit == 3])
@pytest.mark.parametrize("objective", [evaluate_rosenbrock, evaluate_rosenbrock_jitted])
def test_minimize_stops_at_request_of_callback(objective, callback, method):
    result = minimize(objective, BOUNDS, method=method, max_evals=1e9, callback=callback, rng=0)
    assert (result.nit, result.success, result.fun) == (3, False, evaluate_rosenbrock(result.x))
    assert "callback" in result.message


def test_minimize_ignores_non_boolean_return_value_of_callback():
    result = minimize(evaluate_rosenbrock, BOUNDS, max_evals=500, callback=lambda s: s.nfev, rng=0)
    assert (result.status, result.nfev) == (0, 500)


@pytest.mark.parametrize("method", ["auto", "pso"])
@pytest.mark.parametrize("n_calls", [1, 5, 500])
def test_minimize_keeps_last_value_before_interrupt(n_calls, method):
    points = []

    def objective(x):
        if len(points) == n_calls:
            raise KeyboardInterrupt
        points.append(x)
        return -len(points)

    result = minimize(objective, BOUNDS, method=method, rng=0)
    assert (result.fun, result.nfev, result.success) == (-n_calls, n_calls, False)
    assert np.array_equal(result.x, points[-1]) and "interrupted" in result.message


def test_minimize_handles_sigint_in_compiled_run():
    terms = SumOfTerms(evaluate_rosenbrock_term, [(i, i + 1) for i in range(5)])
    minimize(terms, BOUNDS, rng=0)
    threading.Timer(1, os.kill, [os.getpid(), signal.SIGINT]).start()
    result = minimize(terms, BOUNDS, max_evals=1e15, rng=0)
    assert "interrupted" in result.message and result.fun == terms(result.x) < 1
    assert result.nfev > 10_000 and len(result.history) < 1500


def raise_interrupt(argument):
    raise KeyboardInterrupt


@pytest.mark.parametrize("method", ["auto", "pso", "cpso", "cpso-sl"])
@pytest.mark.parametrize(
    ("overrides", "status"),
    [
        ({}, 0),
        ({"max_evals": 1}, 0),
        ({"callback": lambda state: bool(repr(state))}, 1),
        ({"fun": raise_interrupt}, 2),
        ({"callback": raise_interrupt}, 2),
        ({"fun": lambda x: np.nan}, 3),
        ({"bounds": [(1, 1)] * 2}, 4),
    ],
)
def test_minimize_result_is_printable(method, overrides, status):
    arguments = {"fun": evaluate_rosenbrock, "bounds": BOUNDS, "max_evals": 2000} | overrides
    result = minimize(method=method, rng=0, **arguments)
    assert result.status == status
    assert f"status: {status}" in repr(result) and result.message in str(result)


@pytest.mark.parametrize(
    ("overrides", "message"),
    [
        ({"bounds": [(0, np.inf)]}, r"bounds\[0\] must be finite.*got \(0.0, inf\)"),
        ({"bounds": [(0, 1), (0, None)]}, r"bounds\[1\] must be finite"),
        ({"bounds": [(0, 1), (-2e300, 0)]}, r"bounds\[1\] .* at most 1e\+300"),
        ({"bounds": [(0, 1), (2, 1)]}, r"bounds\[1\] must satisfy low <= high; got \(2.0, 1.0\)"),
        ({"bounds": [0, 1]}, r"pair.*got \[0, 1\]"),
        ({"x0": np.full(6, 4)}, r"x0\[0\] must be within its bounds \[-3.0, 3.0\]; got 4.0"),
        ({"x0": [0, 0, np.nan, 0, 0, 0]}, r"x0\[2\] must be within"),
        ({"x0": [0]}, r"x0 has shape \(1,\); expected \(6,\)"),
        ({"max_evals": 0}, "max_evals"),
        ({"max_evals": 10.5}, "max_evals.*got 10.5"),
        ({"max_evals": np.nan}, "max_evals"),
        ({"method": "cpso_sl"}, "Did you mean 'cpso-sl'"),
        ({"options": "published"}, "got options='published'. Pass method='cpso-sl'"),
        ({"options": {"lifetime": "kept"}}, "method='auto' accepts no options"),
        ({"callback": 1}, "callback must be callable; got 1"),
        ({"workers": 0}, "workers must be -1 or an integer"),
        ({"workers": lambda f, points: []}, "workers returned 0 values for 1 points"),
        ({"workers": 2, "vectorized": True}, "requires workers=1; got workers=2"),
        ({"fun": 1}, "fun must be callable; got 1"),
        ({"fun": lambda x: x}, "one real number"),
        ({"fun": njit(lambda x: x)}, "one real number"),
        ({"fun": lambda x: None}, "got None"),
        ({"fun": lambda x: "1"}, "one real number"),
        ({"fun": np.sum, "vectorized": True}, "one value per column"),
        ({"fun": make_problem("sphere", 6), "vectorized": True}, "SumOfTerms"),
        ({"fun": make_problem("sphere", 5)}, "5 variables; got 6"),
        ({"fun": SumOfTerms(evaluate_rosenbrock_term, [[5, 6]])}, "contains the index 6"),
        ({"fun": SumOfTerms(njit(lambda v, k: (1.0, 2.0)), [[0]])}, "must return n_sums=1 number"),
    ],
)
def test_minimize_rejects_invalid_argument(overrides, message):
    with pytest.raises((ValueError, TypeError), match=message):
        minimize(**{"fun": evaluate_rosenbrock, "bounds": BOUNDS} | overrides)


def test_minimize_shows_progress_and_preserves_global_random_state(capsys):
    state = pickle.dumps(np.random.get_state())  # noqa: NPY002
    minimize(evaluate_rosenbrock, BOUNDS, max_evals=500, progress=True)
    assert "500/500" in capsys.readouterr().err
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
