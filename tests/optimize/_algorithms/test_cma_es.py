"""The compiled CMA-ES against its equations in NumPy, with the same random numbers."""

import numpy as np
import pytest
from optimize_helpers import create_recording_evaluator, evaluate_quadric

from thesis_ml._core.structs import Struct
from thesis_ml.optimize._algorithms.cma_es import advance_cma_es, create_cma_es
from thesis_ml.optimize._algorithms.splitmix import draw_approximate_normal
from thesis_ml.optimize._candidates import create_batch


@pytest.mark.parametrize("n", [9, 201])
def test_advance_cma_es_matches_reference_equations(n):
    size, mean, upper, sigma = 14, np.linspace(1, 2, n), np.full(n, 100.0), 1e-3
    cma = create_cma_es(np.arange(n), -upper, upper, mean, sigma, size, np.random.default_rng(0))
    evaluator, points = create_recording_evaluator(evaluate_quadric, mean)
    evaluator.run_turn(advance_cma_es, Struct(cma), Struct(create_batch(n)), 6 * size)

    D, C, damping_d = 2 * upper, np.eye(n), 1
    p_sigma, p_c_d, p_c = np.zeros((3, n))
    positive_weights = cma.weights.clip(min=0)
    chi_n = np.sqrt(n) * (1 - 1 / (4 * n) + 1 / (21 * n * n))

    def update_path(path, c, steps):
        mu_eff = 1 / (positive_weights @ positive_weights)
        return (1 - c) * path + np.sqrt(c * (2 - c) * mu_eff) * positive_weights @ steps

    for generation, population in enumerate(np.reshape(points, (6, size, n))):
        counters = cma.rng_counter + generation * size * n + np.arange(size * n)
        z = np.reshape([draw_approximate_normal(counter) for counter in counters], (size, n))
        y = z @ np.linalg.cholesky(C).T
        np.testing.assert_allclose(population, mean + sigma * D * y, rtol=1e-9)
        order = evaluate_quadric(population).argsort()
        z, y = z[order], y[order]
        normalization = np.where(positive_weights > 0, 1, n / np.sum(z**2, axis=1))
        mean = mean + sigma * D * (positive_weights @ y)
        p_sigma = update_path(p_sigma, cma.c_sigma, z)
        h_sigma = p_sigma @ p_sigma < n * (2 + 4 / (n + 1))
        p_c_d = update_path(p_c_d, cma.c_c_d, h_sigma * z)
        p_c = update_path(p_c, cma.c_c, h_sigma * y)
        sigma *= np.exp(cma.c_sigma / (1 + cma.c_sigma) * (np.linalg.norm(p_sigma) / chi_n - 1))
        rank_mu_d = (cma.weights_d * normalization) @ z**2 - cma.weights_d.sum()
        u = (cma.c_1_d * (p_c_d**2 - 1) + cma.c_mu_d * rank_mu_d) / (4 * damping_d)
        D = D * (1 + u) / (1 - u)
        if n <= 200:
            C *= 1 - cma.c_1 - cma.c_mu * cma.weights.sum()
            C += cma.c_1 * np.outer(p_c, p_c) + cma.c_mu * (cma.weights * normalization * y.T) @ y
            std = np.sqrt(C.diagonal())
            C, D, p_c = C / np.outer(std, std), D * std, p_c / std
            damping_d = 1 + max(np.sqrt(n) * (1 / np.linalg.cholesky(C).diagonal().min() - 1.1), 0)


@pytest.mark.parametrize(("n", "population_size"), [(2, 6), (10, 10), (10, 200), (50, 4000)])
def test_create_cma_es_weights_keep_covariance_positive_definite(n, population_size):
    upper, rng = np.ones(n), np.random.default_rng(0)
    cma = create_cma_es(np.arange(n), -upper, upper, 0 * upper, 0.1, population_size, rng)
    assert cma.weights.clip(min=0).sum() == pytest.approx(1)
    # In the worst case, all steps with negative weights are parallel, with squared norm n.
    decay = 1 - cma.c_1 - cma.c_mu * cma.weights.sum()
    assert decay + n * cma.c_mu * cma.weights.clip(max=0).sum() >= -1e-12
