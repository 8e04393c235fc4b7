"""What all spreadsheet formats share: sparse cells, merged ranges, and the choice of a sheet."""

import datetime
from collections.abc import Sequence
from dataclasses import dataclass, field

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.io._tables.cells import Cell, Grid, Row, check_cell_count


@dataclass
class Sheet:
    """The filled cells of a sheet, by row index and then column index, both from 0."""

    name: str
    is_visible: bool = True
    rows: dict[int, dict[int, Cell]] = field(default_factory=dict)
    merged_ranges: list[tuple[range, range]] = field(default_factory=list)

    def set_cell(self, row: int, column: int, value: Cell, span: tuple[int, int] = (1, 1)) -> None:
        """Store `value`, which covers `span` rows and columns."""
        if value != "":
            self.rows.setdefault(row, {})[column] = value
            if span != (1, 1):
                self.merged_ranges.append(
                    (range(row, row + span[0]), range(column, column + span[1]))
                )


def convert_value(value: object) -> Cell:
    """Return a workbook's value as a cell. Dates and times become ISO 8601 text."""
    match value:
        case str():
            return value.strip()
        case bool() | float():
            return value
        case int():
            return float(value)
        case datetime.date() | datetime.time():
            return value.isoformat()
    return str(value)


def select_sheet(sheets: Sequence[Sheet], name: str | None, notes: list[str]) -> Sheet:
    """Return the sheet called `name`, or else the visible one with the most cells."""
    if name is not None:
        sheets_by_name = {sheet.name: sheet for sheet in sheets}
        if name not in sheets_by_name:
            raise ValueError(format_unknown_name("sheet", name, sheets_by_name))
        return sheets_by_name[name]
    candidates = [sheet for sheet in sheets if sheet.is_visible and sheet.rows]
    if not candidates:
        raise ValueError("The file is empty, or all its filled sheets are hidden.")
    largest = max(candidates, key=lambda sheet: sum(map(len, sheet.rows.values())))
    if len(candidates) > 1:
        names = ", ".join(repr(sheet.name) for sheet in candidates)
        notes.append(f"Read {largest.name!r}, the largest of the sheets {names}.")
    return largest


def make_grid(sheet: Sheet) -> Grid:
    """Return the filled rows and columns of `sheet`, with merged values in all their cells."""
    columns = sorted({column for cells in sheet.rows.values() for column in cells})
    check_cell_count(len(columns) * len(sheet.rows))
    merged_rows = set()
    for row_range, column_range in sheet.merged_ranges:
        value = sheet.rows.get(row_range.start, {}).get(column_range.start, "")
        # A range adds no row or column that is otherwise blank.
        values = {column: value for column in columns if column in column_range and value != ""}
        shorter = row_range if len(row_range) < len(sheet.rows) else sheet.rows
        for row in shorter:
            if row in row_range and row in sheet.rows:
                sheet.rows[row].update(values)
                if len(values) > 1:
                    merged_rows.add(row)
    rows = [
        Row(row + 1, [cells.get(column, "") for column in columns], row in merged_rows)
        for row, cells in sorted(sheet.rows.items())
    ]
    return Grid(rows, column_numbers=[column + 1 for column in columns])
