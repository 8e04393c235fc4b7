"""A Gaussian mixture initialized from a partition, and its goodness of fit.

Unlike in scikit-learn's, each covariance is shrunk toward a multiple of the pooled covariance. One
model then serves from 2 to 50 features, where a cluster may have fewer rows than parameters.
"""

import math
from typing import Self

import numpy as np

from thesis_ml._core.jit import cached_njit
from thesis_ml.cluster._graph.neighbors import CORE_RANK, compute_kth_distances

_LOG_LIKELIHOOD_TOL = 3e-4
_BLOCK_SIZE = 256
# A responsibility is set to 0 if its logarithm is this far below the row's maximum.
_MAX_LOG_RATIO = 10.0
_SIMULATED_ROW_COUNT, _MAX_SIMULATIONS = 3000, 8
# The value of each statistic at which the goodness of fit is 1/e.
_SPACING_SCALE, _RADIAL_SCALE = 0.1, 0.05


@cached_njit(nogil=True, fastmath={"contract"})
def _add_squared_mahalanobis(
    columns: np.ndarray, means: np.ndarray, inverse_factors: np.ndarray, out: np.ndarray
) -> None:
    """Add to ``out[c, i]`` the squared Mahalanobis distance of row i from component c."""
    n_features, n_rows = columns.shape
    deviations, whitened = np.empty((n_features, _BLOCK_SIZE)), np.empty(_BLOCK_SIZE)
    for start in range(0, n_rows, _BLOCK_SIZE):
        size = min(_BLOCK_SIZE, n_rows - start)
        for c in range(len(means)):
            distances = out[c, start:]
            for a in range(n_features):
                values, mean = columns[a, start:], means[c, a]
                for i in range(size):
                    deviations[a, i], whitened[i] = values[i] - mean, 0.0
                for b in range(a + 1):
                    coefficient = inverse_factors[c, a, b]
                    for i in range(size):
                        whitened[i] += coefficient * deviations[b, i]
                for i in range(size):
                    distances[i] += whitened[i] ** 2


@cached_njit(nogil=True)
def _convert_to_responsibilities(costs: np.ndarray) -> float:
    """Overwrite −2 log joint densities with responsibilities; return the mean log-likelihood."""
    log_likelihood = 0.0
    for i in range(costs.shape[1]):
        min_cost, total = np.inf, 0.0
        for c in range(len(costs)):
            min_cost = min(min_cost, costs[c, i])
        for c in range(len(costs)):
            log_ratio = (costs[c, i] - min_cost) / 2
            costs[c, i] = math.exp(-log_ratio) if log_ratio < _MAX_LOG_RATIO else 0.0
            total += costs[c, i]
        for c in range(len(costs)):
            costs[c, i] /= total
        log_likelihood += math.log(total) - min_cost / 2
    return log_likelihood / costs.shape[1]


@cached_njit(nogil=True, fastmath={"contract"})
def _add_scatter_matrices(
    X: np.ndarray, responsibilities: np.ndarray, means: np.ndarray, out: np.ndarray
) -> None:
    deviation = np.empty(X.shape[1])
    for c in range(len(means)):
        for i in range(len(X)):
            if responsibilities[c, i] > 0:
                for a in range(len(deviation)):
                    deviation[a] = X[i, a] - means[c, a]
                for a in range(len(deviation)):
                    weighted = responsibilities[c, i] * deviation[a]
                    for b in range(len(deviation)):
                        out[c, a, b] += weighted * deviation[b]


