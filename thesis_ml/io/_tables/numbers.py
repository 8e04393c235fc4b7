"""Parse numbers in the formats that people and spreadsheets write.

A column is joined into one string, with a line break on each side of every cell, so that each
regular expression runs once per column and not once per cell.
"""

import re
from collections.abc import Sequence

import numpy as np

# Larger integers are identifiers: float64 and spreadsheets keep only 15 digits.
MAX_INTEGER_DIGITS = 15

_UNIT_SIGNS = "%$€£¥₹"
_NORMALIZATION = str.maketrans("−\u00a0\u2009\u202f．，", "-   .,", _UNIT_SIGNS)
_GROUP_MARKS = {".": ", '’", ",": ". '’"}
_MISSING_WORDS = "none|missing|unknown"
_MISSING = rf"[-–—?.]*|n[./]?a\.?|<na>|\\n|nan|null|#[a-z/0]+[!?]|#n/a|#nv|{_MISSING_WORDS}"
_MISSING_CELL = re.compile(_MISSING, re.IGNORECASE)
_MISSING_LINE = re.compile(rf"\n(?!-?\d)(?:{_MISSING})(?=\n)", re.IGNORECASE)
_MISSING_WORD_LINE = re.compile(rf"\n({_MISSING_WORDS})(?=\n)", re.IGNORECASE)
# Accountants write −3 as (3) or 3-.
_ACCOUNTING_LINE = re.compile(r"\n(?:\(([\d., ]+)\)|([\d., ]+)-)(?=\n)")
# Digits are grouped in thousands or, with a decimal point, in lakhs (1,23,456).
_DIGIT_GROUPS = {".": r"(?:,\d\d)+,\d{3}|(?:[, '’]\d{3})+", ",": r"(?:[. '’]\d{3})+"}
_NUMBERS = {
    mark: rf"[+-]?(?:(?:\d++|[1-9]\d{{0,2}}(?:{groups}))(?:[{mark}]\d*+)?|[{mark}]\d++)"
    r"(?:e[+-]?\d++)?|[+-]?inf(?:inity)?"
    for mark, groups in _DIGIT_GROUPS.items()
}
_NUMBER_CELL = re.compile("|".join(_NUMBERS.values()), re.IGNORECASE)
_INVALID_LINE = {
    mark: re.compile(rf"\n(?!(?:{pattern}|nan)\n|\Z)", re.IGNORECASE)
    for mark, pattern in _NUMBERS.items()
}
_IDENTIFIER_LINE = re.compile(
    rf"""\n(?: 0\d++(?:\.\d++)?                 # leading zeros
            | -?\d{{{MAX_INTEGER_DIGITS + 1},}}+
            | \+[\d\ ]{{9,}}+                   # a telephone number
            | \d{{2,}}+[eE]\d++ | \d[eE](?:0\d|\d{{3}})\d*+   # hexadecimal, not an exponent
            | (?:(?:1\d\d|2[0-5]\d|\d\d?)\.){{3}}(?:1\d\d|2[0-5]\d)   # an IPv4 address
        )\n""",
    re.VERBOSE,
)


def _normalize_lines(lines: str) -> str:
    """Remove unit signs, and rewrite typographic and accounting notation."""
    if not lines.isascii() or "%" in lines or "$" in lines:
        lines = lines.translate(_NORMALIZATION).replace(" \n", "\n").replace("\n ", "\n")
    if "(" in lines or "-\n" in lines:
        lines = _ACCOUNTING_LINE.sub(r"\n-\1\2", lines)
    return lines


def is_missing_marker(text: str) -> bool:
    """Return whether `text` is blank, or a usual way to write that a number is unknown."""
    return bool(_MISSING_CELL.fullmatch(text))


def is_number(text: str) -> bool:
    """Return whether `text` is a number with either decimal mark."""
    return text.isdecimal() or bool(
        _NUMBER_CELL.fullmatch(text)
        or _NUMBER_CELL.fullmatch(_normalize_lines(f"\n{text}\n")[1:-1])
    )


class NumberFormat:
    """The decimal `marks` under which all of `texts` are numbers or missing; none if it is text.

    `typed_count` is the number of cells in the same column that a workbook stores as numbers.
    """

    def __init__(self, texts: Sequence[str], typed_count: int = 0) -> None:
        lines = "\n".join(["", *texts, ""])
        self.missing_words = _MISSING_WORD_LINE.findall(lines)
        self.signs = [sign for sign in _UNIT_SIGNS if sign in lines]
        self.is_identifier = bool(_IDENTIFIER_LINE.search(lines))
        numbers, missing_count = _MISSING_LINE.subn("\nnan", lines)
        number_count = len(texts) - missing_count + typed_count
        # 5% and 0.05 in one column are the same quantity on two scales.
        is_partly_percent = 0 < lines.count("%") < number_count - lines.count("\n0\n")
        self.has_mixed_units = len(self.signs) > 1 or is_partly_percent
        # Markers such as None are categories, unless numbers outnumber them.
        is_categorical = any(texts) and number_count <= len(self.missing_words)
        self._lines = _normalize_lines(numbers)
        is_multiline = lines.count("\n") != len(texts) + 1
        self.marks: list[str] = []
        if not (self.is_identifier or self.has_mixed_units or is_categorical or is_multiline):
            self.marks = [mark for mark in ".," if not _INVALID_LINE[mark].search(self._lines)]

    def find_ambiguous_value(self) -> str | None:
        """Return a value such as 1,234 that the two decimal marks read differently, if both fit."""
        match = len(self.marks) == 2 and re.search(r"\n([^\n.,]*+[.,].*)", self._lines)
        return match[1] if match else None

    def find_list_like_value(self) -> str | None:
        """Return a value if all with commas are ascending pairs such as 2,5: they may be lists."""
        pairs = re.findall(r"\n([^\n,]*+),(.*)", self._lines)
        is_list_like = not self.signs and all(
            left.isdecimal() and len(left) == len(right) and "0" < left < right
            for left, right in pairs
        )
        return ",".join(pairs[0]) if pairs and is_list_like else None

    def is_written_as_integers(self, mark: str) -> bool:
        return not any(character in self._lines for character in (mark, "e", "E"))

    def parse_values(self, mark: str) -> np.ndarray:
        """Return the values as floats, with NaN for the missing ones."""
        translation = str.maketrans(mark, ".", _GROUP_MARKS[mark])
        return np.fromiter(map(float, self._lines.translate(translation).split()), float)
