"""What the scikit-learn estimators share: validation of arrays, and an atomic `fit`."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_array, validate_data

_KERNEL_LAYOUT = {"dtype": np.float64, "order": "C"}


@contextmanager
def restore_on_error(estimator: object) -> Iterator[None]:
    """Restore the attributes of `estimator` if the block raises or is interrupted.

    The copy is shallow, so `fit` must rebind attributes, and not modify their values in place.
    """
    attributes = vars(estimator).copy()
    try:
        yield
    except BaseException:
        estimator.__dict__ = attributes
        raise


def check_matrix(X: ArrayLike) -> np.ndarray:
    """Return `X` as a finite, C-contiguous, two-dimensional float64 array."""
    return check_array(X, input_name="X", **_KERNEL_LAYOUT)


def check_estimator_input(estimator: BaseEstimator, X: ArrayLike, reset: bool) -> np.ndarray:
    """Like `check_matrix`; also record the feature count and names if `reset`, or compare them."""
    # A plain array skips `validate_data`, which takes longer than a small fit.
    if (
        type(X) is np.ndarray
        and X.dtype == np.float64
        and X.ndim == 2
        and X.size
        and not hasattr(estimator, "feature_names_in_")
        and (reset or X.shape[1] == estimator.n_features_in_)
        and np.isfinite(X.min()) & np.isfinite(X.max())
    ):
        estimator.n_features_in_ = X.shape[1]
        return np.ascontiguousarray(X)
    return validate_data(estimator, X, reset=reset, **_KERNEL_LAYOUT)


def check_sample_weight(sample_weight: ArrayLike | None, n_samples: int) -> np.ndarray:
    """Return one finite, non-negative weight per sample, at least one of them positive."""
    if sample_weight is None:
        return np.ones(n_samples)
    if np.ndim(np.asarray(sample_weight)) == 0:
        sample_weight = np.full(n_samples, sample_weight)
    weights = check_array(
        sample_weight, ensure_2d=False, input_name="sample_weight", **_KERNEL_LAYOUT
    )
    if weights.shape != (n_samples,):
        raise ValueError(f"sample_weight has shape {weights.shape}; expected ({n_samples},).")
    if weights.min() < 0:
        raise ValueError(f"Negative values in sample_weight are invalid; got {weights.min():g}.")
    if not weights.any():
        raise ValueError("sample_weight is all zero: at least one weight must be positive.")
    return weights
