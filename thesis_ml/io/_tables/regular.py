"""Parse a long, regular text file with pandas, using the layout and formats of its first rows.

pandas drops leading zeros, pads short rows and misreads unbalanced quotes without an error. So its
result is verified, and on any doubt `read_regular_text` returns None and every row is examined.
"""

import itertools
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from io import BufferedReader
from typing import Any

import numpy as np
import pandas as pd

from thesis_ml.io._tables.cells import CellKind, Grid, classify_cell
from thesis_ml.io._tables.columns import Column, infer_decimal_mark, make_text_column
from thesis_ml.io._tables.delimited import WHITESPACE, iterate_rows, resolve_separator, split_text
from thesis_ml.io._tables.footer import may_be_total
from thesis_ml.io._tables.formats import decode_text, is_delimited
from thesis_ml.io._tables.layout import Layout, find_layout, name_columns
from thesis_ml.io._tables.numbers import MAX_INTEGER_DIGITS, NumberFormat

_HEAD_LINES, _MIN_HEAD_DATA_ROWS = 64, 32
_MISSING_MARKERS = ["", "NA", "N/A", "n/a", "NaN", "nan", "NULL", "null", "#N/A", "?", "-"]
_CHUNK_BYTES = 2**16
_PREFIX_BYTES, _PREFIXES_PER_CHUNK = 16, 2**16


def _require(condition: object) -> None:
    if not condition:
        raise ValueError("The file has something that its first rows did not predict.")


@dataclass
class _ByteStatistics:
    """What a scan of the body found. The first two counts exclude quoted text."""

    line_count: int = 0
    separator_count: int = 0
    quote_count: int = 0
    has_quoted_newline: bool = False
    has_comma: bool = False
    has_padding: bool = False
    is_ascii: bool = True
    identifier_columns: set[int] = field(default_factory=set)
    """The columns with a cell that may be an identifier, if all rows are complete."""
    last_line: bytes = b""


def _scan_chunk(chunk: bytes, separator: str, width: int, statistics: _ByteStatistics) -> None:
    """Add whole lines to `statistics`, and require that they have no comment or misplaced quote."""
    content = b"\n%b\n" % chunk.removesuffix(b"\n")
    _require(b"\0" not in content)
    _require(not any(start in content and b"\n" + start in content for start in (b"#", b"%", b"/")))
    codes = np.frombuffer(content, np.uint8)
    is_newline, is_separator = codes == ord("\n"), codes == ord(separator)
    is_boundary = is_newline | is_separator | (codes == ord("\r"))
    is_newline[0] = False
    if b'"' in content or statistics.quote_count % 2:
        quotes, parity = np.flatnonzero(codes == ord('"')), statistics.quote_count % 2
        is_boundary[quotes] = True
        # An opening quote starts a field and a closing one ends it, unless they are doubled.
        _require(is_boundary[quotes[parity::2] - 1].all())
        _require(is_boundary[quotes[1 - parity :: 2] + 1].all())
        statistics.quote_count += len(quotes)
        run_lengths = np.diff(quotes, prepend=0, append=len(codes))
        is_unquoted = np.repeat(np.arange(len(run_lengths)) % 2 == parity, run_lengths)
        statistics.has_quoted_newline |= (is_newline & ~is_unquoted).any()
        is_boundary &= is_unquoted | ~is_separator
        is_newline &= is_unquoted
        is_separator &= is_unquoted
    is_space, is_digit = (codes <= ord(" ")) & ~is_boundary, codes - np.uint8(ord("0")) < 10
    statistics.has_padding |= (is_space[1:-1] & (is_boundary[:-2] | is_boundary[2:])).any()
    is_prefix = is_boundary[:-2] & ((codes[1:-1] == ord("0")) | (codes[1:-1] == ord("+")))
    is_exponent = is_digit[:-2] & (codes[1:-1] | 32 == ord("e"))
    if (is_candidate := (is_prefix | is_exponent) & is_digit[2:]).any():
        field_ends = np.flatnonzero(is_newline | is_separator)
        fields = field_ends.searchsorted(np.flatnonzero(is_candidate) + 1)
        columns = (fields + statistics.line_count + statistics.separator_count) % width
        statistics.identifier_columns.update(np.flatnonzero(np.bincount(columns)).tolist())
    statistics.line_count += int(np.count_nonzero(is_newline))
    statistics.separator_count += int(np.count_nonzero(is_separator))
    statistics.has_comma |= b"," in content
    statistics.is_ascii &= content.isascii()


