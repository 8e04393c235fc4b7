"""CMA-ES on one block of variables, as a compiled search (see `_candidates`).

Candidates are ``mean + sigma * D * (z @ cholesky)`` for standard normal `z`. Symbols and equation
numbers are those of Hansen (2016), "The CMA Evolution Strategy: A Tutorial", including its negative
weights. The learning rates and the separately adapted diagonal scaling `D` are from Akimoto and
Hansen (2020); the suffix ``_d`` marks the parameters of `D`. `C` is then a correlation matrix, and
its Cholesky factor replaces the eigendecomposition. A large block adapts only `D`, in linear time.
"""

from typing import Any, NamedTuple

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml._core.structs import view_as_matrix
from thesis_ml.optimize._algorithms.array_kernels import (
    EPSILON,
    UPPER_TRIANGULAR,
    add_weighted_rows,
    dot,
    sort_indices,
)
from thesis_ml.optimize._algorithms.box_transform import invert_box_transform, transform_into_box
from thesis_ml.optimize._algorithms.splitmix import draw_approximate_normal
from thesis_ml.optimize._candidates import end_turn, request_points
from thesis_ml.optimize._tracker import is_better

MAX_FULL_COVARIANCE_SIZE = 200
# A run terminates if its progress is below this fraction of its gap to the best known value.
_MIN_RELATIVE_PROGRESS = 1e-4


class CMAESState(NamedTuple):
    """The search distribution, strategy parameters and stagnation counters of one run."""

    variables: np.ndarray
    lower: np.ndarray
    upper: np.ndarray
    mean: np.ndarray
    sigma: float
    D: np.ndarray
    C: np.ndarray
    """Only the upper triangle is stored. Empty for a large block."""
    cholesky: np.ndarray
    p_sigma: np.ndarray
    p_c: np.ndarray
    p_c_d: np.ndarray
    weights: np.ndarray
    """Recombination weights by rank. They differ from `weights_d` only where negative."""
    weights_d: np.ndarray
    mu_eff: float
    c_sigma: float
    c_c: float
    c_c_d: float
    c_1: float
    c_1_d: float
    c_mu: float
    c_mu_d: float
    workspace: np.ndarray
    order: np.ndarray
    """The indices of the current generation, best first."""
    best_x: np.ndarray
    rng_counter: int
    best_value: float = np.nan
    damping_d: float = 1.0
    recent_improvement: float = 0.0
    generation: int = 0
    last_improved_generation: int = 0
    n_flat_generations: int = 0
    is_reevaluating_best: bool = False


def get_default_population_size(n: int) -> int:
    """Return λ for `n` variables (Eq. 48), with two more candidates if `n` is 1."""
    return 4 + int(3 * np.log(n)) + 2 * (n == 1)


def create_cma_es(
    variables: np.ndarray,
    lower: np.ndarray,
    upper: np.ndarray,
    x0: np.ndarray,
    sigma: float,
    population_size: int,
    rng: np.random.Generator,
) -> CMAESState:
    """Return the initial state. `sigma` is a fraction of each variable's range."""
    n = len(variables)
    raw_weights = np.log((population_size + 1) / 2 / np.arange(1, population_size + 1))  # Eq. 49
    positive, negative = raw_weights.clip(min=0), raw_weights.clip(max=0)
    mu_eff, mu_eff_minus = (part.sum() ** 2 / (part**2).sum() for part in (positive, negative))
    # In the following arrays, element 0 is for D and element 1 is for C.
    n_parameters = np.array([n, n * (n + 1) / 2])
    c_1 = 1 / (2 * (n_parameters / n + 1) * (n + 1) ** 0.75 + mu_eff / 2)
    mu_prime = mu_eff + 1 / mu_eff - 2 + population_size / (2 * population_size + 10)
    c_mu = np.minimum(c_1 * mu_prime, 1 - c_1)
    c_c = np.sqrt(mu_eff * c_1) / 2
    alpha = np.minimum(1 + c_1 / c_mu, 1 + 2 * mu_eff_minus / (mu_eff + 2))  # Eqs. 50 and 51
    alpha[1] = min(alpha[1], (1 - c_1[1] - c_mu[1]) / (n * c_mu[1]))  # Eq. 52: C stays definite
    weights = positive / positive.sum() - alpha[:, None] * negative / negative.sum()  # Eq. 53
    matrix_size = n if n <= MAX_FULL_COVARIANCE_SIZE else 0
    return CMAESState(
        variables,
        lower,
        upper,
        mean=invert_box_transform(x0, lower, upper),
        sigma=sigma,
        D=upper - lower,
        C=np.eye(matrix_size),
        cholesky=np.eye(matrix_size),
        p_sigma=np.zeros(n),
        p_c=np.zeros(n),
        p_c_d=np.zeros(n),
        weights=weights[1],
        weights_d=weights[0],
        mu_eff=mu_eff,
        c_sigma=(mu_eff + 2) / (n + mu_eff + 5),  # Eq. 55
        c_c=c_c[1],
        c_c_d=c_c[0],
        c_1=c_1[1],
        c_1_d=c_1[0],
        c_mu=c_mu[1],
        c_mu_d=c_mu[0],
        workspace=np.empty((4, max(n, population_size))),
        order=np.arange(population_size),
        best_x=x0.copy(),
        rng_counter=int(rng.integers(2**62)),
    )


