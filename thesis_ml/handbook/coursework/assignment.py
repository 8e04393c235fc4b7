"""An assignment of a course, and the nbgrader metadata of its cells."""

import hashlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.content import has_tag, read_notebook

ISOLATED_TESTS_TAG = "isolated-tests"
STUDENT_ID_TAG = "student-id"


def get_nbgrader_metadata(cell: Any) -> dict[str, Any]:
    """Return the nbgrader metadata of `cell`, or an empty dict if it has none."""
    metadata = cell["metadata"].get("nbgrader")
    return metadata if isinstance(metadata, dict) else {}


def get_grade_id(cell: Any) -> Any:
    """Return nbgrader's identifier of `cell`, or None."""
    return get_nbgrader_metadata(cell).get("grade_id")


def is_solution_cell(cell: Any) -> bool:
    """Return whether students write an answer in `cell`."""
    return bool(get_nbgrader_metadata(cell).get("solution"))


def is_manually_graded(cell: Any) -> bool:
    """Return whether the instructor awards the points of `cell`."""
    metadata = get_nbgrader_metadata(cell)
    return bool(metadata.get("task") or (metadata.get("grade") and is_solution_cell(cell)))


def is_test_cell(cell: Any) -> bool:
    """Return whether `cell` earns its points by executing without an error."""
    return bool(get_nbgrader_metadata(cell).get("grade")) and not is_manually_graded(cell)


def is_graded_cell(cell: Any) -> bool:
    """Return whether `cell` has points."""
    return is_test_cell(cell) or is_manually_graded(cell)


def get_notebook_path(directory: Path, assignment_name: str) -> Path:
    """Return the path of an assignment's notebook in `directory`, in nbgrader's layout."""
    return directory / assignment_name / f"{assignment_name}.ipynb"


@dataclass(frozen=True)
class Assignment:
    """The source notebook and the released one, whose cells correspond by index."""

    name: str
    source: Any
    release: Any
    source_digest: str

    @property
    def max_scores(self) -> dict[str, float]:
        """The points of each graded cell, by grade id."""
        return {
            get_grade_id(cell): float(get_nbgrader_metadata(cell)["points"])
            for cell in filter(is_graded_cell, self.release["cells"])
        }

    @property
    def has_isolated_tests(self) -> bool:
        """Whether the test cells run in the examiner, instead of in the student's process."""
        return any(has_tag(cell, ISOLATED_TESTS_TAG) for cell in self.source["cells"])

    @property
    def hidden_tests(self) -> dict[str, list[str]]:
        """The lines of each test cell that the release omits, by grade id."""
        cell_pairs = zip(self.source["cells"], self.release["cells"], strict=True)
        return {
            get_grade_id(release_cell): [
                line
                for line in source_cell["source"].splitlines()
                if line not in release_cell["source"].splitlines()
            ]
            for source_cell, release_cell in cell_pairs
            if is_test_cell(release_cell)
        }


def read_assignments(course_directory: Path) -> dict[str, Assignment]:
    """Read the assignments of a course that `create_course` wrote, by name."""
    assignments = {}
    for directory in sorted(course_directory.glob("release/*/")):
        name = directory.name
        source_path = get_notebook_path(course_directory / "source", name)
        source = read_notebook(source_path)
        release = read_notebook(get_notebook_path(directory.parent, name))
        if _list_ids_and_points(source) != _list_ids_and_points(release):
            raise UsageError(
                f"The cells or points of {source_path} differ from those of the released notebook. "
                f"In {course_directory}, run: nbgrader generate_assignment {name} --force"
            )
        source_digest = hashlib.sha256(source_path.read_bytes()).hexdigest()
        assignments[name] = Assignment(name, source, release, source_digest)
    if not assignments:
        raise UsageError(
            f"{course_directory} is not a course: it has no assignment in release/. "
            "Create one with `thesis-ml coursework init`."
        )
    return assignments


def _list_ids_and_points(notebook: Any) -> list[tuple[Any, Any]]:
    return [
        (get_grade_id(cell), get_nbgrader_metadata(cell).get("points"))
        for cell in notebook["cells"]
    ]
