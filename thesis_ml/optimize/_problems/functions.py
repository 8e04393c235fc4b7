"""The benchmark functions, each written once as terms in the offset d from its optimum.

Forms such as ``20 sin²(πd)`` for ``10 - 10 cos(2πd)`` are algebraically equal, and avoid
cancellation near the optimum. The classical functions are Yao, Liu and Lin's (1999).
"""

import math

import numpy as np

from thesis_ml._core.jit import cached_njit

# Sums of one-variable terms, sums of two-variable terms, functions of sums, and dense functions.
SPHERE, STEP, RASTRIGIN, WEIERSTRASS = range(4)
ROSENBROCK, PENALIZED_1, PENALIZED_2, GRIEWANK_ROSENBROCK, SCHAFFER = range(4, 9)
SCHWEFEL_2_22, ACKLEY, GRIEWANK = range(9, 12)
QUADRIC = 12
N_SUMS = 3
_MAX_LOG_PRODUCT = 650.0


@cached_njit(forceinline=True)
def _compute_penalty(x: float, limit: float) -> float:
    return 100 * max(abs(x) - limit, 0.0) ** 4


@cached_njit(forceinline=True)
def _compute_rosenbrock_term(d: float, d_next: float) -> float:
    return 100 * (d_next - d * (2 + d)) ** 2 + d * d


@cached_njit(error_model="numpy")
def _compute_multimodal_term(kind: int, d: float, d_next: float, k: int, n: int) -> float:
    is_first, is_last = k == 0, k == n - 1
    if kind == RASTRIGIN:
        return d * d + 20 * math.sin(math.pi * d) ** 2
    if kind == PENALIZED_1:
        oscillation = 0.0 if is_last else 10 * math.sin(math.pi * d_next / 4) ** 2
        initial_term = 10 * math.sin(math.pi * d / 4) ** 2 if is_first else 0.0
        return math.pi / n * (initial_term + (d / 4) ** 2 * (1 + oscillation)) + _compute_penalty(
            d - 1, 10.0
        )
    if kind == PENALIZED_2:
        oscillation = math.sin(math.pi * (2 * d if is_last else 3 * d_next)) ** 2
        initial_term = math.sin(3 * math.pi * d) ** 2 if is_first else 0.0
        return 0.1 * (initial_term + d * d * (1 + oscillation)) + _compute_penalty(d + 1, 5.0)
    if kind == GRIEWANK_ROSENBROCK:
        rosenbrock = _compute_rosenbrock_term(d, d_next)
        return rosenbrock * rosenbrock / 4000 + 2 * math.sin(rosenbrock / 2) ** 2
    if kind == SCHAFFER:
        squared_norm = d * d + d_next * d_next
        return (
            0.5 + (math.sin(math.sqrt(squared_norm)) ** 2 - 0.5) / (1 + 0.001 * squared_norm) ** 2
        )
    # Weierstrass: Σ 2 sin²(3ᵏπd) / 2ᵏ, where cubing a complex number triples its angle.
    cosine, sine, weight, total = math.cos(math.pi * d), math.sin(math.pi * d), 2.0, 0.0
    for _ in range(21):
        cos2, sin2 = cosine * cosine, sine * sine
        total += weight * sin2
        cosine, sine, weight = cosine * (cos2 - 3 * sin2), sine * (3 * cos2 - sin2), weight / 2
    return total


@cached_njit(forceinline=True)
def _compute_scalar_term(kind: int, d: float, d_next: float, k: int, n: int) -> float:
    """Return term `k` of a sum. `d_next` is the offset of variable ``(k + 1) % n``."""
    if kind == ROSENBROCK:
        return _compute_rosenbrock_term(d, d_next) if k < n - 1 else 0.0
    if kind == SPHERE:
        return d * d
    if kind == STEP:
        return np.floor(d + 0.5) ** 2
    return _compute_multimodal_term(kind, d, d_next, k, n)


@cached_njit(forceinline=True, error_model="numpy")
def _compute_vector_term(kind: int, d: float, k: int) -> tuple[float, float, float]:
    """Return variable `k`'s terms of three sums. A product is a sum of logarithms and of signs."""
    if kind == SCHWEFEL_2_22:
        return abs(d), np.log(abs(d)), 0.0
    if kind == ACKLEY:
        return d * d, 2 * math.sin(math.pi * d) ** 2, 0.0
    versine = 2 * math.sin(d / (2 * math.sqrt(k + 1))) ** 2  # 1 - cos
    return (d * d, np.log1p(-versine), 0.0) if versine < 1 else (d * d, np.log(versine - 1), 1.0)


