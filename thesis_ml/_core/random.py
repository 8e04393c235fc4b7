"""Convert a user's seed to a generator without touching NumPy's global state."""

import numpy as np

Seed = int | np.random.Generator | np.random.RandomState | None


def make_rng(seed: Seed) -> np.random.Generator:
    """Return a generator for `seed`; None draws entropy from the operating system."""
    if isinstance(seed, np.random.RandomState):
        return np.random.default_rng(seed.randint(2**31, size=4))
    return np.random.default_rng(seed)
