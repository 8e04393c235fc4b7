"""The objective, budget and progress of one run, independent of how the objective is called."""

import time
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, Self

import numpy as np

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._candidates import begin_turn, get_batch_shape
from thesis_ml.optimize._evaluation.compiled import CompiledBackend, create_compiled_backend
from thesis_ml.optimize._evaluation.python import (
    PythonBackend,
    create_serial_backend,
    create_vectorized_backend,
)
from thesis_ml.optimize._evaluation.sum_of_terms import SumOfTerms
from thesis_ml.optimize._evaluation.workers import create_parallel_backend
from thesis_ml.optimize._problems.problem import Problem
from thesis_ml.optimize._search_space import SearchSpace
from thesis_ml.optimize._tracker import create_tracker, get_progress, set_context

_TIME_SLICE_SECONDS = 0.05
_UNLIMITED_BUDGET = 2**62


class BudgetExhaustedError(Exception):
    """More evaluations were requested than the budget allows."""


class Evaluator:
    """Evaluates candidates in short time slices, between which Python can handle an interrupt."""

    on_progress: Callable[[int, float], object] | None = None
    """Called with `n_evals` and `best_value` after each time slice."""

    def __init__(
        self,
        fun: Callable,
        args: Any,
        space: SearchSpace,
        x0: np.ndarray,
        vectorized: bool = False,
        workers: Any = 1,
        budget: int = _UNLIMITED_BUDGET,
    ) -> None:
        if not callable(fun):
            raise TypeError(f"fun must be callable; got {fun!r:.80}.")
        args = args if isinstance(args, tuple) else (args,)
        if isinstance(fun, Problem):
            fun.check_size(len(space))
            args, fun = fun.args + args, fun.objective
        self.fun, self.args, self.space, self.budget = fun, args, space, budget
        self.sum_of_terms = fun if isinstance(fun, SumOfTerms) else None
        self.tracker = Struct(create_tracker(x0))
        self._backend = self._create_backend(vectorized, workers)
        self.is_compiled = isinstance(self._backend, CompiledBackend)
        # Cached after each time slice, because reading the tracker takes two microseconds.
        self.n_evals, self.best_value = 0, np.nan
        self._slice_sizes: dict[Hashable, int] = {}

    def _create_backend(self, vectorized: bool, workers: Any) -> CompiledBackend | PythonBackend:
        arguments = self.fun, self.args, self.tracker
        if vectorized and workers != 1:
            raise ValueError(f"vectorized=True requires workers=1; got workers={workers!r}.")
        if vectorized and self.sum_of_terms:
            raise ValueError("vectorized=True is not supported when fun is a SumOfTerms.")
        if vectorized:
            return create_vectorized_backend(*arguments)
        if workers != 1:
            return create_parallel_backend(*arguments, workers)
        return create_compiled_backend(*arguments) or create_serial_backend(*arguments)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception_info: object) -> None:
        if isinstance(self._backend, PythonBackend):
            self._backend.close()

    @property
    def context(self) -> np.ndarray:
        """The context vector. Modify it only through `set_context`."""
        return self.tracker.fields.context

    @property
    def n_remaining_evals(self) -> int:
        """The unused part of the budget."""
        return self.budget - self.n_evals

    def set_context(self, point: np.ndarray) -> None:
        """Set the context vector to `point`."""
        set_context(self.tracker, point)

    def set_context_to_best(self) -> None:
        """Set the context vector to the best point evaluated."""
        set_context(self.tracker, self.tracker.fields.best_x)

    def _run_time_slice[T](self, key: Hashable, task: Callable[[int], T]) -> T:
        """Call `task` with an evaluation count estimated from earlier tasks with the same `key`."""
        slice_size, previous_evals = self._slice_sizes.get(key, 1), self.n_evals
        start_time = time.perf_counter()
        try:
            result = task(slice_size)
        finally:
            self.n_evals, self.best_value, _ = get_progress(self.tracker)
        rate = (self.n_evals - previous_evals) / max(time.perf_counter() - start_time, 1e-6)
        self._slice_sizes[key] = int(max(min(rate * _TIME_SLICE_SECONDS, 4 * slice_size), 1))
        if self.on_progress:
            self.on_progress(self.n_evals, self.best_value)
        return result

    def evaluate_candidates(self, variables: np.ndarray, coordinates: np.ndarray) -> np.ndarray:
        """Evaluate the context vector with ``variables[k]`` set to ``coordinates[k]``, for each k.

        A single row of `variables` applies to all rows of `coordinates`. If the budget is too
        small, use the rest of it and raise `BudgetExhaustedError`.
        """
        values, start = np.empty(len(coordinates)), 0
        while start < len(values):
            if not (n_remaining := self.n_remaining_evals):
                raise BudgetExhaustedError
            task = partial(
                self._backend.evaluate_candidates,
                variables if len(variables) == 1 else variables[start:],
                coordinates[start : start + n_remaining],
            )
            slice_values = self._run_time_slice(coordinates.shape[1].bit_length(), task)
            values[start : start + len(slice_values)] = slice_values
            start += len(slice_values)
        return values

    def evaluate_context(self) -> float:
        """Evaluate the context vector itself."""
        return float(self.evaluate_candidates(np.empty((1, 0), np.intp), np.empty((1, 0)))[0])

    def run_turn(self, advance: Callable, state: Struct, batch: Struct, turn_length: int) -> None:
        """Run a compiled search (see `_candidates`) for about `turn_length` evaluations."""
        begin_turn(batch, self.n_evals + turn_length)
        if isinstance(self._backend, CompiledBackend):
            task = partial(self._backend.run_turn, advance, state, batch, self.budget)
            key = advance, len(state.fields.variables).bit_length()
            while not self._run_time_slice(key, task):
                if self.n_evals == self.budget:
                    raise BudgetExhaustedError
            return
        variables, coordinates, values = batch.fields[:3]
        while True:
            advance(state, batch, self.tracker)
            n_asked, n_index_rows, n_columns = get_batch_shape(batch)
            if not n_asked:
                return
            values[:n_asked] = self.evaluate_candidates(
                variables[: n_index_rows * n_columns].reshape(n_index_rows, n_columns),
                coordinates[: n_asked * n_columns].reshape(n_asked, n_columns),
            )

    def run_swarms(self, swarms: Struct, should_stop: Callable[[], bool] | None) -> bool:
        """Use the whole budget. Return False if `should_stop`, called after each cycle, ends it."""
        task = partial(self._backend.run_swarms, swarms, self.budget, bool(should_stop))
        while self.n_evals < self.budget:
            has_cycle_ended = self._run_time_slice("swarms", task)
            if has_cycle_ended and should_stop is not None and should_stop():
                return False
        return True
