"""Synchronize ``book/*.md`` with ``notebooks/*.ipynb``, and regenerate the stored outputs."""

import shutil
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

lazy import jupytext
lazy import nbformat

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.runner import run_notebooks
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import (
    get_code_cells,
    read_notebook,
    strip_volatile_metadata,
)
from thesis_ml.io.writing import write_atomically

_SCORECARD_NAME = "scorecard"


class Pair(NamedTuple):
    """The two files of a chapter, one of which may be missing."""

    markdown_path: Path
    notebook_path: Path


def find_pairs(root: Path) -> list[Pair]:
    """Return the pair of each chapter in the checkout at `root`."""
    if not (root / "book" / "conf.py").is_file():
        raise UsageError("This command must run in the root directory of a thesis-ml checkout.")
    stems = {path.stem for path in [*root.glob("book/*.md"), *root.glob("notebooks/*.ipynb")]}
    return [
        Pair(root / "book" / f"{stem}.md", root / "notebooks" / f"{stem}.ipynb")
        for stem in sorted(stems - {"index"})
    ]


def _read_cell_inputs(path: Path) -> list[tuple[str, str, list[str]]]:
    return [
        (cell["cell_type"], cell["source"].strip(), cell["metadata"].get("tags", []))
        for cell in read_notebook(path)["cells"]
    ]


def is_synchronized(markdown_path: Path, notebook_path: Path) -> bool:
    """Return whether both files exist and have the same cell types, sources and tags."""
    both_exist = markdown_path.exists() and notebook_path.exists()
    return both_exist and _read_cell_inputs(markdown_path) == _read_cell_inputs(notebook_path)


def has_outputs(notebook_path: Path) -> bool:
    """Return whether all code cells were executed in order, and outputs are stored."""
    cells = get_code_cells(read_notebook(notebook_path))
    is_sequential = [cell["execution_count"] for cell in cells] == list(range(1, len(cells) + 1))
    return is_sequential and any(cell["outputs"] for cell in cells)


def refresh_pairs(root: Path, names: Sequence[str], n_jobs: int) -> bool:
    """Execute the newer file of each pair, and write both from it unless a run fails."""
    pairs = {Notebook(pair.markdown_path).name: pair for pair in find_pairs(root)}
    requested_names = [Notebook(Path(name)).name for name in names]
    for name in requested_names:
        if name not in pairs:
            raise UsageError(format_unknown_name("chapter", name, pairs))
    # The scorecard reads the stored outputs of the other chapters, so it always runs, and last.
    batches = [
        {name: pairs[name] for name in requested_names or pairs if name != _SCORECARD_NAME},
        {name: pair for name, pair in pairs.items() if name == _SCORECARD_NAME},
    ]
    return all(_refresh_batch(root, batch, n_jobs) for batch in batches if batch)


def _refresh_batch(root: Path, pairs: dict[str, Pair], n_jobs: int) -> bool:
    notebooks = [
        Notebook(
            max(filter(Path.exists, pair), key=lambda path: path.stat().st_mtime),
            opened_path=pair.notebook_path,
        )
        for pair in pairs.values()
    ]
    (root / "build").mkdir(exist_ok=True)
    output_directory = Path(tempfile.mkdtemp(prefix="refresh-", dir=root / "build"))
    executed_paths = run_notebooks(notebooks, output_directory, n_jobs=n_jobs)
    if not executed_paths:
        return False
    for path in executed_paths:
        pair = pairs[Notebook(path).name]
        notebook = strip_volatile_metadata(read_notebook(path))
        write_atomically(pair.notebook_path, nbformat.writes(notebook) + "\n")
        # Written last, because JupyterLab does not open a pair whose notebook is the newer file.
        write_atomically(pair.markdown_path, jupytext.writes(notebook, fmt="md:myst"))
    shutil.rmtree(output_directory)
    return True