@cached_njit(forceinline=True, error_model="numpy")
def _apply_outer_function(kind: int, sum_1: float, sum_2: float, sum_3: float, n: int) -> float:
    if kind == SCHWEFEL_2_22:
        # At 1,000 variables the product overflows. Above 1e282 it is continued logarithmically.
        return sum_1 + math.exp(min(sum_2, _MAX_LOG_PRODUCT)) * (
            1 + max(sum_2 - _MAX_LOG_PRODUCT, 0.0)
        )
    if kind == ACKLEY:
        return -20 * math.expm1(-0.2 * math.sqrt(sum_1 / n)) - math.e * math.expm1(-sum_2 / n)
    return sum_1 / 4000 + (1 + math.exp(sum_2) if int(sum_3) & 1 else -math.expm1(sum_2))


@cached_njit
def evaluate_scalar_term(
    v: np.ndarray, k: int, kind: int, optimum: np.ndarray, bias: float
) -> float:
    """Return term `k` of a `SumOfTerms`. The bias is term n, so that it causes no cancellation."""
    n = len(optimum)
    if k == n:
        return bias
    d_next = v[len(v) - 1] - optimum[np.uintp(k + 1 if k + 1 < n else 0)]
    return _compute_scalar_term(kind, v[0] - optimum[np.uintp(k)], d_next, k, n)


@cached_njit
def evaluate_vector_term(
    v: np.ndarray, k: int, kind: int, optimum: np.ndarray
) -> tuple[float, float, float]:
    """Return term `k` of a `SumOfTerms` whose `combine` is `combine_sums`."""
    return _compute_vector_term(kind, v[0] - optimum[k], k)


@cached_njit
def combine_sums(sums: np.ndarray, kind: int, optimum: np.ndarray) -> float:
    """Return the objective from the totals of `evaluate_vector_term`."""
    return _apply_outer_function(kind, sums[0], sums[1], sums[2], len(optimum))


@cached_njit
def _evaluate_offsets(kind: int, d: np.ndarray) -> float:
    """Return the function `kind` at the offsets `d`."""
    n, sum_1, sum_2, sum_3 = len(d), 0.0, 0.0, 0.0
    if kind == QUADRIC:
        for k in range(n):
            sum_2 += d[k]
            sum_1 += sum_2 * sum_2
    elif kind < SCHWEFEL_2_22:
        for k in range(n):
            sum_1 += _compute_scalar_term(kind, d[k], d[k + 1 if k + 1 < n else 0], k, n)
    else:
        for k in range(n):
            a, b, c = _compute_vector_term(kind, d[k], k)
            sum_1, sum_2, sum_3 = sum_1 + a, sum_2 + b, sum_3 + c
        sum_1 = _apply_outer_function(kind, sum_1, sum_2, sum_3, n)
    return sum_1


@cached_njit
def shift_and_rotate(x: np.ndarray, optimum: np.ndarray, matrix: np.ndarray) -> np.ndarray:
    """Return ``(x - optimum) @ matrix``. An empty `matrix` denotes the identity."""
    d = np.zeros(len(x))
    for i in range(len(x)):
        offset = x[i] - optimum[i]
        if len(matrix) == 0:
            d[i] = offset
        for j in range(len(matrix)):
            d[j] += offset * matrix[i, j]
    return d


@cached_njit
def evaluate_dense(
    x: np.ndarray, kind: int, optimum: np.ndarray, matrix: np.ndarray, bias: float
) -> float:
    """Evaluate a function in which all variables interact, as a black box."""
    return _evaluate_offsets(kind, shift_and_rotate(x, optimum, matrix)) + bias


@cached_njit
def evaluate_component(kind: int, z: np.ndarray) -> float:
    """Evaluate one function of a CEC2005 composition, where Rosenbrock's optimum is at z = 1."""
    if kind == GRIEWANK_ROSENBROCK:
        for k in range(len(z)):
            z[k] -= 1
    return _evaluate_offsets(kind, z)


@cached_njit(error_model="numpy")
def evaluate_composition(
    x: np.ndarray, table: np.ndarray, optima: np.ndarray, matrices: np.ndarray, bias: float
) -> float:
    """Evaluate a CEC2005 composition. A row of `table` is kind, σ, λ and the output scale."""
    log_weights, max_log_weight = np.zeros(len(table)), -np.inf
    for i in range(len(table)):
        for k in range(len(x)):
            log_weights[i] -= (x[k] - optima[i, k]) ** 2 / (2 * len(x) * table[i, 1] ** 2)
        max_log_weight = max(max_log_weight, log_weights[i])
    total = total_weight = 0.0
    for i in range(len(table)):
        weight = math.exp(log_weights[i] - max_log_weight)
        if log_weights[i] != max_log_weight:
            weight *= -math.expm1(10 * max_log_weight)
        z = shift_and_rotate(x, optima[i], matrices[i])
        for k in range(len(z)):
            z[k] /= table[i, 2]
        total += weight * (table[i, 3] * evaluate_component(int(table[i, 0]), z) + 100 * i)
        total_weight += weight
    return total / total_weight + bias
