"""``thesis-ml coursework init``: create an nbgrader course from assignment sources."""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import nbformat

from thesis_ml.handbook.coursework.assignment import (
    get_nbgrader_metadata,
    get_notebook_path,
    is_graded_cell,
    read_assignments,
)
from thesis_ml.handbook.coursework.database import open_gradebook
from thesis_ml.handbook.coursework.policy import write_policy_template
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.catalog import ROOT
from thesis_ml.handbook.notebooks.content import KERNELSPEC, read_notebook, strip_outputs

_NBGRADER_CONFIG = """\
from pathlib import Path

from sqlalchemy import URL

c = get_config()  # noqa: F821
# nbgrader's default URL does not escape the % and ? of a path.
database_path = Path(__file__).absolute().with_name("gradebook.db")
c.CourseDirectory.db_url = URL.create("sqlite", database=str(database_path)).render_as_string()
c.CourseDirectory.course_id = "thesis-ml"
# Allow a MARK SCHEME region in a solution cell.
c.ClearMarkScheme.enforce_metadata = False
"""
_DEFAULT_CELL_METADATA = {"schema_version": 3} | dict.fromkeys(
    ("grade", "solution", "locked", "task"), False
)
_SEED_PATTERN = re.compile(r"^((?:course_)?seed\b[^=\n]*=\s*)\S+", re.MULTILINE)
_DELIMITER_PATTERN = re.compile(
    r"^\W*(BEGIN|END)\s+(SOLUTION|HIDDEN\s+TESTS?|MARK\s+SCHEME)\W*$", re.IGNORECASE | re.MULTILINE
)


def create_course(course_directory: Path, seed: int, source_directory: Path | None) -> None:
    """Build a course in a temporary directory, then move it to the empty `course_directory`."""
    if not 0 <= seed < 2**32:
        raise UsageError(f"--seed must be from 0 to {2**32 - 1}; got {seed}.")
    if course_directory.exists() and any(course_directory.iterdir()):
        raise UsageError(
            f"{course_directory} is not empty. A course requires a new or empty directory."
        )
    notebooks = {path.stem: _prepare_source(path, seed) for path in _find_sources(source_directory)}
    with tempfile.TemporaryDirectory() as temporary_directory:
        staging_directory = Path(temporary_directory)
        (staging_directory / "nbgrader_config.py").write_text(_NBGRADER_CONFIG)
        for name, notebook in notebooks.items():
            path = get_notebook_path(staging_directory / "source", name)
            path.parent.mkdir(parents=True)
            nbformat.write(notebook, path)
        write_policy_template(staging_directory)
        open_gradebook(staging_directory).close()
        _generate_releases(staging_directory)
        course_directory.mkdir(parents=True, exist_ok=True)
        for path in staging_directory.iterdir():
            shutil.move(path, course_directory)
    for name, assignment in read_assignments(course_directory).items():
        release_path = get_notebook_path(course_directory / "release", name)
        print(f"{name}: {sum(assignment.max_scores.values()):g} points. Distribute {release_path}")
    print(f"Keep the rest of {course_directory} private: source/ contains the solutions.")


def find_bundled_directory() -> Path | None:
    """Return the directory of the bundled assignments, which only a checkout has."""
    directories = [root / "book" / "coursework" for root in (ROOT, Path())]
    return next(filter(Path.is_dir, directories), None)


def _find_sources(directory: Path | None) -> list[Path]:
    directory = directory or find_bundled_directory()
    if directory is None:
        raise UsageError(
            "The installed package includes no assignments, because they contain their solutions. "
            "Run this in a checkout of thesis-ml, or pass a source directory with --from."
        )
    paths = sorted(
        path
        for path in directory.glob("*")
        if path.suffix.lower() in (".md", ".ipynb") and path.stem.lower() != "readme"
    )
    if not paths:
        raise UsageError(f"{directory} contains no assignment: no .md or .ipynb notebook.")
    names = [path.stem for path in paths]
    for name in names:
        if names.count(name) > 1 or not re.fullmatch(r"\w[\w .-]*", name):
            raise UsageError(
                "An assignment name must be unique, and consist of letters, digits, spaces and "
                f"'_.-'; got {name!r}."
            )
    return paths


def _prepare_source(path: Path, seed: int) -> nbformat.NotebookNode:
    """Read a source, complete its nbgrader metadata, and set `seed` in its parameters cell."""
    notebook = strip_outputs(read_notebook(path))
    notebook.metadata = nbformat.from_dict({"kernelspec": KERNELSPEC})
    for cell in notebook.cells:
        if "parameters" in cell.metadata.get("tags", ()):
            cell.source = _SEED_PATTERN.sub(rf"\g<1>{seed}", cell.source, count=1)
            cell.metadata.setdefault("nbgrader", {"grade_id": "parameters", "locked": True})
        if metadata := get_nbgrader_metadata(cell):
            cell.metadata.nbgrader = nbformat.from_dict(_DEFAULT_CELL_METADATA | metadata)
    if not any(map(is_graded_cell, notebook.cells)):
        raise UsageError(f"{path} is not an assignment: none of its cells has nbgrader points.")
    return notebook


def _generate_releases(course_directory: Path) -> None:
    """Run ``nbgrader generate_assignment``, and reject delimiters that it left unprocessed."""
    command = [sys.executable, "-m", "nbgrader", "generate_assignment", "*", "--log-level=ERROR"]
    process = subprocess.run(command, cwd=course_directory, capture_output=True, text=True)
    if process.returncode:
        errors = re.findall(r"^\S*(?:Error|Exception): .*", process.stderr, re.MULTILINE)
        raise UsageError(
            f"nbgrader rejected the sources. {errors[0] if errors else process.stderr}"
        )
    for path in course_directory.glob("release/*/*.ipynb"):
        for cell in read_notebook(path)["cells"]:
            if match := _DELIMITER_PATTERN.search(cell["source"]):
                raise UsageError(
                    f"{path.stem}: students would see the text after {match[0].strip()!r}. A "
                    "delimiter is BEGIN or END, then SOLUTION, HIDDEN TESTS or MARK SCHEME, in "
                    "uppercase."
                )
