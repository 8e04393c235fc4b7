"""Partition a grid's rows into header, data and what is left out, and name the columns."""

import itertools
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

from thesis_ml.io._tables.cells import Grid, Row, format_cell, quote_rows
from thesis_ml.io._tables.footer import count_footnotes, find_totals
from thesis_ml.io._tables.header import (
    HeaderFinder,
    find_group_rows,
    is_units_row,
    uncomment_header,
)
from thesis_ml.io._tables.numbers import is_number
from thesis_ml.io._tables.profile import BodyProfile, has_comment_prefix


@dataclass
class Layout:
    """The header rows, top first, and the data rows."""

    header: list[Row]
    data: list[Row]
    profile: BodyProfile


def _split_comments(rows: Sequence[Row], profile: BodyProfile) -> tuple[list[Row], list[Row]]:
    comments = list(filter(profile.is_comment, rows))
    numbers = {row.number for row in comments}
    others = [row for row in rows if row.number not in numbers]
    return (others, comments) if others else (comments, [])


def _find_header_row(
    rows: list[Row], comments: list[Row], profile: BodyProfile
) -> tuple[Row | None, int]:
    """Return the header, if any, and the index in `rows` of the first row after it."""
    start, has_header = HeaderFinder(rows, profile).find_header()
    if not has_header or not profile.kinds:
        leading = [row for row in comments if row.number < rows[start].number]
        # Above words, a comment is the header only if it has the table's own separators.
        leading = [row for row in leading if profile.kinds or len(row.cells) == profile.width > 1]
        for row in leading[:-4:-1]:
            if header := uncomment_header(row, profile):
                return header, start
    return (rows[start], start + 1) if has_header else (None, start)


def find_layout(grid: Grid, header: int | str | None) -> Layout:
    """Return the layout, and add what is left out to the notes. `header` is as in `read_table`."""
    rows, given_header = grid.rows, None
    if not rows:
        raise ValueError("The file is empty.")
    if isinstance(header, int):
        given_header = next((row for row in rows if row.number == header), None)
        if given_header is None:
            raise ValueError(f"header={header} names a row that is blank or absent.")
        rows = [row for row in rows if row.number >= header]
    profile = BodyProfile(rows)
    rows, comments = _split_comments(rows[bool(given_header) :] or rows, profile)
    names, start = _find_header_row(rows, comments, profile) if header == "auto" else (None, 0)
    if given_header:
        is_commented = has_comment_prefix(given_header)
        names = (is_commented and uncomment_header(given_header, profile)) or given_header
        start = int(rows[0] is given_header)

    header_rows, data = [names] if names else [], rows[start:]
    if names and header == "auto":
        above = [row for row in rows[:start] if row.number < names.number]
        header_rows = [*find_group_rows(above, names, profile), names]
    # A row of dashes underlines the header, or says that no column has a unit.
    if names and data and re.fullmatch(r"[-–—=:+ ]+", "".join(map(format_cell, data[0].cells))):
        data = data[len(data[0].cells) > 1 :]
    elif names and len(data) > 1 and is_units_row(data[0], profile):
        header_rows.append(data.pop(0))
    if not data:
        raise ValueError("It has a header, but no rows of data.")

    first_number = data[0].number
    if names and profile.get_contents(names).words:
        # Concatenated files and paginated reports repeat the header.
        data = [row for row in data if row.cells != names.cells] or data
    data = data[: len(data) - count_footnotes(data, profile)]
    totals = set(find_totals(data, profile))
    data = [row for index, row in enumerate(data) if index not in totals]
    layout = Layout(header_rows, data, profile)
    _check_widths(grid, layout, is_inferred=header == "auto")
    grid.notes += _describe_layout(grid, layout, first_number, is_inferred=header == "auto")
    return layout


def _check_widths(grid: Grid, layout: Layout, is_inferred: bool) -> None:
    """Raise ValueError if a row's cells cannot be matched to columns."""
    first = (layout.header or layout.data)[0]
    width = max(len(row.cells) for row in layout.header or [first])
    too_long = [row for row in layout.data if len(row.cells) > width and any(row.cells[width:])]
    has_row_names = (
        len(layout.header) == 1
        and grid.separator != ","
        and all(len(row.cells) == width + 1 for row in layout.data)
        and len(too_long) == len({row.cells[0] for row in layout.data}) > 1
    )
    if has_row_names:
        # R's write.table gives the column of row names no header cell.
        layout.header = [Row(first.number, ["", *first.cells])]
    elif too_long:
        raise ValueError(
            f"Row {too_long[0].number} has {len(too_long[0].cells)} cells, but row {first.number} "
            f"has {width}. Does a value contain {grid.separator!r} without balanced quotation "
            "marks around it?"
        )
    has_title = is_inferred and not layout.header and grid.rows[0].number < first.number
    if has_title and grid.separator == "," and len(grid.rows[0].cells) == 1:
        lines = (",".join(map(format_cell, row.cells)) for row in layout.data)
        if not has_comment_prefix(grid.rows[0]) and all(
            re.fullmatch(r"-?\d+(,\d+)?", line) for line in lines
        ):
            raise ValueError(
                "It is either one column with decimal commas (pass separator=';'), or two "
                "columns with a title and no header (pass header=None)."
            )


def _describe_layout(grid: Grid, layout: Layout, first_number: int, is_inferred: bool) -> list[str]:
    notes = []
    used_numbers = {row.number for row in (*layout.header, *layout.data)}
    omitted = [row for row in grid.rows if row.number not in used_numbers]
    if above := [row for row in omitted if row.number < first_number]:
        notes.append(f"Left out above the table: {quote_rows(above)}.")
    if below := omitted[len(above) :]:
        notes.append(f"Left out as totals, notes or repeated headers: {quote_rows(below)}.")
    if len(layout.header) > 1:
        notes.append(f"Joined into one header: {quote_rows(layout.header)}.")
    if is_inferred and not layout.header:
        notes.append(f"Found no header, so the data starts at {quote_rows(layout.data[:1])}.")
    elif is_inferred and any(is_number(format_cell(cell)) for cell in layout.header[0].cells):
        notes.append(f"Took {quote_rows(layout.header[:1])} as the header, despite its numbers.")
    last = layout.data[-1]
    if re.fullmatch(r"(?i)(grand )?totals?", format_cell(last.cells[0])):
        notes.append(f"Kept {quote_rows([last])}, which is not the sum of the rows above it.")
    first = (layout.header or layout.data)[0]
    width = max(index for index, cell in enumerate(first.cells) if cell != "") + 1
    if short := [row for row in layout.data if len(row.cells) < width]:
        notes.append(f"Too few cells, so the last ones count as missing: {quote_rows(short)}.")
    return notes


def name_columns(grid: Grid, layout: Layout, filled_columns: set[int]) -> dict[int, str]:
    """Return a unique name for each column that has a header or is among `filled_columns`."""
    names: dict[str, int] = {}
    for index in range(max(len(row.cells) for row in (*layout.header, *layout.data))):
        # A cell merged down the header rows appears once.
        parts = dict.fromkeys(format_cell(row.get_cell(index)) for row in layout.header)
        given = unicodedata.normalize("NFC", " ".join(" ".join(parts).split()))
        if not given and index not in filled_columns:
            continue
        requested = given or f"column {grid.column_numbers[index]}"
        numbered = (f"{requested} ({number})" for number in itertools.count(2))
        name = next(name for name in itertools.chain([requested], numbered) if name not in names)
        if name != requested:
            grid.notes.append(f"Two columns are named {requested!r}; the later is now {name!r}.")
        names[name] = index
    return {index: name for name, index in names.items()}
