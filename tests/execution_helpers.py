"""Build and grade small assignments in memory, without a course directory."""

import copy
import threading
from contextlib import closing

from nbformat.v4 import new_code_cell, new_notebook

from thesis_ml.handbook.coursework.assignment import Assignment, get_grade_id, is_solution_cell
from thesis_ml.handbook.coursework.processes import Launcher
from thesis_ml.handbook.coursework.scoring import grade_notebook


def create_cell(grade_id, source, **metadata):
    return new_code_cell(source, metadata={"nbgrader": {"grade_id": grade_id, **metadata}})


def create_test_cell(grade_id, source):
    return create_cell(grade_id, source, grade=True, points=2)


def create_solution_cell(grade_id, source):
    return create_cell(grade_id, source, solution=True)


def grade_cells(cells, answers=None, *, is_isolated=False, launcher=None, timeout=60):
    """Grade the solutions in `cells`, with `answers` (by grade id) in place of some."""
    source = new_notebook(cells=copy.deepcopy(cells))
    source.cells[0].metadata.tags = ["isolated-tests"] if is_isolated else []
    release, submitted = copy.deepcopy(source), copy.deepcopy(source)
    for release_cell, cell in zip(release.cells, submitted.cells, strict=True):
        if is_solution_cell(cell):
            release_cell.source = "raise NotImplementedError()"
            cell.source = (answers or {}).get(get_grade_id(cell), cell.source)
    assignment = Assignment("tiny", source, release, "")
    with closing(launcher or Launcher()) as launcher:
        return grade_notebook(submitted, assignment, launcher, timeout, threading.Event())


def run_test_cells(sources, **options):
    """Return the report on one test cell for each item of `sources`."""
    return grade_cells([create_test_cell(*item) for item in sources.items()], **options)[0]
