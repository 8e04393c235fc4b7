"""Store results in nbgrader's layout and database, and read the instructor's scores back."""

import hashlib
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC
from pathlib import Path
from typing import Any

import nbformat
from nbgrader.api import Gradebook, SubmittedNotebook

from thesis_ml.handbook.coursework.assignment import Assignment, get_notebook_path
from thesis_ml.handbook.coursework.database import open_gradebook
from thesis_ml.handbook.coursework.platforms import Origin
from thesis_ml.handbook.coursework.records import SubmissionRecord, read_records, write_record
from thesis_ml.handbook.coursework.scoring import Report
from thesis_ml.handbook.coursework.submissions import Submission
from thesis_ml.handbook.locking import lock_directory
from thesis_ml.io.writing import write_atomically


@dataclass(frozen=True)
class TaskGrade:
    """The effective score of a task: the manual score if there is one, else the automatic one."""

    grade_id: str
    max_score: float
    score: float | None
    is_manual: bool
    reason: str


def _compute_file_digest(path: Path) -> str:
    if not path.is_file() or path.is_symlink():
        return ""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


class GradeStore:
    """The ``gradebook.db``, ``records/``, ``submitted/`` and ``autograded/`` of one course."""

    def __init__(self, course_directory: Path, gradebook: Gradebook) -> None:
        self.course_directory, self._gradebook = course_directory, gradebook
        self.records = read_records(course_directory)
        self._download_index = 1 + max(
            (record.download_index for record in self.records), default=0
        )
        self._import_nbgrader_submissions()

    def get_or_create_record(
        self, submission: Submission, assignment: Assignment
    ) -> SubmissionRecord:
        """Return the record of this file, or a new one with an unused key."""
        origin, digest = submission.origin, _compute_file_digest(submission.path)
        for record in self.records:
            is_same_content = (record.assignment, record.digest) == (assignment.name, digest)
            if is_same_content and record.is_same_attempt(submission):
                self._update_origin(record, submission)
                return record
        name = f"{origin.student[:50]} {origin.platform_id}".lower()
        key = slug = re.sub(r"\W+", "-", name).strip("-") or "student"
        suffix = 1
        while self._is_key_used(key, assignment.name, origin):
            suffix += 1
            key = f"{slug}-{suffix}"
        record = SubmissionRecord(
            key, assignment.name, origin, submission.relative_path, digest, self._download_index
        )
        self.records.append(record)
        return record

    def save_result(
        self, record: SubmissionRecord, report: Report, notebook: Any, submitted_path: Path | None
    ) -> None:
        """Save the automatic scores and the notebooks. Manual scores and comments are preserved."""
        name, gradebook = record.assignment, self._gradebook
        gradebook.update_or_create_student(record.key, last_name=record.student)
        with warnings.catch_warnings():
            # SQLAlchemy warns about the order in which nbgrader adds rows, but inserts them all.
            warnings.filterwarnings("ignore", "Object of type .* not in session")
            gradebook.update_or_create_submission(name, record.key)
        for grade_id, score in report.scores.items():
            grade = gradebook.find_grade(grade_id, name, name, record.key)
            grade.auto_score = score
            grade.needs_manual_grade = score is None and grade.manual_score is None
        gradebook.db.commit()

        record.report = report
        autograded_path, copy_path = (
            get_notebook_path(self.course_directory / step / record.key, name)
            for step in ("autograded", "submitted")
        )
        contents = {
            autograded_path: nbformat.writes(notebook).encode(errors="replace"),
        }
        if submitted_path:
            contents[copy_path] = submitted_path.read_bytes()
        for path, content in contents.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            write_atomically(path, content)
        write_record(self.course_directory, record)

    def read_grades(self, record: SubmissionRecord, report: Report) -> list[TaskGrade]:
        """Return the effective grade of each task of a saved record."""
        grades = {grade.name: grade for grade in self._find_notebook(record).grades}
        task_grades = []
        for grade_id in report.scores:
            grade = grades[grade_id]
            is_manual = grade.manual_score is not None
            score = grade.score if is_manual or grade.auto_score is not None else None
            reason = report.reasons[grade_id]
            task_grades.append(TaskGrade(grade_id, grade.max_score, score, is_manual, reason))
        return task_grades

    def read_comments(self, record: SubmissionRecord) -> dict[str, str]:
        """Return the instructor's formgrader comments, by grade id."""
        return {
            comment.name: comment.manual_comment
            for comment in self._find_notebook(record).comments
            if comment.manual_comment
        }

    def _find_notebook(self, record: SubmissionRecord) -> SubmittedNotebook:
        name = record.assignment
        return self._gradebook.find_submission_notebook(name, name, record.key)

    def _update_origin(self, record: SubmissionRecord, submission: Submission) -> None:
        """Apply what a later download adds: a revealed name, a receipt or a waived LATE flag."""
        old, new = record.origin, submission.origin
        if (new.warning and not old.warning) or (new.is_anonymous and not old.is_anonymous):
            return
        record.origin = replace(new, is_late=old.is_late and new.is_late)
        if record.origin != old and record.report:
            self._gradebook.update_or_create_student(record.key, last_name=record.student)
            write_record(self.course_directory, record)

    def _import_nbgrader_submissions(self) -> None:
        """Add an in-memory record for each submission that only ``nbgrader autograde`` graded."""
        known = {(record.key, record.assignment) for record in self.records}
        for assignment in self._gradebook.assignments:
            for submission in assignment.submissions:
                key, name = submission.student_id, assignment.name
                path = get_notebook_path(self.course_directory / "submitted" / key, name)
                if (key, name) in known or not path.exists():
                    continue
                grades = [grade for notebook in submission.notebooks for grade in notebook.grades]
                scores = {grade.name: grade.auto_score for grade in grades}
                notes = ["Graded by nbgrader autograde."]
                report = Report("graded", scores, dict.fromkeys(scores, ""), notes)
                timestamp = submission.timestamp
                # nbgrader stores UTC.
                local_time = timestamp and timestamp.replace(tzinfo=UTC).astimezone()
                origin = Origin(key, submitted_at=f"{local_time:%FT%T}" if local_time else "")
                file, digest = f"{key}/{name}/{path.name}", _compute_file_digest(path)
                self.records.append(
                    SubmissionRecord(key, name, origin, file, digest, report=report)
                )

    def _is_key_used(self, key: str, assignment_name: str, origin: Origin) -> bool:
        # k.lee and k-lee have the same slug, but must not be one student in nbgrader.
        if any(
            record.assignment == assignment_name or record.origin.person != origin.person
            for record in self.records
            if record.key == key
        ):
            return True
        # nbgrader's own commands create directories that have no record.
        return any(
            (self.course_directory / step / key / assignment_name).exists()
            for step in ("submitted", "autograded")
        )


@contextmanager
def open_store(course_directory: Path) -> Iterator[GradeStore]:
    """Lock a course, and yield its store."""
    with (
        lock_directory(course_directory, f"Another process is grading {course_directory}."),
        open_gradebook(course_directory) as gradebook,
    ):
        yield GradeStore(course_directory, gradebook)
