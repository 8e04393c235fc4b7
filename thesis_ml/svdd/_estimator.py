"""The `SVDD` estimator: validation, the choice of solver, and scoring."""

import math
import warnings
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, OutlierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from thesis_ml._core.deduplication import UniqueRows, drop_zero_weights, merge_duplicates
from thesis_ml._core.estimators import check_estimator_input, check_sample_weight, restore_on_error
from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_choice, check_real
from thesis_ml.svdd._bandwidth import (
    apply_silverman_rule,
    compute_sample_size,
    count_excess_support,
    select_sigma,
)
from thesis_ml.svdd._cross_validation import cross_validate_margin
from thesis_ml.svdd._dual import ROUNDOFF_PER_SAMPLE, DualSolution, Kernel
from thesis_ml.svdd._gaussian_kernel import GaussianKernel, KernelScaler, RobustSpread
from thesis_ml.svdd._one_column import is_dense_column, solve_one_column
from thesis_ml.svdd._one_variable import solve_one_variable
from thesis_ml.svdd._precomputed_kernel import PrecomputedKernel, check_kernel_matrix
from thesis_ml.svdd._smo import solve_smo

# With sigma="auto", the estimated false positive rate may exceed ν by this much before the
# threshold is cross-validated.
_MAX_EXCESS_RATE = 0.03
_ROUNDING_ULPS = 8


