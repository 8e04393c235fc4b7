"""``thesis-ml run`` without a sweep: each notebook runs once, in a new directory."""

import sys
import threading
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

lazy from tqdm import tqdm

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.concurrency import get_thread_limit, map_in_threads
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import get_code_cells
from thesis_ml.io.writing import new_folder

# Lazy, so that invalid parameters are reported before the Jupyter libraries load.
lazy from thesis_ml.handbook.execution.engine import execute_notebook


def assign_parameters(
    notebooks: Sequence[Notebook], assignments: Sequence[Sequence[str]]
) -> list[dict[str, Any]]:
    """Convert the (name, text) `assignments` for each notebook that declares the name.

    Raises `UsageError` for a name that is repeated or that no notebook declares.
    """
    known_names = dict.fromkeys(name for notebook in notebooks for name in notebook.parameters)
    names = [name for name, _ in assignments]
    for name in names:
        if name not in known_names:
            raise UsageError(format_unknown_name("parameter", name, known_names))
        if names.count(name) > 1:
            raise UsageError(f"Parameter {name} is given more than once.")
    return [
        {
            name: notebook.parameters[name].convert_text(text)
            for name, text in assignments
            if name in notebook.parameters
        }
        for notebook in notebooks
    ]


def _describe_missing_paths(notebook: Notebook, values: dict[str, Any]) -> list[str]:
    """Say where each `Path` value was looked for, since the kernel knows only its own directory."""
    return [
        f"{name}={value!r} was not found in {Path.cwd()}."
        for name, value in values.items()
        if notebook.parameters[name].accepts_type("path")
        and isinstance(value, str)
        # An existing file's path has been made absolute.
        and value
        and not Path(value).is_absolute()
    ]


def run_notebooks(
    notebooks: Sequence[Notebook],
    output_directory: Path,
    assignments: Sequence[Sequence[str]] = (),
    n_jobs: int = 1,
    timeout: float | None = None,
) -> list[Path] | None:
    """Execute `notebooks`. Return the paths of the executed copies, or None if any run failed."""
    parameters = assign_parameters(notebooks, assignments)
    cell_count = sum(len(get_code_cells(notebook.content)) for notebook in notebooks)
    injected_cell_count = sum(map(bool, parameters))
    n_jobs = min(n_jobs, len(notebooks))
    progress = tqdm(total=cell_count + injected_cell_count, unit="cell", leave=False, disable=None)
    execute_with_progress = partial(
        execute_notebook,
        timeout=timeout,
        n_threads=get_thread_limit(n_jobs),
        on_cell_finished=progress.update,
        on_progress=progress.set_description_str,
    )

    def run_notebook(index: int, cancel_event: threading.Event) -> Path | None:
        notebook = notebooks[index]
        stem = notebook.path.stem
        output_path = new_folder(output_directory / stem) / f"{stem}.ipynb"
        progress.write(f"[{index + 1}/{len(notebooks)}] {notebook.name} ...")
        result = execute_with_progress(
            notebook.content,
            output_path,
            parameters[index],
            cancel_event,
            import_directory=notebook.import_directory,
        )
        progress.write(f"{notebook.name}: {result.status} in {result.seconds:.1f} s, {output_path}")
        for saved_path in sorted(output_path.parent.glob("results/*")):
            progress.write(f"  saved {saved_path}")
        if result.error:
            progress.write(f"  {result.error}", file=sys.stderr)
            for message in _describe_missing_paths(notebook, parameters[index]):
                progress.write(f"  {message}", file=sys.stderr)
        return output_path if result.status == "ok" else None

    with progress:
        output_paths = list(map_in_threads(run_notebook, range(len(notebooks)), n_jobs))
    return sorted(filter(None, output_paths)) if all(output_paths) else None
