"""Static discovery of the modules that a notebook or script imports from its own directory."""

import re
import sys
from collections.abc import Iterable
from importlib.machinery import all_suffixes
from pathlib import Path

# A regular expression rather than `ast`, because cells may contain IPython magics.
_IMPORT_PATTERN = re.compile(
    r"(?:^|[;:])[ \t]*(?:%\w+[ \t]+)?(?:lazy[ \t]+)?"
    r"(?:from[ \t]+(\w+)[\w.]*[ \t]+import\b|(?:import|%aimport|%(?:re)?load_ext)[ \t]+([^#;\n]+))",
    re.MULTILINE,
)
_DYNAMIC_IMPORT_PATTERN = re.compile(r"\b(?:import_module|__import__|run_module)\b|\bexec\(")
_MODULE_SUFFIXES = tuple(all_suffixes())


def find_local_modules(
    directory: Path, sources: Iterable[str], excluded_directory: Path
) -> list[Path]:
    """Return the files of the modules in `directory` that `sources` import, transitively.

    A source that computes a module name at run time may import any module or regular package in
    `directory`. Files under `excluded_directory`, which must be resolved, are omitted.
    """
    entries: dict[str, list[Path]] = {}
    for entry in directory.iterdir():
        name = entry.name.partition(".")[0]
        is_module = entry.name.removeprefix(name) in _MODULE_SUFFIXES
        # The standard library precedes `directory` in `sys.path`.
        if name not in sys.stdlib_module_names and (is_module or entry.name.isidentifier()):
            entries.setdefault(name, []).append(entry)

    files: list[Path] = []
    pending_sources = list(sources)
    while pending_sources and entries:
        source = pending_sources.pop()
        names = _find_imported_names(source)
        if _DYNAMIC_IMPORT_PATTERN.search(source):
            names |= set(re.findall(r"""['"](\w+)[.'"]""", source))
            names |= {name for name in entries if any(map(_is_regular_module, entries[name]))}
        for entry in [entry for name in names for entry in entries.pop(name, ())]:
            for file in _list_module_files(entry, excluded_directory):
                files.append(file)
                if file.suffix == ".py":
                    pending_sources.append(read_source(file))
    return sorted(files)


def read_source(path: Path) -> str:
    """Return the text of a Python file, with undecodable bytes replaced."""
    return path.read_text(encoding="utf-8-sig", errors="replace")


def _find_imported_names(source: str) -> set[str]:
    """Return the top-level names in the absolute import statements of `source`."""
    names = set()
    for package_name, module_list in _IMPORT_PATTERN.findall(source.replace("\\\n", " ")):
        names.update(re.findall(r"(?:^|,)\s*(\w+)", package_name or module_list))
    return names


def _is_regular_module(entry: Path) -> bool:
    """Return whether `entry` is a module file or a package with an ``__init__.py``."""
    return entry.name.endswith(_MODULE_SUFFIXES) or (entry / "__init__.py").is_file()


def _list_module_files(entry: Path, excluded_directory: Path) -> list[Path]:
    """Return a module's file, all files of a regular package, or a namespace package's modules."""
    if entry.is_file():
        return [entry] if _is_regular_module(entry) else []
    files, visited_directories = [], {excluded_directory}
    for parent, directory_names, filenames in entry.walk(follow_symlinks=True):
        if parent.resolve() in visited_directories:
            directory_names.clear()
            continue
        visited_directories.add(parent.resolve())
        directory_names[:] = sorted(
            name for name in directory_names if name != "__pycache__" and not name.startswith(".")
        )
        files += [parent / name for name in filenames if not name.startswith(".")]
    includes_data = _is_regular_module(entry)
    return [
        file for file in files if file.is_file() and (includes_data or _is_regular_module(file))
    ]
