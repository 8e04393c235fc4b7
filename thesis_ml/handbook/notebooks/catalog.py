"""Look up notebooks by name or path."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.content import has_tag, read_notebook
from thesis_ml.handbook.notebooks.parameters import Parameter, parse_parameters

_PACKAGE_DIRECTORY = Path(__file__).parents[2]
_BUNDLE_DIRECTORY = _PACKAGE_DIRECTORY / "_shipped"
# A wheel bundles the notebooks in the package; an editable install reads those of the checkout.
ROOT = _BUNDLE_DIRECTORY if _BUNDLE_DIRECTORY.is_dir() else _PACKAGE_DIRECTORY.parent


@dataclass(frozen=True)
class Notebook:
    """An executable notebook file."""

    path: Path
    opened_path: Path | None = None
    """The path that JupyterLab would open, if not `path`: a symlink or the paired notebook."""

    @property
    def name(self) -> str:
        """The stem of `path` without its chapter number."""
        return re.sub(r"^\d\d-(?=.)", "", self.path.stem)

    @property
    def import_directory(self) -> Path:
        """The directory from which the notebook imports local modules."""
        return (self.opened_path or self.path).parent.resolve()

    @cached_property
    def content(self) -> Any:
        """The parsed file."""
        return read_notebook(self.path)

    @property
    def title(self) -> str:
        """The first level-1 heading, or `name` if there is none."""
        cells = self.content["cells"]
        text = "\n".join(cell["source"] for cell in cells if cell["cell_type"] == "markdown")
        heading = re.search(r"^# (.+)", text, re.MULTILINE)
        return heading[1] if heading else self.name

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """The declarations in the first cell tagged ``parameters``."""
        for cell in self.content["cells"]:
            if has_tag(cell, "parameters"):
                return parse_parameters(cell["source"])
        return {}

    def get_parameter(self, name: str) -> Parameter:
        """Return the parameter `name`, or raise `UsageError` with the closest match."""
        if name not in self.parameters:
            message = format_unknown_name("parameter", name, self.parameters)
            raise UsageError(f"{self.name}: {message}")
        return self.parameters[name]


class _Experiment(Notebook):
    """A bundled MyST file, scanned with regular expressions so that `list` needs no jupytext."""

    def _find_first_match(self, pattern: str) -> str:
        text = self.path.read_text(encoding="utf-8")
        return next(iter(re.findall(pattern, text, re.MULTILINE | re.DOTALL)), "")

    @property
    def title(self) -> str:
        return self._find_first_match(r"^# (.+?)$")

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        return parse_parameters(self._find_first_match(r"^:tags: \[parameters\]$(.*?)^```"))


def list_chapters() -> list[Notebook]:
    """Return the chapters and workbooks, in reading order."""
    return [Notebook(path) for path in sorted(ROOT.glob("notebooks/*.ipynb"))]


def list_experiments() -> list[Notebook]:
    """Return the notebooks that produce the recorded results."""
    return [_Experiment(path) for path in sorted(ROOT.glob("book/experiments/*.md"))]


def find_notebook(name: str) -> Notebook:
    """Return the notebook at the path `name`, or the bundled one with that name, number or stem."""
    path = Path(name)
    if path.suffix and path.is_file():
        return Notebook(path.resolve(), path.absolute())
    notebooks = [*list_chapters(), *list_experiments()]
    for notebook in notebooks:
        stem = notebook.path.stem
        if name.lower() in (stem, notebook.name, stem.removesuffix(f"-{notebook.name}")):
            return notebook
    prefix = f"There is no file {name}. " if path.suffix or len(path.parts) > 1 else ""
    known_names = [notebook.name for notebook in notebooks]
    raise UsageError(prefix + format_unknown_name("notebook", name, known_names))
