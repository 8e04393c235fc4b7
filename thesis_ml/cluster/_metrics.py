"""Cluster validity indices: external (against true classes) and internal (separation)."""

import itertools
import math

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import linear_sum_assignment
from scipy.special import entr
from sklearn.metrics.cluster import contingency_matrix

from thesis_ml._core.estimators import check_matrix
from thesis_ml._core.validation import check_real
from thesis_ml.cluster._base import group_indices

# A variance below this fraction of the largest is treated as round-off.
_VARIANCE_RTOL = 1e-12
# `separation` skips the eigendecompositions that handle singular covariances if they are expensive,
# and `ridge` keeps all covariances well conditioned.
_MIN_CHOLESKY_FEATURES, _MIN_CHOLESKY_RIDGE = 100, 1e-6


def _compute_contingency_matrix(classes: ArrayLike, labels: ArrayLike) -> np.ndarray:
    """Return the sample count of each class (axis 0) in each cluster (axis 1)."""
    classes, labels = np.asarray(classes), np.asarray(labels)
    if classes.ndim != 1 or classes.shape != labels.shape or not len(labels):
        raise ValueError(
            "classes and labels must be one-dimensional, non-empty and of equal length; "
            f"got shapes {classes.shape} and {labels.shape}."
        )
    return contingency_matrix(classes, labels)


def purity(classes: ArrayLike, labels: ArrayLike) -> float:
    """Compute the fraction of samples that belong to the majority class of their cluster.

    Parameters
    ----------
    classes : array-like of shape (n_samples,)
        The true class of each sample.
    labels : array-like of shape (n_samples,)
        The cluster label of each sample.

    Returns
    -------
    float
        The purity, in (0, 1]. Higher is better.

    References
    ----------
    Yuwono et al. (2012), Eq. 17.

    Examples
    --------
    >>> purity(["a", "a", "a", "b"], [0, 0, 1, 1])
    0.75
    """
    counts = _compute_contingency_matrix(classes, labels)
    return float(counts.max(axis=0).sum() / counts.sum())


def misclassification(classes: ArrayLike, labels: ArrayLike) -> float:
    """Compute one minus `purity`. Several clusters may map to the same class.

    Parameters
    ----------
    classes : array-like of shape (n_samples,)
        The true class of each sample.
    labels : array-like of shape (n_samples,)
        The cluster label of each sample.

    Returns
    -------
    float
        The misclassification rate, in [0, 1). Lower is better.

    References
    ----------
    Yuwono et al. (2012), Eq. 18.

    Examples
    --------
    >>> misclassification([0, 0, 0, 0], [0, 0, 1, 1])
    0.0
    """
    return 1 - purity(classes, labels)


def labelling_error(classes: ArrayLike, labels: ArrayLike) -> float:
    """Compute the error rate under the optimal one-to-one matching of clusters to classes.

    Unlike `misclassification`, it penalizes a class that is split among several clusters.

    Parameters
    ----------
    classes : array-like of shape (n_samples,)
        The true class of each sample.
    labels : array-like of shape (n_samples,)
        The cluster label of each sample.

    Returns
    -------
    float
        The fraction of mislabeled samples, in [0, 1). Lower is better.

    Examples
    --------
    >>> labelling_error([0, 0, 0, 0], [0, 0, 1, 1])
    0.5
    """
    counts = _compute_contingency_matrix(classes, labels)
    return float(1 - counts[linear_sum_assignment(counts, maximize=True)].sum() / counts.sum())


def entropy(classes: ArrayLike, labels: ArrayLike) -> float:
    """Compute the conditional entropy of the class given the cluster.

    Parameters
    ----------
    classes : array-like of shape (n_samples,)
        The true class of each sample.
    labels : array-like of shape (n_samples,)
        The cluster label of each sample.

    Returns
    -------
    float
        The entropy in nats; 0 if each cluster contains a single class.

    References
    ----------
    Yuwono et al. (2012), Eq. 16.

    Examples
    --------
    >>> round(entropy([0, 0, 0, 1], [0, 0, 1, 1]), 3)
    0.347
    """
    counts = _compute_contingency_matrix(classes, labels)
    sizes = counts.sum(axis=0)
    return float(entr(counts / sizes).sum(axis=0) @ sizes / sizes.sum())


