"""A course written by release 0d39dc2 still opens."""

import json
import shutil
from pathlib import Path

import nbformat
import pandas as pd
import pytest

from thesis_ml.handbook.cli import main

pytestmark = pytest.mark.usefixtures("stored_course")


def test_grade_stored_course_preserves_scores(capsys):
    expected_table = Path("course/grades.csv").read_bytes()
    shutil.rmtree("course/feedback")
    assert main(["coursework", "grade", "course", "submissions"]) == 0
    assert "Graded 0 new" in capsys.readouterr().out
    assert Path("course/grades.csv").read_bytes() == expected_table
    assert not Path("course/grades-edited").exists()
    feedback = Path("course/feedback/ann/tiny/tiny.html").read_text()
    assert "4.5 of 7" in feedback and "Say more." in feedback


def test_grade_stored_course_accepts_new_submission():
    # The released cells import from_scratch and check_close, and pass every argument by keyword.
    notebook = nbformat.read("course/release/tiny/tiny.ipynb", 4)
    notebook.cells[3].source = "def double(x): return 2 * x"
    notebook.cells[5].source = "half = seed / 2"
    nbformat.write(notebook, "submissions/bob.ipynb")
    assert main(["coursework", "grade", "course", "submissions"]) == 0
    grades = pd.read_csv("course/grades.csv", index_col="id")
    scores = grades[["tiny:doubles", "tiny:halves", "tiny:why", "total"]]
    assert scores.T.to_dict("list") == {"ann": [1, 0, 3.5, 4.5], "bob": [1, 2, 0, 3]}


def test_grade_stored_course_preserves_scores_when_username_changes(capsys):
    # Release 0d39dc2 parsed this name as the student "ann".
    name = "Week 1_k_ann_attempt_2027-01-02-10-11-12_tiny.ipynb"
    path = Path("course/autograded/ann/tiny/report.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"file": name}))
    Path("submissions/ann.ipynb").rename(f"submissions/{name}")
    Path("submissions", name.replace("k_ann", "m_ann")).touch()
    assert main(["coursework", "grade", "course", "submissions"]) == 0
    grades = pd.read_csv("course/grades.csv", index_col="student")
    assert grades["total"].to_dict() == {"k_ann": 4.5, "m_ann": 0}
    assert "Say more." in Path("course/feedback/ann/tiny/tiny.html").read_text()
