"""The interface of the searches among which the method "auto" allocates its budget."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.cma_es import MAX_FULL_COVARIANCE_SIZE
from thesis_ml.optimize._candidates import get_turn_outcome
from thesis_ml.optimize._evaluation.evaluator import Evaluator

_SUBSET_SIZE = 20


@dataclass
class SearchResources:
    """The objects that all searches of a `minimize` call share."""

    evaluator: Evaluator
    batch: Struct
    rng: np.random.Generator


class Search(ABC):
    """Optimizes the variables in `block`, one turn at a time."""

    name: ClassVar[str]
    """The key in ``result.effort``."""
    has_terminated = False
    """Whether the last turn ended a run, so that the next turn restarts."""
    gap_to_best = 0.0
    """The best value of the current run minus the best known value."""
    value_spread = np.inf
    """The spread of the values of the latest candidates."""

    def __init__(self, resources: SearchResources, block: np.ndarray) -> None:
        self.evaluator, self.batch, self.rng = resources.evaluator, resources.batch, resources.rng
        self.block = self.variables = block
        self.n_evals = self.n_runs = 0

    def is_converging_slowly(self) -> bool:
        """Return whether `n_evals` exceeds what this search needs on a well-suited problem."""
        return False

    @abstractmethod
    def run_turn(self, turn_length: int) -> None:
        """Make about `turn_length` evaluations."""


class RestartingSearch(Search):
    """A compiled search (see `_candidates`) that restarts whenever it terminates."""

    advance: ClassVar[Callable]
    uses_random_subsets = False
    """Whether each run in a large block optimizes only a random subset, `variables`."""
    has_terminated = True
    state: Struct | None = None

    @abstractmethod
    def _initialize_state(self, x0: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Struct:
        """Return the state of a new run. The arguments are restricted to `variables`."""

    def run_turn(self, turn_length: int) -> None:
        evaluator = self.evaluator
        if self.has_terminated or self.state is None:
            if self.uses_random_subsets and len(self.block) > MAX_FULL_COVARIANCE_SIZE:
                self.variables = np.sort(self.rng.choice(self.block, _SUBSET_SIZE, replace=False))
            space, variables = evaluator.space, self.variables
            self.state = self._initialize_state(
                evaluator.context[variables], space.lower[variables], space.upper[variables]
            )
            self.n_runs += 1
        evaluator.run_turn(type(self).advance, self.state, self.batch, turn_length)
        self.has_terminated, best_value, self.value_spread = get_turn_outcome(self.batch)
        self.gap_to_best = best_value - evaluator.best_value
