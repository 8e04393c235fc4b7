"""Assertions for the test cells of assignments."""

import copy
import sys
import threading
from collections.abc import Callable
from types import FrameType
from typing import Any

lazy import numpy as np
lazy from numpy.typing import ArrayLike

_FORBIDDEN_MODULE_PREFIXES = (
    "thesis_ml.",
    "sklearn.",
    "scipy.optimize.",
    "scipy.stats.",
    "cvxpy.",
    "cvxopt.",
)


class RemoteFunction:
    """A proxy, in the examiner, for a function in the student's process."""

    def __init__(self, call_remotely: Callable[[tuple, dict, bool], Any]) -> None:
        self.call_remotely = call_remotely

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        """Call the student's function on copies of the arguments."""
        return self.call_remotely(args, kwargs, False)


def from_scratch(function: Callable, *args: Any, **kwargs: Any) -> Any:
    """Call a student's function, and fail if it calls a library implementation.

    The forbidden modules are those of this library, scikit-learn, ``scipy.optimize``,
    ``scipy.stats``, CVXPY and CVXOPT. A profile function detects the calls at run time, so
    aliases, helper functions and new threads are covered.

    Parameters
    ----------
    function : callable
        The function under test.
    *args, **kwargs
        Its arguments. They are deep-copied, so that `function` cannot modify the test's data.

    Returns
    -------
    object
        The return value of `function`.

    Raises
    ------
    AssertionError
        If `function` calls a Python function of a forbidden module.

    Examples
    --------
    >>> from_scratch(lambda x: 2 * x, 4)
    8
    """
    if isinstance(function, RemoteFunction):
        return function.call_remotely(args, kwargs, True)
    called_modules = []

    def record_forbidden_call(frame: FrameType, event: str, argument: object) -> None:
        if event == "call":
            module = f"{frame.f_globals.get('__name__')}."
            is_grader_module = module.startswith(f"{__package__}.")
            if module.startswith(_FORBIDDEN_MODULE_PREFIXES) and not is_grader_module:
                called_modules.append(module.partition("._")[0].rstrip("."))

    args, kwargs = copy.deepcopy((args, kwargs))
    previous_profiler, previous_thread_profiler = sys.getprofile(), threading.getprofile()
    threading.setprofile(record_forbidden_call)
    sys.setprofile(record_forbidden_call)
    try:
        result = function(*args, **kwargs)
        if sys.getprofile() is not record_forbidden_call:
            called_modules.append("sys.setprofile")
    finally:
        sys.setprofile(previous_profiler)
        threading.setprofile(previous_thread_profiler)
    if called_modules:
        name = getattr(function, "__name__", "Your function")
        raise AssertionError(
            f"{name} must be written from scratch, but it calls {called_modules[0]}."
        )
    return result


def check_close(
    actual: Any, expected: ArrayLike, what: str, hint: str = "", tol: float = 1e-6
) -> None:
    """Assert that `actual` is close to `expected`, without revealing `expected` in the message.

    Parameters
    ----------
    actual : object
        The student's value.
    expected : array_like
        The correct value.
    what : str
        The name of the value, with which the error message starts.
    hint : str, default=""
        Appended to the message if `actual` is not finite or is outside the tolerance.
    tol : float, default=1e-6
        The maximum error of any element, relative to ``max(abs(expected))``. It is absolute if
        `expected` is all zeros.

    Raises
    ------
    AssertionError
        If `actual` is not numeric, has another shape, is not finite, or is outside the tolerance.

    Examples
    --------
    >>> check_close(0.1 + 0.2, 0.3, "The sum")
    >>> check_close([1.0], [1.0, 2.0], "The distances")
    Traceback (most recent call last):
    AssertionError: The distances: expected shape (2,), got (1,).
    """
    if actual is None:
        raise AssertionError(f"{what}: got None. Is a return statement or an answer missing?")
    expected = np.asarray(expected, dtype=float)
    try:
        actual = np.asarray(actual, dtype=float)
    except TypeError, ValueError:
        raise AssertionError(f"{what}: expected numbers, got {type(actual).__name__}.") from None
    if actual.shape != expected.shape:
        raise AssertionError(f"{what}: expected shape {expected.shape}, got {actual.shape}.")
    if not np.isfinite(actual).all():
        raise AssertionError(f"{what}: contains NaN or infinity. {hint}".strip())
    if np.abs(actual - expected).max(initial=0) > tol * (np.abs(expected).max(initial=0) or 1):
        raise AssertionError(f"{what}: differs from the expected value. {hint}".strip())
