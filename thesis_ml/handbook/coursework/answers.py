"""Read students' answers, and the reference solutions, by grade id."""

from pathlib import Path
from typing import Any

from thesis_ml.handbook.coursework.assignment import (
    Assignment,
    get_grade_id,
    get_notebook_path,
    is_solution_cell,
)
from thesis_ml.handbook.coursework.merging import merge_submission
from thesis_ml.handbook.coursework.records import SubmissionRecord
from thesis_ml.handbook.notebooks.content import read_notebook


def get_answers(notebook: Any) -> dict[str, str]:
    """Return the source of each answer cell of `notebook`."""
    return {
        get_grade_id(cell): cell["source"] for cell in filter(is_solution_cell, notebook["cells"])
    }


def read_answers(
    course_directory: Path, record: SubmissionRecord, assignment: Assignment
) -> dict[str, str]:
    """Return the answers of a submission. For an empty one, use the cells added next to it."""
    path = get_notebook_path(course_directory / "submitted" / record.key, assignment.name)
    if not path.exists():
        return {}
    cells = merge_submission(read_notebook(path), assignment).notebook.cells
    released_sources = {cell["source"] for cell in assignment.release["cells"]}
    answers = get_answers({"cells": cells})
    for index, cell in enumerate(cells):
        if is_solution_cell(cell) and not cell["source"]:
            answers[get_grade_id(cell)] = "\n".join(
                neighbor["source"]
                for neighbor in cells[max(index - 1, 0) : index + 2]
                if neighbor["cell_type"] == cell["cell_type"]
                and not get_grade_id(neighbor)
                and neighbor["source"] not in released_sources
            )
    return answers
