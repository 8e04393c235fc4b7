"""The `TablePreprocessor` transformer."""

import dataclasses
import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted, validate_data

from thesis_ml._core.estimators import restore_on_error
from thesis_ml._core.validation import format_unknown_name
from thesis_ml.preprocessing._category_weights import compute_category_distances
from thesis_ml.preprocessing._encoders import CategoryEncoder, Encoder, NumericEncoder, load_encoder
from thesis_ml.preprocessing._imputation import fit_gaussian, impute_features
from thesis_ml.preprocessing._inference import UnusedColumnError, fit_encoder

# The imputation model has one entry for each pair of features.
_MAX_FEATURES = 10_000
_MAX_DESCRIBED_COLUMNS = 3
# A column is mentioned if it contributes at least this fraction of the largest contribution.
_MIN_RELATIVE_CONTRIBUTION = 0.4


def _resolve_names(requested: Iterable, available: Sequence[str]) -> list[str]:
    """Return the `available` name for each one `requested`, ignoring case and outer spaces."""
    by_key = {name.strip().casefold(): name for name in available} | {n: n for n in available}
    resolved = []
    for name in map(str, requested):
        if (match := by_key.get(name, by_key.get(name.strip().casefold()))) is None:
            raise ValueError(format_unknown_name("column", name, available))
        resolved.append(match)
    return resolved


def _split_names(names: Sequence[str] | str, available: Sequence[str]) -> Iterable:
    if not isinstance(names, str):
        return names
    return [names] if names in available else filter(None, names.split(","))


def _set_category_weights(encoders: list[Encoder], values: np.ndarray) -> None:
    indices = [k for k, e in enumerate(encoders) if isinstance(e, CategoryEncoder) or e.is_binary]
    distances = compute_category_distances([values[:, index] for index in indices])
    for index, distance in zip(indices, distances.tolist(), strict=True):
        encoders[index].weight = distance


