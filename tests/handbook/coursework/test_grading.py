import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from coursework_helpers import (
    TINY_SOURCE,
    create_solved_notebook,
    grade_course,
    init_course,
    read_feedback,
    submit_notebook,
)
from helpers import run_process
from nbformat.v4 import new_code_cell, new_markdown_cell
from nbgrader.api import Gradebook

from thesis_ml.handbook.cli import main


@pytest.mark.filterwarnings("ignore:Non-unique cell id")
def test_grade_isolates_submission_errors(tmp_path):
    assert init_course(tmp_path) == 0

    def replace_source(index, source):
        return lambda cells: cells[index].update(source=source)

    def edit_test_cell(cells):
        cells[2].source, cells[3].source = "def double(x): return 2", "pass"
        cells[3].metadata.nbgrader.points = 100
        cells[3].metadata.tags = ["skip-execution"]

    def strip_metadata(cells):
        for cell in cells:
            cell.metadata.clear()

    def move_answer_to_new_cell(cells):
        cells[2:3] = [new_code_cell(cells[2].source)]

    suppress_traceback_source = "get_ipython().showtraceback = lambda *a, **k: None\ndouble = abs"
    quote_test_source = "def double(x): raise AssertionError(In[-1])"
    cases = {  # Edit function, automatic points, expected text in the feedback.
        "correct": (lambda cells: None, 3, "awaiting the instructor"),
        "loop": (
            replace_source(2, "def double(x):\n  while True: print('x' * 999)"),
            2,
            "infinite loop",
        ),
        "crash": (replace_source(2, "import os; os._exit(1)"), 2, "crashed"),
        "exit": (lambda cells: cells.insert(3, new_code_cell("exit()")), 3, "exit() was called"),
        "input": (replace_source(4, "half = input()"), 1, "half is not defined"),
        "edited-test": (edit_test_cell, 2, "doubles was edited"),
        "suppressed-traceback": (
            replace_source(2, suppress_traceback_source),
            2,
            "double(1) is not 2",
        ),
        "quoted-test": (replace_source(2, quote_test_source), 2, "quotes a hidden test"),
        "edited-seed": (replace_source(1, "seed = 0"), 3, "parameters was edited"),
        "duplicated-cells": (lambda cells: cells.extend(cells[2:4]), 3, "counts once"),
        "no-test": (lambda cells: cells.pop(3), 3, "restored"),
        "no-answer": (lambda cells: cells.pop(4), 1, "halve was deleted"),
        "changed-cell-type": (
            lambda cells: cells.__setitem__(
                4, new_markdown_cell("half", metadata=cells[4].metadata)
            ),
            1,
            "no longer a code",
        ),
        "reversed": (lambda cells: cells.reverse(), 3, "3 of 7"),
        "no-metadata": (strip_metadata, 3, "awaiting the instructor"),
        "added-cell": (move_answer_to_new_cell, 3, "double was deleted"),
        "malformed-output": (
            lambda cells: cells.append(
                new_code_cell(r"print('\udce9'); display({'text/plain': 1}, raw=True)")
            ),
            3,
            "3 of 7",
        ),
        "script": (replace_source(2, "raise ValueError('<script>')"), 2, "&lt;script&gt;"),
    }
    for student, (edit_cells, _, _) in cases.items():
        notebook = create_solved_notebook(tmp_path)
        edit_cells(notebook.cells)
        submit_notebook(tmp_path, student, notebook)
    submit_notebook(tmp_path, "=SUM(A1)", create_solved_notebook(tmp_path))
    submit_notebook(tmp_path, "unrelated", nbformat.v4.new_notebook(cells=[new_code_cell("1")]))
    unreadable_files = {
        "empty.ipynb": b"",
        "truncated.ipynb": b'{"cells": [',
        "bytes.ipynb": b"\xff\x00\xfe",
        "essay.pdf": b"%PDF",
        "zo\udceb.pdf": b"%PDF",
    }
    for name, content in unreadable_files.items():
        (tmp_path / "submissions" / name).write_bytes(content)
    original_contents = {path: path.read_bytes() for path in (tmp_path / "submissions").iterdir()}

    grades = grade_course(tmp_path, "--timeout", "4")
    assert len(grades) == len(original_contents)
    assert all(path.read_bytes() == content for path, content in original_contents.items())
    for student, (_, points, expected_text) in cases.items():
        assert (student, grades["total"][student]) == (student, points)
        assert expected_text in read_feedback(tmp_path, student), student
        assert "31415" not in read_feedback(tmp_path, student)
    assert grades["student"]["sum-a1"] == "'=SUM(A1)"
    for student in ("empty", "truncated", "bytes", "essay", "unrelated"):
        assert grades.loc[student, ["status", "total"]].tolist() == ["not gradable", 0]
        assert grades["notes"][student] and str(tmp_path) not in read_feedback(tmp_path, student)


