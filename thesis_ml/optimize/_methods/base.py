"""The steps that all methods share: learning, the callback, and the result."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from thesis_ml.optimize._decomposition.groups import Grouping, VariableGroups
from thesis_ml.optimize._evaluation.evaluator import Evaluator
from thesis_ml.optimize._tracker import get_progress

_STATUS_MESSAGES = (
    "The budget of evaluations is spent.",
    "The callback stopped the run.",
    "The run was interrupted; x is the best point so far.",
    "The objective was NaN or +inf at every point tried.",
    "Equal bounds fix every variable.",
)
_BUDGET_EXHAUSTED, _STOPPED, _INTERRUPTED, _NO_FINITE_VALUE, _ALL_FIXED = range(5)


class Solver(ABC):
    """One call of `minimize`. Its state yields a result wherever an interrupt occurs."""

    def __init__(self, evaluator: Evaluator, callback: Callable | None) -> None:
        self.evaluator, self.callback = evaluator, callback
        self.grouping: Grouping | None = None
        self.n_learning_evals = 0

    @abstractmethod
    def _optimize(self, rng: np.random.Generator) -> bool:
        """Use the whole budget. Return False if the callback stops the run first."""

    @abstractmethod
    def _get_iteration_count(self) -> int:
        """Return ``result.nit``."""

    def solve(self, rng: np.random.Generator) -> OptimizeResult:
        """Run until the budget is exhausted, the callback stops it, or it is interrupted."""
        try:
            if len(self.evaluator.space.free_variables):
                status = _BUDGET_EXHAUSTED if self._optimize(rng) else _STOPPED
            else:
                self.evaluator.evaluate_context()
                status = _ALL_FIXED
        except KeyboardInterrupt:
            status = _INTERRUPTED
        return self._build_result(status)

    def _run_learning[T](self, learn: Callable[..., T], *args: Any) -> T:
        """Evaluate the initial point, call ``learn(evaluator, *args)``, and count its cost."""
        self.evaluator.evaluate_context()
        try:
            structure = learn(self.evaluator, *args)
        finally:
            self.n_learning_evals = self.evaluator.n_evals - 1
        self.evaluator.set_context_to_best()
        return structure

    def _build_partial_result(self) -> OptimizeResult:
        n_evals, best_value, _ = get_progress(self.evaluator.tracker)
        return OptimizeResult(
            x=self.evaluator.tracker.fields.best_x.copy(),
            fun=best_value,
            nfev=n_evals,
            nfev_learning=self.n_learning_evals,
            nit=self._get_iteration_count(),
        )

    def _build_callback_state(self) -> OptimizeResult:
        return OptimizeResult(self._build_partial_result(), context=self.evaluator.context.copy())

    def _invoke_callback(self) -> bool:
        """Return whether the callback stops the run."""
        assert self.callback
        try:
            return_value = self.callback(self._build_callback_state())
        except StopIteration:
            return True
        return isinstance(return_value, bool | np.bool_) and bool(return_value)

    def _build_result(self, status: int) -> OptimizeResult:
        evaluator, result = self.evaluator, self._build_partial_result()
        if evaluator.sum_of_terms and evaluator.is_compiled and result.nfev:
            # Incremental evaluation sums in another order; `fun` must equal the user's own call.
            result.fun = evaluator.fun(result.x.copy(), *evaluator.args)
        history = evaluator.tracker.fields.history[: get_progress(evaluator.tracker)[2]]
        if status != _INTERRUPTED and not result.fun < np.inf:
            status = _NO_FINITE_VALUE
        grouping = self.grouping or Grouping("none", VariableGroups.from_arrays([]))
        result.update(
            history=np.vstack([history[history[:, 0] < result.nfev], [result.nfev, result.fun]]),
            status=status,
            success=status in (_BUDGET_EXHAUSTED, _ALL_FIXED),
            message=_STATUS_MESSAGES[status],
            grouping=grouping.kind,
            groups=list(grouping.groups),
            interdependence=grouping.interdependence,
            r=grouping.r,
        )
        return result