@cached_njit(error_model="numpy")
def _sample_population(cma: Any, batch: Any) -> None:
    """Request a generation, and keep its z and y in the batch's workspace."""
    n, population_size, has_covariance = len(cma.mean), len(cma.order), len(cma.C) > 0
    all_z, counter, sigma = batch.workspace[0], cma.rng_counter, cma.sigma
    all_y = batch.workspace[1] if has_covariance else all_z
    mean, D, lower, upper = cma.mean, cma.D, cma.lower, cma.upper
    for index in range(population_size * n):
        all_z[index] = draw_approximate_normal(counter + index)
    cma.rng_counter += population_size * n
    for row in range(population_size):
        row_slice = slice(row * n, (row + 1) * n)
        y, x = all_y[row_slice], batch.coordinates[row_slice]
        if has_covariance:
            for k in range(n):
                y[k] = 0.0
            add_weighted_rows(y, cma.cholesky.ravel(), all_z[row_slice], UPPER_TRIANGULAR)
        for k in range(n):
            x[k] = transform_into_box(mean[k] + sigma * D[k] * y[k], lower[k], upper[k])
    request_points(batch, cma.variables, population_size)


@cached_njit(error_model="numpy")
def _update_cholesky(cma: Any) -> bool:
    """Move the variances of C into D, and factorize C. Return False if C is singular."""
    C, cholesky, n = cma.C, cma.cholesky, len(cma.mean)
    inverse_std, column, min_pivot = cma.workspace[0], cma.workspace[1], 1.0
    for k in range(n):
        std = np.sqrt(C[k, k])
        cma.D[k] *= std
        cma.p_c[k] /= std
        inverse_std[k] = 1 / std
    for row in range(n):
        C_row, cholesky_row = C[row], cholesky[row]
        for k in range(np.uintp(row), np.uintp(n)):
            cholesky_row[k] = C_row[k] = C_row[k] * inverse_std[row] * inverse_std[k]
        for previous_row in range(row):
            column[previous_row] = -cholesky[previous_row, row]
        add_weighted_rows(cholesky_row, cholesky.ravel(), column[:row], row)
        if not cholesky_row[row] > EPSILON:
            return False
        pivot = np.sqrt(cholesky_row[row])
        min_pivot, inverse_pivot = min(min_pivot, pivot), 1 / pivot
        for k in range(np.uintp(row), np.uintp(n)):
            cholesky_row[k] *= inverse_pivot
    # Fast changes of D would destroy strong correlations. The pivots estimate C's axis ratio.
    cma.damping_d = 1 + max(np.sqrt(n) * (1 / min_pivot - 1.1), 0.0)
    return True


@cached_njit(forceinline=True, error_model="numpy")
def _update_path(path: np.ndarray, c: float, mu_eff: float, step: np.ndarray, h: float) -> None:
    """Accumulate `step` in an evolution path with the learning rate `c` (Eqs. 43 and 45)."""
    coefficient = np.sqrt(c * (2 - c) * mu_eff) * h
    for k in range(len(path)):
        path[k] = (1 - c) * path[k] + coefficient * step[k]


