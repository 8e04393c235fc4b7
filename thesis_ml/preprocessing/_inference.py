"""Decide from a column's values what it holds, and whether it describes the rows."""

import re

import numpy as np
import pandas as pd
from scipy import stats

from thesis_ml.preprocessing._dates import infer_dayfirst, is_compact_date, is_date
from thesis_ml.preprocessing._encoders import (
    NULL_CATEGORIES,
    OTHER_CATEGORY,
    CategoryEncoder,
    Encoder,
    NumericEncoder,
    factorize_texts,
    get_typed_values,
    is_missing_marker,
    parse_texts,
)

# A name counts only together with the values: "ID" is also an inner diameter.
_IDENTIFIER_NAME = re.compile(r"(?i:(^|[\W_])(id|key))$|[a-z]I[Dd]$")
_POSTCODE_NAME = re.compile(r"(?i)(^|[\W_])(zip|(zip|post|postal)[ _]?code|plz)$")
_RESULT_NAME = re.compile(r"(new )*(cluster|outlier|outlier score|outlier reason)")
_MIN_ROWS_FOR_COUNTER, _MIN_ROWS_FOR_UNIFORMITY = 10, 30
_MIN_PARSED_FRACTION = 0.8
_MAX_UNPOOLED_CATEGORIES, _MIN_CATEGORY_FREQUENCY, _MAX_CATEGORIES = 12, 0.01, 50
_TYPE_SAMPLE_SIZE = 200


class UnusedColumnError(Exception):
    """The column is left out; the message says why."""


def _is_identifier(name: str, values: np.ndarray) -> bool:
    """Return whether the finite `values`, in row order, label the rows rather than measure them."""
    if values.min() < 0 or (values % 1).any():
        return False
    distinct = np.unique(values)
    digit_counts = {len(f"{value:.0f}") for value in distinct[[0, -1]]}
    if _POSTCODE_NAME.search(name) and min(digit_counts) >= 3:
        return True
    if _IDENTIFIER_NAME.search(name):
        return len(distinct) == len(values) or len(distinct) > _MAX_UNPOOLED_CATEGORIES
    if len(distinct) < len(values) or len(values) < _MIN_ROWS_FOR_COUNTER:
        return False
    if np.mean(np.diff(distinct) == 1) > 0.8:
        return True
    # Serial numbers increase down the table, and random ones have a fixed, large number of digits.
    # Unlike measurements, both are spread evenly over their range.
    is_serial = (np.diff(values) > 0).all() and np.median(np.diff(values)) < 10
    is_random = len(digit_counts) == 1 and min(digit_counts) >= 7
    uniform = stats.uniform(distinct[0], np.ptp(distinct))
    return bool(
        (is_serial or is_random)
        and len(values) >= _MIN_ROWS_FOR_UNIFORMITY
        and stats.ks_1samp(distinct, uniform.cdf).pvalue > 0.01
    )


