"""Read Excel workbooks (.xlsx, .xlsm, .xls) with calamine."""

import io
import re
import zipfile
from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from thesis_ml.io._tables.cells import MAX_CELLS, check_cell_count
from thesis_ml.io._tables.sheets import Sheet, convert_value

_FILLED_CELL = re.compile(rb'<(?:\w+:)?c (?:[^>]*? )?r="([A-Z]+)(\d+)"[^>/]*+>')
_CELL_REFERENCE = re.compile(rb'(<(?:\w+:)?c (?:[^>]*? )?r=")([A-Z]+)(\d+)')
_MERGED_REFERENCE = re.compile(rb'(mergeCell ref=")([A-Z]+)(\d+):([A-Z]+)(\d+)')
_UNCOMPUTED_FORMULA = re.compile(rb"</f>(?:<v ?/>|<v></v>)?</c>")
# calamine allocates 32 bytes for each cell of a sheet's bounding box.
_MAX_BLANK_CELLS = 10**6


def _parse_column(letters: bytes) -> int:
    return sum((code - 64) * 26**power for power, code in enumerate(reversed(letters))) - 1


def _format_reference(column: int, row: int) -> bytes:
    letters = b""
    while column >= 0:
        column, letters = column // 26 - 1, bytes([65 + column % 26]) + letters
    return b"%b%d" % (letters, row + 1)


def _compact_sheets(parts: dict[str, bytes]) -> tuple[Sequence[int], Sequence[int]]:
    """Close the gaps between far-apart cells in `parts`; return the original rows and columns."""
    names = [name for name in parts if "worksheets/" in name.lower() and name.endswith(".xml")]
    used_rows: set[int] = set()
    used_columns: set[int] = set()
    is_sparse = False
    for name in names:
        references = _FILLED_CELL.findall(parts[name])
        sheet_rows = {int(digits) - 1 for digits in {digits for _, digits in references}}
        sheet_columns = set(map(_parse_column, {letters for letters, _ in references}))
        area = (max(sheet_rows, default=0) + 1) * (max(sheet_columns, default=0) + 1)
        is_sparse |= area > len(references) + _MAX_BLANK_CELLS
        used_rows |= sheet_rows
        used_columns |= sheet_columns
    if not is_sparse:
        return range(MAX_CELLS), range(MAX_CELLS)
    rows, columns = sorted(used_rows), sorted(used_columns)
    check_cell_count(len(rows) * len(columns))

    def renumber_reference(match: re.Match[bytes]) -> bytes:
        column, row = _parse_column(match[2]), int(match[3]) - 1
        return match[1] + _format_reference(bisect_left(columns, column), bisect_left(rows, row))

    def renumber_range(match: re.Match[bytes]) -> bytes:
        column = bisect_right(columns, _parse_column(match[4])) - 1
        row = bisect_right(rows, int(match[5]) - 1) - 1
        return renumber_reference(match) + b":" + _format_reference(max(column, 0), max(row, 0))

    for name in names:
        renumbered = _CELL_REFERENCE.sub(renumber_reference, parts[name])
        parts[name] = _MERGED_REFERENCE.sub(renumber_range, renumbered)
    return rows, columns


def read_xlsx(archive: zipfile.ZipFile, notes: list[str]) -> list[Sheet]:
    """Return the sheets of an Office Open XML workbook."""
    parts = {name: archive.read(name) for name in archive.namelist()}
    if any(map(_UNCOMPUTED_FORMULA.search, parts.values())):
        notes.append("Some formulas have no saved value, and are read as blank.")
    rows, columns = _compact_sheets(parts)
    # Writing the archive again also removes header mismatches that only calamine rejects.
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as copy:
        while parts:
            copy.writestr(*parts.popitem())
    return read_sheets(buffer.getvalue(), rows, columns)


def read_sheets(
    content: bytes,
    rows: Sequence[int] = range(MAX_CELLS),
    columns: Sequence[int] = range(MAX_CELLS),
) -> list[Sheet]:
    """Return the worksheets in `content`, with indices mapped through `rows` and `columns`."""
    sheets = []
    with CalamineWorkbook.from_filelike(io.BytesIO(content)) as workbook:
        for metadata in workbook.sheets_metadata:
            if metadata.typ != SheetTypeEnum.WorkSheet:
                continue
            source = workbook.get_sheet_by_name(metadata.name, load_merged_cells=True)
            sheet = Sheet(metadata.name, metadata.visible == SheetVisibleEnum.Visible)
            top, left = source.start or (0, 0)
            for row, values in enumerate(source.to_python(), top):
                cells = {
                    columns[column]: cell
                    for column, value in enumerate(values, left)
                    if value != "" and (cell := convert_value(value)) != ""
                }
                if cells:
                    sheet.rows[rows[row]] = cells
            sheet.merged_ranges = [
                (range(rows[top], rows[bottom] + 1), range(columns[left], columns[right] + 1))
                for (top, left), (bottom, right) in source.merged_cell_ranges
                if top <= bottom and left <= right
            ]
            sheets.append(sheet)
    return sheets
