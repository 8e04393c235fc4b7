"""Find the totals and footnotes among a table's last rows. In doubt, a row is data."""

import re
from collections.abc import Sequence

import numpy as np

from thesis_ml.io._tables.cells import CellKind, Row, classify_cell, format_cell
from thesis_ml.io._tables.columns import Column
from thesis_ml.io._tables.profile import BodyProfile

_SUM_LABEL = re.compile(
    r"(?i)(.* |sub-?)?(totals?|sum|summe|gesamt\w*|insgesamt|totaal|totale|somme|suma)\b.*"
)
_MEAN_LABEL = re.compile(r"(?i)(mean|average|avg|mittelwert|moyenne)\b.*")
_FOOTNOTE = re.compile(r"(?i)[*†©]|\(?\d+ (rows|records)\b|(sources?|notes?)\b|end of\b|\w+ ?: ")
# A row this far below the previous one is not part of the table, unless it looks like data.
_MIN_DISTANT_GAP = 20
_MAX_FOOTER_ROWS = 200
_MIN_ROWS_FOR_UNLABELED_TOTAL = 5
_ROUNDING_TOLERANCE = 0.005


def _is_sentence(row: Row, profile: BodyProfile) -> bool:
    """Return whether the row's first filled cell is prose, unlike the values in its column."""
    column = next(index for index, cell in enumerate(row.cells) if cell != "")
    text = format_cell(row.cells[column])
    others = [format_cell(other.get_cell(column)) for other in profile.sample if other is not row]
    if _FOOTNOTE.match(text):
        return not any(map(_FOOTNOTE.match, others))
    return len(text.split()) > 1 + max([1, *(len(other.split()) for other in others)])


def _is_footnote(row: Row, profile: BodyProfile, gap: int, has_gaps: bool) -> bool:
    """`gap` counts the blank rows above `row`; `has_gaps` says whether the data has some too."""
    values, words = profile.get_contents(row)
    if profile.is_wide(row):
        return bool(words) and _is_sentence(row, profile)
    if values or gap >= _MIN_DISTANT_GAP:
        return gap >= _MIN_DISTANT_GAP
    first = format_cell(row.cells[0])
    is_phrase = words or " " in first
    if gap and (len(row.cells) < profile.width or (is_phrase and not has_gaps)):
        return True
    has_key = first and 0 not in profile.kinds
    if words and not has_key and (first or profile.usual_count > 2):
        return True
    return bool(first) and _is_sentence(row, profile)


def count_footnotes(rows: Sequence[Row], profile: BodyProfile) -> int:
    """Return how many of the last `rows` are notes."""
    start = len(rows)
    while start > max(1, len(rows) - _MAX_FOOTER_ROWS):
        row = rows[start - 1]
        if profile.is_wide(row) and (profile.get_contents(row).values or not profile.kinds):
            break
        start -= 1
    has_gaps = rows[start - 1].number - rows[0].number >= start
    # The notes begin at the first row that is evidently one, and include all later rows.
    for index in range(start, len(rows)):
        gap = rows[index].number - rows[index - 1].number - 1
        if _is_footnote(rows[index], profile, gap, has_gaps):
            return len(rows) - index
    return 0


def _get_label(row: Row) -> str:
    return format_cell(next(cell for cell in row.cells if cell != ""))


def may_be_total(row: Row) -> bool:
    """Return whether `row` has a total's label, or a blank first cell."""
    label = _get_label(row)
    return row.cells[0] == "" or bool(_SUM_LABEL.fullmatch(label) or _MEAN_LABEL.fullmatch(label))


def _parse_matrix(rows: Sequence[Row], profile: BodyProfile) -> np.ndarray:
    """Return the numeric columns, with NaN for cells that are not numbers."""
    columns = []
    for index, kind in profile.kinds.items():
        cells = [row.get_cell(index) for row in rows]
        column = Column([cell if classify_cell(cell) == CellKind.NUMBER else "" for cell in cells])
        if kind == CellKind.NUMBER and column.format.marks:
            columns.append(column.parse_numbers(column.format.marks[0]))
    return np.array(columns, float).reshape(-1, len(rows)).T


def _is_aggregate(values: np.ndarray, parts: np.ndarray, label: str) -> bool:
    """Return whether `values` are the sums or means of the rows of `parts`, as `label` says."""
    if len(parts) < (2 if label else _MIN_ROWS_FOR_UNLABELED_TOTAL):
        return False
    is_given = ~np.isnan(values)
    with np.errstate(all="ignore"):
        sums = np.nansum(parts, axis=0)
        means = sums / np.sum(~np.isnan(parts), axis=0)
    is_sum = np.isclose(values, sums, _ROUNDING_TOLERANCE if label else 1e-9, 0)
    is_mean = np.isclose(values, means, _ROUNDING_TOLERANCE, 0)
    if _MEAN_LABEL.fullmatch(label):
        return bool(is_given.any() and is_mean[is_given].all())
    # A sum of zeros, or of one value and zeros, is a coincidence as often as not.
    is_informative = is_sum & (np.sum(np.nan_to_num(parts) != 0, axis=0) > 1)
    return bool(is_informative.any() and (label or is_sum[is_given].all()))


def find_totals(rows: Sequence[Row], profile: BodyProfile) -> list[int]:
    """Return the indices of the rows that aggregate the rows above them."""
    if len(rows) < 3 or not may_be_total(rows[-1]):
        return []
    candidates = [index for index, row in enumerate(rows) if may_be_total(row)]
    has_blank_keys = any(rows[index].cells[0] == "" for index in candidates[:-1])
    if has_blank_keys:
        candidates = [i for i in candidates if may_be_total(Row(0, [_get_label(rows[i])]))]
    # A label that fills its column, such as a rating of "Average", is a value.
    if not candidates or 2 * len(candidates) > len(rows) or len(candidates) > _MAX_FOOTER_ROWS:
        return []
    matrix, is_data = _parse_matrix(rows, profile), np.ones(len(rows), bool)
    totals: list[int] = []
    for index in candidates:
        label = _get_label(rows[index])
        label = label if may_be_total(Row(0, [label])) else ""
        group_start = totals[-1] + 1 if totals else 0
        # A label among numbers or dates, or one with a colon, cannot be a value.
        is_evident = label and (
            label.endswith(":") or label in profile.get_contents(rows[index]).words
        )
        if (is_evident and index == len(rows) - 1) or any(
            _is_aggregate(matrix[index], matrix[start:index][is_data[start:index]], label)
            for start in (0, group_start)
        ):
            totals.append(index)
            is_data[index] = False
    return totals
