"""Random matrices that make the variables of a benchmark function interact."""

import numpy as np
from scipy.stats import ortho_group


def sample_salomon_rotation(n: int, rng: np.random.Generator) -> np.ndarray:
    """Return Salomon's (1996) product of 2n - 3 Givens rotations of at most 45°: nearly sparse."""
    matrix = np.eye(n)
    for plane in [(0, i) for i in range(1, n)] + [(i, n - 1) for i in range(1, n - 1)]:
        angle = rng.uniform(-np.pi / 4, np.pi / 4)
        givens = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
        matrix[list(plane)] = givens @ matrix[list(plane)]
    return matrix


def sample_conditioned_matrix(
    n: int, condition_number: float, rng: np.random.Generator
) -> np.ndarray:
    """Return a uniformly random orthogonal matrix or, as in CEC2005, two with a scaling between."""
    matrix = ortho_group.rvs(n, random_state=rng)
    if condition_number == 1:
        return matrix
    exponents = rng.random(n)
    singular_values = condition_number ** ((exponents - exponents.min()) / np.ptp(exponents))
    return (matrix * singular_values) @ ortho_group.rvs(n, random_state=rng)
