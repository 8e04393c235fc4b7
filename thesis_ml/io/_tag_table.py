"""Parse a table that lists the tags of each image."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from thesis_ml._core.validation import check_choice
from thesis_ml.io.images import is_image_name

_TAG_HEADER = re.compile(
    r"(?i)(?<![a-z])(tag|keyword|label|word|class(es)?|categor(y|ies))s?(?![a-z])"
)
_METADATA_HEADER = re.compile(r"(?i)(?<![a-z])(id|n|no|num|number|count|score|confidence)(?![a-z])")
_TAG_SEPARATORS = re.compile(r"[;,|\t\r\n]")
_TRUE_VALUES = {"1", "1.0", "true", "yes", "y", "x"}
_FALSE_VALUES = {"", "0", "0.0", "false", "no", "n"}
_MISSING_VALUES = {"", "-", "n/a", "#n/a", "na", "nan", "null"}
_INVISIBLE_CHARACTERS = dict.fromkeys(map(ord, "\ufeff\u200b\u200e\u200f\u00ad\0\x1a"))


def normalize_text(text: str) -> str:
    """Return `text` in lower case and NFC form, with whitespace collapsed."""
    normalized = " ".join(
        unicodedata.normalize("NFC", text.translate(_INVISIBLE_CHARACTERS)).lower().split()
    )
    # Remove the apostrophe that escapes a spreadsheet formula.
    return re.sub(r"^'(?=[=+@-])", "", normalized)


class ImageIndex:
    """Looks up images by path or file name, in any letter case, with or without the suffix."""

    def __init__(self, root: Path, paths: Iterable[Path]) -> None:
        self._by_exact_path: dict[str, Path] = {}
        self._by_normalized_path: dict[str, list[Path]] = {}
        self._by_name: dict[str, list[Path]] = {}
        for path in paths:
            relative = path.relative_to(root).as_posix()
            self._by_exact_path[relative] = path
            for index, name in ((self._by_normalized_path, relative), (self._by_name, path.name)):
                key = normalize_text(name)
                index.setdefault(key, []).append(path)
                index.setdefault(key.rpartition(".")[0], []).append(path)

    def find_paths(self, cell: str) -> list[Path]:
        text = cell.replace("\\", "/")
        if text in self._by_exact_path:
            return [self._by_exact_path[text]]
        parts = normalize_text(text).split("/")
        # Leading directories may be those of another computer.
        for start in range(len(parts)):
            if found := self._by_normalized_path.get("/".join(parts[start:])):
                return found
        return self._by_name.get(parts[0], []) if len(parts) == 1 else []


def _resplit_rows(rows: list[list[str]]) -> list[list[str]]:
    """Split "a.jpg,sky;sea" again, if the tag separator was taken for the column separator."""
    matches = (re.match(r"(.*?)([,;|\t])", row[0]) for row in rows)
    found = Counter(match[2] for match in matches if match and is_image_name(match[1]))
    if found.total() <= len(rows) / 4:
        return rows
    return [[cell.strip('"') for cell in row[0].split(max(found), 1) + row[1:]] for row in rows]


def _select_tag_columns(
    header: list[str], body: list[list[str]], file_column: int, requested: Sequence[str] | None
) -> list[int]:
    candidates = [
        k
        for k in range(len(header))
        if k != file_column and any(normalize_text(row[k]) for row in body)
    ]
    if requested is not None:
        for name in requested:
            check_choice("column", normalize_text(name), [name for name in header if name])
        return [k for k in candidates if header[k] in map(normalize_text, requested)]
    # An unnamed first column is a row number. Later ones hold unquoted tags.
    named_columns = [k for k in candidates if header[k]]
    overflow_columns = [k for k in candidates if k > max([file_column, *named_columns])]
    tag_columns = [
        k
        for k in named_columns
        if _TAG_HEADER.search(header[k]) and not _METADATA_HEADER.search(header[k])
    ]
    indicator_columns = [k for k in named_columns if _is_indicator_column(body, k)]
    if len(indicator_columns) > max(len(tag_columns), 1) and set(tag_columns) <= set(
        indicator_columns
    ):
        return indicator_columns
    if tag_columns and overflow_columns and tag_columns[-1] != named_columns[-1]:
        raise ValueError(
            "Some rows have more cells than the header. Put an image's tags in quotation "
            "marks, or make theirs the last column."
        )
    if tag_columns or len(named_columns) <= 1:
        return (tag_columns or named_columns) + overflow_columns
    raise ValueError(
        f"It is ambiguous which of the columns {', '.join(repr(header[k]) for k in named_columns)} hold "
        "tags. Call that column 'tags', or name it with columns=."
    )


def _is_indicator_column(body: list[list[str]], column: int) -> bool:
    return all(normalize_text(row[column]) in _TRUE_VALUES | _FALSE_VALUES for row in body)


def _split_tags(cell: str, separator: str | None) -> list[str]:
    text = cell.strip()
    # As pandas writes a list.
    is_list = text.startswith("[") and text.endswith("]")
    text = text[1:-1] if is_list else text
    parts = text.split(separator.strip() or None) if separator else _TAG_SEPARATORS.split(text)
    words = (normalize_text(part.strip().strip("'\"") if is_list else part) for part in parts)
    return [word for word in words if word not in _MISSING_VALUES]


def _check_space_separated(tags: list[list[str]]) -> None:
    phrases = {words_of_row[0] for words_of_row in tags if words_of_row}
    words = {word for phrase in phrases for word in phrase.split()}
    if max(map(len, tags)) == 1 and len(phrases) > len(words):
        raise ValueError(
            f"Spaces seem to separate the tags, as in {max(sorted(phrases), key=len)!r}. Give "
            "separator=' ' if they do, and separator=';' if that is one tag."
        )


def parse_tag_table(
    cells: list[list[str]],
    image_index: ImageIndex,
    columns: Sequence[str] | None,
    separator: str | None,
) -> tuple[dict[Path, set[str]], dict[str, str]]:
    """Return each listed image's tags, and the error of each row that matches no single image."""
    rows = _resplit_rows([row for row in cells if any(map(normalize_text, row))])
    width = max(map(len, rows), default=0)
    rows = [row + [""] * (width - len(row)) for row in rows]
    sample = rows[:: len(rows) // 500 + 1]
    # File names with suffixes count twice: row numbers can match files called 1.jpg, 2.jpg...
    match_counts = [
        sum(
            1 + is_image_name(normalize_text(row[k]))
            for row in sample
            if image_index.find_paths(row[k])
        )
        for k in range(width)
    ]
    if not any(match_counts):
        raise ValueError("No column holds the names of images in the directory.")
    file_column = match_counts.index(max(match_counts))
    first_image_row = next(
        k for k, row in enumerate(rows) if image_index.find_paths(row[file_column])
    )
    above = [
        row for row in rows[:first_image_row] if not is_image_name(normalize_text(row[file_column]))
    ]
    # Of the rows above the image names, titles and notes fill fewer cells than the header does.
    header_row = max(above, key=lambda row: sum(map(bool, row)), default=[""] * width)
    header = (
        [normalize_text(cell) for cell in header_row]
        if sum(map(bool, header_row)) > 1
        else [""] * width
    )
    body = [row for row in rows if row not in above and normalize_text(row[file_column])]
    listed = [row for row in body if image_index.find_paths(row[file_column])]
    selected = _select_tag_columns(header, listed, file_column, columns)
    if len(selected) > 1 and all(header[k] and _is_indicator_column(listed, k) for k in selected):
        tags = [
            [header[k] for k in selected if normalize_text(row[k]) in _TRUE_VALUES] for row in body
        ]
    else:
        tags = [[word for k in selected for word in _split_tags(row[k], separator)] for row in body]
        if separator is None:
            _check_space_separated(tags)

    found: dict[Path, set[str]] = {}
    problems = {}
    for row, words in zip(body, tags, strict=True):
        matches = image_index.find_paths(row[file_column])
        if len(matches) == 1:
            found.setdefault(matches[0], set()).update(words)
        else:
            ambiguity = f"{len(matches)} images have this name; give the directory and the suffix"
            problems[row[file_column].strip()] = (
                ambiguity if matches else "no such image in the directory"
            )
    return found, problems