def bhattacharyya(mean1: ArrayLike, cov1: ArrayLike, mean2: ArrayLike, cov2: ArrayLike) -> float:
    """Compute the Bhattacharyya distance between two Gaussian distributions.

    Directions in which both variances are zero and the means are equal are ignored. Any other zero
    variance would make the distance infinite, and is replaced by 1e-12 of the average variance.

    Parameters
    ----------
    mean1 : array-like of shape (n_features,)
        The mean of the first distribution.
    cov1 : array-like of shape (n_features, n_features)
        Its covariance matrix, symmetric and positive semidefinite.
    mean2 : array-like of shape (n_features,)
        The mean of the second distribution.
    cov2 : array-like of shape (n_features, n_features)
        Its covariance matrix, symmetric and positive semidefinite.

    Returns
    -------
    float
        The distance: finite, non-negative, and 0 for equal distributions.

    References
    ----------
    Sun (2012), Eq. 3.23, corrected: the second term takes the determinant of the average of the
    covariance matrices, not of their sum.

    Examples
    --------
    >>> round(bhattacharyya([0, 0], np.eye(2), [4, 0], np.eye(2)), 6)
    2.0
    >>> round(bhattacharyya([0, 5], np.diag([1, 0]), [4, 5], np.diag([1, 0])), 6)
    2.0
    """
    mean1, cov1 = _check_gaussian(mean1, cov1, "mean1", "cov1")
    mean2, cov2 = _check_gaussian(mean2, cov2, "mean2", "cov2")
    if mean1.shape != mean2.shape:
        raise ValueError(f"mean2 has shape {mean2.shape}; expected {mean1.shape}, as mean1 has.")
    return _compute_bhattacharyya(mean1 - mean2, cov1, cov2, ensure_finite=True)


def _check_gaussian(
    mean: ArrayLike, cov: ArrayLike, mean_name: str, cov_name: str
) -> tuple[np.ndarray, np.ndarray]:
    mean, cov = np.atleast_1d(np.asarray(mean, float)), np.atleast_2d(np.asarray(cov, float))
    if mean.ndim != 1 or not mean.size:
        raise ValueError(f"{mean_name} must be a non-empty vector; got shape {mean.shape}.")
    if cov.shape != (len(mean), len(mean)):
        raise ValueError(f"{cov_name} has shape {cov.shape}; expected {(len(mean), len(mean))}.")
    for name, values in ((mean_name, mean), (cov_name, cov)):
        if not (is_finite := np.isfinite(values)).all():
            raise ValueError(f"{name} must be finite; got {values[~is_finite][0]}.")
    tolerance = 1e-6 * np.abs(cov).max()
    if (asymmetry := np.abs(cov - cov.T).max()) > tolerance:
        raise ValueError(
            f"{cov_name} must be symmetric; it differs from its transpose by {asymmetry:g}."
        )
    if (eigenvalue := np.linalg.eigvalsh(cov)[0]) < -tolerance:
        raise ValueError(
            f"{cov_name} must be positive semidefinite; got the eigenvalue {eigenvalue:g}."
        )
    return mean, cov


def _compute_bhattacharyya(
    mean_difference: np.ndarray, cov1: np.ndarray, cov2: np.ndarray, ensure_finite: bool
) -> float:
    """Evaluate Eq. 3.23 after whitening the average covariance, so no determinant overflows."""
    scales = np.sqrt(np.maximum(cov1.diagonal() + cov2.diagonal(), 0) / 2)
    scales = np.where(scales > 0, scales, np.where(mean_difference, np.abs(mean_difference), 1))
    difference = mean_difference / scales
    covariances = np.array([cov1, cov2]) / scales / scales[:, None]
    variances, axes = np.linalg.eigh(covariances.mean(axis=0))
    has_variance = variances > _VARIANCE_RTOL * max(variances[-1], 1)
    projections = difference @ axes
    whitening = axes[:, has_variance] / np.sqrt(variances[has_variance])
    variance_ratios = np.linalg.eigvalsh(whitening.T @ covariances @ whitening)
    null_space_term = np.square(projections[~has_variance]).sum()
    null_space_term *= null_space_term > _VARIANCE_RTOL * max(difference @ difference, 1)
    if not ensure_finite and (null_space_term or np.any(variance_ratios < _VARIANCE_RTOL)):
        return math.inf
    mean_term = (projections[has_variance] ** 2 / variances[has_variance]).sum()
    mean_term += null_space_term / _VARIANCE_RTOL
    log_determinants = np.log(np.maximum(variance_ratios, _VARIANCE_RTOL)).sum()
    return max(float(mean_term / 8 - log_determinants / 4), 0.0)


