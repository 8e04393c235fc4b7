"""Find and read the submissions in a learning platform's export: a directory or a zip file."""

import re
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thesis_ml.handbook.coursework.archives import (
    IGNORED_NAMES,
    ArchiveLimits,
    Entry,
    extract_archive,
    is_archive,
    list_archive,
)
from thesis_ml.handbook.coursework.platforms import (
    Origin,
    is_platform_name,
    is_receipt,
    parse_names,
)
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.content import read_notebook

_MAX_CELL_COUNT = 2000
_EXPORT_LIMITS = ArchiveLimits(file_count=20_000, megabytes=4096)
_STUDENT_LIMITS = ArchiveLimits(file_count=20, megabytes=200)
_MAX_RECEIPT_BYTES = 1000


@dataclass(frozen=True)
class Submission:
    """A submitted notebook or, for a student who submitted none, their first file."""

    origin: Origin
    path: Path
    relative_path: str
    notes: tuple[str, ...] = ()


@contextmanager
def open_submissions(path: Path) -> Iterator[list[Submission]]:
    """Yield every student's notebooks. Those from zip files are deleted on exit."""
    if not path.is_dir() and not is_archive(path.resolve()):
        raise UsageError(f"{path} is neither a directory nor a zip file.")
    with tempfile.TemporaryDirectory() as temporary_directory:
        output_directory = Path(temporary_directory)
        entries = (
            _list_entries(path)
            if path.is_dir()
            else extract_archive(path, output_directory, _EXPORT_LIMITS)
        )
        if not entries:
            raise UsageError(f"{path} is empty.")
        yield list(_find_submissions(entries, output_directory))


def _list_entries(directory: Path, prefix: tuple[str, ...] = ()) -> list[Entry]:
    """Return the files, symlinks and empty directories under `directory`."""
    entries = []
    for child in sorted(directory.iterdir()):
        if child.name not in IGNORED_NAMES:
            # A zip file from another system can contain names that are not valid UTF-8.
            parts = (*prefix, child.name.encode(errors="replace").decode())
            is_directory = child.is_dir() and not child.is_symlink()
            entries += (is_directory and _list_entries(child, parts)) or [Entry(parts, child)]
    return entries


def _is_notebook(name: str) -> bool:
    """Check the suffix. Browsers save ``x.ipynb`` as ``x.ipynb.json`` or ``x.ipynb.txt``."""
    return bool(re.search(r"(?i)\.ipynb(\.json|\.txt)?$", name))


def _is_top_level_archive(entry: Entry) -> bool:
    return len(entry.parts) == 1 and is_archive(entry.path)


def _list_contents(group: list[Entry]) -> list[tuple[str, ...]]:
    """Return the paths inside one top-level directory or zip file."""
    if _is_top_level_archive(group[0]):
        return list_archive(group[0].path)
    return [entry.parts[1:] for entry in group if entry.parts[1:]]


def _is_export(name: str, group: list[Entry], is_only_child: bool) -> bool:
    """Return whether a top-level directory or zip file contains a class, not one student."""
    if is_platform_name(name):
        return False
    contents = _list_contents(group)
    if any(is_platform_name(part) for parts in contents for part in parts):
        return True
    return is_only_child and sum(_is_notebook(parts[-1]) for parts in contents) > 1


def _find_submissions(
    entries: list[Entry], output_directory: Path, prefix: str = "", can_extract: bool = True
) -> Iterator[Submission]:
    groups = defaultdict(list)
    for entry in entries:
        groups[entry.parts[0]].append(entry)
    export_names = {name for name in groups if _is_export(name, groups[name], len(groups) == 1)}
    # Next to students' files, a directory is a student's, whatever names it contains.
    if export_names != groups.keys() or (
        not can_extract and any(map(_is_top_level_archive, entries))
    ):
        yield from _group_by_student(entries, output_directory, prefix, export_names)
        return
    for name, group in groups.items():
        if is_zipped := _is_top_level_archive(group[0]):
            children = extract_archive(group[0].path, output_directory, _EXPORT_LIMITS)
        else:
            children = [Entry(entry.parts[1:], entry.path) for entry in group if entry.parts[1:]]
        child_prefix = prefix if len(groups) == 1 else f"{prefix}{name}/"
        yield from _find_submissions(
            children, output_directory, child_prefix, can_extract and not is_zipped
        )


def _read_receipts(entries: list[Entry]) -> dict[str, str]:
    """Return the first line of each of Blackboard's receipts."""
    receipts = {}
    for entry in entries:
        if is_receipt(entry.parts[0]) and entry.path.is_file() and not entry.path.is_symlink():
            with entry.path.open(encoding="utf-8", errors="replace") as file:
                receipts[entry.parts[0]] = file.readline(_MAX_RECEIPT_BYTES)
    return receipts


def _parse_plain_name(entry: Entry) -> Origin:
    name = entry.parts[0]
    if len(entry.parts) == 1 and not entry.path.is_dir():
        name = re.sub(r"(?i)(\.ipynb)?\.\w+$", "", name) or name
    return Origin(name)


def _group_by_student(
    entries: list[Entry], output_directory: Path, prefix: str, export_names: set[str]
) -> Iterator[Submission]:
    """Yield each student's notebooks, with their other files listed in `Submission.notes`."""
    origins = parse_names({entry.parts[0] for entry in entries}, _read_receipts(entries))
    files: dict[tuple[str, str], list[tuple[Origin, Entry]]] = defaultdict(list)
    notes = defaultdict(list)
    for entry in entries:
        if origins and entry.parts == ("index.html",):
            continue  # Brightspace's table of contents.
        origin = origins.get(entry.parts[0]) or _parse_plain_name(entry)
        if entry.parts[0] in export_names:
            notes[origin.person].append(
                f"{entry.parts[0]} counts as one student. If it is an export, grade it separately."
            )
        members = []
        if is_archive(entry.path):
            try:
                members = extract_archive(
                    entry.path, output_directory, _STUDENT_LIMITS, _is_notebook
                )
            except UsageError as error:
                notes[origin.person].append(str(error))
        members = [Entry(entry.parts + member.parts, member.path) for member in members]
        files[origin.person] += [(origin, member) for member in members or [entry]]

    for person, items in files.items():
        selected = [item for item in items if _is_notebook(item[1].parts[-1])] or items[:1]
        other_paths = ["/".join(item[1].parts) for item in items if item not in selected]
        if other_paths := [path for path in other_paths if not is_receipt(path)]:
            notes[person].append(f"Also submitted, not graded: {', '.join(other_paths)}.")
        for origin, entry in selected:
            relative_path = prefix + "/".join(entry.parts)
            yield Submission(origin, entry.path, relative_path, tuple(dict.fromkeys(notes[person])))


def read_submission(path: Path) -> Any:
    """Read a submitted notebook. Error messages omit `path`, because students see them."""
    if path.is_symlink():
        raise UsageError("The file is a symbolic link, which is not followed.")
    if path.is_dir():
        raise UsageError("The directory is empty.")
    if not _is_notebook(path.name):
        raise UsageError("The file is not a notebook (.ipynb).")
    if not path.stat().st_size:
        raise UsageError("The file is empty.")
    try:
        notebook = read_notebook(path)
    except UsageError as error:
        raise UsageError(str(error).replace(str(path), "The file")) from None
    if (cell_count := len(notebook["cells"])) > _MAX_CELL_COUNT:
        raise UsageError(f"The notebook has {cell_count} cells; the maximum is {_MAX_CELL_COUNT}.")
    return notebook