def test_grade_matches_unreadable_file_by_name(tmp_path):
    (tmp_path / "submissions").mkdir()
    (tmp_path / "submissions/ann-SVDD.ipynb").write_text("{")
    (tmp_path / "submissions/bob-swarms.pdf").write_text("%PDF")
    (tmp_path / "sources").mkdir()
    for name in ("svdd", "swarms"):
        (tmp_path / f"sources/{name}.md").write_text(TINY_SOURCE)
    arguments = tmp_path / "course", "--seed", 1, "--from", tmp_path / "sources"
    assert main(["coursework", "init", *map(str, arguments)]) == 0
    assert grade_course(tmp_path)["assignment"].to_dict() == {
        "ann-svdd": "svdd",
        "bob-swarms": "swarms",
    }


def test_grade_preserves_manual_scores_and_earlier_submissions(tmp_path):
    assert init_course(tmp_path) == 0
    submit_notebook(tmp_path, "ann", create_solved_notebook(tmp_path))
    assert grade_course(tmp_path)["tiny:why"]["ann"] == "awaiting the instructor"
    with Gradebook(f"sqlite:///{tmp_path}/course/gradebook.db") as gradebook:
        gradebook.find_grade("why", "tiny", "tiny", "ann").manual_score = 3.5
        gradebook.find_comment("why", "tiny", "tiny", "ann").manual_comment = "Say more."
        gradebook.db.commit()
    (tmp_path / "course/grades.csv").write_text("my edits")

    grades = grade_course(tmp_path, "--timeout", "29", "--show-hidden-tests")
    assert grades.loc["ann", ["status", "total", "manual_points"]].tolist() == ["graded", 6.5, 3.5]
    assert "Say more." in read_feedback(tmp_path, "ann")
    assert "31415" in read_feedback(tmp_path, "ann")
    assert (tmp_path / "course/grades-edited/grades.csv").read_text() == "my edits"

    submit_notebook(tmp_path, "ann", nbformat.read(tmp_path / "course/release/tiny/tiny.ipynb", 4))
    grades = grade_course(tmp_path)
    assert grades["total"].to_dict() == {"ann": 6.5, "ann-2": 0}
    assert "One of 2" in grades["notes"]["ann"]

    # nbgrader's own commands give the same scores.
    for step in (["autograde", "tiny", "--force"], ["export", "--to", "standard.csv"]):
        process = run_process(sys.executable, "-m", "nbgrader", *step, cwd=tmp_path / "course")
        assert process.returncode == 0
    assert pd.read_csv(tmp_path / "course/standard.csv")["score"].tolist() == [6.5, 0]


@pytest.mark.usefixtures("stored_course")
def test_grade_rejects_submissions_directory_containing_course(capsys):
    assert main(["coursework", "grade", "course", "."]) == 2
    assert "must not contain the course" in capsys.readouterr().err


@pytest.mark.usefixtures("stored_course")
def test_grade_rejects_source_that_differs_from_release(capsys):
    path = Path("course/source/tiny/tiny.ipynb")
    path.write_text(path.read_text().replace('"points": 4', '"points": 5'))
    assert main(["coursework", "grade", "course", "submissions"]) == 2
    assert "generate_assignment tiny --force" in capsys.readouterr().err


@pytest.mark.usefixtures("stored_course")
def test_grade_requires_assignment_option_when_nothing_matches(capsys):
    for step in ("source", "release"):
        Path(f"course/{step}/other").mkdir()
        Path(f"course/{step}/tiny/tiny.ipynb").copy(f"course/{step}/other/other.ipynb")
    Path("submissions/ann.ipynb").write_text("{")
    assert main(["coursework", "grade", "course", "submissions"]) == 2
    assert "--assignment" in capsys.readouterr().err


@pytest.mark.usefixtures("stored_course")
def test_grade_skips_student_id_used_by_nbgrader():
    Path("course/submitted/bob/tiny").mkdir(parents=True)
    Path("submissions/bob.pdf").write_text("%PDF")
    assert grade_course(Path()).index.tolist() == ["ann", "bob-2"]