class TablePreprocessor(TransformerMixin, BaseEstimator):
    """Encode a table of numbers, categories, booleans, dates and gaps for distance-based methods.

    Each column's treatment is decided from its values, and listed in `report_`. Identifiers, free
    text, constants and mostly missing columns are left out. Numbers and dates are standardized.
    Categories are 0.3 standard deviations apart, so that one column does not decide a clustering,
    and up to 1.5 where several columns agree. A gap is imputed from the rest of its row.

    Parameters
    ----------
    columns : list of str, optional
        The columns to use, in any letter case. By default, all that describe the rows.
    ignore : list of str, optional
        Columns to leave out.
    scale : bool, default=True
        Whether to take the logarithm of very skewed, non-negative numbers, and to standardize
        numbers with 1% of each tail clipped. Set it to False if all share one unit.
    dayfirst : bool, optional
        Whether 01/02/2024 is in February. Required only if no date in the column tells.

    Attributes
    ----------
    report_ : DataFrame
        For each column, its ``treatment`` and the number of ``cells filled`` in the training data.
    encodings_ : list of dict
        The fitted parameters of each used column.
    mean_, precision_, bounds_ : ndarray
        The Gaussian model that imputes gaps, and the range to which its inputs are clipped.
    n_features_in_ : int
        The number of columns seen in `fit`.
    feature_names_in_ : ndarray of str
        Their names, if `X` had string column names.

    Examples
    --------
    >>> import pandas as pd
    >>> from thesis_ml.preprocessing import TablePreprocessor
    >>> table = pd.DataFrame({"id": [1, 2, 3], "kg": [50, 60, 70], "pet": ["cat", "dog", "cat"]})
    >>> preprocessor = TablePreprocessor().fit(table)
    >>> preprocessor.report_["treatment"].tolist()
    ['left out: an identifier', 'scaled', '2 categories']
    >>> preprocessor.transform(pd.DataFrame({"pet": ["Dog"], "kg": [60]}))
    array([[0. , 0.3]])
    """

    def __init__(
        self,
        columns: Sequence[str] | str = (),
        ignore: Sequence[str] | str = (),
        *,
        scale: bool = True,
        dayfirst: bool | None = None,
    ) -> None:
        self.columns = columns
        self.ignore = ignore
        self.scale = scale
        self.dayfirst = dayfirst

    def fit(self, X: pd.DataFrame | ArrayLike, y: object = None) -> Self:
        """Decide each column's treatment, and learn its parameters.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            The table.
        y : None
            Ignored; present for scikit-learn's API.

        Returns
        -------
        self : TablePreprocessor
            The fitted transformer.

        Examples
        --------
        >>> TablePreprocessor().fit([[1.5], [2.5]]).report_.loc["x0", "treatment"]
        'scaled'
        """
        for name, choices in (("scale", (True, False)), ("dayfirst", (True, False, None))):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {choices}; got {getattr(self, name)!r}.")
        with restore_on_error(self):
            table = self._check_table(X, reset=True)
            encoders, treatments = self._fit_encoders(table)
            if (n_features := sum(len(e.get_feature_names()) for e in encoders)) > _MAX_FEATURES:
                raise ValueError(f"X gives {n_features} features; the limit is {_MAX_FEATURES}.")
            values = self._parse_columns(table, encoders)
            _set_category_weights(encoders, values)
            self.encodings_ = [dataclasses.asdict(encoder) for encoder in encoders]
            features = np.hstack([e.encode(v) for e, v in zip(encoders, values.T, strict=True)])
            self.mean_, self.precision_, self.bounds_ = fit_gaussian(features)
            is_missing = np.isnan(values)
            gap_counts = is_missing[~is_missing.all(axis=1)].sum(axis=0)
            filled = pd.Series(gap_counts, [encoder.name for encoder in encoders])
            self.report_ = pd.DataFrame({"treatment": treatments})
            self.report_["cells filled"] = filled.reindex(table.columns, fill_value=0)
        return self

    def _check_table(self, X: Any, reset: bool) -> pd.DataFrame:
        if not reset:
            check_is_fitted(self)
        if not isinstance(X, pd.DataFrame):
            array = validate_data(self, X, reset=reset, dtype=None, ensure_all_finite=False)
            default_names = [f"x{index}" for index in range(array.shape[1])]
            names = default_names if reset else self.report_.index
            return pd.DataFrame(array, columns=names).infer_objects()
        names = pd.Index(list(map(str, X.columns)))
        if names.has_duplicates:
            raise ValueError(f"X has several columns named {names[names.duplicated()][0]!r}.")
        if reset:
            has_names = X.columns.inferred_type == "string"
            validate_data(
                self, X if has_names else np.empty((0, len(names))), skip_check_array=True
            )
        return X.set_axis(names, axis=1)

    def _fit_encoders(self, table: pd.DataFrame) -> tuple[list[Encoder], dict[str, str]]:
        names = list(table)
        requested = set(_resolve_names(_split_names(self.columns, names), names))
        ignored = set(_resolve_names(_split_names(self.ignore, names), names))
        encoders, treatments = [], {}
        for name in names:
            if name in ignored or (requested and name not in requested):
                treatments[name] = "left out: as asked"
                continue
            try:
                encoder, treatments[name] = fit_encoder(
                    name, table[name], bool(requested), self.scale, self.dayfirst
                )
                encoders.append(encoder)
            except UnusedColumnError as reason:
                if requested:
                    raise ValueError(f"Cannot use the column {name!r}: {reason}.") from None
                treatments[name] = f"left out: {reason}"
        if not encoders:
            reasons = "; ".join(f"{name!r} is {treatments[name]}" for name in names[:10])
            raise ValueError(
                f"The table (n_samples={len(table)}) has no column of measurements: {reasons}."
            )
        return encoders, treatments

    @staticmethod
    def _parse_columns(table: pd.DataFrame, encoders: list[Encoder]) -> np.ndarray:
        try:
            names = _resolve_names((encoder.name for encoder in encoders), list(table))
        except ValueError as error:
            raise ValueError(f"X lacks a column that was used in fit. {error}") from None
        return np.array([e.parse(table[name]) for e, name in zip(encoders, names, strict=True)]).T

    def _parse_table(self, X: Any) -> tuple[list[Encoder], np.ndarray]:
        table = self._check_table(X, reset=False)
        encoders = list(map(load_encoder, self.encodings_))
        return encoders, self._parse_columns(table, encoders)

    def transform(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Encode rows with the fitted parameters. No row's features depend on another row.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            A DataFrame needs only the used columns, in any order. It may have unseen categories.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
            Finite values. Call ``set_output(transform="pandas")`` to get a DataFrame.

        Examples
        --------
        >>> TablePreprocessor().fit([[1.5], [2.5]]).transform([[3.0], [float("nan")]])
        array([[2.],
               [0.]])
        """
        return np.hstack(self._encode_columns(*self._parse_table(X)))

    def _encode_columns(self, encoders: list[Encoder], values: np.ndarray) -> list[np.ndarray]:
        """Return the features of each column, with gaps imputed."""
        blocks = [encoder.encode(v) for encoder, v in zip(encoders, values.T, strict=True)]
        features = impute_features(np.hstack(blocks), self.mean_, self.precision_, self.bounds_)
        blocks = np.split(features, np.cumsum([block.shape[1] for block in blocks])[:-1], axis=1)
        for encoder, block, is_missing in zip(encoders, blocks, np.isnan(values).T, strict=True):
            block[is_missing] = encoder.round_imputed(block[is_missing])
        return blocks

    def transform_unscaled(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Encode rows like `transform`, but leave numbers in their own units.

        This suits `OutlierDetector`, from which a logarithm would hide the largest values.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            As in `transform`.

        Returns
        -------
        features : ndarray of shape (n_samples, n_features_out)
            Finite values. Dates and durations are in seconds.

        Examples
        --------
        >>> TablePreprocessor().fit([[1.5], [2.5]]).transform_unscaled([[3.0], [float("nan")]])
        array([[3.],
               [2.]])
        """
        encoders, values = self._parse_table(X)
        blocks = self._encode_columns(encoders, values)
        for encoder, block, column in zip(encoders, blocks, values.T, strict=True):
            if isinstance(encoder, NumericEncoder):
                block[:, 0] = np.where(np.isnan(column), encoder.decode(block[:, 0]), column)
        return np.hstack(blocks)

    def get_feature_names_out(self, input_features: ArrayLike | None = None) -> np.ndarray:
        """Return the name of each feature: its column's, or ``column=category``.

        Parameters
        ----------
        input_features : array-like of str, optional
            Ignored; present for scikit-learn's API.

        Returns
        -------
        names : ndarray of str of shape (n_features_out,)
            In the order of the output of `transform`.

        Examples
        --------
        >>> TablePreprocessor().fit([["a"], ["b"], ["a"], ["b"]]).get_feature_names_out().tolist()
        ['x0=b']
        """
        check_is_fitted(self)
        encoders = map(load_encoder, self.encodings_)
        return np.array([name for each in encoders for name in each.get_feature_names()], object)

    def find_empty_rows(self, X: pd.DataFrame | ArrayLike) -> np.ndarray:
        """Find the rows with no value in any used column, whose features are wholly imputed.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            As in `transform`.

        Returns
        -------
        is_empty : ndarray of bool of shape (n_samples,)
            True for the empty rows.

        Examples
        --------
        >>> TablePreprocessor().fit([[1.5], [2.5]]).find_empty_rows([[3.0], [float("nan")]])
        array([False,  True])
        """
        return np.isnan(self._parse_table(X)[1]).all(axis=1)

    def describe_rows(
        self, X: pd.DataFrame | ArrayLike, contributions: ArrayLike, is_outlier: ArrayLike = True
    ) -> list[str]:
        """Describe the columns that contribute most to each row, in the table's own units.

        Parameters
        ----------
        X : DataFrame or array-like of shape (n_samples, n_columns)
            As in `transform`.
        contributions : array-like of shape (n_samples, n_features_out)
            The importance of each feature in each row, as `OutlierDetector.explain` gives it.
        is_outlier : array-like of bool of shape (n_samples,), default=True
            If a row's values are each in their usual range, an outlier is described by their
            combination, and any other row as "nothing unusual".

        Returns
        -------
        descriptions : list of str
            "Usually" is the range of the central 90% of the training values.

        Examples
        --------
        >>> import pandas as pd
        >>> preprocessor = TablePreprocessor().fit(pd.DataFrame({"fare": [7.0, 30.5, 90.0]}))
        >>> preprocessor.describe_rows(pd.DataFrame({"fare": [512]}), [[1.0]])
        ['fare 512, usually 7 to 90']
        """
        encoders, values = self._parse_table(X)
        widths = [len(encoder.get_feature_names()) for encoder in encoders]
        weights = np.asarray(contributions, float)
        if weights.shape != (expected := (len(values), sum(widths))):
            raise ValueError(f"contributions has shape {weights.shape}; expected {expected}.")
        weights = np.add.reduceat(weights, np.cumsum([0, *widths[:-1]]), axis=1)
        # An imputed value is not in the table, so it cannot be quoted.
        weights[np.isnan(values)] = 0
        descriptions = []
        flags = np.broadcast_to(is_outlier, len(values))
        for row_values, row_weights, flag in zip(values, weights, flags, strict=True):
            order = np.argsort(-row_weights, kind="stable")[:_MAX_DESCRIBED_COLUMNS]
            order = order[row_weights[order] > 0]
            parts = [encoders[k].describe_value(row_values[k]) for k in order]
            is_major = row_weights[order] >= _MIN_RELATIVE_CONTRIBUTION * row_weights.max()
            unusual = [", ".join(part) for part in itertools.compress(parts, is_major) if part[1]]
            if not unusual and flag and parts:
                prefix = "an unusual combination: " if len(parts) > 1 else "an unusual value: "
                unusual = [prefix + ", ".join(text for text, _ in parts)]
            descriptions.append("; ".join(unusual) or "nothing unusual")
        return descriptions

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags
