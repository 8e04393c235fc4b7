"""Goodness-of-fit tests of four models of a single cluster.

Each model implies a transformation that makes its samples Gaussian, so one normality test serves
all four. They leave marginal or radial densities free, so they apply only to data in which
`SeparationTest` found no valley.
"""

import warnings
from collections.abc import Iterator

import numpy as np
from scipy.special import gammaincinv, ndtri
from sklearn.decomposition import FastICA
from sklearn.exceptions import ConvergenceWarning

RING_MODEL = "a ring or shell"
# The coefficient of variation of the radii, times the dimension; about 0.7 for a solid ball.
_MAX_SHELL_THICKNESS = 0.5
_MAX_ROWS, _N_TESTED_COMPONENTS = 1000, 5
_MIN_GAUSSIAN_ROWS, _MAX_GAUSSIAN_ROWS = 30, 500
_MAX_NONNORMALITY = 4.0
# Isotropic noise of this relative size preserves each model, and smooths sharp edges at which a
# small error in the fitted parameters would reject it.
_SMOOTHING = 0.3
# With fewer rows, independent component analysis overfits, and accepts clustered data.
_MIN_ROWS_PER_SOURCE = 25
_N_TYLER_ITERATIONS, _N_ICA_ITERATIONS = 10, 50


def find_null_model(X: np.ndarray, rng: np.random.Generator) -> str | None:
    """Return a description of the first single-cluster model that fits `X`, or None."""
    X = X[rng.permutation(len(X))[:_MAX_ROWS]]
    for description, transformed in _generate_gaussianizations(X, rng):
        if compute_nonnormality(transformed) < _MAX_NONNORMALITY:
            return description
    return None


def is_gaussian(X: np.ndarray, rng: np.random.Generator) -> bool:
    """Test whether `X` has enough rows to tell, and fits one Gaussian."""
    X = X[rng.permutation(len(X))[:_MAX_GAUSSIAN_ROWS]]
    return len(X) >= _MIN_GAUSSIAN_ROWS and compute_nonnormality(X) < _MAX_NONNORMALITY


def _generate_gaussianizations(
    X: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[str, np.ndarray]]:
    whitened, stds = _whiten(X)
    leading = whitened[:, -_N_TESTED_COMPONENTS:]
    if (shell := _standardize_shell(leading)) is not None:
        yield RING_MODEL, _gaussianize_radii(shell, rng)
    yield "a Gaussian copula", ndtri(_compute_quantiles(X))
    yield "an elliptical distribution", _gaussianize_radii(_standardize_tyler(leading), rng)
    if len(X) >= _MIN_ROWS_PER_SOURCE * len(stds):
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            ica = FastICA(whiten=False, max_iter=_N_ICA_ITERATIONS, random_state=0).fit(whitened)
        sources = rng.normal(whitened @ ica.components_.T, _SMOOTHING)
        remixed = ndtri(_compute_quantiles(sources)) @ ica.components_ * stds
        yield "a linear mixture of independent variables", remixed


def compute_nonnormality(X: np.ndarray) -> float:
    """Return the Baringhaus–Henze–Epps–Pulley statistic of the leading principal components.

    It is the squared maximum mean discrepancy from a Gaussian, here shifted and scaled to mean 0
    and a standard deviation near 1 under normality.
    """
    Y, _ = _whiten(X, _N_TESTED_COMPONENTS)
    (n, d), half_norms = Y.shape, (Y**2).sum(axis=1) / 2
    b = 2 / d  # β², the inverse squared bandwidth
    a = 1 + 2 * b
    statistic = (
        np.exp(b * (Y @ Y.T - half_norms[:, None] - half_norms)).sum() / n
        - 2 * (1 + b) ** (-d / 2) * np.exp(-b * half_norms / (1 + b)).sum()
        + n * a ** (-d / 2)
    )
    null_mean = 1 - a ** (-d / 2) * (1 + d * b / a + d * (d + 2) * b**2 / (2 * a**2))
    return float(d * (statistic / null_mean - 1))


def _compute_quantiles(X: np.ndarray) -> np.ndarray:
    """Return each value's quantile in its column. Ties are broken by row order."""
    return (X.argsort(axis=0, kind="stable").argsort(axis=0) + 0.5) / len(X)


def _whiten(X: np.ndarray, max_components: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """Return the standardized principal components, the leading one last, and their scales."""
    centered = X - X.mean(axis=0)
    variances, axes = np.linalg.eigh(centered.T @ centered / len(X))
    kept = np.flatnonzero(variances > 1e-12 * variances[-1])[-max_components:]
    return centered @ axes[:, kept] / np.sqrt(variances[kept]), np.sqrt(variances[kept])


def _standardize_tyler(X: np.ndarray) -> np.ndarray:
    """Standardize by the spatial median and Tyler's scatter matrix, which heavy tails spare."""
    for _ in range(_N_TYLER_ITERATIONS):
        radii = np.linalg.norm(X, axis=1, keepdims=True) + 1e-12
        directions = X / radii
        variances, axes = np.linalg.eigh(directions.T @ directions * X.shape[1] / len(X))
        X = (X - directions.mean(axis=0) / np.mean(1 / radii)) @ axes / np.sqrt(variances + 1e-12)
    return X


def _standardize_shell(X: np.ndarray) -> np.ndarray | None:
    """Map the least-squares quadric xᵀAx + bᵀx = 1 to a sphere; None unless X is near it."""
    n, d = X.shape
    products = (X[:, :, None] * X[:, None, :]).reshape(n, d * d)
    coefficients = np.linalg.lstsq(np.hstack([products, X]), np.ones(n), rcond=1e-10)[0]
    A, b = coefficients[:-d].reshape(d, d), coefficients[-d:]
    eigenvalues, axes = np.linalg.eigh(A)
    if d == 1 or eigenvalues[0] <= 1e-9:
        return None
    shell = (X + np.linalg.solve(A, b) / 2) @ axes * np.sqrt(eigenvalues)
    radii = np.linalg.norm(shell, axis=1)
    return shell if radii.std() < _MAX_SHELL_THICKNESS / d * radii.mean() else None


def _gaussianize_radii(X: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Keep each row's direction, and map its radius to the same quantile of a χ distribution."""
    d = X.shape[1]
    X = rng.normal(X, _SMOOTHING * np.median(np.linalg.norm(X, axis=1)) / d**0.5 + 1e-12)
    radii = np.linalg.norm(X, axis=1, keepdims=True)
    return X / radii * np.sqrt(gammaincinv(d / 2, _compute_quantiles(radii)))
