"""Split delimited text into rows, and infer its separator.

pandas and `csv` let an unbalanced quotation mark consume the following rows. Here a field is quoted
only if RFC 4180 allows it, and any other quotation mark is an ordinary character.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache

from thesis_ml.io._tables.cells import CellKind, Grid, Row, classify_cell, quote_rows
from thesis_ml.io._tables.numbers import is_number

WHITESPACE = " "
# Ties go to the separator that is least likely to occur inside a value.
_SEPARATORS = "\t;|,"
# Splits no line: the separator of a file with one column.
_NO_SEPARATOR = "\n"
_SAMPLE_CHARACTERS, _SAMPLE_ROWS = 2**18, 100
_LINE = re.compile(r"([^\r\n]*+)(?:\r\n?|\n|\Z)")
_DECLARATION = re.compile(r'"?sep=(.)"?(?=[\r\n])', re.IGNORECASE)


@cache
def _compile_field_pattern(separator: str) -> re.Pattern[str]:
    """Match one field, as RFC 4180, backslash-escaped or literal text, and its terminator."""
    characters = r" \t" if separator == WHITESPACE else re.escape(separator)
    padding = "" if separator == WHITESPACE else " *"
    return re.compile(
        rf'[ ]*+(?:=?"((?:[^"]++|"")*+)"{padding}|"((?:[^"\\\r\n]|\\.)*+)"|([^{characters}\r\n]*+))'
        rf"(?:(\r\n?|\n|\Z)|[{characters}])"
    )


def _split_line(line: str, separator: str) -> list[str]:
    return line.split() if separator == WHITESPACE else list(map(str.strip, line.split(separator)))


def _parse_record(text: str, start: int, stop: int, separator: str) -> tuple[list[str], int, bool]:
    """Return the record's fields, its end, and whether a field has an unbalanced quotation mark."""
    fields, is_unbalanced = [], False
    for match in _compile_field_pattern(separator).finditer(text, start, stop):
        quoted, escaped, literal, line_end = match.groups()
        if quoted is not None:
            fields.append(quoted.replace('""', '"').strip())
        elif escaped is not None:
            fields.append(escaped.replace('\\"', '"').strip())
        elif literal or separator != WHITESPACE:
            fields.append(literal.strip())
            is_unbalanced |= literal.startswith('"') and literal.count('"') == 1
        if line_end is not None:
            break
    return fields, match.end(), is_unbalanced


def _is_several_rows(record: str, field_count: int, separator: str) -> bool:
    """Return whether each line of a multi-line record is a complete row of the same kind."""
    first, *others = (_split_line(line, separator) for line in record.splitlines() if line.strip())
    if field_count < 2 or not others or any(len(row) != field_count for row in (first, *others)):
        return False
    numeric = [index for index, cell in enumerate(first) if is_number(cell)]
    if not numeric:
        return len(others) > 1 or separator == "\t"
    return all(classify_cell(row[k]) != CellKind.WORD for row in others for k in numeric)


def iterate_rows(text: str, separator: str, unbalanced: list[Row] | None = None) -> Iterator[Row]:
    """Yield the rows that are not blank. Those with an unbalanced quote also go to `unbalanced`."""
    position = number = 0
    while position < len(text) and (line := _LINE.match(text, position)):
        number, is_unbalanced = number + 1, False
        if '"' not in line[1]:
            cells, end = _split_line(line[1], separator), line.end()
        else:
            cells, end, is_unbalanced = _parse_record(text, position, len(text), separator)
            if end > line.end() and _is_several_rows(text[position:end], len(cells), separator):
                cells, end, is_unbalanced = _parse_record(text, position, line.end(), separator)
        position = end
        if separator == WHITESPACE and len(cells) > 1 and cells[0] in ("#", "%", "//"):
            # A comment's prefix is not a cell.
            cells[:2] = [" ".join(cells[:2])]
        if any(cells):
            row = Row(number, cells)
            if is_unbalanced and unbalanced is not None:
                unbalanced.append(row)
            yield row


def _score_separator(sample: str, separator: str) -> int:
    """Count the lines of the rows that `separator` splits alike; 0 if it is not a separator."""
    if separator not in sample:
        return 0
    rows = [row.cells for row in iterate_rows(sample, separator)]
    counts = Counter(len(cells) for cells in rows if len(cells) > 1)
    if not counts:
        return 0
    width = max(counts, key=lambda width: (counts[width] - 1, width))
    start = next(index for index, cells in enumerate(rows) if len(cells) == width)
    body = [cells for cells in rows if len(cells) == width]
    if 5 * len(body) <= len(rows) - start or (start and len(body) == 1):
        return 0
    line_count = sum("".join(map(str, cells)).count("\n") + 1 for cells in body)
    has_numbers = any(classify_cell(cell) == CellKind.NUMBER for cell in body[-1])
    if separator == WHITESPACE:
        # Prose has spaces too, so every row must fit, and the first must be a header or numbers.
        is_numeric = all(classify_cell(cell) != CellKind.WORD for cell in body[-1])
        is_regular = 10 * len(body) >= (7 if is_numeric else 9) * (len(rows) - start)
        has_header = start == 0 or (start == 1 and len(rows[0]) == width - 1 and '"' in sample)
        return line_count * (is_regular and has_numbers and (is_numeric or has_header))
    # "Lee, Ann" under a header of one cell is one value, and "Sales, 2024" is a title.
    prose_pattern = rf"(?m)^(?:[^,\n]*+, ){{{width - 1}}}[^,\n]*+$"
    prose_count = len(re.findall(prose_pattern, sample)) if separator == "," else 0
    if 2 * prose_count > len(body):
        return 0 if start and not has_numbers and width == 2 else line_count
    return line_count - prose_count


def _infer_separator(text: str) -> str:
    """Return the separator that splits the most rows alike, near the end of the sample."""
    lines = text[:_SAMPLE_CHARACTERS].splitlines()
    lines = [line for line in lines if line.strip() and not line.startswith("# ")] or lines
    # The first lines hold the header, which decides between "1,a;b" and "1,5;2". After a long
    # preamble, only the last lines hold data.
    if len(lines) > 2 * _SAMPLE_ROWS:
        lines = lines[:_SAMPLE_ROWS] + lines[-_SAMPLE_ROWS - 1 : -1]
    sample = "\n".join(lines)
    scores = {separator: _score_separator(sample, separator) for separator in _SEPARATORS}
    best = max(scores, key=scores.__getitem__)
    if 2 * scores[best] <= len(lines) and _score_separator(sample, WHITESPACE) > scores[best]:
        return WHITESPACE
    return best if scores[best] else _NO_SEPARATOR


def resolve_separator(text: str, separator: str | None) -> tuple[str, str]:
    """Return `text` without Excel's ``sep=`` declaration, and its separator."""
    if declaration := _DECLARATION.match(text):
        return text[declaration.end() :], separator or declaration[1]
    return text, separator or _infer_separator(text)


def split_text(text: str, separator: str) -> Grid:
    """Return the rows of `text`."""
    unbalanced: list[Row] = []
    rows = list(iterate_rows(text, separator, unbalanced))
    grid = Grid(rows, "," if separator == _NO_SEPARATOR else separator)
    if unbalanced:
        grid.notes.append(f"Kept an unbalanced quotation mark as text: {quote_rows(unbalanced)}.")
    return grid
