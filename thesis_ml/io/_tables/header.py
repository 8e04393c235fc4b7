"""Find a table's header among the rows above its data."""

import itertools
import re
from collections.abc import Iterable, Sequence

from thesis_ml.io._tables.cells import Cell, CellKind, Row, classify_cell, format_cell, quote_rows
from thesis_ml.io._tables.profile import BodyProfile, count_filled, has_comment_prefix

# The header is sought until this many consecutive rows look like data.
_STABLE_ROW_COUNT = 30
_UNIT_SYMBOL = (
    r"[kMGdcmµμun]?(?:[mgslLAVWJNKT]|Hz|Pa|mol|bar|eV|Wh|Ω|[Oo]hms?|rad|cal|B)|°?[CF]|[°%‰$€£#1]"
    r"|(?i:h|hrs?|d|yrs?|min|secs?|in|ft|mi|lbs?|oz|t|ha|psi|rpm|bpm|mph|pp[mbt]|dBA?|mmHg|atm|pcs"
    r"|deg(?:rees?)?[ _]?[CFNE]?|(?:second|minute|hour|day|year|count|volt|watt|gram|met(?:er|re))s?"
    r"|celsius|kelvin|percent|EUR|USD|GBP|UTC|units?:?|[ymdhs]{2,4}(?:[-/.: ][ymdhs]{2,4})+)"
)
_UNIT = re.compile(rf"\(.*\)|\[.*\]|(?:(?:{_UNIT_SYMBOL})(?:\^?-?\d|[⁻¹²³]+)?(?:[/·*. ](?=.)|$))+")


def _is_label_sequence(values: Sequence[Cell], others: Iterable[Sequence[Cell]]) -> bool:
    """Return whether `values` are column names, such as years or 0, 1, 2, unlike the `others`."""

    def parse_integers(cells: Sequence[Cell]) -> list[int]:
        texts = list(map(format_cell, cells))
        return list(map(int, texts)) if all(map(str.isdecimal, texts)) else []

    def get_steps(numbers: list[int]) -> set[int]:
        return {after - before for before, after in itertools.pairwise(numbers)}

    def are_years(numbers: list[int]) -> bool:
        return bool(numbers) and all(1800 <= number <= 2200 for number in numbers)

    numbers = parse_integers(values)
    steps = get_steps(numbers)
    if not steps or min(steps) <= 0:
        return False
    later = [parse_integers(cells[-len(values) :]) for cells in others]
    if are_years(numbers):
        return not any(map(are_years, later))
    is_conclusive = len(numbers) >= 5 or (numbers[0] == 0 and (len(numbers) > 2 or not any(later)))
    return len(steps) == 1 and is_conclusive and all(get_steps(row) != steps for row in later)


def _is_key_value(row: Row) -> bool:
    first, *rest = map(format_cell, row.get_filled_cells())
    return first.endswith(":") and bool(rest) and not rest[0].endswith(":")


def is_units_row(row: Row, profile: BodyProfile) -> bool:
    """Return whether `row`, just under the header, gives units and is not data."""
    values, words = profile.get_contents(row)
    texts = [text for text in map(format_cell, row.cells) if text.strip("-–— ")]
    units = [text for text in texts if _UNIT.fullmatch(text)]
    if values or not words or not units:
        return False
    # In a text column, a cell such as "m" is a value unless it is bracketed or labels the row.
    labels = [text for text in texts if text not in words]
    return all(re.fullmatch(r"(?i)units?:?|\(.*\)|\[.*\]", text) for text in labels) and (
        2 * len(units) >= len(texts)
    )


def uncomment_header(row: Row, profile: BodyProfile) -> Row | None:
    """Return the names in a comment such as `numpy.savetxt` writes, if they fit the table."""
    cells = list(map(format_cell, row.cells))
    if re.match(r"# (of|in|per)\b", cells[0]) and len(cells) == profile.width:
        return row
    cells[0] = re.sub(r"^(#+|//|%) *", "", cells[0])
    if not cells[0] and len(cells) != profile.width:
        del cells[0]
    line = " ".join(cells).strip()
    splits = (line.split(separator) for separator in (None, ",", ";", "\t"))
    for names in (cells, *splits):
        header = Row(row.number, [name.strip().removesuffix(",") for name in names])
        is_complete = len(names) == profile.width and profile.is_wide(header)
        if is_complete and not profile.get_contents(header).values:
            return header
    return None


