"""Convert each column of cells to numbers, booleans or text."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from thesis_ml.io._tables.cells import Cell, CellKind, classify_cell, format_cell
from thesis_ml.io._tables.numbers import NumberFormat, is_missing_marker, is_number

_SAMPLE_SIZE = 200


def make_text_column(texts: Iterable[str]) -> pd.Series:
    """Return stripped `texts` in composed Unicode form, with blanks as missing values."""
    values = list(texts)
    if not "".join(values).isascii():
        values = [unicodedata.normalize("NFC", text) for text in values]
    return pd.Series([text or None for text in values] if "" in values else values, dtype="str")


class Column:
    """A column's cells, and the format of those that are text."""

    def __init__(self, cells: Sequence[Cell]) -> None:
        self.cells = cells
        self.types = set(map(type, cells))
        texts: Any = cells if self.types == {str} else [c for c in cells if isinstance(c, str)]
        self._texts: Sequence[str] = texts
        self.format = NumberFormat(texts, len(cells) - len(texts))
        if bool in self.types:
            self.format.marks = []

    def parse_numbers(self, mark: str) -> np.ndarray:
        """Return the values, as int64 if all are written as integers."""
        values = self.format.parse_values(mark)
        if self._texts is not self.cells:
            parsed = iter(values)
            values = np.array([next(parsed) if isinstance(c, str) else c for c in self.cells])
        is_integral = np.all(np.abs(values) < 2**53) and np.all(values == np.rint(values))
        return (
            values.astype(np.int64)
            if is_integral and self.format.is_written_as_integers(mark)
            else values
        )

    def parse_non_numeric(self) -> pd.Series:
        """Return booleans if the workbook stores all filled cells as such, and otherwise text."""
        if self.types <= {bool, str} and not any(self._texts):
            booleans = [None if cell == "" else cell for cell in self.cells]
            return pd.Series(booleans, dtype="boolean" if self._texts else bool)
        is_all_text = self._texts is self.cells
        return make_text_column(self._texts if is_all_text else map(format_cell, self.cells))

    def explain_text(self, row_numbers: Sequence[int]) -> str:
        """Return why a column of mostly numbers stays text, or "" for words and identifiers."""
        sample = map(format_cell, self.cells[:: len(self.cells) // _SAMPLE_SIZE + 1])
        kinds = Counter(map(classify_cell, sample))
        known_count = kinds.total() - kinds[CellKind.MISSING]
        if self.format.is_identifier or not 0 < known_count <= 2 * kinds[CellKind.NUMBER]:
            return ""
        for number, text in zip(row_numbers, map(format_cell, self.cells), strict=True):
            if not (is_number(text) or is_missing_marker(text)):
                return f"row {number} has {text[:60]!r}, which is not a number"
        if self.format.missing_words:
            return f"{self.format.missing_words[0]!r} may be a category"
        return "it mixes " + ("units" if self.format.has_mixed_units else "decimal marks")


def infer_decimal_mark(formats: Mapping[str, NumberFormat], separator: str | None) -> str:
    """Return the mark for the columns that either mark fits, judged from the other columns."""
    certain_marks = {each.marks[0] for each in formats.values() if len(each.marks) == 1}
    # Between commas, "1,2" may be a list, which is too weak a reason to read 1.125 as 1125.
    is_weak = certain_marks == {","} and separator == ","
    if len(certain_marks) == 1 and not is_weak:
        return certain_marks.pop()
    for name, number_format in formats.items():
        value = number_format.find_ambiguous_value()
        if value and ("," in value or separator == ";" or "," in certain_marks):
            raise ValueError(
                f"In column {name!r}, {value} could have a decimal mark or a thousands mark. "
                "Pass decimal='.' or decimal=','."
            )
    if not is_weak:
        return "."
    values = {name: f.find_list_like_value() for name, f in formats.items() if f.marks == [","]}
    if all(values.values()):
        name, value = next(iter(values.items()))
        raise ValueError(
            f"In column {name!r}, {value} could be a list or a number. Pass decimal='.' to keep "
            "it as text, or decimal=','."
        )
    return ","


def convert_columns(
    cells: Mapping[str, Sequence[Cell]],
    row_numbers: Sequence[int],
    separator: str | None,
    decimal: str | None,
    notes: list[str],
) -> dict[str, np.ndarray | pd.Series]:
    """Return the values of each column, and append what was assumed to `notes`."""
    columns = {name: Column(values) for name, values in cells.items()}
    formats = {name: column.format for name, column in columns.items()}
    file_mark = decimal or infer_decimal_mark(formats, separator)
    has_lists = file_mark == "." and (decimal is not None or separator == ",")
    converted: dict[str, np.ndarray | pd.Series] = {}
    for name, column in columns.items():
        marks = column.format.marks
        if marks == [","] and has_lists:
            converted[name] = column.parse_non_numeric()
            notes.append(f"Kept {name!r} as text, because the file's decimal mark is a point.")
        elif marks:
            converted[name] = column.parse_numbers(file_mark if file_mark in marks else marks[0])
            notes += [
                f"Read {name!r} as numbers without the {s} sign." for s in column.format.signs
            ]
            if words := sorted(set(column.format.missing_words)):
                notes.append(f"Read {', '.join(map(repr, words))} in {name!r} as missing.")
        else:
            converted[name] = column.parse_non_numeric()
            if reason := column.explain_text(row_numbers):
                notes.append(f"Kept {name!r} as text, because {reason}.")
    return converted
