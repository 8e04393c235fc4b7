"""Read a directory of images with their tags."""

import hashlib
import os
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from thesis_ml.io._tag_table import ImageIndex, normalize_text, parse_tag_table
from thesis_ml.io.images import UnreadableImageWarning, find_images, is_ignored_name, process_images
from thesis_ml.io.tables import read_cells

_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")
# Decoding at this size still reads the whole file, but is several times faster for a JPEG.
_VALIDATION_SIDE = 8


@dataclass(frozen=True)
class TaggedImages:
    """The result of `read_tagged_images`, which unpacks as ``images, tags``.

    Attributes
    ----------
    images : list of Path
        The readable images that have tags, sorted by path.
    tags : list of lists of str
        The tags of each image, lowercase and sorted.
    untagged : list of Path
        The images that have no tag.
    unreadable : dict of str to str
        The reason for skipping each remaining file, by name.

    Examples
    --------
    >>> images, tags = TaggedImages([Path("a.png")], [["sky"]], untagged=[], unreadable={})
    >>> tags
    [['sky']]
    """

    images: list[Path]
    tags: list[list[str]]
    untagged: list[Path]
    unreadable: dict[str, str]

    def __iter__(self) -> Iterator[list]:
        return iter((self.images, self.tags))

    def __repr__(self) -> str:
        n_words = len({word for words in self.tags for word in words})
        return (
            f"TaggedImages({len(self.images)} images with {n_words} words, "
            f"{len(self.untagged)} untagged, {len(self.unreadable)} unreadable)"
        )


def _find_table(root: Path) -> Path | None:
    files = sorted(
        path for path in root.iterdir() if path.is_file() and not is_ignored_name(path.name)
    )
    tables = [path for path in files if path.suffix.lower() in _TABLE_SUFFIXES]
    named_tags = [path for path in tables if path.stem.lower() == "tags"]
    tables = named_tags or tables or [path for path in files if path.name.lower() == "tags.txt"]
    if len(tables) > 1:
        names = ", ".join(path.name for path in tables)
        raise ValueError(f"{root} contains several tables ({names}). Select one with table=.")
    return tables[0] if tables else None


def _read_directory_tags(root: Path, paths: list[Path]) -> dict[Path, set[str]]:
    """Tag each image with the names of the directories that contain it or an identical copy."""
    sizes: dict[Path, int] = {}
    for path in paths:
        with suppress(OSError):
            sizes[path] = path.stat().st_size
    size_counts = Counter(sizes.values())
    first_path_by_key: dict[object, Path] = {}
    tags: dict[Path, set[str]] = {}
    for path in paths:
        key: object = path
        if sizes.get(path) and size_counts[sizes[path]] > 1:
            with suppress(OSError):
                key = hashlib.sha256(path.read_bytes()).digest()
        names = filter(None, map(normalize_text, path.relative_to(root).parts[:-1]))
        tags.setdefault(first_path_by_key.setdefault(key, path), set()).update(names)
    return tags


def read_tagged_images(
    folder: str | os.PathLike,
    table: str | os.PathLike | Literal[False] | None = None,
    *,
    columns: str | Sequence[str] | None = None,
    separator: str | None = None,
    progress: bool = False,
) -> TaggedImages:
    r"""Find the images in a directory, and read their tags from a table or subdirectory names.

    Tags are normalized for case and whitespace. Every tagged image is decoded once, and those that
    fail are listed in an `UnreadableImageWarning`. No file is modified.

    Parameters
    ----------
    folder : str or Path
        The directory to search recursively.
    table : str, Path or False, optional
        A CSV, TSV or Excel file with a column of file names and one or more of tags. By default it
        is the one in `folder`. If there is none, or with False, an image's tags are the names of
        the subdirectories that contain it or an identical copy.
    columns : str or list of str, optional
        The names of the tag columns. Required if they cannot be inferred.
    separator : str, optional
        The delimiter between tags in one cell. By default, any of ``; , |`` and a line break.
    progress : bool, default=False
        Whether to show a progress bar.

    Returns
    -------
    TaggedImages
        The images and their tags, with the untagged and the unreadable files.

    Raises
    ------
    ValueError
        If no image has a tag, or the table or its tag columns are ambiguous.

    Examples
    --------
    >>> import tempfile
    >>> from PIL import Image
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     Image.new("RGB", (9, 9)).save(f"{directory}/a.png")
    ...     _ = Path(directory, "tags.csv").write_text("file,tags\na.png,Night; sky")
    ...     images, tags = read_tagged_images(directory)
    >>> images[0].name, tags
    ('a.png', [['night', 'sky']])
    """
    root = Path(folder).expanduser()
    paths = find_images(root)
    if not paths:
        raise ValueError(f"folder={str(folder)!r} contains no images.")
    table_path = Path(table).expanduser() if table else None
    if table is None:
        table_path = _find_table(root)
    skip_reasons: dict[str, str] = {}
    if table_path is None:
        tags = _read_directory_tags(root, paths)
        paths = list(tags)
    else:
        if table and (root / table_path).is_file():
            table_path = root / table_path
        cells = read_cells(table_path)
        column_names = [columns] if isinstance(columns, str) else columns
        try:
            tags, skip_reasons = parse_tag_table(
                cells, ImageIndex(root, paths), column_names, separator
            )
        except ValueError as error:
            hint = "" if table else " To use subdirectory names as tags, pass table=False."
            raise ValueError(f"{table_path.name}: {error}{hint}") from None
    tagged_paths = [path for path in paths if tags.get(path)]
    if not tagged_paths:
        raise ValueError(
            f"No image in folder={str(folder)!r} has a tag. Add a table tags.csv with the columns "
            "file and tags, or put the images in one subdirectory for each tag."
        )
    errors = process_images(tagged_paths, _VALIDATION_SIDE, lambda *_: None, progress)
    for index, read_error in errors.items():
        skip_reasons[tagged_paths[index].relative_to(root).as_posix()] = read_error.reason
    if skip_reasons:
        warnings.warn(UnreadableImageWarning(skip_reasons), stacklevel=2)
    images = [path for index, path in enumerate(tagged_paths) if index not in errors]
    untagged = [path for path in paths if not tags.get(path)]
    return TaggedImages(images, [sorted(tags[path]) for path in images], untagged, skip_reasons)
