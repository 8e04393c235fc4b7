"""Two restart strategies for CMA-ES: a local one, and one with increasing population size."""

import numpy as np

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.base import RestartingSearch
from thesis_ml.optimize._algorithms.cma_es import (
    advance_cma_es,
    create_cma_es,
    get_default_population_size,
)

_GLOBAL_SIGMA = 0.2
# The growth factors of the population size: by default, and at most for the final run.
_DEFAULT_GROWTH, _MAX_FINAL_GROWTH = 3.0, 6.0
# The evaluation count of a run is roughly proportional to this power of its population size.
_COST_EXPONENT = 0.75
_MAX_POPULATION_SIZE = 4096
_MAX_COORDINATES_PER_TURN = 2**24


class LocalCMAES(RestartingSearch):
    """CMA-ES from the best point, with a small log-uniform initial step size."""

    name = "local CMA-ES"
    advance = advance_cma_es
    uses_random_subsets = True

    def _initialize_state(self, x0: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Struct:
        size = get_default_population_size(len(x0))
        sigma = 0.1 * 1e-3 ** self.rng.random()
        return Struct(create_cma_es(self.variables, lower, upper, x0, sigma, size, self.rng))


class IPOPCMAES(RestartingSearch):
    """CMA-ES over the whole range, with a larger population at each restart, for multimodality."""

    name = "global CMA-ES"
    advance = advance_cma_es
    _population_size = _total_evals_at_restart = 0

    def run_turn(self, turn_length: int) -> None:
        super().run_turn(min(turn_length, _MAX_COORDINATES_PER_TURN // len(self.block)))

    def _initialize_state(self, x0: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Struct:
        evaluator, n = self.evaluator, len(x0)
        size = get_default_population_size(n)
        if self.n_runs:
            # A truncated run is wasted, so the last populations grow less or shrink.
            last_run_evals = evaluator.n_evals - self._total_evals_at_restart
            growth = (0.9 * (evaluator.n_remaining_evals / last_run_evals)) ** (1 / _COST_EXPONENT)
            if growth > _MAX_FINAL_GROWTH:
                growth = _DEFAULT_GROWTH
            max_size = min(_MAX_POPULATION_SIZE, len(self.batch.fields.coordinates) // n)
            size = int(np.clip(self._population_size * growth, size, max_size))
            x0 = lower + self.rng.uniform(0.1, 0.9, n) * (upper - lower)
        self._population_size, self._total_evals_at_restart = size, evaluator.n_evals
        x0 = x0.clip(lower, upper)
        return Struct(
            create_cma_es(self.variables, lower, upper, x0, _GLOBAL_SIGMA, size, self.rng)
        )
