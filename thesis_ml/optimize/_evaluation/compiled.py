"""Evaluation of ``@njit`` objectives and sums of terms by the kernels of `incremental`.

The kernels receive functions by address, so one cached compilation serves all objectives with the
same signature.
"""

import itertools
import weakref
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
from numba import config, objmode, typeof, types
from numba.core.errors import NumbaError
from numba.extending import is_jitted

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import FunctionPointer, Struct
from thesis_ml.optimize._decomposition.groups import VariableGroups
from thesis_ml.optimize._evaluation import incremental
from thesis_ml.optimize._evaluation.sum_of_terms import SumOfTerms, check_term_shape
from thesis_ml.optimize._tracker import get_progress

_VECTOR = types.float64[::1]
_READ_ONLY_VECTOR = _VECTOR.copy(readonly=True)
_SCALAR_TYPES = (types.Float, types.Integer, types.Boolean)

# Sums of uncompiled terms with their arguments, which kernels refer to by an integer key.
_PYTHON_OBJECTIVES: dict[int, tuple[SumOfTerms, tuple]] = {}
_KEY_COUNTER = itertools.count()


class _KernelObjective(NamedTuple):
    """The leading arguments of the kernels of `incremental`."""

    function: Any
    combine: Any
    args: tuple
    is_indexed: bool | None
    """True if `function` takes a term index, otherwise None, which numba resolves by type."""


def _call_python_term(inputs: np.ndarray, index: int, key: int) -> np.ndarray:
    objective, args = _PYTHON_OBJECTIVES[key]
    value = np.array(objective.term(inputs, index, *args), dtype=float, ndmin=1)
    check_term_shape(value, objective.n_sums)
    return value


def _call_python_combine(sums: np.ndarray, key: int) -> float:
    objective, args = _PYTHON_OBJECTIVES[key]
    assert objective.combine is not None
    return float(objective.combine(sums, *args))


@cached_njit
def _call_term_in_object_mode(inputs: np.ndarray, index: int, key: int) -> np.ndarray:
    inputs_copy = inputs.copy()
    with objmode(value="float64[::1]"):
        value = _call_python_term(inputs_copy, index, key)
    return value


@cached_njit
def _call_combine_in_object_mode(sums: np.ndarray, key: int) -> float:
    sums_copy = sums.copy()
    with objmode(value="float64"):
        value = _call_python_combine(sums_copy, key)
    return value


def _make_pointer(function: Any, signature: Any) -> Any:
    """Return `function` in the form in which kernels receive it."""
    if config.DISABLE_JIT:
        return function
    return FunctionPointer(function, types.FunctionType(signature))


def _compile_signature(function: Any, extra_types: tuple, n_values: int) -> Any:
    """Return a signature with which kernels can call `function`, or None if there is none.

    A function that compiles for a read-only array cannot modify its input, so it needs no copy.
    """
    if not hasattr(function, "overloads"):
        return None
    for vector_type in (_READ_ONLY_VECTOR, _VECTOR, types.float64[:]):
        argument_types = (vector_type, *extra_types)
        # A function with explicit signatures raises RuntimeError for any other.
        with suppress(NumbaError, RuntimeError, TypeError):
            if argument_types not in function.overloads:
                function.compile(argument_types)
            signature = function.overloads[argument_types].signature
            return_type = signature.return_type
            if isinstance(return_type, types.UniTuple):
                is_numeric = isinstance(return_type.dtype, _SCALAR_TYPES)
                return signature if is_numeric and len(return_type) == n_values > 1 else None
            return signature if isinstance(return_type, _SCALAR_TYPES) and n_values == 1 else None
    return None


def _bind_jitted_objective(
    function: Any, combine: Any, args: tuple, is_indexed: bool | None, n_sums: int
) -> _KernelObjective | None:
    """Return pointers to `function` and `combine`, or None if either cannot be compiled."""
    try:
        arg_types = tuple(map(typeof, args)) if is_jitted(function) else ()
    except ValueError:
        return None
    index_types = (types.intp,) if is_indexed else ()
    signature = _compile_signature(function, (*index_types, *arg_types), n_sums)
    combine_signature = _compile_signature(combine, arg_types, 1)
    if signature is None or (combine is not None and combine_signature is None):
        return None
    if combine is not None:
        combine = _make_pointer(combine, combine_signature)
    return _KernelObjective(_make_pointer(function, signature), combine, args, is_indexed)


