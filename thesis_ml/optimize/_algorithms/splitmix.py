"""Counter-based random numbers by SplitMix64. Unlike a Generator's, these draws vectorize."""

from typing import Any

import numpy as np

from thesis_ml._core.jit import cached_njit


@cached_njit(forceinline=True)
def _hash_counter(counter: Any) -> Any:
    bits = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@cached_njit(forceinline=True)
def draw_uniform_pair(counter: Any) -> tuple[float, float]:
    """Return two independent uniform numbers in [0, 1)."""
    bits = _hash_counter(counter)
    return np.int32(bits >> np.uint64(32)) * 2.0**-32 + 0.5, np.int32(bits) * 2.0**-32 + 0.5


@cached_njit(forceinline=True)
def draw_approximate_normal(counter: Any) -> float:
    """Return the sum of four uniform numbers, standardized to mean 0 and variance 1."""
    bits, mask = _hash_counter(counter), np.uint64(0x0000FFFF0000FFFF)
    pair_sums = (bits & mask) + ((bits >> np.uint64(16)) & mask)
    return (np.int32(pair_sums + (pair_sums >> np.uint64(32))) - 131070.0) * (3**0.5 / 65536)
