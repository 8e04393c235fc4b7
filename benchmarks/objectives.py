"""Factories of jitted objectives.

Compiled functions cannot be pickled across Python versions, so the peer process receives a factory
and its arguments, and compiles the same source with the same numba release.
"""

from numba import njit


def make_sphere(shift):
    n_variables = len(shift)

    @njit
    def sphere(x):
        total = 0.0
        for i in range(n_variables):
            total += (x[i] - shift[i]) ** 2
        return total

    return sphere


def make_rosenbrock(shift, fastmath=False):
    """Return the Rosenbrock function of ``x - shift``, whose minimum is at ``shift + 1``."""

    @njit(fastmath=fastmath)
    def rosenbrock(x):
        total = 0.0
        for i in range(len(x) - 1):
            a, b = x[i] - shift[i], x[i + 1] - shift[i + 1]
            total += 100 * (b - a * a) ** 2 + (a - 1) ** 2
        return total

    return rosenbrock


def make_centered_rosenbrock(shift):
    """Return the Rosenbrock function of ``x - shift + 1``, whose minimum is at `shift`."""
    n_variables = len(shift)

    @njit
    def rosenbrock(x):
        total = 0.0
        for i in range(n_variables - 1):
            a, b = x[i] - shift[i] + 1, x[i + 1] - shift[i + 1] + 1
            total += 100 * (b - a * a) ** 2 + (a - 1) ** 2
        return total

    return rosenbrock


def make_quadric(shift):
    n_variables = len(shift)

    @njit
    def quadric(x):
        total = prefix_sum = 0.0
        for i in range(n_variables):
            prefix_sum += x[i] - shift[i]
            total += prefix_sum * prefix_sum
        return total

    return quadric
