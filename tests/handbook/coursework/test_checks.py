import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pytest
from sklearn.metrics.pairwise import rbf_kernel as aliased_kernel

from thesis_ml.handbook import check_close, from_scratch
from thesis_ml.svdd import silverman_sigma


def call_suppressing_errors(X):
    with suppress(BaseException):
        return silverman_sigma(X)


def call_in_thread(X):
    with ThreadPoolExecutor() as pool:
        return pool.submit(silverman_sigma, X).result()


@pytest.mark.parametrize(
    "function",
    [aliased_kernel, lambda X: aliased_kernel(X), call_suppressing_errors, call_in_thread],
)
def test_from_scratch_detects_library_call(function):
    with pytest.raises(AssertionError, match="from scratch"):
        from_scratch(function, np.eye(2))


def test_from_scratch_copies_arguments():
    X = np.ones(2)
    from_scratch(lambda A: A.fill(0), X)
    assert X.all()


@pytest.mark.parametrize(
    ("actual", "message"),
    [(None, "return statement"), ("x", "numbers"), ([1.0], "shape"), (np.nan, "NaN"), (1, "hint")],
)
def test_check_close_message_omits_expected_value(actual, message):
    with pytest.raises(AssertionError, match=message) as error_info:
        check_close(actual, 4321.0, "It", "hint")
    assert "4321" not in str(error_info.value)


@pytest.mark.parametrize("expected", [1e-9, 1e9])
def test_check_close_tolerance_is_relative(expected):
    check_close(expected * (1 + 0.5e-6), expected, "x")
    with pytest.raises(AssertionError, match="differs"):
        check_close(expected * (1 + 2e-6), expected, "x")


def test_from_scratch_restores_profilers_after_error():
    expected = sys.getprofile(), threading.getprofile()
    with pytest.raises(ZeroDivisionError):
        from_scratch(lambda: 1 / 0)
    assert (sys.getprofile(), threading.getprofile()) == expected
