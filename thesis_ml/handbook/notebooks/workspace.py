"""Copy the notebooks to a user's directory, and launch JupyterLab there."""

import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from thesis_ml.handbook.notebooks.catalog import ROOT, list_chapters
from thesis_ml.io.writing import write_atomically

_DEFAULT_DIRECTORY = Path("thesis-ml-notebooks")


def copy_notebooks(directory: Path) -> None:
    """Copy the notebooks that are missing from `directory`. Existing files are not modified."""
    directory.mkdir(parents=True, exist_ok=True)
    for notebook in list_chapters():
        target_path, content = directory / notebook.path.name, notebook.path.read_bytes()
        if not os.path.lexists(target_path):
            write_atomically(target_path, content)
            print(f"copied  {target_path}")
        elif target_path.is_file() and target_path.read_bytes() == content:
            print(f"same    {target_path}")
        else:
            print(f"kept    {target_path} (modified; move it to get a new copy)")


def launch_jupyterlab(directory: Path | None, lab_options: Sequence[str]) -> int:
    """Run JupyterLab in `directory`; by default, in the checkout or in a copy of the notebooks."""
    first_chapter = list_chapters()[0].path
    if directory is None and Path.cwd().resolve() == ROOT.resolve():
        directory, start_page = ROOT, first_chapter.relative_to(ROOT).as_posix()
    else:
        start_page = first_chapter.name
        directory = directory or (Path() if Path(start_page).exists() else _DEFAULT_DIRECTORY)
        # The installed notebooks are never opened, because an upgrade would overwrite edits.
        if not any(directory.glob("*.ipynb")):
            copy_notebooks(directory)
    command = [sys.executable, "-m", "jupyterlab", f"--ServerApp.root_dir={directory.absolute()}"]
    if (directory / start_page).exists():
        command.append(f"--LabApp.default_url=/lab/tree/{start_page}")
    command += lab_options
    if os.name == "posix":
        # After exec, JupyterLab receives SIGINT and all other signals directly.
        sys.stdout.flush()
        os.execv(sys.executable, command)
    return subprocess.call(command)