class SVDD(OutlierMixin, BaseEstimator):
    """Support vector data description: the smallest sphere around most rows, in feature space.

    Parameters
    ----------
    sigma : "auto", "silverman" or float, default="auto"
        Bandwidth of the Gaussian kernel. "auto" is large enough that a fraction of about `nu` of
        new rows falls outside. "silverman" is the thesis's rule (Eqs. 3.21–3.22), which is much
        smaller.
    nu : float in (0, 1], default=0.1
        The maximum fraction of the training weight that may lie outside the sphere.
    C : float, optional
        The bound on each multiplier, in place of 1 / (`nu` N). It must be at least 1 / N, and 1
        or more gives a hard margin. A row's bound is C times its weight.
    kernel : "gaussian" or "precomputed", default="gaussian"
        With "precomputed", `fit` takes the square kernel matrix, and the scoring methods take
        the kernel between new rows and the training rows.
    solver : "smo" or "one-variable", default="smo"
        Sequential minimal optimisation, or the trainer of thesis section 3.3.
    tol : float, default=1e-3
        The maximum violation of the KKT conditions, in units of C as in LIBSVM, or of βᵀKβ or R²
        if smaller. Below 1e-4, kernel values are always computed in double precision.
    random_state : int, Generator or RandomState, optional
        Seeds the one-variable trainer. SMO and the choice of `sigma` are deterministic.
    sum_constraint : "lagrangian" or "ratio", default="lagrangian"
        How the one-variable trainer keeps Σβ = 1. "ratio" is as published, and stalls before
        the optimum when a multiplier reaches C.

    Attributes
    ----------
    beta_ : ndarray of shape (n_samples,)
        The multipliers. Equal rows share theirs in proportion to their weights.
    radius_ : float
        The radius R of the sphere.
    support_ : ndarray of int
        Indices of the rows with β > 0.
    free_support_ : ndarray of int
        Indices of the rows with 0 < β < C, which lie on the sphere: the thesis's "support vectors".
    bounded_support_ : ndarray of int
        Indices of the rows with β = C, which lie outside it or on it.
    inner_ : ndarray of int
        Indices of the rows with β = 0.
    sigma_ : float or None
        The bandwidth used; None for a precomputed kernel.
    C_ : float
        The bound used.
    objective_ : float
        The dual objective W (Eq. 3.3).
    level_ : float
        The value of `kernel_sum` on the sphere (Eq. 3.17), if K(x, x) is constant.
    offset_ : float
        Minus the squared distance beyond which `predict` flags a row. This is R² plus the
        solver's tolerance, so rows on the sphere count as inside. With ``sigma="auto"``, on data
        with too few rows for any bandwidth to generalize, a cross-validated margin is added.
    kkt_gap_ : float
        The remaining violation of the KKT conditions, in the units of `kernel_sum`.
    converged_ : bool
        Whether that is within `tol`. If not, `fit` warns.
    n_iter_ : int
        The number of SMO or single-variable steps.
    n_features_in_ : int
        The number of features seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had string column names.

    References
    ----------
    Sun, L. (2012). *A Study on Non-Linear Machine Learning Techniques and Its Application to
    Content Based Image Annotation*. PhD thesis, Kochi University of Technology. Sections 3.2–3.4.

    Tax, D. M. J. and Duin, R. P. W. (2004). Support vector data description. *Machine Learning*
    54(1), 45–66.

    Fan, R.-E., Chen, P.-H. and Lin, C.-J. (2005). Working set selection using second order
    information for training support vector machines. *Journal of Machine Learning Research* 6,
    1889–1918.

    Examples
    --------
    >>> import numpy as np
    >>> from thesis_ml.svdd import SVDD
    >>> X = np.random.default_rng(0).normal(size=(500, 2))
    >>> model = SVDD(nu=0.1).fit(X)
    >>> model.predict([[0.0, 0.0], [4.0, 4.0]])
    array([ 1, -1])
    >>> len(model.bounded_support_) <= 50 <= len(model.support_)
    True
    """

    def __init__(
        self,
        sigma: str | float = "auto",
        nu: float = 0.1,
        C: float | None = None,
        kernel: str = "gaussian",
        solver: str = "smo",
        tol: float = 1e-3,
        random_state: Seed = None,
        *,
        sum_constraint: str = "lagrangian",
    ) -> None:
        self.sigma = sigma
        self.nu = nu
        self.C = C
        self.kernel = kernel
        self.solver = solver
        self.tol = tol
        self.random_state = random_state
        self.sum_constraint = sum_constraint

    @classmethod
    def as_published(cls, **params: Any) -> Self:
        """Create the thesis's method with no repair: Silverman's σ and the trainer of section 3.3.

        Parameters
        ----------
        **params
            Constructor parameters, which override the preset's.

        Returns
        -------
        model : SVDD
            An unfitted estimator.

        Examples
        --------
        >>> SVDD.as_published(C=1.0, random_state=0).fit([[0.0], [2.0]]).beta_.round(2)
        array([0.5, 0.5])
        """
        return cls("silverman", solver="one-variable", sum_constraint="ratio").set_params(**params)

    def fit(self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None) -> Self:
        """Solve for the sphere. A failed or interrupted fit leaves the estimator unchanged.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows; for a precomputed kernel, the square kernel matrix.
        y : None
            Ignored; present for scikit-learn's API.
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many copies of its row.

        Returns
        -------
        self : SVDD
            The fitted estimator.

        Examples
        --------
        >>> SVDD(sigma=2.0).fit([[-1.0], [0.0], [1.0]]).support_
        array([0, 2])
        """
        self._check_parameters()
        with restore_on_error(self):
            data = check_estimator_input(self, X, reset=True)
            weights = check_sample_weight(sample_weight, len(data))
            fit_kernel = self._fit_gaussian if self.kernel == "gaussian" else self._fit_precomputed
            fit_kernel(data, weights)
        if not self.converged_:
            is_published = self.solver == "one-variable" and self.sum_constraint == "ratio"
            cause = (
                "sum_constraint='ratio' stalls once a multiplier reaches C. "
                if is_published
                else ""
            )
            warnings.warn(
                f"{cause}The solver stopped with a KKT gap of {self.kkt_gap_:.2g}, which does "
                f"not meet tol={self.tol:g}.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _check_parameters(self) -> None:
        if not (isinstance(self.sigma, str) and self.sigma in ("auto", "silverman")):
            check_real(
                "sigma",
                self.sigma,
                0,
                math.inf,
                closed="neither",
                alternatives=("auto", "silverman"),
            )
        check_real("nu", self.nu, 0, 1, closed="right")
        if self.C is not None:
            check_real("C", self.C, 0, math.inf, closed="right")
        check_real("tol", self.tol, 0, 1, closed="right")
        check_choice("kernel", self.kernel, ("gaussian", "precomputed"))
        check_choice("solver", self.solver, ("smo", "one-variable"))
        check_choice("sum_constraint", self.sum_constraint, ("lagrangian", "ratio"))

    def _fit_gaussian(self, X: np.ndarray, weights: np.ndarray) -> None:
        rows = merge_duplicates(X, weights)
        X, upper = X.take(rows.indices, axis=0), self._compute_upper_bounds(rows)
        spread = RobustSpread.from_data(X)
        if self.sigma == "auto":
            sigma = select_sigma(X, upper, spread)
        elif self.sigma == "silverman":
            sigma = apply_silverman_rule(X, rows.weights, compute_sample_size(weights))
        else:
            sigma = float(self.sigma)
        self.sigma_: float | None = sigma
        self._scaler, points = KernelScaler.fit_transform(X, spread, sigma, self.tol)
        kernel = GaussianKernel(points)
        solution = self._solve_dual(kernel, upper)
        self._store_solution(solution, rows, upper, weights, scale=1.0, dtype=points.dtype)
        support = solution.beta.nonzero()[0]
        self._expansion = kernel.make_expansion(support, solution.beta[support])
        self._diagonal: float | None = 1.0
        self._center_norm, self.level_ = solution.center_norm, solution.level

        if self.sigma == "auto" and self.C is None and len(X) > 1:
            excess_rate = count_excess_support(solution.beta, upper) / compute_sample_size(weights)
            if excess_rate > _MAX_EXCESS_RATE:
                self.offset_ -= cross_validate_margin(kernel, upper, self.tol)

    def _fit_precomputed(self, K: np.ndarray, weights: np.ndarray) -> None:
        check_kernel_matrix(K)
        rows, diagonal = drop_zero_weights(weights), K.diagonal()
        upper, scale = self._compute_upper_bounds(rows), diagonal.max() or 1.0
        solution = self._solve_dual(PrecomputedKernel(K, rows.indices, scale), upper)
        self._store_solution(solution, rows, upper, weights, scale, K.dtype)
        self.sigma_ = None
        self._diagonal = diagonal.mean() if np.ptp(diagonal) <= 1e-6 * scale else None
        self._center_norm = self.beta_ @ diagonal - self.objective_
        self.level_ = (self.beta_ @ diagonal + self._center_norm - self.radius_**2) / 2
        self.offset_ -= 0.0 if self._diagonal is None else 2 * np.ptp(diagonal)

    def _compute_upper_bounds(self, rows: UniqueRows) -> np.ndarray:
        total_weight = float(rows.weights.sum())
        self.C_ = 1 / float(self.nu) / total_weight if self.C is None else float(self.C)
        if self.C_ * total_weight < 1 - 1e-9:
            raise ValueError(
                f"C={self.C_:g} is infeasible: multipliers of at most C cannot sum to 1. "
                f"C must be at least 1/N = {1 / total_weight:g}."
            )
        # No multiplier exceeds 1, so a bound of 2 is never active, and cannot overflow.
        return np.minimum(max(min(self.C_, 1e200), 1 / total_weight) * rows.weights, 2.0)

    def _solve_dual(self, kernel: Kernel, upper: np.ndarray) -> DualSolution:
        if self.solver == "smo":
            if isinstance(kernel, GaussianKernel) and is_dense_column(kernel.points):
                return solve_one_column(kernel.points, upper, self.tol)
            return solve_smo(kernel, upper, self.tol)
        use_ratio = self.sum_constraint == "ratio"
        return solve_one_variable(kernel, upper, self.tol, use_ratio, make_rng(self.random_state))

    def _store_solution(
        self,
        solution: DualSolution,
        rows: UniqueRows,
        upper: np.ndarray,
        weights: np.ndarray,
        scale: float,
        dtype: np.dtype,
    ) -> None:
        """Set the fitted attributes, in terms of the original rows and the unscaled kernel."""
        self.beta_ = (solution.beta / rows.weights)[rows.inverse] * weights
        is_support = self.beta_ > 0
        is_bounded = (solution.beta >= upper)[rows.inverse] & is_support
        self.support_, self.inner_ = is_support.nonzero()[0], (~is_support).nonzero()[0]
        self.bounded_support_ = is_bounded.nonzero()[0]
        self.free_support_ = (is_support & ~is_bounded).nonzero()[0]
        self.radius_ = math.sqrt(scale * solution.squared_radius)
        self.objective_ = scale * (1 - solution.center_norm)
        self.kkt_gap_, self.converged_ = scale * solution.gap, solution.converged
        self.n_iter_ = solution.n_steps
        rounding = _ROUNDING_ULPS * float(np.finfo(dtype).eps) * abs(solution.level)
        tolerance = (
            min(solution.gap, solution.gap_tolerance) + rounding + ROUNDOFF_PER_SAMPLE * len(upper)
        )
        self.offset_ = -scale * (solution.squared_radius + 2 * tolerance)

    def kernel_sum(self, X: ArrayLike) -> np.ndarray:
        """Compute Σⱼ βⱼ K(x, xⱼ) (Eq. 3.19): the density without its normalizing constant.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; for a precomputed kernel, their kernel values against the training rows.

        Returns
        -------
        sums : ndarray of shape (n_samples,)
            Equal to `level_` on the sphere, and larger inside it.

        Examples
        --------
        >>> model = SVDD(sigma=2.0).fit([[-1.0], [1.0]])
        >>> model.kernel_sum([[0.0]]).round(3)
        array([0.882])
        """
        if not hasattr(self, "beta_"):
            check_is_fitted(self)
        data = check_estimator_input(self, X, reset=False)
        return (
            data @ self.beta_
            if self.sigma_ is None
            else self._expansion(self._scaler.transform(data))
        )

    def squared_distance(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> np.ndarray:
        """Compute the squared distance from the center, in feature space (Eq. 3.5).

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; for a precomputed kernel, their kernel values against the training rows.
        diagonal : array-like of shape (n_samples,), optional
            K(x, x) for each row. Required only for a precomputed kernel whose diagonal varies.

        Returns
        -------
        distances : ndarray of shape (n_samples,)
            Equal to ``radius_**2`` on the sphere.

        Examples
        --------
        >>> model = SVDD(sigma=2.0).fit([[-1.0], [1.0]])
        >>> model.squared_distance([[0.0], [1.0]]).round(3)
        array([0.038, 0.197])
        """
        sums = self.kernel_sum(X)
        self_kernel = self._diagonal if diagonal is None else np.asarray(diagonal, dtype=float)
        if self_kernel is None:
            raise ValueError(
                "The kernel's diagonal is not constant, so distances need K(x, x) for each new "
                "row: pass it as diagonal=."
            )
        if diagonal is not None and (
            np.shape(self_kernel) != sums.shape or not np.isfinite(self_kernel).all()
        ):
            raise ValueError(
                f"diagonal must be finite, with shape {sums.shape}; got {diagonal!r:.80}."
            )
        return np.maximum(self_kernel + self._center_norm - 2 * sums, 0)

    def score_samples(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> np.ndarray:
        """Compute the negated `squared_distance`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; for a precomputed kernel, their kernel values against the training rows.
        diagonal : array-like of shape (n_samples,), optional
            K(x, x) for each row. Required only for a precomputed kernel whose diagonal varies.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Higher is closer to the center.

        Examples
        --------
        >>> model = SVDD(sigma=2.0).fit([[-1.0], [1.0]])
        >>> model.score_samples([[0.0], [9.0]]).round(2)
        array([-0.04, -1.8 ])
        """
        return -self.squared_distance(X, diagonal)

    def decision_function(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> np.ndarray:
        """Compute `score_samples` minus `offset_`.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; for a precomputed kernel, their kernel values against the training rows.
        diagonal : array-like of shape (n_samples,), optional
            K(x, x) for each row. Required only for a precomputed kernel whose diagonal varies.

        Returns
        -------
        scores : ndarray of shape (n_samples,)
            Negative for outliers.

        Examples
        --------
        >>> model = SVDD(sigma=2.0).fit([[-1.0], [1.0]])
        >>> model.decision_function([[0.0], [9.0]]).round(1)
        array([ 0.2, -1.6])
        """
        return self.score_samples(X, diagonal) - self.offset_

    def predict(self, X: ArrayLike, diagonal: ArrayLike | None = None) -> np.ndarray:
        """Classify rows as inliers or outliers.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows; for a precomputed kernel, their kernel values against the training rows.
        diagonal : array-like of shape (n_samples,), optional
            K(x, x) for each row. Required only for a precomputed kernel whose diagonal varies.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 inside the boundary or on it, -1 outside.

        Examples
        --------
        >>> model = SVDD(sigma=2.0).fit([[-1.0], [1.0]])
        >>> model.predict([[0.0], [9.0]])
        array([ 1, -1])
        """
        return np.where(self.decision_function(X, diagonal) < 0, -1, 1)

    def fit_predict(
        self, X: ArrayLike, y: object = None, sample_weight: ArrayLike | None = None
    ) -> np.ndarray:
        """Fit the sphere, and classify the training rows.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The training rows; for a precomputed kernel, the square kernel matrix.
        y : None
            Ignored; present for scikit-learn's API.
        sample_weight : array-like of shape (n_samples,), optional
            A weight counts as that many copies of its row.

        Returns
        -------
        labels : ndarray of shape (n_samples,)
            1 inside the boundary or on it, -1 outside.

        Examples
        --------
        >>> SVDD(sigma=9.0, nu=0.7).fit_predict([[-9.0], [-1.0], [0.0], [1.0], [9.0]])[::2]
        array([-1,  1, -1])
        """
        self.fit(X, sample_weight=sample_weight)
        return self.predict(X, np.diagonal(X) if self.sigma_ is None else None)

    def density(self, X: ArrayLike) -> np.ndarray:
        """Compute the weighted kernel density p̂ (Eq. 3.13), normalized in any dimension.

        Parameters
        ----------
        X : array-like of shape (n_samples, n_features)
            The rows.

        Returns
        -------
        density : ndarray of shape (n_samples,)
            It integrates to 1, but estimates the data's density only at ``nu=1``.

        Examples
        --------
        >>> SVDD(sigma=1.0, nu=1).fit([[0.0]]).density([[0.0]]).round(3)
        array([0.399])
        """
        return self.kernel_sum(X) * self._compute_density_factor()

    @property
    def density_threshold_(self) -> float:
        """The value of `density` on the sphere: the thesis's d."""
        return self.level_ * self._compute_density_factor()

    def _compute_density_factor(self) -> float:
        if self.sigma_ is None:
            raise _DensityUnavailableError(
                "A precomputed kernel has no density; use kernel_sum and level_."
            )
        log_factor = -self.n_features_in_ * math.log(math.sqrt(2 * math.pi) * self.sigma_)
        if abs(log_factor) > 650:
            raise _DensityUnavailableError(
                f"The density's constant factor, exp({log_factor:.0f}), is outside the range of "
                "float64; use kernel_sum and level_, which omit it."
            )
        return math.exp(log_factor)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = self.kernel == "precomputed"
        return tags


class _DensityUnavailableError(ValueError, AttributeError):
    """Also an AttributeError, so that `hasattr` and attribute inspectors skip the property."""
