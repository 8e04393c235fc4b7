"""Basin hopping with L-BFGS as the local search."""

import numpy as np

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.lbfgs import BaseLBFGSSearch


class BasinHopping(BaseLBFGSSearch):
    """Perturbs a random subset of the variables of the best point, and descends from there."""

    name = "basin hopping"
    uses_random_subsets = True
    follows_context = False

    def _initialize_state(self, x0: np.ndarray, lower: np.ndarray, upper: np.ndarray) -> Struct:
        rng, n = self.rng, len(x0)
        # The number of perturbed variables and the radius are both log-uniform.
        perturbed = rng.permutation(n)[: round(min((2 * n) ** rng.random(), n))]
        radius = (upper - lower) * min(2 * 0.02 ** rng.random(), 1)
        low, high = np.maximum(x0 - radius, lower), np.minimum(x0 + radius, upper)
        x0[perturbed] = (low + rng.random(n) * (high - low)).clip(low, high)[perturbed]
        return super()._initialize_state(x0, lower, upper)
