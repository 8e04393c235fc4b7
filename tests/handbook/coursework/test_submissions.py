import json
import zipfile

import nbformat
import pytest
from nbformat.v4 import new_notebook
from roster_helpers import create_zip, write_files

from thesis_ml.handbook.coursework import submissions
from thesis_ml.handbook.coursework.archives import ArchiveLimits
from thesis_ml.handbook.coursework.submissions import open_submissions, read_submission
from thesis_ml.handbook.errors import UsageError

ATTEMPT = "attempt_2027-01-02-10-11-12"


def list_submissions(path):
    with open_submissions(path) as found:
        return {submission.relative_path: submission for submission in found}


@pytest.mark.parametrize("layout", ["directory", "nested", "zip", "zip in directory"])
def test_open_submissions_parses_platform_names(tmp_path, layout):
    expected = {
        "ann.lee.IPYNB": ("ann.lee", ""),
        "bo/work/svdd.ipynb": ("bo", ""),
        "cy.ipynb.txt": ("cy", ""),
        "dee.pdf": ("dee", ""),
        "smithjo_LATE_123_456_svdd-1.ipynb": ("smithjo", "123"),
        "smithjo_124_457_svdd.ipynb": ("smithjo", "124"),
        "Zoë Ng_77_assignsubmission_file_/svdd.ipynb": ("Zoë Ng", "77"),
        f"Week 1_kp42_{ATTEMPT}_my_work.ipynb": ("kp42", ""),
        "51-900 - Al Ray - Mar 5, 2027 905 PM - a - b.ipynb": ("Al Ray", "51-900"),
    }
    ignored = ["bo/.ipynb_checkpoints/a.ipynb", "__MACOSX/._cy.ipynb", "index.html"]
    files = dict.fromkeys([*expected, f"Week 1_kp42_{ATTEMPT}.txt", "bo/data.csv", *ignored], b"")
    if "zip" in layout:
        write_files(tmp_path, {"export.zip": create_zip(files)})
    else:
        write_files(tmp_path / ("export" if layout == "nested" else ""), files)
    found = list_submissions(tmp_path / "export.zip" if layout == "zip" else tmp_path)
    assert {name: submission.origin.person for name, submission in found.items()} == expected
    assert [note for submission in found.values() for note in submission.notes] == [
        "Also submitted, not graded: bo/data.csv."
    ]


def test_open_submissions_reads_username_from_blackboard_receipt(tmp_path):
    stem = f"HW_1_k_lee_{ATTEMPT}"
    write_files(tmp_path, {f"{stem}_a.ipynb": b"", f"{stem}.txt": b"Name: Kim Lee (k_lee)\r\nx"})
    ((_, submission),) = list_submissions(tmp_path).items()
    assert (submission.origin.student, submission.origin.warning) == ("k_lee", "")


def test_open_submissions_keeps_single_student_with_two_notebooks(tmp_path):
    write_files(tmp_path, {f"Al_7_assignsubmission_file/{name}.ipynb": b"" for name in "ab"})
    assert [item.origin.person for item in list_submissions(tmp_path).values()] == [("Al", "7")] * 2


def test_open_submissions_reads_several_exports(tmp_path):
    write_files(tmp_path, {"a.zip": create_zip({"al_1_5_x.ipynb": b""}), "b/bo_2_6_x.ipynb": b""})
    found = list_submissions(tmp_path)
    assert {name: item.origin.student for name, item in found.items()} == {
        "a.zip/al_1_5_x.ipynb": "al",
        "b/bo_2_6_x.ipynb": "bo",
    }


def test_open_submissions_ignores_platform_name_inside_student_directory(tmp_path):
    write_files(tmp_path, {"bo/al_1_5_x.ipynb": b"", "al.ipynb": b""})
    submission = list_submissions(tmp_path)["bo/al_1_5_x.ipynb"]
    assert submission.origin.person == ("bo", "") and "separately" in submission.notes[0]


def test_open_submissions_extracts_student_zip_temporarily(tmp_path):
    inner = create_zip({"work\\a.ipynb": b"content", "data.csv": b""})
    write_files(tmp_path, {"export.zip": create_zip({"al_1_5_work.zip": inner})})
    with open_submissions(tmp_path / "export.zip") as (submission,):
        assert submission.relative_path == "al_1_5_work.zip/work/a.ipynb"
        assert submission.path.read_bytes() == b"content"
    assert not submission.path.exists()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (create_zip({"../a.ipynb": b""}), "unsafe path"),
        (create_zip({"/a.ipynb": b""}), "unsafe path"),
        (create_zip({"a.ipynb": bytes(2**21)}), "2 MB"),
        (create_zip({f"{index}.ipynb": b"" for index in range(4)}), "4 files"),
        (create_zip({"a.ipynb": b""}, zipfile.ZIP_BZIP2), "Deflate"),
        (create_zip({"a.ipynb": b""})[:-9], "corrupt"),
    ],
    ids=["parent", "absolute", "size", "count", "method", "truncated"],
)
def test_open_submissions_rejects_invalid_zip(tmp_path, monkeypatch, content, message):
    for name in ("_EXPORT_LIMITS", "_STUDENT_LIMITS"):
        monkeypatch.setattr(submissions, name, ArchiveLimits(file_count=3, megabytes=1))
    write_files(tmp_path, {"al.zip": content, "bo.ipynb": b""})
    with pytest.raises(UsageError, match=message):
        list_submissions(tmp_path / "al.zip")
    # A student's invalid zip file affects only that student.
    found = list_submissions(tmp_path)
    assert found.keys() == {"al.zip", "bo.ipynb"} and message in found["al.zip"].notes[0]


def test_open_submissions_rejects_empty_directory_and_missing_file(tmp_path):
    with pytest.raises(UsageError, match="empty"):
        list_submissions(tmp_path)
    with pytest.raises(UsageError, match="neither"):
        list_submissions(tmp_path / "class.zip")


def test_read_submission_rejects_symlink(tmp_path):
    nbformat.write(new_notebook(), tmp_path / "target.ipynb")
    (tmp_path / "ann.ipynb").symlink_to("target.ipynb")
    with pytest.raises(UsageError, match="symbolic link"):
        read_submission(tmp_path / "ann.ipynb")


def test_read_submission_limits_cell_count(tmp_path):
    path, cell = tmp_path / "ann.ipynb", {"cell_type": "raw", "source": ""}
    path.write_text(json.dumps({"nbformat": 4, "cells": [cell] * 2000}))
    assert len(read_submission(path)["cells"]) == 2000
    path.write_text(json.dumps({"nbformat": 4, "cells": [cell] * 2001}))
    with pytest.raises(UsageError, match="2001 cells"):
        read_submission(path)
