"""Build the HTML book from newly executed notebooks."""

import shutil
import subprocess
import sys
from collections.abc import Iterable
from pathlib import Path

lazy import nbformat

from thesis_ml.handbook.errors import UsageError, require_extra
from thesis_ml.handbook.execution.runner import run_notebooks
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import read_notebook, strip_volatile_metadata
from thesis_ml.handbook.publishing.pairing import find_pairs, is_synchronized


def build_html(root: Path, executed_paths: Iterable[Path], build_directory: Path) -> Path | None:
    """Run Sphinx. Return the path of ``index.html``, or None after a warning or an error."""
    source_directory, html_directory = build_directory / "source", build_directory / "html"
    for directory in (source_directory, html_directory):
        shutil.rmtree(directory, ignore_errors=True)
    # An allowlist, so that the coursework solutions are not published.
    for name in ("reference", "_static"):
        shutil.copytree(root / "book" / name, source_directory / name)
    for name in ("conf.py", "index.md"):
        shutil.copy(root / "book" / name, source_directory)
    for path in executed_paths:
        nbformat.write(strip_volatile_metadata(read_notebook(path)), source_directory / path.name)
    command = [sys.executable, "-m", "sphinx", "--fail-on-warning", "--quiet", "--doctree-dir"]
    exit_status = subprocess.call(
        [*command, source_directory / ".doctrees", source_directory, html_directory]
    )
    return html_directory / "index.html" if exit_status == 0 else None


def build_book(root: Path, n_jobs: int) -> bool:
    """Execute every notebook and build the book in ``root/build``. Return whether both succeed."""
    require_extra("book", "myst_nb")
    pairs = find_pairs(root)
    for markdown_path, notebook_path in pairs:
        if not is_synchronized(markdown_path, notebook_path):
            raise UsageError(
                f"{markdown_path} and {notebook_path} differ. Run `thesis-ml refresh` first."
            )
    output_directory = root / "build" / "runs"
    shutil.rmtree(output_directory, ignore_errors=True)
    notebooks = [Notebook(pair.notebook_path) for pair in pairs]
    executed_paths = run_notebooks(notebooks, output_directory, n_jobs=n_jobs)
    if not executed_paths:
        return False
    print("Building the HTML book ...", flush=True)
    index_path = build_html(root, executed_paths, root / "build")
    if index_path:
        print(f"The book is at {index_path.absolute()}")
    return index_path is not None
