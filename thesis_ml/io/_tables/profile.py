"""What a table's data rows look like, against which any one row can be compared."""

import itertools
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from thesis_ml.io._tables.cells import Cell, CellKind, Row, classify_cell, format_cell

_SAMPLE_SIZE, _MIN_SAMPLE_SIZE, _MAX_SAMPLE_CELLS = 100, 5, 1000
_COMMENT_PREFIXES = ("#", "//", "% ")


class Contents(NamedTuple):
    """A row's cells in the typed columns: `values` have the column's kind, and `words` do not."""

    values: list[Cell]
    words: list[Cell]


def has_comment_prefix(row: Row) -> bool:
    """Return whether `row` starts like a comment. A lone # and #N/A do not."""
    first = format_cell(row.cells[0])
    is_marker = first == "#" and len(row.cells) > 1
    return (
        first.startswith(_COMMENT_PREFIXES)
        and not is_marker
        and classify_cell(first) != CellKind.MISSING
    )


def count_filled(row: Row) -> int:
    """Return the number of filled cells. A title merged across its row counts as one."""
    cells = row.get_filled_cells()
    return 1 if row.has_merged_cells and len(set(cells)) == 1 else len(cells)


def _sample_body(rows: Sequence[Row]) -> list[Row]:
    """Sample the rows, skipping comments and a preamble much narrower than the last rows."""
    last_counts = sorted(
        map(count_filled, [row for row in rows[-6:] if not has_comment_prefix(row)] or rows[-1:])
    )
    min_count = last_counts[-3:][0] // 2 + 1
    body = list(itertools.dropwhile(lambda row: count_filled(row) < min_count, rows))
    sample = body[:: len(body) // (10 * _SAMPLE_SIZE) + 1]
    uncommented = [row for row in sample if not has_comment_prefix(row)]
    return uncommented if len(uncommented) > 1 else sample


class BodyProfile:
    """The usual width of a data row, and the kind of each typed column: one that is not words."""

    def __init__(self, rows: Sequence[Row]) -> None:
        candidates = _sample_body(rows)
        # Squared weights let a short table outweigh the narrower notes around it.
        counts = Counter(map(count_filled, candidates))
        weights = {count: (counts[count] - 0.9) * count**2 for count in sorted(counts)}
        totals = dict(zip(weights, itertools.accumulate(weights.values()), strict=True))
        self.usual_count = next(c for c in totals if 2 * totals[c] >= sum(weights.values()))
        wide = list(filter(self.is_wide, candidates))
        body = wide[-(-len(wide) // 4) :] or wide
        size = min(max(_MAX_SAMPLE_CELLS // self.usual_count, _MIN_SAMPLE_SIZE), _SAMPLE_SIZE)
        self.sample = body[:: len(body) // size + 1]
        self.width = Counter(len(row.cells) for row in self.sample).most_common(1)[0][0]
        self.kinds: dict[int, CellKind] = {}
        for column in range(self.width):
            kinds = Counter(classify_cell(row.get_cell(column)) for row in self.sample)
            word_count, _ = kinds.pop(CellKind.WORD, 0), kinds.pop(CellKind.MISSING, 0)
            if kinds and kinds.total() >= word_count:
                self.kinds[column] = kinds.most_common(1)[0][0]

    def is_wide(self, row: Row) -> bool:
        return 2 * count_filled(row) > self.usual_count

    def get_contents(self, row: Row) -> Contents:
        contents = Contents([], [])
        for column, expected_kind in self.kinds.items():
            kind = classify_cell(cell := row.get_cell(column))
            if kind != CellKind.MISSING:
                (contents.values if kind == expected_kind else contents.words).append(cell)
        return contents

    def is_comment(self, row: Row) -> bool:
        """Return whether `row` is a comment, and not data such as "#ff0000,red"."""
        if not has_comment_prefix(row):
            return False
        values, words = self.get_contents(row)
        if 0 in self.kinds or len(row.cells) != self.width or not self.is_wide(row):
            return True
        return bool(words and not values) or (not values and str(row.cells[0])[1:2] == " ")
