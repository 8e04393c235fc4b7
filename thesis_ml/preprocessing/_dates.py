"""Parse dates in their usual spellings, without guessing the order of day and month."""

import re

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

_MONTH_NAME = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
# With dots and a short year, both other fields must be padded: 1.2.10 is a version.
_YEAR_LAST = re.compile(
    r"^(?!\d\.\d\d?\.\d\d\b|\d\d\.\d\.\d\d\b)(\d\d?)([./-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?=$|[ ,T])"
)
_DATE = re.compile(
    rf"{_YEAR_LAST.pattern}|\d{{4}}[./-]\d\d?[./-]\d\d?(?:$|[ T])|(?:19|20)\d\d-\d\d$"
    rf"|(?:[a-z]+,? )?(?:\d\d?(?:st|nd|rd|th|\.)?[ -]?)?{_MONTH_NAME}[ -]?"
    r"(?:\d\d?(?:st|nd|rd|th)?,? )?(?:\d{4}|(?<=-)\d\d)\b",
    re.IGNORECASE,
)
_EPOCH = pd.Timestamp(0, tz="UTC")


def is_date(text: str) -> bool:
    """Return whether `text` is spelled like a date, with or without a time."""
    return bool(_DATE.match(text))


def is_compact_date(values: np.ndarray) -> bool:
    """Return whether all `values` are integers of the form YYYYMMDD."""
    if not np.all((values >= 1900_01_01) & (values <= 2100_12_31) & (values % 1 == 0)):
        return False
    texts = np.unique(values).astype(int).astype(str)
    return not pd.to_datetime(texts, format="%Y%m%d", errors="coerce").hasnans


def infer_dayfirst(name: str, texts: pd.Series, default: bool | None) -> bool | None:
    """Return whether the day precedes the month in `texts`, or `default` if they do not tell."""
    fields = texts.str.extract(_YEAR_LAST).dropna()
    first, second = fields[0].astype(int), fields[2].astype(int)
    day_first, month_first = texts[fields.index[first > 12]], texts[fields.index[second > 12]]
    if len(day_first) and len(month_first):
        raise ValueError(
            f"Column {name!r} has the day first in {day_first.iloc[0]!r}, but the month first in "
            f"{month_first.iloc[0]!r}."
        )
    if len(day_first) or len(month_first):
        return bool(len(day_first))
    if len(fields) and (fields[1] == ".").all() and default is None:
        return True
    if default is None and (first != second).any():
        raise ValueError(
            f"In column {name!r}, day and month are ambiguous in "
            f"{texts[fields.index[first != second]].iloc[0]!r}. Pass dayfirst=True or False."
        )
    return default


def convert_to_seconds(timestamps: pd.Series) -> np.ndarray:
    """Return the seconds since 1970 in UTC, with NaN for missing values."""
    return (
        (pd.to_datetime(timestamps, utc=True) - _EPOCH.as_unit("s")).dt.total_seconds().to_numpy()
    )


def parse_dates(texts: pd.Series, dayfirst: bool | None) -> np.ndarray:
    """Return the seconds since 1970, with NaN where a text is not a date."""

    def reorder_fields(match: re.Match[str]) -> str:
        day, month = (match[1], match[3]) if dayfirst else (match[3], match[1])
        # The POSIX rule for a two-digit year, which does not depend on today's date.
        century = "" if len(match[4]) == 4 else "19" if int(match[4]) >= 69 else "20"
        return f"{century}{match[4]}-{month:0>2}-{day:0>2}"

    texts = texts.str.replace(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", regex=True)
    texts = texts.where(texts.map(is_date)).str.replace(_YEAR_LAST, reorder_fields, regex=True)
    seconds = np.full(len(texts), np.nan)
    # From fast to general: "mixed" parses each text separately, in Python.
    for strategy in ("ISO8601", "first", "mixed"):
        is_pending = np.isnan(seconds) & texts.notna().to_numpy()
        if is_pending.any():
            pending = texts[is_pending]
            date_format = (
                guess_datetime_format(pending.iloc[0]) if strategy == "first" else strategy
            )
            parsed = pd.to_datetime(
                pending, format=date_format or "mixed", errors="coerce", utc=True
            )
            seconds[is_pending] = convert_to_seconds(parsed)
    return seconds
