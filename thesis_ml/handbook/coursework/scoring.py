"""Compute the automatic scores of one submission."""

import re
import threading
from dataclasses import dataclass, field
from typing import Any

from nbformat import NotebookNode

from thesis_ml.handbook.coursework.assignment import (
    Assignment,
    get_grade_id,
    is_manually_graded,
    is_test_cell,
)
from thesis_ml.handbook.coursework.execution import execute_submission
from thesis_ml.handbook.coursework.merging import merge_submission
from thesis_ml.handbook.coursework.outputs import get_error_output
from thesis_ml.handbook.coursework.processes import Launcher

PENDING_STATUS = "awaiting the instructor"
_MAX_REASON_LENGTH = 400
# Shorter lines of a hidden test can occur in an error message by coincidence.
_MIN_REDACTED_LINE_LENGTH = 12


@dataclass
class Report:
    """The automatic result. The field names are stored in ``report.json``.

    `scores` and `reasons` are keyed by grade id. A score of None requires manual grading.
    """

    status: str = "graded"
    scores: dict[str, float | None] = field(default_factory=dict)
    reasons: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def create_ungradable_report(assignment: Assignment, note: str) -> tuple[Report, NotebookNode]:
    """Return a report with all scores 0, and an unanswered notebook to store with it."""
    scores: dict[str, float | None] = dict.fromkeys(assignment.max_scores, 0.0)
    report = Report("not gradable", scores, dict.fromkeys(scores, "Nothing to grade."), [note])
    return report, merge_submission(assignment.release, assignment).notebook


def grade_notebook(
    submitted: Any,
    assignment: Assignment,
    launcher: Launcher,
    timeout: float,
    cancel_event: threading.Event,
) -> tuple[Report, NotebookNode]:
    """Merge and execute the notebook `submitted`; return its report and the executed notebook."""
    merged = merge_submission(submitted, assignment)
    result = execute_submission(merged.notebook, assignment, launcher, timeout, cancel_event)
    report = Report(notes=merged.notes)
    hidden_lines = [line.strip() for lines in assignment.hidden_tests.values() for line in lines]
    for cell_number, cell in enumerate(merged.notebook.cells, start=1):
        grade_id, error = get_grade_id(cell), get_error_output(cell)
        reason = format_error(error, hidden_lines) if error else ""
        if is_test_cell(cell):
            score, score_reason = result.test_scores[grade_id]
            report.scores[grade_id], report.reasons[grade_id] = score, reason or score_reason
            if score is None:
                report.notes.append(f"Cell {grade_id} requires manual grading. {score_reason}")
        elif is_manually_graded(cell):
            is_unanswered = grade_id in merged.unanswered_ids
            report.scores[grade_id] = 0.0 if is_unanswered else None
            report.reasons[grade_id] = "No answer." if is_unanswered else reason
        elif error:
            label = f"Cell {grade_id}" if grade_id else f"An added cell (number {cell_number})"
            report.notes.append(f"{label} failed. {reason}")
    if names := ", ".join(sorted(result.used_references)):
        report.notes.append(f"Later tasks were graded with the reference version of {names}.")
    return report, merged.notebook


def format_error(error: Any, hidden_lines: list[str]) -> str:
    """Format an error output as one line, without its traceback or any of `hidden_lines`."""
    name, message = str(error["ename"]), str(error["evalue"])
    if name == "NameError" and (match := re.fullmatch(r"name '(\w+)' is not defined", message)):
        return f"{match[1]} is not defined: its cell is unanswered, deleted or failed."
    text = message if name == "AssertionError" and message else f"{name}: {message}".strip(": ")
    # The student's code can read the source of the executing cell, and raise it as a message.
    # A line that starts with a quote is the test's own message, which students are meant to see.
    if any(
        line in text
        for line in hidden_lines
        if len(line) >= _MIN_REDACTED_LINE_LENGTH and line[0] not in "\"'"
    ):
        return "An error whose message quotes a hidden test."
    return " ".join(text.encode(errors="replace").decode().split())[:_MAX_REASON_LENGTH]
