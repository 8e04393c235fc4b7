"""Extract zip files within size limits. A member's name never determines where it is written."""

import re
import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from thesis_ml.handbook.errors import UsageError

IGNORED_NAMES = {".ipynb_checkpoints", "__MACOSX", "__pycache__", ".DS_Store", "Thumbs.db", ".git"}
_UTF8_FLAG = 0x800
_MAX_NAME_LENGTH = 60
_ZIP_ERRORS = zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, UnicodeError


@dataclass(frozen=True)
class Entry:
    """A file: the components of its path in the export, and its location on disk."""

    parts: tuple[str, ...]
    path: Path


@dataclass(frozen=True)
class ArchiveLimits:
    """The maximum number of extracted files, and their maximum total size."""

    file_count: int
    megabytes: int


def is_archive(path: Path) -> bool:
    """Return whether `path` is a regular file with the suffix ``.zip``."""
    return path.suffix.lower() == ".zip" and path.is_file() and not path.is_symlink()


def _split_member_name(member: zipfile.ZipInfo) -> tuple[str, ...]:
    name = member.filename
    if not member.flag_bits & _UTF8_FLAG:
        # Many programs write UTF-8 without setting the flag.
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    parts = tuple(part for part in re.split(r"[/\\]", name) if part not in ("", "."))
    if ".." in parts or re.match(r"[/\\]|[A-Za-z]:[/\\]", name):
        raise UsageError(f"The zip file contains the unsafe path {name!r}.")
    return parts


def _list_members(archive: zipfile.ZipFile) -> list[tuple[tuple[str, ...], zipfile.ZipInfo]]:
    members = [(_split_member_name(info), info) for info in archive.infolist() if not info.is_dir()]
    return [(parts, info) for parts, info in members if parts and IGNORED_NAMES.isdisjoint(parts)]


def list_archive(path: Path) -> list[tuple[str, ...]]:
    """Return the path components of each file in a zip file, or [] if it is invalid."""
    with suppress(UsageError, *_ZIP_ERRORS), zipfile.ZipFile(path) as archive:
        return [parts for parts, _ in _list_members(archive)]
    return []


def extract_archive(
    path: Path,
    output_directory: Path,
    limits: ArchiveLimits,
    is_selected: Callable[[str], bool] = bool,
) -> list[Entry]:
    """Extract the files whose name `is_selected`, each to a new subdirectory."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = [item for item in _list_members(archive) if is_selected(item[0][-1])]
            _check_members([member for _, member in members], limits)
            entries = []
            for parts, member in sorted(members, key=lambda item: item[0]):
                name = re.sub(r"[^\w.-]", "_", parts[-1])[-_MAX_NAME_LENGTH:]
                output_path = Path(tempfile.mkdtemp(dir=output_directory), f"_{name}")
                # zipfile stops at the declared size, and a symlink becomes a regular file.
                with archive.open(member) as source, output_path.open("wb") as destination:
                    shutil.copyfileobj(source, destination)
                entries.append(Entry(parts, output_path))
            return entries
    except _ZIP_ERRORS as error:
        raise UsageError(f"The zip file is corrupt or encrypted: {error}.") from None


def _check_members(members: list[zipfile.ZipInfo], limits: ArchiveLimits) -> None:
    megabytes = sum(member.file_size for member in members) / 2**20
    if len(members) > limits.file_count or megabytes > limits.megabytes:
        raise UsageError(
            f"The zip file expands to {len(members)} files and {megabytes:.0f} MB; the maximum is "
            f"{limits.file_count} files and {limits.megabytes} MB."
        )
    # For other methods, zipfile does not limit the memory that one read uses.
    if {member.compress_type for member in members} - {zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED}:
        raise UsageError("The zip file uses a compression method other than Deflate.")
