"""Read a table as a person or a spreadsheet saved it."""

import itertools
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from io import BufferedReader
from pathlib import Path

import pandas as pd

from thesis_ml._core.validation import check_choice, check_integer
from thesis_ml.io._tables.cells import Grid, check_byte_count, check_cell_count, format_cell
from thesis_ml.io._tables.columns import convert_columns
from thesis_ml.io._tables.delimited import resolve_separator, split_text
from thesis_ml.io._tables.formats import parse_content
from thesis_ml.io._tables.layout import find_layout, name_columns
from thesis_ml.io._tables.regular import read_regular_text
from thesis_ml.io._tables.sheets import make_grid, select_sheet


class TableWarning(UserWarning):
    """`read_table` left something out, or made an assumption that you should check."""


@contextmanager
def _prefix_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"Cannot read {path.name}. {error}") from None


def _open_table(path: Path) -> BufferedReader:
    if path.is_dir():
        raise IsADirectoryError(f"{path.absolute()} is a directory; expected a table.")
    if not path.exists():
        directory = path.absolute().parent
        names = {entry.name.lower(): entry.name for entry in directory.glob("*")}
        matches = get_close_matches(path.name.lower(), names, n=1)
        suggestion = f" Did you mean {names[matches[0]]!r}?" if matches else ""
        raise FileNotFoundError(f"There is no file {path.name!r} in {directory}.{suggestion}")
    check_byte_count(path.stat().st_size)
    return path.open("rb")


def _load_grid(
    content: bytes, separator: str | None, encoding: str | None, sheet: str | None, notes: list[str]
) -> Grid:
    source = parse_content(content, encoding, notes)
    if not isinstance(source, str):
        return make_grid(select_sheet(source, sheet, notes))
    if sheet is not None:
        raise ValueError(f"sheet={sheet!r} requires a workbook, but this is a text file.")
    return split_text(*resolve_separator(source, separator))


def read_cells(path: str | Path) -> list[list[str]]:
    """Return the rows that are not blank, of a text file or a workbook's largest sheet, as text."""
    with _prefix_errors(Path(path)), _open_table(Path(path).expanduser()) as file:
        grid = _load_grid(file.read(), None, None, None, [])
    return [list(map(format_cell, row.cells)) for row in grid.rows]


def _convert_grid(
    grid: Grid, header: int | str | None, decimal: str | None, as_text: bool
) -> pd.DataFrame:
    layout = find_layout(grid, header)
    width = max(len(row.cells) for row in (*layout.header, *layout.data))
    check_cell_count(width * len(layout.data))
    columns = list(itertools.zip_longest(*(row.cells for row in layout.data), fillvalue=""))
    columns += [("",) * len(layout.data)] * (width - len(columns))
    filled = {index for index, cells in enumerate(columns) if any(cell != "" for cell in cells)}
    cells = {name: columns[index] for index, name in name_columns(grid, layout, filled).items()}
    if as_text:
        return pd.DataFrame({name: list(map(format_cell, cells[name])) for name in cells})
    row_numbers = [row.number for row in layout.data]
    return pd.DataFrame(convert_columns(cells, row_numbers, grid.separator, decimal, grid.notes))


def read_table(
    path: str | Path,
    *,
    header: int | str | None = "auto",
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    as_text: bool = False,
) -> pd.DataFrame:
    r"""Read a CSV, TSV or spreadsheet file, finding its header and its number format.

    A column becomes numeric only if every value in it is a number or a missing-value marker.

    Parameters
    ----------
    path : str or Path
        A file of at most 500 MB: delimited text, a workbook (.xlsx, .xlsm, .xls, .ods), or an
        HTML or Excel 2003 XML export. The content determines the format, not the suffix.
    header : "auto", None or int, default="auto"
        The header's row number, counted from 1 as in a spreadsheet, or None if there is no header.
    separator : str, optional
        By default, whichever of tab, semicolon, bar, comma and whitespace fits.
    decimal : {".", ","}, optional
        Required only if the whole file is ambiguous, as when all values look like 1,234.
    encoding : str, optional
        For text that is not UTF-8, UTF-16 with a byte-order mark, or Windows-1252.
    sheet : str, optional
        By default, the largest visible sheet.
    as_text : bool, default=False
        Whether to keep every cell as the file spells it.

    Returns
    -------
    table : DataFrame
        ``attrs["notes"]`` lists what was left out or assumed; each note is also issued as a
        `TableWarning`. ``attrs["separator"]`` is the separator, or None for a workbook.

    Raises
    ------
    ValueError
        If the file is malformed or ambiguous. The message names the row or the option to pass.

    Examples
    --------
    >>> import tempfile
    >>> from pathlib import Path
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     _ = Path(directory, "a.csv").write_text("id;kg\n007;1,5\n\n008;n/a\n")
    ...     read_table(Path(directory, "a.csv"))
        id   kg
    0  007  1.5
    1  008  NaN
    """
    if header not in ("auto", None):
        header = check_integer("header", header, alternatives=["auto", None])
    if decimal is not None:
        check_choice("decimal", decimal, (".", ","))
    if separator is not None and (len(separator) != 1 or separator in '"\r\n'):
        raise ValueError(f"separator must be one character other than a quote; got {separator!r}.")
    path, notes = Path(path).expanduser(), list[str]()
    with _prefix_errors(path), _open_table(path) as file:
        is_eligible = not as_text and sheet is None
        if result := is_eligible and read_regular_text(file, header, separator, decimal, encoding):
            table, grid = result
        else:
            file.seek(0)
            grid = _load_grid(file.read(), separator, encoding, sheet, notes)
            table = _convert_grid(grid, header, decimal, as_text)
    table.attrs = {"notes": notes + grid.notes, "separator": grid.separator}
    for note in table.attrs["notes"]:
        warnings.warn(f"{path.name}: {note}", TableWarning, stacklevel=2)
    return table
