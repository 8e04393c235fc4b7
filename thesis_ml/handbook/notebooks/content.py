"""Read notebook files, and make normalized copies of their contents."""

import copy
import json
from pathlib import Path
from typing import Any

lazy import jupytext
lazy import nbformat

from thesis_ml.handbook.errors import UsageError

KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
INJECTED_PARAMETERS_TAG = "injected-parameters"
_MAX_NOTEBOOK_BYTES = 200 * 2**20
_WIDGET_VIEW_MIME_TYPE = "application/vnd.jupyter.widget-view+json"


def read_notebook(path: Path) -> Any:
    """Return the notebook at `path`, in JSON or a jupytext format, as nested dicts."""
    if path.stat().st_size > _MAX_NOTEBOOK_BYTES:
        raise UsageError(
            f"{path} exceeds the notebook size limit of {_MAX_NOTEBOOK_BYTES // 2**20} MB."
        )
    try:
        if ".ipynb" in path.name.lower():
            content = json.loads(path.read_bytes())
        else:
            content = jupytext.reads(path.read_text(encoding="utf-8-sig"), fmt=path.suffix[1:])
        if not isinstance(content, dict) or content.get("nbformat") != 4:
            raise ValueError("expected a JSON object with nbformat=4")
        for cell in content["cells"]:
            cell["source"] = "".join(cell["source"])
            cell["metadata"] = dict(cell.get("metadata", {}))
            if cell["cell_type"] not in ("code", "markdown", "raw"):
                raise ValueError(f"unknown cell_type {cell['cell_type']!r}")
    except Exception as error:
        raise UsageError(f"{path} is not a readable notebook: {error}") from error
    return content


def get_code_cells(content: Any) -> list[Any]:
    """Return the code cells of a notebook."""
    return [cell for cell in content["cells"] if cell["cell_type"] == "code"]


def has_tag(cell: Any, tag: str) -> bool:
    """Return whether `tag` is among the tags of `cell`."""
    return tag in cell["metadata"].get("tags", ())


def _copy_unpaired(content: Any) -> nbformat.NotebookNode:
    """Return a copy without jupytext metadata, with the kernelspec of this interpreter."""
    notebook = nbformat.v4.to_notebook(copy.deepcopy(content))
    notebook.metadata.pop("jupytext", None)
    notebook.metadata["kernelspec"] = KERNELSPEC
    return notebook


def strip_outputs(content: Any) -> nbformat.NotebookNode:
    """Return an unpaired copy without outputs, widget state or injected parameters."""
    notebook = _copy_unpaired(content)
    notebook.metadata.pop("widgets", None)
    notebook.cells = [cell for cell in notebook.cells if not has_tag(cell, INJECTED_PARAMETERS_TAG)]
    for cell in get_code_cells(notebook):
        cell.outputs, cell.execution_count = [], None
    return notebook


def strip_volatile_metadata(content: Any) -> nbformat.NotebookNode:
    """Return an unpaired copy without timestamps, paths, random cell ids or widget views."""
    notebook = _copy_unpaired(content)
    notebook.metadata = nbformat.from_dict(
        {"kernelspec": notebook.metadata.kernelspec, "language_info": {"name": "python"}}
    )
    notebook.nbformat_minor = 5
    for index, cell in enumerate(notebook.cells):
        tags = cell.metadata.get("tags")
        cell.metadata = nbformat.from_dict({"tags": tags} if tags else {})
        cell.id = f"cell-{index}"
        for output in cell.get("outputs", ()):
            # An explorer's MIME bundle also has a static image, to which viewers fall back.
            output.get("data", {}).pop(_WIDGET_VIEW_MIME_TYPE, None)
    return notebook
