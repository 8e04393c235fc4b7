import json
import sys
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from coursework_helpers import create_solved_notebook, grade_course, init_course, submit_notebook
from helpers import run_process
from roster_helpers import write_files

from thesis_ml.handbook.cli import main
from thesis_ml.handbook.coursework.assignment import read_assignments
from thesis_ml.handbook.coursework.database import open_gradebook
from thesis_ml.handbook.coursework.gradebook import open_store
from thesis_ml.handbook.coursework.platforms import Origin
from thesis_ml.handbook.coursework.submissions import Submission


def test_nbgrader_commands_interoperate_in_path_with_url_characters(tmp_path):
    directory = tmp_path / "a%20b?c"
    directory.mkdir()
    course = directory / "course"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(directory))  # It has no alembic.
        assert init_course(directory) == 0
    notebook = create_solved_notebook(directory)
    submit_notebook(directory, "ann", notebook)
    assert grade_course(directory)["total"].to_dict() == {"ann": 3}
    with open_gradebook(course) as gradebook:
        gradebook.find_grade("why", "tiny", "tiny", "ann").manual_score = 3.5
        gradebook.db.commit()

    notebook.cells[4].source = "half = -1"
    write_files(course, {"submitted/bob/tiny/tiny.ipynb": nbformat.writes(notebook).encode()})
    for step in (
        ["autograde", "tiny", "--force"],
        ["generate_feedback", "tiny"],
        ["export", "--to=all.csv"],
    ):
        process = run_process(sys.executable, "-m", "nbgrader", *step, cwd=course)
        assert process.returncode == 0, process.stderr
    expected = {"ann": 6.5, "bob": 1}
    assert pd.read_csv(course / "all.csv", index_col="student_id")["score"].to_dict() == expected
    assert grade_course(directory)["total"].to_dict() == expected
    assert list(tmp_path.iterdir()) == [directory]


@pytest.mark.usefixtures("stored_course")
@pytest.mark.parametrize(
    ("anonymous_name", "name"),
    [
        ("anon_x7Qp2_34_a.pdf", "lee_12_34_a.pdf"),
        ("Participant_12_assignsubmission_file/a.pdf", "lee_12_assignsubmission_file/a.pdf"),
    ],
)
def test_grade_keeps_record_when_name_is_revealed(anonymous_name, name):
    for directory, file in (("first", anonymous_name), ("second", name)):
        write_files(Path(directory), {file: b"%PDF"})
        assert main(["coursework", "grade", "course", directory]) == 0
    assert sorted(pd.read_csv("course/grades.csv")["student"]) == ["ann", "lee"]


@pytest.mark.usefixtures("stored_course")
def test_grade_separates_students_with_identical_files():
    write_files(Path("submissions"), dict.fromkeys(["k.lee.pdf", "k-lee.pdf"], b"%PDF"))
    grades = grade_course(Path())
    assert grades["student"].to_dict() == {"ann": "ann", "k-lee": "k-lee", "k-lee-2": "k.lee"}


@pytest.mark.usefixtures("stored_course")
def test_grade_rejects_newer_record_version(capsys):
    write_files(Path("course"), {"records/ann/tiny.json": json.dumps({"version": 3}).encode()})
    assert main(["coursework", "grade", "course", "submissions"]) == 2
    assert "version=3" in capsys.readouterr().err


@pytest.mark.usefixtures("stored_course")
def test_grade_records_identical_attempt_at_another_time():
    names = [f"HW_al_attempt_2027-03-0{day}-10-00-00_a.ipynb" for day in (1, 2)]
    write_files(Path("submissions"), dict.fromkeys(names, b"{"))
    assert grade_course(Path()).index.tolist() == ["al", "al-2", "ann"]


@pytest.mark.usefixtures("stored_course")
def test_grade_uses_different_ids_across_assignments():
    for step in ("source", "release"):
        Path(f"course/{step}/other").mkdir()
        Path(f"course/{step}/tiny/tiny.ipynb").copy(f"course/{step}/other/other.ipynb")
    assignment = read_assignments(Path("course"))["other"]
    with open_store(Path("course")) as store:
        submission = Submission(Origin("Ann"), Path("Ann.pdf"), "Ann.pdf")
        assert store.get_or_create_record(submission, assignment).key == "ann-2"
