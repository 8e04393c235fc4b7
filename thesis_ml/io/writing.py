"""Atomic writes, unique output names, and CSV output that is safe to open in a spreadsheet."""

import csv
import io
import itertools
import os
import re
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

_FORMULA_PREFIXES = ("=", "+", "-", "@")
_DASH_OR_NEGATIVE_NUMBER = re.compile(r"-|-[\d.,]+(e[+-]?\d+)?%?", re.IGNORECASE)


def write_atomically(path: Path, content: str | bytes) -> None:
    """Replace a file in one step, so that a crash leaves either the old content or the new.

    Parameters
    ----------
    path : Path
        The file to create or replace. Its directory must exist.
    content : str or bytes
        The new content. A string is encoded as UTF-8.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_atomically(Path(directory, "a.txt"), "text")
    ...     Path(directory, "a.txt").read_text()
    'text'
    """
    temporary_path = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with temporary_path.open("wb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        temporary_path.replace(path)
    finally:
        temporary_path.unlink(missing_ok=True)


def _generate_candidate_paths(path: Path, suffix: str = "") -> Iterator[Path]:
    """Create the parent directory; yield `path`, then `path` with -2, -3... before `suffix`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    yield path
    for counter in itertools.count(2):
        yield path.with_name(f"{path.name.removesuffix(suffix)}-{counter}{suffix}")


def new_folder(wanted: Path) -> Path:
    """Create a directory with a unique name, and any missing parents.

    Parameters
    ----------
    wanted : Path
        The requested path. If it exists, ``NAME-2``, ``NAME-3``... are tried in order.

    Returns
    -------
    Path
        The directory that was created. Concurrent calls never return the same one.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [new_folder(Path(directory, "run")).name for _ in range(2)]
    ['run', 'run-2']
    """
    candidates = _generate_candidate_paths(wanted)
    while True:
        directory = next(candidates)
        with suppress(FileExistsError):
            directory.mkdir()
            return directory


def write_new(wanted: str | Path, content: bytes) -> Path:
    """Write a file without overwriting another, and without duplicating an identical one.

    Parameters
    ----------
    wanted : str or Path
        The requested path. If it exists with different content, ``NAME-2.EXT``, ``NAME-3.EXT``...
        are tried in order. Missing parent directories are created.
    content : bytes
        The content to write.

    Returns
    -------
    Path
        The file that contains `content`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     [write_new(f"{directory}/a.txt", content).name for content in (b"1", b"2", b"1")]
    ['a.txt', 'a-2.txt', 'a.txt']
    """
    candidates = _generate_candidate_paths(Path(wanted), Path(wanted).suffix)
    while True:
        path = next(candidates)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if path.is_file() and path.read_bytes() == content:
                return path
        else:
            write_atomically(path, content)
            return path


def _escape_formula(value: object) -> object:
    if isinstance(value, str) and value.lstrip().startswith(_FORMULA_PREFIXES):
        return value if _DASH_OR_NEGATIVE_NUMBER.fullmatch(value) else f"'{value}"
    return value


def csv_content(
    columns: Sequence[str], rows: Iterable[Mapping[str, object]], separator: str = ","
) -> bytes:
    r"""Serialize a table as CSV.

    Text that a spreadsheet would evaluate as a formula is prefixed with an apostrophe.

    Parameters
    ----------
    columns : sequence of str
        The column names, in order.
    rows : iterable of mapping
        The values of each row by column name. A missing key gives an empty cell.
    separator : str, default=","
        The field delimiter.

    Returns
    -------
    bytes
        The file content: ASCII if possible, otherwise UTF-8 with a byte-order mark.

    Examples
    --------
    >>> csv_content(["name", "value"], [{"name": "=A1", "value": -2}])
    b"name,value\r\n'=A1,-2\r\n"
    """
    buffer = io.StringIO()
    writer = csv.writer(buffer, delimiter=separator)
    writer.writerow(map(_escape_formula, columns))
    writer.writerows([_escape_formula(row.get(column)) for column in columns] for row in rows)
    text = buffer.getvalue()
    # Excel detects UTF-8 only by a byte-order mark, which ASCII does not need.
    return text.encode("ascii" if text.isascii() else "utf-8-sig", "replace")


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> None:
    """Write a table atomically, in the format of `csv_content`.

    Parameters
    ----------
    path : Path
        The file to create or replace. Its directory must exist.
    columns : sequence of str
        The column names, in order.
    rows : iterable of mapping
        The values of each row by column name.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     write_csv(Path(directory, "a.csv"), ["x", "y"], [{"x": 1, "y": 2}])
    ...     Path(directory, "a.csv").read_text().splitlines()
    ['x,y', '1,2']
    """
    write_atomically(path, csv_content(columns, rows))