class ShrinkageMixture:
    """Fitted by expectation-maximization (EM) from `labels`. `X` must have no constant column."""

    def __init__(self, X: np.ndarray, labels: np.ndarray) -> None:
        self._X, self._columns, self._min_variances = X, X.T.copy(), 1e-6 * X.var(axis=0)
        self._responsibilities = (labels == np.arange(labels.max() + 1)[:, None]).astype(float)
        self.log_likelihood = -math.inf
        """The mean log-density of the rows, without the term in log 2π."""

    def run_em(self, max_iter: int) -> Self:
        """Continue EM until the log-likelihood converges, for at most `max_iter` iterations."""
        for _ in range(max_iter):
            self._estimate_parameters()
            previous_log_likelihood = self.log_likelihood
            self._responsibilities = self._compute_costs(self._columns)
            self.log_likelihood = _convert_to_responsibilities(self._responsibilities)
            if abs(self.log_likelihood - previous_log_likelihood) < _LOG_LIKELIHOOD_TOL:
                break
        return self

    @property
    def labels(self) -> np.ndarray:
        """The most probable component of each row."""
        return self._responsibilities.argmax(axis=0)

    @property
    def bic(self) -> float:
        """The Bayesian information criterion, with at most 2d parameters per shrunk covariance."""
        (n_components, n), d = self._responsibilities.shape, self._X.shape[1]
        n_parameters = n_components * (1 + d + min(d * (d + 1) / 2, 2 * d))
        return n_parameters * math.log(n) - 2 * n * self.log_likelihood

    def whiten_data(self) -> np.ndarray:
        """Return the rows in coordinates where the pooled covariance is the identity."""
        return self._X @ np.linalg.inv(np.linalg.cholesky(self._pooled_covariance)).T

    def _estimate_parameters(self) -> None:
        """Run the M step."""
        n, d = self._X.shape
        sizes = self._responsibilities.sum(axis=1) + 1e-9
        self._weights = sizes / sizes.sum()
        self._means = self._responsibilities @ self._X / sizes[:, None]
        scatter = np.zeros((len(sizes), d, d))
        _add_scatter_matrices(self._X, self._responsibilities, self._means, scatter)
        total_scatter = scatter.sum(axis=0)
        diagonal_prior = np.diag(total_scatter.diagonal() / n + self._min_variances)
        pooled = self._pooled_covariance = (total_scatter + d * diagonal_prior) / (n + d)
        scales = (np.einsum("cab,ab->c", scatter, np.linalg.inv(pooled)) / d + 1) / (sizes + 1)
        # The prior's weight, in rows, grows with the number of parameters of a covariance matrix.
        prior_weight = max(d * (d - 1.5) / 4, 0.25)
        scatter += prior_weight * scales[:, None, None] * pooled
        self._cholesky_factors = np.linalg.cholesky(scatter / (sizes + prior_weight)[:, None, None])
        half_log_determinants = np.log(np.einsum("caa->ca", self._cholesky_factors)).sum(axis=1)
        self._cost_offsets = 2 * (half_log_determinants - np.log(self._weights))

    def _compute_costs(self, columns: np.ndarray) -> np.ndarray:
        """Return −2 log(weight × density), up to a constant, for each component and row."""
        costs = self._cost_offsets[:, None].repeat(columns.shape[1], axis=1)
        _add_squared_mahalanobis(columns, self._means, np.linalg.inv(self._cholesky_factors), costs)
        return costs

    def compute_goodness_of_fit(self, rng: np.random.Generator) -> float:
        """Compare the data with samples from the mixture; return a value in [0, 1], 1 being best.

        Neighbor distances detect fine structure that the mixture smooths out. The
        Kolmogorov–Smirnov statistic of the Mahalanobis distances detects heavy or light tails.
        """
        n, d = self._X.shape
        n_simulations = min(max(_SIMULATED_ROW_COUNT // n, 1), _MAX_SIMULATIONS)
        samples = [self._draw_sample(rng) for _ in range(n_simulations)]
        projections = [np.eye(d)]
        if d > 3:
            # In high dimensions, noise masks structure that two principal components still show.
            projections.append(np.linalg.eigh(np.cov(self._columns))[1][:, -2:])
        spacing_excess = max(
            np.mean([_compute_mean_log_spacing(sample @ projection) for sample in samples])
            - _compute_mean_log_spacing(self._X @ projection)
            for projection in projections
        )
        observed = self._compute_sorted_distances(self._X)
        simulated = self._compute_sorted_distances(np.vstack(samples))
        simulated_cdf = np.searchsorted(simulated, observed) / len(simulated)
        ks_statistic = np.abs(simulated_cdf - np.arange(0.5, n) / n).max()
        # Subtract the statistic's approximate mean under the null hypothesis.
        radial_excess = ks_statistic - 0.9 / math.sqrt(n)
        residuals = np.maximum([spacing_excess / _SPACING_SCALE, radial_excess / _RADIAL_SCALE], 0)
        return math.exp(-residuals @ residuals)

    def _draw_sample(self, rng: np.random.Generator) -> np.ndarray:
        n, d = self._X.shape
        counts = rng.multinomial(n, self._weights)
        components = zip(counts, self._means, self._cholesky_factors, strict=True)
        return np.vstack(
            [mean + rng.normal(size=(count, d)) @ L.T for count, mean, L in components]
        )

    def _compute_sorted_distances(self, X: np.ndarray) -> np.ndarray:
        """Return the squared Mahalanobis distances to the assigned components, scaled to mean 1."""
        costs = self._compute_costs(X.T.copy())
        distances = costs.min(axis=0) - self._cost_offsets[costs.argmin(axis=0)]
        return np.sort(distances) / (distances.mean() or 1.0)


def _compute_mean_log_spacing(X: np.ndarray) -> float:
    return float(np.log(compute_kth_distances(X, min(CORE_RANK, len(X) - 1)) + 1e-12).mean())