class HeaderFinder:
    """Classifies the first `rows` of a table, which include no comments."""

    def __init__(self, rows: Sequence[Row], profile: BodyProfile) -> None:
        self.rows, self.profile = rows, profile

    def _is_data(self, index: int) -> bool:
        row = self.rows[index]
        values, words = self.profile.get_contents(row)
        if not values or len(words) > len(values) or _is_key_value(row):
            return False
        if len(words) == len(values):
            # "1,pending" is data, and "month,2024" is a header.
            return not all(re.fullmatch(r"(19|20)\d\d", format_cell(value)) for value in values)
        following = (self.profile.get_contents(r).values for r in self.rows[index + 1 : index + 6])
        return not _is_label_sequence(values, following)

    def _is_header_like(self, index: int) -> bool:
        row = self.rows[index]
        return (
            self.profile.is_wide(row)
            and any(self.profile.get_contents(row))
            and not self._is_data(index)
        )

    def _follows_gap(self, index: int) -> bool:
        return index > 0 and self.rows[index].number > self.rows[index - 1].number + 1

    def _find_block_start(self) -> int:
        """Return the index of the header that follows a preamble with numbers in it, or else 0."""
        start = data_count = run_length = 0
        for index, row in enumerate(self.rows[:-1]):
            if self._is_data(index):
                data_count, run_length = data_count + 1, run_length + 1
                if run_length >= _STABLE_ROW_COUNT and self.profile.is_wide(row):
                    break
                continue
            run_length, words = 0, self.profile.get_contents(row).words
            is_complete = len(set(words)) == len(self.profile.kinds) and self.profile.is_wide(row)
            if not (data_count and is_complete) or _is_key_value(row):
                continue
            earlier = self.rows[start:index]
            if any(row.cells == other.cells for other in earlier):
                continue
            if max(map(count_filled, earlier)) < count_filled(row):
                start, data_count = index, 0
            elif self._follows_gap(index) and not self._follows_gap(index + 1):
                has_header = self._is_header_like(start) and not _is_key_value(earlier[0])
                if has_header and all(map(self._is_data, range(start + 1, index))):
                    raise ValueError(
                        f"Either {quote_rows(earlier[:1])} or {quote_rows([row])} could be the "
                        f"header. Pass header={earlier[0].number} or header={row.number}."
                    )
                start, data_count = index, 0
        return start

    def find_header(self) -> tuple[int, bool]:
        """Return the index of the table's first row, and whether that row is a header."""
        if not self.profile.kinds:
            return self._find_text_header(), True
        start = self._find_block_start()
        indices = range(start, len(self.rows))
        first_data = next(
            (i for i in indices if self.profile.is_wide(self.rows[i]) and self._is_data(i)),
            len(self.rows),
        )
        candidates = list(filter(self._is_header_like, range(start, first_data)))
        if not candidates:
            return self._find_headerless_start(start, first_data), False
        is_double_spaced = first_data + 1 < len(self.rows) and self._follows_gap(first_data + 1)
        names = [i for i in candidates[1:] if not is_units_row(self.rows[i], self.profile)]
        block = max((i for i in names if self._follows_gap(i) and not is_double_spaced), default=0)

        def rank_candidate(index: int) -> tuple:
            row = self.rows[index]
            values, words = self.profile.get_contents(row)
            is_mixed = bool(values and words) and len(values) >= len(words)
            is_mixed |= any(classify_cell(cell) == CellKind.DATE for cell in words)
            # pandas leaves the name of the index blank.
            count = count_filled(row) + (row.cells[0] == "")
            count = min(count, self.profile.width) - row.has_merged_cells * (index + 1 in names)
            return not _is_key_value(row), index >= block, not is_mixed, count

        return max([candidates[0], *names], key=rank_candidate), True

    def _find_headerless_start(self, start: int, first_data: int) -> int:
        """Include the sparse rows above the first wide one."""
        sparse = (
            index
            for index in range(start, first_data)
            if len(self.rows[index].cells) == self.profile.width and self._is_data(index)
        )
        return next(sparse, min(first_data, len(self.rows) - 1))

    def _find_text_header(self) -> int:
        """With no typed column, the header is the first row that is as full as the data."""
        for index, row in enumerate(self.rows):
            is_full = count_filled(row) + (row.cells[0] == "") >= self.profile.usual_count
            is_title = len(row.cells) == 1 and " " in str(row.cells[0]) and index == 0
            is_title = (
                is_title and len(self.rows) > 2 and self._follows_gap(1) > self._follows_gap(2)
            )
            if is_full and not (is_title or _is_key_value(row) or row.has_merged_cells):
                return index
        return 0


def find_group_rows(above: Sequence[Row], header: Row, profile: BodyProfile) -> list[Row]:
    """Return the rows just `above` the header that name groups of its columns, top row first."""
    groups: list[Row] = []
    names = header.get_filled_cells()
    has_duplicates = len(set(names)) < len(names)
    first_column = list(header.cells).index(names[0])
    for row in reversed(above):
        is_title = count_filled(row) == 1 and row.get_cell(first_column) != ""
        is_adjacent = row.number == (groups[-1] if groups else header).number - 1
        if is_title or not is_adjacent or _is_key_value(row) or has_comment_prefix(row):
            break
        if row.has_merged_cells:
            groups.append(row)
        elif has_duplicates and len(row.cells) <= profile.width:
            # A CSV export writes a merged cell once, followed by blanks.
            cells: list[Cell] = []
            for column in range(profile.width):
                is_blank = column > 0 and row.get_cell(column) == ""
                cells.append(cells[-1] if is_blank else row.get_cell(column))
            groups.append(Row(row.number, cells))
        else:
            break
    return groups[::-1]
