"""Summary statistics and significance tests for repeated runs."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from thesis_ml._core.random import Seed, make_rng
from thesis_ml._core.validation import check_real, format_unknown_name
from thesis_ml.handbook.notebooks.literals import format_literal

_NON_RESULT_COLUMNS = ("seed", "run_seconds")
_RESAMPLE_COUNT = 9999
_MAX_BATCH_ELEMENTS = 5_000_000


def summarize(
    frame: pd.DataFrame,
    by: str | Sequence[str],
    values: str | Sequence[str] | None = None,
    *,
    baseline: Any = None,
    confidence: float = 0.95,
    rng: Seed = 0,
) -> pd.DataFrame:
    """Compute the mean, standard deviation, bootstrap interval and t-test of each group of rows.

    Parameters
    ----------
    frame : DataFrame
        A table such as `load_sweep` returns, whose rows are treated as independent runs. A row
        whose ``status`` is not "ok", or whose value is missing, counts only in ``missing``.
    by : str or sequence of str
        The columns to group by. The last one is the factor to compare, such as the method.
    values : str or sequence of str, optional
        The columns to summarize. By default, every recorded numeric column.
    baseline : object, optional
        The value of the last `by` column against which the other values are tested, within the
        groups that agree on the other columns. By default, the first value in `frame`.
    confidence : float, default=0.95
        The confidence level of the percentile bootstrap interval of the mean, in (0, 1).
    rng : int or Generator, default=0
        The seed of the bootstrap.

    Returns
    -------
    DataFrame
        One row per group and value column: the `by` columns, ``value``, ``count``, ``missing``,
        ``mean``, ``std`` (with ``ddof=1``), ``ci_low``, ``ci_high``, and ``t`` and ``p`` of
        Welch's two-sided t-test. A `by` column with one of these names gets the prefix ``by_``.

    See Also
    --------
    scipy.stats.bootstrap : Computes the confidence interval.
    scipy.stats.ttest_ind : Computes the test. The p-values have no multiple-comparison correction.

    Examples
    --------
    >>> runs = pd.DataFrame({"method": list("aaabbb"), "loss": [1, 2, 3, 5, 6, 7]})
    >>> summarize(runs, "method")[["method", "count", "mean", "std", "p"]].round(3)
      method  count  mean  std      p
    0      a      3   2.0  1.0    NaN
    1      b      3   6.0  1.0  0.008
    """
    group_columns = [by] if isinstance(by, str) else list(by)
    value_columns = _select_value_columns(frame, group_columns, values)
    check_real("confidence", confidence, 0, 1, closed="neither")
    frame = frame.reset_index(drop=True)
    is_successful = frame["status"] == "ok" if "status" in frame else pd.Series(True, frame.index)
    observations = frame[value_columns].astype(float).where(is_successful, axis=0)
    labels = [frame[column].map(_make_hashable) for column in group_columns]
    codes = [pd.factorize(column, use_na_sentinel=False)[0] for column in labels]
    baseline_indices = np.flatnonzero(labels[-1].isin([_make_hashable(baseline)]))
    if baseline is not None and not len(baseline_indices):
        choices = map(str, labels[-1].unique())
        raise ValueError(format_unknown_name("baseline", str(baseline), choices))
    baseline_code = 0 if baseline is None else codes[-1][baseline_indices[0]]

    groups = dict(iter(observations.groupby(codes)))
    generator, rows = make_rng(rng), []
    for column in value_columns:
        for group_codes, group in groups.items():
            sample = group[column].dropna().to_numpy()
            baseline_group = groups.get((*group_codes[:-1], baseline_code), group)
            baseline_sample = baseline_group[column].dropna().to_numpy()
            if baseline_group is group:
                baseline_sample = sample[:0]
            row = {"value": column, "count": len(sample), "missing": len(group) - len(sample)}
            row |= _compute_statistics(sample, baseline_sample, confidence, generator)
            group_labels = {
                f"by_{name}" if name in row else name: column_labels[group.index[0]]
                for name, column_labels in zip(group_columns, labels, strict=True)
            }
            rows.append(group_labels | row)
    return pd.DataFrame(rows)


def _make_hashable(value: Any) -> Any:
    return value if pd.api.types.is_hashable(value) else format_literal(value)


def _select_value_columns(
    frame: pd.DataFrame, group_columns: list[str], values: str | Sequence[str] | None
) -> list[str]:
    numeric_columns = list(frame.select_dtypes(["number", "bool"]).columns)
    # A boolean column has dtype object if a failed run left a missing value in it.
    numeric_columns += [
        name for name in frame.columns if pd.api.types.infer_dtype(frame[name]) == "boolean"
    ]
    if values is None:
        values = [
            name
            for name in frame.attrs.get("recorded", frame.columns)
            if name in numeric_columns and name not in (*group_columns, *_NON_RESULT_COLUMNS)
        ]
    value_columns = [values] if isinstance(values, str) else list(values)
    for name in [*group_columns, *value_columns]:
        if name not in frame:
            raise ValueError(format_unknown_name("column", str(name), map(str, frame.columns)))
    if not len(frame):
        raise ValueError(f"frame must have at least one row; got shape {frame.shape}.")
    if not group_columns:
        raise ValueError(f"by must name at least one column; got {group_columns!r}.")
    if not value_columns or not set(value_columns) <= set(numeric_columns):
        raise ValueError(f"values must name one or more numeric columns; got {value_columns!r}.")
    return value_columns


def _compute_statistics(
    sample: np.ndarray, baseline_sample: np.ndarray, confidence: float, rng: np.random.Generator
) -> dict[str, float]:
    result = dict.fromkeys(["mean", "std", "ci_low", "ci_high", "t", "p"], np.nan)
    with warnings.catch_warnings():
        # SciPy warns about every constant sample, and those are common.
        warnings.simplefilter("ignore", RuntimeWarning)
        if len(sample):
            result["mean"] = sample.mean()
        if len(sample) > 1:
            # Values such as 1e-200 or 1e200 are rescaled, or their squares underflow or overflow.
            scale = np.abs(sample).max() or 1.0
            result["std"] = (sample / scale).std(ddof=1) * scale
            result["ci_low"], result["ci_high"] = stats.bootstrap(
                (sample,),
                np.mean,
                n_resamples=_RESAMPLE_COUNT,
                batch=max(_MAX_BATCH_ELEMENTS // len(sample), 1),
                confidence_level=confidence,
                method="percentile",
                rng=rng,
            ).confidence_interval
        if min(len(sample), len(baseline_sample)) > 1:
            scale = np.abs(np.concatenate([sample, baseline_sample])).max() or 1.0
            result["t"], result["p"] = stats.ttest_ind(
                sample / scale, baseline_sample / scale, equal_var=False
            )
    return result
