"""The record of each graded file, stored as ``records/KEY/ASSIGNMENT.json``.

Version 1 had no version field. It was stored as ``autograded/KEY/ASSIGNMENT/report.json``, which
``nbgrader autograde --force`` deletes.
"""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from thesis_ml.handbook.coursework.platforms import Origin, parse_names
from thesis_ml.handbook.coursework.scoring import Report
from thesis_ml.handbook.coursework.submissions import Submission
from thesis_ml.handbook.errors import UsageError
from thesis_ml.io.writing import write_atomically

_VERSION = 2


@dataclass
class SubmissionRecord:
    """One version of one submitted file. The field names are stored.

    `key` is the student id in nbgrader. `file` and `digest` are the file's path in the export and
    its SHA-256. `download_index` orders the `grade` runs that first saw each file, and is 0 if
    unknown. `graded_with` identifies the source and the settings that produced `report`.
    """

    key: str
    assignment: str
    origin: Origin
    file: str
    digest: str
    download_index: int = 0
    graded_with: str = ""
    report: Report | None = None

    @property
    def student(self) -> str:
        """The student's name or username, as in the export."""
        return self.origin.student

    @property
    def platform_id(self) -> str:
        """The id that distinguishes students who have the same name, or ""."""
        return self.origin.platform_id

    def is_same_attempt(self, submission: Submission) -> bool:
        """Return whether `submission`, whose content is this record's, is the recorded file."""
        old, new = self.origin, submission.origin
        if self.file == submission.relative_path:
            return True
        if old.person == new.person:
            return old.submitted_at == new.submitted_at
        # When anonymous grading ends, Moodle keeps the participant id and Canvas the attachment id.
        if old.platform == new.platform == "moodle":
            return old.platform_id == new.platform_id
        return (old.is_anonymous or new.is_anonymous) and old.attachment_id == new.attachment_id


def check_version(path: Path, version: Any, expected: int) -> None:
    """Raise `UsageError` unless the format `version` of the file `path` is `expected`."""
    if version != expected:
        raise UsageError(
            f"{path} has version={version!r}; this release of thesis-ml reads version={expected}."
        )


def write_record(course_directory: Path, record: SubmissionRecord) -> None:
    """Create or replace the file of `record`."""
    path = course_directory / "records" / record.key / f"{record.assignment}.json"
    path.parent.mkdir(parents=True, exist_ok=True)
    write_atomically(path, json.dumps({"version": _VERSION, **asdict(record)}, indent=1))


def read_records(course_directory: Path) -> list[SubmissionRecord]:
    """Return the course's records, first converting those of version 1."""
    _migrate_records(course_directory)
    records = []
    for path in sorted(course_directory.glob("records/*/*.json")):
        fields = json.loads(path.read_bytes())
        check_version(path, fields.pop("version", None), _VERSION)
        fields |= {"origin": Origin(**fields["origin"]), "report": Report(**fields["report"])}
        records.append(SubmissionRecord(**fields))
    return records


def _migrate_records(course_directory: Path) -> None:
    """Parse each stored file name again. The key is kept, and with it the scores and comments."""
    paths = sorted(course_directory.glob("autograded/*/*/report.json"))
    old_records = [
        json.loads(path.read_bytes())
        for path in paths
        if not (course_directory / "records" / path.parts[-3] / f"{path.parts[-2]}.json").exists()
        # nbgrader autograde copies a student's own report.json here.
        and not (course_directory / "submitted").joinpath(*path.parts[-3:]).exists()
    ]
    origins = parse_names({part for old in old_records for part in old["file"].split("/")}, {})
    for fields in old_records:
        old_origin = Origin(fields.pop("student"), fields.pop("platform_id"))
        parts = fields["file"].split("/")
        origin = next((origins[part] for part in parts if part in origins), old_origin)
        fields |= {"origin": origin, "report": Report(**fields["report"])}
        write_record(course_directory, SubmissionRecord(**fields))