def _infer_text_encoder(
    name: str, column: pd.Series, dayfirst: bool | None
) -> NumericEncoder | None:
    """Return an unfitted encoder if nearly all of the text is numbers, dates or durations."""
    codes, texts = factorize_texts(column)
    sample = texts.iloc[codes[codes >= 0][:: len(codes) // _TYPE_SAMPLE_SIZE + 1]]
    sample = sample[~sample.map(is_missing_marker).astype(bool)]
    if sample.empty or sample.str.match(r"0\d+(\.\d+)?$|\d{16}|\+\d{8}").any():
        return None
    if sample.map(is_date).mean() >= _MIN_PARSED_FRACTION:
        encoder = NumericEncoder(name, "date", infer_dayfirst(name, texts, dayfirst))
    else:
        fractions = {u: np.isfinite(parse_texts(sample, u)).mean() for u in ("number", "duration")}
        unit = max(fractions, key=fractions.__getitem__)
        if fractions[unit] < _MIN_PARSED_FRACTION:
            return None
        encoder = NumericEncoder(name, unit)
    is_invalid = np.isnan(parse_texts(texts, encoder.unit, encoder.dayfirst))
    encoder.missing_words = [text for text in texts[is_invalid] if not is_missing_marker(text)]
    return encoder


def _fit_categories(name: str, column: pd.Series, is_requested: bool) -> tuple[Encoder, str]:
    codes, texts = factorize_texts(column)
    spellings = pd.DataFrame(
        {"text": texts, "count": np.bincount(codes + 1, minlength=len(texts) + 1)[1:]}
    )
    spellings = spellings[spellings["count"] > 0].sort_values(
        ["count", "text"], ascending=[False, True]
    )
    # Spellings that differ only in letter case are one category, named by the most frequent.
    groups = spellings.groupby(spellings["text"].str.casefold())
    counts = groups.agg({"text": "first", "count": "sum"}).set_index("text")["count"]
    is_null = counts.index.str.casefold().isin(NULL_CATEGORIES)
    if counts.index[~is_null].str.fullmatch("[A-Z]{2}").all():
        is_null &= counts.index != "NA"
    counts = counts[~is_null]
    total = counts.sum()
    if len(counts) < 2:
        raise UnusedColumnError("fewer than two values")
    is_prose = spellings["text"].str.count(" ").mean() >= 3
    if not is_requested and 2 * (counts == 1).sum() > total > 2:
        raise UnusedColumnError("free text" if is_prose else "an identifier")
    kept = counts
    if len(counts) > _MAX_UNPOOLED_CATEGORIES:
        is_frequent = counts >= max(2, _MIN_CATEGORY_FREQUENCY * total)
        kept = counts[is_frequent & counts.index.isin(counts.nlargest(_MAX_CATEGORIES).index)]
        if kept.empty or (2 * kept.sum() < total and not is_requested):
            raise UnusedColumnError("free text" if is_prose else f"{len(counts)} rare categories")
    treatment = f"{len(kept)} categories"
    if len(kept) < len(counts):
        treatment += f", and {len(counts) - len(kept)} rare ones pooled"
        kept = pd.concat([kept, pd.Series({OTHER_CATEGORY: total - kept.sum()})])
    return CategoryEncoder(name, kept.index.tolist(), (kept / total).tolist()), treatment


def fit_encoder(
    name: str, column: pd.Series, is_requested: bool, scale: bool, dayfirst: bool | None
) -> tuple[Encoder, str]:
    """Return the column's encoder and its description, or raise `UnusedColumnError`.

    A column that `is_requested` is used whenever it has two values.
    """
    if not is_requested and _RESULT_NAME.fullmatch(name):
        raise UnusedColumnError("an earlier result")
    if typed := get_typed_values(column):
        is_date_number = typed[1] == "number" and is_compact_date(typed[0][~np.isnan(typed[0])])
        numeric: NumericEncoder | None = NumericEncoder(
            name, "date" if is_date_number else typed[1], dayfirst
        )
    elif (
        isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.dtype.kind in "iuf"
    ):
        numeric = None
    else:
        numeric = _infer_text_encoder(name, column, dayfirst)

    encoder, treatment = (numeric, "") if numeric else _fit_categories(name, column, is_requested)
    values = encoder.parse(column)
    values = values[~np.isnan(values)]
    if not len(values) or values.min() == values.max():
        raise UnusedColumnError("fewer than two values")
    if not is_requested and 2 * len(values) < len(column):
        raise UnusedColumnError("mostly missing")
    if numeric is None:
        return encoder, treatment
    if numeric.unit == "number" and not is_requested and _is_identifier(name, values):
        raise UnusedColumnError("an identifier")
    treatment = numeric.fit(values, scale)
    if numeric.missing_words:
        treatment += f"; text such as {numeric.missing_words[0]!r} counts as missing"
    return numeric, treatment
