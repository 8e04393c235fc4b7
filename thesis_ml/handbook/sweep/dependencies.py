"""The files on which the runs of a sweep depend: input files and local modules."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import get_code_cells
from thesis_ml.handbook.notebooks.local_modules import find_local_modules, read_source
from thesis_ml.handbook.sweep.grid import Grid
from thesis_ml.io.functions import split_reference


@dataclass(frozen=True)
class Dependencies:
    """The files that are hashed in the manifest and sent to Dask workers."""

    import_directory: Path
    output_directory: Path
    notebook_modules: list[Path]
    """The files that the notebook imports from `import_directory`."""
    input_paths: dict[str, list[Path]]
    """For each `Path` parameter, the existing files and directories among its values."""
    input_modules: dict[Path, list[Path]]
    """For each input path that is a Python file, the files that it imports from its directory."""

    def hash_inputs(self) -> dict[str, str]:
        """Return the digest of each input path."""
        paths = [path for paths in self.input_paths.values() for path in paths]
        return {str(path): self._hash_path(path) for path in paths}

    def hash_modules(self) -> dict[str, str]:
        """Return the digest of each module file.

        The notebook's modules have relative keys, so that its directory can be moved.
        """
        files = {str(file): file for files in self.input_modules.values() for file in files}
        for file in self.notebook_modules:
            files[file.relative_to(self.import_directory).as_posix()] = file
        return {key: self._hash_path(file) for key, file in files.items()}

    def _hash_path(self, path: Path) -> str:
        digest = hashlib.sha256()
        for file in [path] if path.is_file() else sorted(path.rglob("*")):
            if file.is_file() and self.output_directory not in file.parents:
                with file.open("rb") as stream:
                    digest.update(bytes(file.relative_to(path)))
                    digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()


def find_dependencies(notebook: Notebook, grid: Grid, output_directory: Path) -> Dependencies:
    """Return the dependencies of a sweep, excluding the files in `output_directory`."""
    values_by_name = grid.axes | {name: [value] for name, value in grid.fixed.items()}
    input_paths = {
        name: [
            path
            for path in (Path(split_reference(str(value))[0]) for value in values)
            if path.is_absolute() and path.exists()
        ]
        for name, values in values_by_name.items()
        if notebook.parameters[name].accepts_type("path")
    }
    excluded_directory = output_directory.resolve()
    input_modules = {
        path: find_local_modules(path.parent, [read_source(path)], excluded_directory)
        for paths in input_paths.values()
        for path in paths
        if path.suffix.lower() == ".py" and path.is_file()
    }
    sources = [cell["source"] for cell in get_code_cells(notebook.content)]
    return Dependencies(
        notebook.import_directory,
        output_directory.absolute(),
        find_local_modules(notebook.import_directory, sources, excluded_directory),
        input_paths,
        input_modules,
    )