def separation(X: ArrayLike, labels: ArrayLike, ridge: float = 1e-6) -> float:
    """Compute the minimum Bhattacharyya distance over all pairs of clusters.

    Parameters
    ----------
    X : array-like of shape (n_samples, n_features)
        The data. Each cluster is summarized by its mean and sample covariance.
    labels : array-like of shape (n_samples,)
        The cluster label of each sample, with at least two unique values.
    ridge : float in [0, 1), default=1e-6
        The fraction of each feature's within-cluster variance that is added to the diagonal of
        every covariance matrix. At 0, as published, a cluster with a singular covariance matrix is
        infinitely far from those without one.

    Returns
    -------
    float
        The separation. Higher is better.

    References
    ----------
    Sun (2012), Eq. 3.24.

    Examples
    --------
    >>> round(separation([[-1], [0], [1], [3], [4], [5]], [0, 0, 0, 1, 1, 1]), 3)
    2.0
    """
    data, labels = check_matrix(X), np.asarray(labels)
    check_real("ridge", ridge, 0, 1, closed="left")
    if labels.shape != (len(data),):
        raise ValueError(f"labels has shape {labels.shape}; expected ({len(data)},).")
    unique_labels, inverse = np.unique(labels, return_inverse=True)
    if len(unique_labels) < 2:
        raise ValueError(
            f"labels must have at least 2 unique values; got {unique_labels.tolist()}."
        )
    # Subtracting a row gives a constant feature a variance of exactly zero.
    clusters = [data[indices] - data[0] for indices in group_indices(inverse)]
    means = [rows.mean(axis=0) for rows in clusters]
    covariances = np.array(
        [np.atleast_2d(np.cov((rows - rows[0]).T, ddof=int(len(rows) > 1))) for rows in clusters]
    )
    within = np.average(covariances, axis=0, weights=list(map(len, clusters))).diagonal()
    covariances += ridge * np.diag(np.where(within > 0, within, np.var(means, axis=0)))
    if ridge >= _MIN_CHOLESKY_RIDGE and np.count_nonzero(within) >= _MIN_CHOLESKY_FEATURES:
        is_varying = np.ptp(data, axis=0) > 0
        if within[is_varying].all():
            return _compute_separation_by_cholesky(
                np.compress(is_varying, means, axis=1),
                covariances.compress(is_varying, axis=1).compress(is_varying, axis=2),
            )
    return min(
        _compute_bhattacharyya(means[i] - means[j], covariances[i], covariances[j], ridge > 0)
        for i, j in itertools.combinations(range(len(clusters)), 2)
    )


def _compute_separation_by_cholesky(means: np.ndarray, covariances: np.ndarray) -> float:
    """Evaluate Eq. 3.24 for positive definite `covariances`, with one factorization per pair."""
    # Half the log-determinant of each covariance matrix.
    log_volumes = [np.log(cholesky(cov).diagonal()).sum() for cov in covariances]
    minimum = math.inf
    for i, j in itertools.combinations(range(len(means)), 2):
        factor = cholesky((covariances[i] + covariances[j]) / 2, lower=True)
        whitened = solve_triangular(factor, means[i] - means[j], lower=True)
        volume_term = np.log(factor.diagonal()).sum() - (log_volumes[i] + log_volumes[j]) / 2
        minimum = min(minimum, float(whitened @ whitened / 8 + volume_term))
    return max(minimum, 0.0)
