"""Weighted fair scheduling of evaluations."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from thesis_ml.optimize._evaluation.evaluator import Evaluator


class WeightedFairScheduler:
    """Allocates evaluations among tasks in proportion to their `weights`."""

    def __init__(self, weights: Sequence[float], evaluator: Evaluator) -> None:
        self.weights = np.array(weights)
        self.virtual_times = np.zeros(len(weights))
        self._evaluator = evaluator

    def select_task(self) -> int:
        """Return the index of the task with the fewest evaluations relative to its weight."""
        return int(self.virtual_times.argmin())

    @contextmanager
    def charge_task(self, index: int, cost_factor: float = 1) -> Iterator[None]:
        """Add the evaluations made in the ``with`` block to the virtual time of task `index`."""
        initial_evals = self._evaluator.n_evals
        yield
        n_evals = self._evaluator.n_evals - initial_evals
        self.virtual_times[index] += cost_factor * n_evals / self.weights[index]
