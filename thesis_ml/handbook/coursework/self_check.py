"""``thesis-ml coursework check``: run the visible tests of a student's own notebook."""

import copy
import threading
from contextlib import closing
from pathlib import Path

from thesis_ml.handbook.coursework.assignment import (
    Assignment,
    get_grade_id,
    is_manually_graded,
    is_test_cell,
)
from thesis_ml.handbook.coursework.execution import execute_submission
from thesis_ml.handbook.coursework.outputs import get_error_output
from thesis_ml.handbook.coursework.personalization import is_personalized, read_declared_id
from thesis_ml.handbook.coursework.processes import Launcher
from thesis_ml.handbook.coursework.scoring import format_error
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.content import read_notebook

_WRITTEN_ANSWER_STUBS = ("", "YOUR ANSWER HERE")


def check_notebook(path: Path, timeout: float) -> bool:
    """Execute a copy of the notebook, and print each test's result. Return whether all is well."""
    notebook = read_notebook(path)
    if not any(map(is_test_cell, notebook["cells"])):
        raise UsageError(f"{path} is not an assignment: it has no test cell.")
    # Without the tags, the tests run in the notebook's own process, as they do in Jupyter.
    untagged = copy.deepcopy(notebook)
    for cell in untagged["cells"]:
        cell["metadata"].pop("tags", None)
    assignment = Assignment(path.stem, untagged, untagged, "")
    with closing(Launcher(is_sandboxed=False, working_directory=path.parent)) as launcher:
        result = execute_submission(
            notebook, assignment, launcher, timeout, threading.Event(), use_references=False
        )

    rows = []
    if is_personalized(notebook) and not read_declared_id(notebook):
        rows.append(("MISSING", "student_id", "Enter your identifier."))
    for cell_number, cell in enumerate(notebook["cells"], start=1):
        label, error = get_grade_id(cell) or f"cell {cell_number}", get_error_output(cell)
        reason = format_error(error, []) if error else ""
        if is_test_cell(cell):
            score, score_reason = result.test_scores[label]
            status = "passed" if score == assignment.max_scores[label] else "FAILED"
            rows.append((status, label, reason or score_reason))
        elif error:
            rows.append(("ERROR", label, reason))
        elif is_manually_graded(cell) and cell["source"].strip() in _WRITTEN_ANSWER_STUBS:
            rows.append(("MISSING", label, "No written answer."))
    for status, label, reason in rows:
        print(f"{status:<8}{label}{': ' if reason else ''}{reason}")
    passed_count = sum(status == "passed" for status, _, _ in rows)
    print(
        f"{passed_count} of {len(result.test_scores)} visible tests passed. "
        "Grading also runs hidden tests."
    )
    return passed_count == len(rows)
