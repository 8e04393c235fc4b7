"""Functions that create learning platforms' exports, and records of graded files."""

import io
import zipfile
from pathlib import Path

import nbformat

from thesis_ml.handbook.coursework.assignment import read_assignments
from thesis_ml.handbook.coursework.gradebook import open_store
from thesis_ml.handbook.coursework.platforms import Origin, parse_names
from thesis_ml.handbook.coursework.scoring import Report
from thesis_ml.handbook.coursework.submissions import Submission


def create_zip(files, compression=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", compression) as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def write_files(directory, files):
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content)


def record_submissions(submissions):
    """Store (file name, points, answer) results for the stored course, without executing them."""
    course = Path("course")
    assignment = read_assignments(course)["tiny"]
    origins = parse_names([name for name, *_ in submissions], {})
    with open_store(course) as store:
        for name, points, answer in submissions:
            notebook = nbformat.read(course / "release/tiny/tiny.ipynb", 4)
            notebook.cells[3].source = answer
            nbformat.write(notebook, name)
            origin = origins.get(name) or Origin(Path(name).stem)
            record = store.get_or_create_record(Submission(origin, Path(name), name), assignment)
            scores = {"doubles": float(bool(points)), "halves": 0.0, "why": points and points - 1}
            reasons = dict.fromkeys(scores, "") | {"doubles": "" if points else "Incorrect."}
            store.save_result(record, Report("graded", scores, reasons), notebook, Path(name))
