"""How one fitted column becomes features. Each encoder's fields can be stored as JSON."""

import re
import unicodedata
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from thesis_ml.preprocessing._dates import convert_to_seconds, infer_dayfirst, parse_dates

# In standard deviations: the largest step between adjacent values of a rating or a count.
_MAX_DISCRETE_STEP = 0.5
OTHER_CATEGORY = "(other)"
# Unlike None and Unknown, these name no category. NA is kept among two-letter codes.
NULL_CATEGORIES = ("na", "n/a", "#n/a", "nan", "null", "?")
_MIN_SKEWNESS_FOR_LOG, _WINSORIZED_FRACTION = 2.0, 0.01
_MIN_ROWS_PER_DISCRETE_VALUE = 4
_USUAL_QUANTILES = (0.05, 0.95)
_MISSING_MARKER = re.compile(r"(?i)[-–—?.]*|n/?a|nan|nat|null|none|unknown|missing|#n/a")
_CLOCK_TIME = re.compile(r"^(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?$")


def factorize_texts(column: pd.Series) -> tuple[np.ndarray, pd.Series]:
    """Return the distinct values as normalized text, and each row's index in them; -1 if blank."""

    def format_value(value: object) -> str:
        text = repr(float(value)).removesuffix(".0") if isinstance(value, float) else str(value)
        return unicodedata.normalize("NFC", " ".join(text.split()))

    try:
        codes, uniques = pd.factorize(column)
    except TypeError:
        codes, uniques = pd.factorize(column.map(str, na_action="ignore"))
    texts = pd.Series(list(map(format_value, uniques)), dtype="str")
    return np.where(np.append(texts == "", True)[codes], -1, codes), texts


def is_missing_marker(text: str) -> bool:
    """Return whether `text`, among numbers or dates, means that the value is unknown."""
    return bool(_MISSING_MARKER.fullmatch(text))


def parse_texts(texts: pd.Series, unit: str, dayfirst: bool | None = None) -> np.ndarray:
    """Return `texts` as floats of the `unit` "number", "date" or "duration"; NaN where invalid."""
    if unit == "date":
        return parse_dates(texts, dayfirst)
    if unit == "duration":
        fields = texts.str.extract(_CLOCK_TIME).astype(float).fillna({2: 0.0})
        return fields.to_numpy() @ [3600.0, 60.0, 1.0]
    return pd.to_numeric(texts, errors="coerce").to_numpy(float)


