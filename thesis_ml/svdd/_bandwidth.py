"""Rules for the bandwidth σ of the Gaussian kernel."""

from functools import cache

import numpy as np
from numpy.typing import ArrayLike

from thesis_ml._core.estimators import check_matrix, check_sample_weight
from thesis_ml._core.jit import cached_njit
from thesis_ml.svdd._gaussian_kernel import GaussianKernel, KernelScaler, RobustSpread
from thesis_ml.svdd._smo import solve_smo
from thesis_ml.svdd._subsample import subsample_by_weight

_MIN_SEARCH_ROWS, _MAX_SEARCH_ROWS = 400, 2000
_SEARCH_TOL = 0.03
_MAX_SIGMA_OVER_SPREAD = 4.0
_MAX_HALVINGS = 30


@cached_njit
def _compute_variance(X: np.ndarray, weights: np.ndarray, origin: np.ndarray) -> float:
    """Compute Eq. 3.22 squared in two passes, since the printed form cancels for offset data."""
    total_weight, sum_of_squares = 0.0, 0.0
    sums = np.zeros(X.shape[1])
    for i in range(len(X)):
        total_weight += weights[i]
        for column in range(X.shape[1]):
            sums[column] += weights[i] * (X[i, column] - origin[column])
    for i in range(len(X)):
        for column in range(X.shape[1]):
            deviation = X[i, column] - origin[column] - sums[column] / total_weight
            sum_of_squares += weights[i] * deviation**2
    return sum_of_squares / total_weight


def _compute_std(X: np.ndarray, weights: np.ndarray) -> float:
    variance = _compute_variance(X, weights, X[weights.argmax()])
    if not variance < np.inf:
        raise ValueError(f"The variance of X overflows (max |X| = {abs(X).max():g}); rescale X.")
    return variance**0.5


def apply_silverman_rule(X: np.ndarray, weights: np.ndarray, sample_size: float) -> float:
    """Compute Eq. 3.21 on validated arrays. Identical rows have no scale, and get σ = 1."""
    return _compute_std(X, weights) * (4 / (3 * sample_size)) ** 0.2 or 1.0


def silverman_sigma(X: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
    """Compute Silverman's rule of thumb for the bandwidth, σ = (4 / 3N)^(1/5) σ̂.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The data. σ̂ is the root mean squared distance of the rows from their mean.
    sample_weight : array-like of shape (n_samples,), optional
        A weight counts as that many copies of its row.

    Returns
    -------
    sigma : float
        The bandwidth; 1 if all rows are identical.

    References
    ----------
    Sun (2012), thesis, Eqs. 3.21 and 3.22.

    Examples
    --------
    >>> from thesis_ml.svdd import silverman_sigma
    >>> round(silverman_sigma([[-1.0], [1.0]]), 4)
    0.9221
    """
    data = check_matrix(X)
    weights = check_sample_weight(sample_weight, len(data))
    return apply_silverman_rule(data, weights, compute_sample_size(weights))


def compute_sample_size(weights: np.ndarray) -> float:
    """Return N: the total weight, or the number of weighted rows if that is larger."""
    return max(float(weights.sum()), float(np.count_nonzero(weights)))


def count_excess_support(beta: np.ndarray, upper: np.ndarray) -> float:
    """Return the number of support vectors minus νN.

    Only a support vector can be a leave-one-out error, so this estimates by how much the false
    positive rate on new data exceeds ν.
    """
    is_support = beta > 0
    return float(np.sum(1 - beta[is_support] / upper[is_support]))


def select_sigma(X: np.ndarray, upper: np.ndarray, spread: RobustSpread) -> float:
    """Return the smallest σ, on a grid of ratio √2, whose false positive rate is close to ν.

    Large data is subsampled first, which errs toward a larger σ and fewer false positives.
    """
    max_sigma = _MAX_SIGMA_OVER_SPREAD * max(spread.radius, _compute_std(X, upper))
    if max_sigma == 0:
        return 1.0
    size = min(max(len(X) // 2, _MIN_SEARCH_ROWS), _MAX_SEARCH_ROWS)
    rows, weights = subsample_by_weight(upper, size)
    sample, sample_upper = X[rows], weights * upper.sum()
    # Σ upper is 1/ν. As ν approaches 1, all rows are support vectors and no excess is allowed.
    nu = 1 / upper.sum()
    max_excess = len(rows) * min(max(nu / 4, 0.01), 0.025, (1 - nu) / 4)

    @cache
    def compute_excess(sigma: float) -> float:
        _, points = KernelScaler.fit_transform(sample, spread, sigma, _SEARCH_TOL)
        solution = solve_smo(GaussianKernel(points), sample_upper, _SEARCH_TOL)
        return count_excess_support(solution.beta, sample_upper)

    sigma = spread.radius or max_sigma / _MAX_SIGMA_OVER_SPREAD
    while compute_excess(sigma) >= max_excess:
        sigma *= 2
        if sigma >= max_sigma:
            return max_sigma
    for _ in range(_MAX_HALVINGS):
        if compute_excess(sigma / 2) >= max_excess:
            break
        sigma /= 2
    # The excess is nearly a power of σ, so the geometric mean interpolates the point in between.
    is_midpoint_valid = compute_excess(sigma) * compute_excess(sigma / 2) < max_excess**2
    return sigma / 2**0.5 if is_midpoint_valid else sigma