@cached_njit(error_model="numpy")
def _update_distribution(cma: Any, batch: Any) -> bool:
    """Adapt to a ranked generation. Return False if the distribution has degenerated."""
    n, population_size, has_covariance = len(cma.mean), len(cma.order), len(cma.C) > 0
    all_z, D, mu_eff, c_sigma = batch.workspace[0], cma.D, cma.mu_eff, cma.c_sigma
    all_y = batch.workspace[1] if has_covariance else all_z
    z_w, y_w = cma.workspace[0], cma.workspace[1]
    z_squared_w, rank_mu_weights = cma.workspace[2], cma.workspace[3]
    for k in range(n):
        z_w[k] = y_w[k] = z_squared_w[k] = 0.0
    weight_sum_d = weight_sum = 0.0
    for rank in range(population_size):
        row, weight = cma.order[rank], cma.weights_d[rank]
        z, y = all_z[row * n : (row + 1) * n], all_y[row * n : (row + 1) * n]
        # Eq. 46: steps with negative weights are normalized.
        normalization = 1.0 if weight > 0 else n / max(dot(z, z), EPSILON)
        rank_mu_weights[row] = cma.c_mu * cma.weights[rank] * normalization
        weight_sum_d += weight
        weight_sum += cma.weights[rank]
        for k in range(n):
            z_squared_w[k] += weight * normalization * z[k] * z[k]
        for k in range(n if weight > 0 else 0):
            z_w[k] += weight * z[k]
            y_w[k] += weight * y[k]  # Eq. 41

    _update_path(cma.p_sigma, c_sigma, mu_eff, z_w, 1.0)
    squared_norm = dot(cma.p_sigma, cma.p_sigma)
    # While sigma is far too small, long paths carry no information about the covariance.
    h_sigma = 1.0 if squared_norm < n * (2 + 4 / (n + 1)) else 0.0
    _update_path(cma.p_c_d, cma.c_c_d, mu_eff, z_w, h_sigma)
    _update_path(cma.p_c, cma.c_c, mu_eff, y_w, h_sigma)
    chi_n = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))
    d_sigma = 1 + c_sigma + 2 * max(np.sqrt((mu_eff - 1) / (n + 1)) - 1, 0.0)  # Eq. 55
    log_change = c_sigma / d_sigma * (np.sqrt(squared_norm) / chi_n - 1)  # Eq. 44
    sigma = cma.sigma * np.exp(min(log_change, 1))

    is_step_resolvable, c_1_d, c_mu_d = False, cma.c_1_d, cma.c_mu_d
    for k in range(n):
        cma.mean[k] += cma.sigma * D[k] * y_w[k]  # Eq. 42
        delta_d = c_1_d * (cma.p_c_d[k] ** 2 - 1) + c_mu_d * (z_squared_w[k] - weight_sum_d)
        # (1 + u) / (1 - u) approximates exp(2u), and vectorizes.
        u = min(max(delta_d / (4 * cma.damping_d), -0.25), 0.25)
        width = cma.upper[k] - cma.lower[k]
        D[k] = min(D[k] * (1 + u) / (1 - u), width / (3 * sigma))
        is_step_resolvable |= sigma * D[k] > EPSILON * (abs(cma.mean[k]) + EPSILON * width)
    cma.sigma = sigma
    if not has_covariance:
        return is_step_resolvable

    # Eq. 47, one row at a time.
    c_1, c_mu, p_c, column = cma.c_1, cma.c_mu, cma.p_c, cma.workspace[0]
    decay = 1 - c_1 - c_mu * weight_sum
    for row in range(n):
        C_row, rank_one_weight = cma.C[row], c_1 * p_c[row]
        for k in range(np.uintp(row), np.uintp(n)):
            C_row[k] = decay * C_row[k] + rank_one_weight * p_c[k]
        for sample in range(population_size):
            column[sample] = rank_mu_weights[sample] * all_y[sample * n + row]
        add_weighted_rows(C_row, all_y, column[:population_size], row)
    needs_factorization = cma.generation % max(int(0.5 / (n * (c_1 + c_mu))), 1) == 0
    return is_step_resolvable and (not needs_factorization or _update_cholesky(cma))


@cached_njit(error_model="numpy")
def _record_generation(cma: Any, batch: Any, tracker: Any) -> bool:
    """Update the best point of the run from a ranked generation. Return whether it stagnates."""
    n, population_size, values = len(cma.mean), len(cma.order), batch.values
    min_value = values[cma.order[0]]
    cma.generation += 1
    if is_better(min_value, cma.best_value):
        cma.recent_improvement += cma.best_value - min_value if cma.best_value < np.inf else np.inf
        cma.best_value, cma.last_improved_generation = min_value, cma.generation
        best_x = view_as_matrix(batch.coordinates, population_size, n)[cma.order[0]]
        for k in range(n):
            cma.best_x[k] = best_x[k]
    spread = batch.value_spread = values[cma.order[3 * population_size // 4]] - min_value
    is_flat = spread <= 4 * EPSILON * abs(min_value)
    cma.n_flat_generations = cma.n_flat_generations + 1 if is_flat else 0
    n_unimproved_generations = cma.generation - cma.last_improved_generation
    if cma.n_flat_generations > 3 or n_unimproved_generations > 100 + 200 * n // population_size:
        return True
    if cma.generation % (5 + 15 * n // population_size):
        return False
    progress, cma.recent_improvement = spread + cma.recent_improvement, 0.0
    gap = cma.best_value - tracker.best_value
    return progress < max(_MIN_RELATIVE_PROGRESS * gap, 1e-13 * abs(min_value))


@cached_njit
def advance_cma_es(cma: Any, batch: Any, tracker: Any) -> None:
    """Process the values in `batch`, and request the next generation or end the turn."""
    if batch.n_asked == 0 and cma.generation:
        # Other searches have changed the context vector, so `best_value` is stale.
        for k in range(len(cma.best_x)):
            batch.coordinates[k] = cma.best_x[k]
        request_points(batch, cma.variables, 1)
        cma.is_reevaluating_best = True
        return
    if cma.is_reevaluating_best:
        cma.best_value, cma.is_reevaluating_best = batch.values[0], False
    elif batch.n_asked:
        sort_indices(cma.order, batch.values, np.bool_(False))
        is_stagnating = _record_generation(cma, batch, tracker)
        has_terminated = is_stagnating or not _update_distribution(cma, batch)
        if has_terminated or tracker.n_evals >= batch.turn_limit:
            end_turn(batch, cma.best_value, has_terminated)
            return
    _sample_population(cma, batch)