def get_typed_values(column: pd.Series) -> tuple[np.ndarray, str] | None:
    """Return the finite values or NaN, and their unit, if the dtype is numeric or temporal."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if pd.api.types.is_datetime64_any_dtype(column):
        return convert_to_seconds(column), "date"
    if pd.api.types.is_timedelta64_dtype(column):
        return column.dt.total_seconds().to_numpy(), "duration"
    if not pd.api.types.is_any_real_numeric_dtype(column):
        return None
    values = column.to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan), "number"


def _winsorize(values: np.ndarray) -> np.ndarray:
    """Clip both tails, so that a typing error does not set the scale."""
    ordered = np.sort(values)
    count = int(np.ceil(_WINSORIZED_FRACTION * len(values))) if len(values) >= 20 else 0
    clipped = ordered.clip(ordered[count], ordered[-1 - count])
    return clipped if clipped[0] < clipped[-1] else ordered


@dataclass
class NumericEncoder:
    """A number, date or duration as one standardized feature."""

    name: str
    unit: str
    dayfirst: bool | None = None
    missing_words: list[str] = field(default_factory=list)
    usual_range: list[float] = field(default_factory=list)
    log_shift: float | None = None
    minimum: float = 0.0
    center: float = 0.0
    spread: float = 1.0
    is_binary: bool = False
    weight: float = 1.0

    def fit(self, values: np.ndarray, scale: bool) -> str:
        """Learn the scaling from the finite `values`, and return its description."""
        self.usual_range = np.quantile(values, _USUAL_QUANTILES, method="nearest").tolist()
        if not scale and self.unit == "number":
            return "as it is"
        treatment = [] if self.unit == "number" else [self.unit]
        self.minimum, is_binary = float(values.min()), len(np.unique(values)) == 2
        is_eligible = self.unit != "date" and self.minimum >= 0 and not is_binary
        if is_eligible and stats.skew(_winsorize(values / values.max())) > _MIN_SKEWNESS_FOR_LOG:
            self.log_shift = 0.0 if self.minimum else float(np.quantile(values[values > 0], 0.1))
            treatment.append("logarithm")
        clipped = _winsorize(self.encode(values)[:, 0])
        magnitude = np.abs(clipped).max()
        self.center, self.spread = (
            float(clipped.mean()),
            float((clipped / magnitude).std() * magnitude),
        )
        steps = np.diff(np.unique(clipped))
        is_discrete = len(steps) * _MIN_ROWS_PER_DISCRETE_VALUE < len(values)
        if is_binary and is_discrete:
            self.is_binary, self.spread = True, float(steps[0])
            return ", ".join([*treatment, "2 categories"])
        if is_discrete and np.median(steps) > _MAX_DISCRETE_STEP * self.spread:
            self.spread = float(np.median(steps)) / _MAX_DISCRETE_STEP
            return ", ".join([*treatment, "scaled as ordered categories"])
        return ", ".join([*treatment, "scaled"])

    def get_feature_names(self) -> list[str]:
        return [self.name]

    def parse(self, column: pd.Series) -> np.ndarray:
        """Return the column as floats, with NaN for missing values."""
        if pd.api.types.is_bool_dtype(column):
            column = column.astype("Float64")
        if (typed := get_typed_values(column)) and typed[1] == self.unit:
            return typed[0]
        codes, texts = factorize_texts(column)
        dayfirst = infer_dayfirst(self.name, texts, self.dayfirst) if self.unit == "date" else None
        values = parse_texts(texts, self.unit, dayfirst)
        for text in texts[np.isnan(values)]:
            if not (text in self.missing_words or is_missing_marker(text)):
                raise ValueError(f"Column {self.name!r} has {text!r}, which is not a {self.unit}.")
        return np.append(np.where(np.isfinite(values), values, np.nan), np.nan)[codes]

    def encode(self, values: np.ndarray) -> np.ndarray:
        if self.log_shift is not None:
            # Below the training minimum the logarithm is reflected, so that it stays defined.
            floor = self.minimum + self.log_shift
            deficit = np.maximum(self.minimum - values, 0) / floor
            values = np.log(np.maximum(values + self.log_shift, floor)) - np.log1p(deficit)
        return ((values - self.center) / self.spread * self.weight)[:, None]

    def decode(self, features: np.ndarray) -> np.ndarray:
        """Invert `encode`, within the training range."""
        values = features / self.weight * self.spread + self.center
        return values if self.log_shift is None else np.exp(values) - self.log_shift

    def round_imputed(self, features: np.ndarray) -> np.ndarray:
        if not self.is_binary:
            return features
        lowest = self.encode(np.array([self.minimum]))
        return lowest + self.weight * (features > lowest + self.weight / 2)

    def format_value(self, value: float) -> str:
        if self.unit == "date":
            return str(pd.Timestamp(round(value), unit="s")).removesuffix(" 00:00:00")
        if self.unit == "duration":
            return f"{value // 3600:.0f}:{value % 3600 // 60:02.0f}:{value % 60:02.0f}"
        return np.format_float_positional(
            value, max(4, len(f"{abs(value):.0f}")), fractional=False, trim="-"
        )

    def describe_value(self, value: float) -> tuple[str, str]:
        """Return the name and value, and the usual range if the value lies outside it."""
        text = f"{self.name} {self.format_value(value)}"
        if self.usual_range[0] <= value <= self.usual_range[1]:
            return text, ""
        return text, "usually " + " to ".join(
            dict.fromkeys(map(self.format_value, self.usual_range))
        )


@dataclass
class CategoryEncoder:
    """Categories as weighted indicators: one for two categories, and otherwise one for each."""

    name: str
    categories: list[str]
    frequencies: list[float]
    weight: float = 1.0
    """The distance between two categories."""

    def get_feature_names(self) -> list[str]:
        return [f"{self.name}={each}" for each in self.categories[len(self.categories) == 2 :]]

    def parse(self, column: pd.Series) -> np.ndarray:
        """Return each row's category index: NaN if missing, and -1 for an unseen category."""
        codes, texts = factorize_texts(column)
        indices: dict = {name.casefold(): index for index, name in enumerate(self.categories)}
        unseen = indices.get(OTHER_CATEGORY, -1)
        indices = dict.fromkeys(NULL_CATEGORIES, np.nan) | indices
        return np.array([*(indices.get(text.casefold(), unseen) for text in texts), np.nan])[codes]

    def encode(self, indices: np.ndarray) -> np.ndarray:
        if len(self.categories) == 2:
            # An unseen category lies halfway between the two.
            return self.weight * np.where(indices < 0, 0.5, indices)[:, None]
        indicators = (indices[:, None] == np.arange(len(self.categories))).astype(float)
        indicators[np.isnan(indices)] = np.nan
        return indicators * (self.weight / 2**0.5)

    def round_imputed(self, features: np.ndarray) -> np.ndarray:
        """Replace imputed indicators by those of the most likely category."""
        is_binary = len(self.categories) == 2
        indices = features[:, 0] > self.weight / 2 if is_binary else features.argmax(axis=1)
        return self.encode(indices.astype(float))

    def describe_value(self, value: float) -> tuple[str, str]:
        """Return the name and category, and its frequency if it is rare."""
        if value < 0:
            return f"{self.name} of a new kind", "not seen in training"
        text, frequency = f"{self.name} {self.categories[int(value)]}", self.frequencies[int(value)]
        is_rare = frequency < min(_USUAL_QUANTILES[0], 0.5 / len(self.categories))
        return text, f"in only {100 * frequency:.2g}% of rows" if is_rare else ""


type Encoder = NumericEncoder | CategoryEncoder


def load_encoder(fields: dict[str, Any]) -> Encoder:
    """Return the encoder whose ``dataclasses.asdict`` is `fields`."""
    return CategoryEncoder(**fields) if "categories" in fields else NumericEncoder(**fields)
