"""The grid of cells that every file format is read into, and the kinds of cell."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from typing import NamedTuple

from thesis_ml.io._tables.numbers import is_missing_marker, is_number

MAX_FILE_BYTES = 500 * 2**20
MAX_CELLS = 250_000_000

# Text is stripped, and "" is blank. Only workbooks have floats and booleans.
type Cell = str | float | bool

_DATE_OR_TIME = re.compile(
    r"\d{1,4}([-/.])\d\d?\1\d|\d\d?:\d\d|\d{4}-\d\d$|(\d\d?[-. ]+)?[A-Za-z]{3,9}[-. ]+(\d\d?,? )\d{4}"
    r"|\d\d?[-. ]+[A-Za-z]{3,9}[-., ]+\d\d"
    r"|(Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)[a-z]*[- ](\d\d){1,2}$"
)


class Row(NamedTuple):
    """A row that is not blank. `number` counts from 1, as a spreadsheet does."""

    number: int
    cells: Sequence[Cell]
    has_merged_cells: bool = False

    def get_cell(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""

    def get_filled_cells(self) -> list[Cell]:
        return [cell for cell in self.cells if cell != ""]


@dataclass
class Grid:
    """The rows of a file or a sheet."""

    rows: list[Row]
    separator: str | None = None
    """None unless the file is delimited text."""
    column_numbers: Sequence[int] = range(1, MAX_CELLS)
    """The spreadsheet's number of each column, since blank columns may be omitted."""
    notes: list[str] = field(default_factory=list)


class CellKind(Enum):
    MISSING = auto()
    NUMBER = auto()
    DATE = auto()
    BOOLEAN = auto()
    WORD = auto()


@lru_cache(maxsize=2048, typed=True)
def classify_cell(cell: Cell) -> CellKind:
    """Return the kind of `cell`, regardless of its column."""
    if not isinstance(cell, str):
        return CellKind.BOOLEAN if isinstance(cell, bool) else CellKind.NUMBER
    if is_number(cell):
        return CellKind.NUMBER
    if is_missing_marker(cell):
        return CellKind.MISSING
    if cell.lower() in ("true", "false"):
        return CellKind.BOOLEAN
    return CellKind.DATE if _DATE_OR_TIME.match(cell) else CellKind.WORD


def format_cell(cell: Cell) -> str:
    """Return `cell` as text, with an integral float written as an integer."""
    return repr(cell).removesuffix(".0") if isinstance(cell, float) else str(cell)


def quote_rows(rows: Sequence[Row]) -> str:
    """Return the numbers and the beginnings of the first five `rows`, for a message."""
    texts = (" ".join(" ".join(map(format_cell, row.cells)).split())[:60] for row in rows[:5])
    quoted = [f"row {row.number} ({text!r})" for row, text in zip(rows, texts, strict=False)]
    return ", ".join(quoted) + (f" and {len(rows) - 5} more" if len(rows) > 5 else "")


def check_byte_count(byte_count: int) -> None:
    """Raise ValueError if a file, or the content of an archive, exceeds `MAX_FILE_BYTES`."""
    if byte_count > MAX_FILE_BYTES:
        raise ValueError(
            f"It holds {byte_count:,} bytes; the limit is {MAX_FILE_BYTES // 2**20} MB."
        )


def check_cell_count(cell_count: int) -> None:
    """Raise ValueError if a sheet spans more than `MAX_CELLS`."""
    if cell_count > MAX_CELLS:
        raise ValueError(f"It spans {cell_count:,} cells; the limit is {MAX_CELLS:,}.")