class CompiledBackend:
    """Evaluates candidates without returning to Python between evaluations."""

    def __init__(
        self, objective: _KernelObjective, variables: VariableGroups, n_sums: int, tracker: Struct
    ) -> None:
        self._objective, self._tracker = objective, tracker
        copy_inputs = (
            not config.DISABLE_JIT and typeof(objective.function).signature.args[0].mutable
        )
        self._terms = Struct(
            incremental.create_term_cache(variables, tracker.fields.context, n_sums, copy_inputs)
        )
        self._entry_points: dict[Any, Callable] = {}
        self._advance_pointers: dict[Any, FunctionPointer] = {}

    def _call_kernel(self, kernel: Any, *kernel_args: Any, variant: object = None) -> Any:
        """Call `kernel` without numba's dispatch. Each `variant` has its own argument types."""
        arguments = (*self._objective, self._terms, self._tracker, *kernel_args)
        if config.DISABLE_JIT:
            return kernel(*arguments)
        if (kernel, variant) not in self._entry_points:
            self._entry_points[kernel, variant] = kernel.compile(tuple(map(typeof, arguments)))
        return self._entry_points[kernel, variant](*arguments)

    def _get_advance_pointer(self, advance: Any, state: Struct, batch: Struct) -> Any:
        if config.DISABLE_JIT:
            return advance
        if advance not in self._advance_pointers:
            argument_types = tuple(map(typeof, (state, batch, self._tracker)))
            advance.compile(argument_types)
            signature = advance.overloads[argument_types].signature
            self._advance_pointers[advance] = _make_pointer(advance, signature)
        return self._advance_pointers[advance]

    def _get_slice_limit(self, budget: int, slice_size: int) -> int:
        return min(get_progress(self._tracker)[0] + slice_size, budget)

    def run_turn(
        self, advance: Any, state: Struct, batch: Struct, budget: int, slice_size: int
    ) -> bool:
        """Make up to `slice_size` evaluations for a search. Return whether its turn ended."""
        pointer = self._get_advance_pointer(advance, state, batch)
        limit = self._get_slice_limit(budget, slice_size)
        return self._call_kernel(
            incremental.run_turn, pointer, state, batch, limit, variant=advance
        )

    def run_swarms(
        self, swarms: Struct, budget: int, stop_after_cycle: bool, slice_size: int
    ) -> bool:
        """Make up to `slice_size` evaluations. Return whether it stopped at the end of a cycle."""
        limit = self._get_slice_limit(budget, slice_size)
        return self._call_kernel(incremental.run_swarms, swarms, limit, stop_after_cycle)

    def evaluate_candidates(
        self, variables: np.ndarray, coordinates: np.ndarray, slice_size: int
    ) -> np.ndarray:
        """Return the values of the first `slice_size` candidates."""
        values = np.empty(min(slice_size, len(coordinates)))
        self._call_kernel(incremental.evaluate_candidates, variables, coordinates, values)
        return values


def create_compiled_backend(fun: Callable, args: tuple, tracker: Struct) -> CompiledBackend | None:
    """Return None if `fun` must be called from Python, which then reports any compilation error."""
    n_variables = len(tracker.fields.context)
    if not isinstance(fun, SumOfTerms):
        if not (objective := _bind_jitted_objective(fun, None, args, None, 1)):
            return None
        variables = VariableGroups.from_arrays([np.arange(n_variables)])
        return CompiledBackend(objective, variables, 1, tracker)

    fun.check_size(n_variables)
    args = fun.args + args
    if objective := _bind_jitted_objective(fun.term, fun.combine, args, True, fun.n_sums):
        return CompiledBackend(objective, fun.variables, fun.n_sums, tracker)

    key = next(_KEY_COUNTER)
    _PYTHON_OBJECTIVES[key] = fun, args
    term = _make_pointer(
        _call_term_in_object_mode, _VECTOR(_READ_ONLY_VECTOR, types.intp, types.intp)
    )
    combine = None
    if fun.combine is not None:
        combine_signature = types.float64(_READ_ONLY_VECTOR, types.intp)
        combine = _make_pointer(_call_combine_in_object_mode, combine_signature)
    objective = _KernelObjective(term, combine, (key,), True)
    backend = CompiledBackend(objective, fun.variables, fun.n_sums, tracker)
    weakref.finalize(backend, _PYTHON_OBJECTIVES.pop, key)
    return backend