def _scan_body(file: BufferedReader, separator: str, width: int) -> _ByteStatistics:
    statistics = _ByteStatistics()
    while chunk := file.read(_CHUNK_BYTES) + file.readline():
        if not file.peek(1):
            chunk = chunk.rstrip(b"\r\n")
        _scan_chunk(chunk, separator, width, statistics)
        statistics.last_line = chunk[chunk.rfind(b"\n") + 1 :]
    _require(statistics.quote_count % 2 == 0)
    return statistics


def _check_spelling(prefixes: np.ndarray, forbidden_mark: str | None) -> None:
    """Require that no cell starts like an identifier, or contains `forbidden_mark`."""
    content = prefixes.tobytes()
    codes = np.frombuffer(content, np.uint8).reshape(-1, _PREFIX_BYTES)
    first, second = codes[:, 0], codes[:, 1]
    _require(not ((first == ord("0")) & (second - np.uint8(ord("0")) < 10)).any())
    _require(not ((first == ord("+")) | ((first > 0) & (first <= ord(" ")))).any())
    _require(forbidden_mark is None or forbidden_mark.encode() not in content)
    if b"e" in content or b"E" in content:
        exponents = prefixes[np.flatnonzero(codes.ravel() | 32 == ord("e")) // _PREFIX_BYTES]
        undotted = np.strings.strip(exponents[np.strings.find(exponents, b".") < 0])
        _require(not NumberFormat(undotted.astype(str).tolist()).is_identifier)


def _find_numeric_columns(
    layout: Layout, separator: str, decimal: str | None
) -> tuple[dict[int, NumberFormat], str]:
    """Return the formats of the numeric columns, and the decimal mark, in the first rows."""
    columns = list(map(Column, zip(*(row.cells for row in layout.data), strict=True)))
    numeric = {index: column.format for index, column in enumerate(columns) if column.format.marks}
    mark = decimal or infer_decimal_mark({str(k): each for k, each in numeric.items()}, separator)
    for index, column in enumerate(columns):
        # Text that is mostly numbers gets a note, and markers alone may precede numbers.
        if index not in numeric:
            _require(any(classify_cell(cell) != CellKind.MISSING for cell in column.cells))
            _require(not column.explain_text(range(len(column.cells))))
    _require(mark != separator and all(mark in each.marks for each in numeric.values()))
    return numeric, mark


def _verify_shape(
    table: pd.DataFrame, text_columns: list[int], separator: str, statistics: _ByteStatistics
) -> None:
    """Require that each row is complete and not blank, and that no line was skipped."""
    row_count, width = table.shape
    for index in text_columns if statistics.has_quoted_newline else ():
        texts = table[index].to_numpy(object, na_value="").tolist()
        _require(all(text.count(separator) < width - 1 for text in texts if "\n" in text))
    _require(statistics.line_count == row_count)
    if separator == WHITESPACE:
        _require(not table[width - 1].hasnans)
    else:
        _require(statistics.separator_count == row_count * (width - 1))


def _parse_body(
    read_body: Callable[..., Any],
    layout: Layout,
    separator: str,
    decimal: str | None,
    statistics: _ByteStatistics,
) -> pd.DataFrame:
    numeric, mark = _find_numeric_columns(layout, separator, decimal)
    text_columns = [index for index in range(len(layout.data[0].cells)) if index not in numeric]
    # 1.125 is ambiguous unless some column settles the mark, or none can have decimal commas.
    may_have_commas = statistics.quote_count if separator == "," else statistics.has_comma
    is_mark_certain = (
        decimal
        or any(each.marks == [mark] for each in numeric.values())
        or not (may_have_commas or separator == ";")
    )
    # Runs of whitespace do not delimit columns one by one.
    suspects = statistics.identifier_columns
    may_have_identifiers = suspects if separator == WHITESPACE else suspects & numeric.keys()
    if numeric and (may_have_identifiers or statistics.has_padding or not is_mark_certain):
        chunk_size = _PREFIXES_PER_CHUNK // len(numeric) + 100
        options = {"usecols": list(numeric), "dtype": f"S{_PREFIX_BYTES}", "na_filter": False}
        with read_body(chunksize=chunk_size, **options) as chunks:
            for chunk, index in ((chunk, index) for chunk in chunks for index in numeric):
                _check_spelling(chunk[index].to_numpy(), None if is_mark_certain else mark)
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        table = read_body(
            dtype=dict.fromkeys(text_columns, "str") or None,
            na_values=dict.fromkeys(numeric, _MISSING_MARKERS) | {k: [""] for k in text_columns},
            decimal=mark,
        )
    _verify_shape(table, text_columns, separator, statistics)
    for index in numeric:
        values, limit = table[index].to_numpy(), 10**MAX_INTEGER_DIGITS
        _require(values.dtype.kind in "if")
        _require(not (np.fmin.reduce(values) <= -limit or np.fmax.reduce(values) >= limit))
    if statistics.has_padding or not statistics.is_ascii or statistics.has_quoted_newline:
        for index in text_columns:
            table[index] = make_text_column(
                map(str.strip, table[index].to_numpy(object, na_value=""))
            )
    if all(table[index].hasnans for index in [*numeric, *text_columns]):
        _require(not table.isna().all(axis=1).any())
    return table


def read_regular_text(
    file: BufferedReader,
    header: int | str | None,
    separator: str | None,
    decimal: str | None,
    encoding: str | None,
) -> tuple[pd.DataFrame, Grid] | None:
    """Return the table and its first rows, or None unless `file` is long and provably regular."""
    lines, notes = list(itertools.islice(file, _HEAD_LINES)), list[str]()
    content = b"".join(lines)
    try:
        _require(len(lines) == _HEAD_LINES and content.count(b"\r") == content.count(b"\r\n"))
        text, encoding = decode_text(content, encoding, notes)
        _require(is_delimited(content, text) and ",\n".encode(encoding).endswith(b",\n"))
        text, separator = resolve_separator(text, separator)
        head = split_text(text, separator)
        _require(head.rows and not head.notes and separator.isascii())
        layout = find_layout(head, header)
        first_number, delimiter = layout.data[0].number, head.separator or separator
        _require(len(layout.data) == head.rows[-1].number - first_number + 1 >= _MIN_HEAD_DATA_ROWS)
        # Row numbers are line numbers, unless a row above the data spans several lines.
        above = (cell for row in head.rows if row.number < first_number for cell in row.cells)
        _require(not any("\n" in str(cell) for cell in above))
        start = file.seek(sum(map(len, lines[: first_number - 1])))
        statistics = _scan_body(file, delimiter, len(layout.data[0].cells))
        last = next(iterate_rows(statistics.last_line.decode(encoding), separator), None)
        _require(last and layout.profile.is_wide(last) and not may_be_total(last))

        def read_body(**options: Any) -> Any:
            file.seek(start)
            return pd.read_csv(
                file,
                sep=r"\s+" if delimiter == WHITESPACE else delimiter,
                header=None,
                encoding=encoding,
                skipinitialspace=statistics.has_padding,
                keep_default_na=False,
                **options,
            )

        table = _parse_body(read_body, layout, delimiter, decimal, statistics)
        unnamed = (k for k in table if not any(row.get_cell(k) for row in layout.header))
        names = name_columns(head, layout, {index for index in unnamed if table[index].count()})
        _require(names.keys() <= set(table))
    except ValueError:
        return None
    head.notes[:0] = notes
    selected = table if len(names) == table.shape[1] else table[list(names)]
    return selected.set_axis(list(names.values()), axis=1), head
