"""Read the list of enrolled students, and store it as ``roster.json``."""

import json
import re
import unicodedata
import warnings
from collections import Counter
from dataclasses import asdict, dataclass
from pathlib import Path

from thesis_ml.handbook.coursework.platforms import parse_timestamp
from thesis_ml.handbook.coursework.records import check_version
from thesis_ml.handbook.errors import UsageError
from thesis_ml.io.writing import write_atomically
lazy from thesis_ml.io.tables import TableWarning, read_table

_VERSION = 1
_ALL_ASSIGNMENTS = ""
# The normalized column names of each field, in order of precedence.
_COLUMN_NAMES = {
    "name": ("fullname", "name", "studentname", "student"),
    "first_name": ("firstname", "givenname", "forename", "first"),
    "last_name": ("lastname", "surname", "familyname", "last"),
    "username": ("username", "sisloginid", "loginid", "login", "netid", "userid"),
    "email": ("email", "emailaddress", "mail"),
    "student_number": (
        *("orgdefinedid", "sisuserid", "studentid", "studentnumber", "studentno", "idnumber"),
        *("identifier", "id"),
    ),
    "submitted_at": ("lastmodifiedsubmission", "submittedat", "submitted"),
}
_UNIQUE_FIELDS = "username", "email", "student_number", "canvas_id", "moodle_id"


@dataclass(frozen=True)
class Student:
    """One row of a roster. The field names are stored; a field that it lacks is ""."""

    name: str = ""
    username: str = ""
    email: str = ""
    student_number: str = ""
    canvas_id: str = ""
    moodle_id: str = ""
    submitted_at: str = ""

    @property
    def identifiers(self) -> list[str]:
        """The unique identifiers that the roster gives."""
        return list(filter(None, (getattr(self, field) for field in _UNIQUE_FIELDS)))


@dataclass(frozen=True)
class Roster:
    """The enrolled students, and the file's column names, which can identify grade items."""

    students: list[Student]
    columns: list[str]


def _normalize_column(name: str) -> str:
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFKC", name).casefold())


def _select_columns(columns: list[str]) -> dict[str, str]:
    """Return the column of each field that the table has."""
    available = {_normalize_column(column): column for column in reversed(columns)}
    selected = {}
    # These ids are internal to a platform, unlike other columns called ID or Identifier.
    if {"id", "student", "section"} <= available.keys() and "sisloginid" in available:
        selected["canvas_id"] = available.pop("id")
    if {"identifier", "grade"} <= available.keys():
        selected["moodle_id"] = available.pop("identifier")
    for field, names in _COLUMN_NAMES.items():
        if name := next((name for name in names if name in available), None):
            selected[field] = available[name]
    return selected


def _read_rows(path: Path) -> tuple[list[str], list[dict[str, str]], list[str]]:
    """Return the column names, the rows, and what `read_table` left out or assumed."""
    with warnings.catch_warnings(action="ignore", category=TableWarning):
        table = read_table(path, as_text=True)
    return list(table.columns), table.to_dict("records"), table.attrs["notes"]


def _parse_student(row: dict[str, str], columns: dict[str, str]) -> Student:
    fields = {field: " ".join(row[column].split()) for field, column in columns.items()}
    first_name, last_name = fields.pop("first_name", ""), fields.pop("last_name", "")
    if first_name and last_name:
        fields["name"] = f"{last_name}, {first_name}"
    else:
        fields["name"] = ", ".join(filter(None, [last_name, fields.get("name"), first_name]))
    for field in ("username", "student_number"):
        # Brightspace prefixes both, so that spreadsheets keep leading zeros.
        fields[field] = fields.get(field, "").removeprefix("#")
    fields["moodle_id"] = re.sub(r"\D", "", fields.get("moodle_id", ""))
    for field in _UNIQUE_FIELDS:
        if fields.get(field, "").casefold() in ("-", "n/a"):
            fields[field] = ""
    text = fields.get("submitted_at", "").strip("-")
    fields["submitted_at"] = parse_timestamp(text)
    if text and not fields["submitted_at"]:
        raise ValueError(
            f"Column {columns['submitted_at']!r} contains {text!r}; expected a date and time such "
            "as '2027-03-05 23:59'."
        )
    return Student(**fields)


def parse_roster(path: Path) -> tuple[Roster, list[str]]:
    """Read a table of students. Also return notes on how it was interpreted."""
    try:
        column_names, rows, notes = _read_rows(path)
        columns = _select_columns(column_names)
        if not columns.keys() - {"submitted_at"}:
            raise ValueError(
                f"{path.name} has the columns {column_names}; expected at least one of Name, "
                "First name, Last name, Username, Email and Student ID."
            )
        students = [_parse_student(row, columns) for row in rows]
    except ValueError as error:
        raise UsageError(str(error)) from None
    if "canvas_id" in columns:
        # The rows without an id are "Points Possible" and the posting policy.
        students = [student for student in students if student.canvas_id]
    students = [
        student
        for student in students
        if re.search(r"\w", "".join([student.name, *student.identifiers]))
    ]
    # Rows that have only a name can be two people, so only identified rows are deduplicated.
    students = [
        student
        for index, student in enumerate(students)
        if not student.identifiers or student not in students[:index]
    ]
    if not students:
        raise UsageError(f"{path.name} lists no student.")
    for field in _UNIQUE_FIELDS:
        counts = Counter(getattr(student, field).casefold() for student in students)
        if value := next((value for value, count in counts.items() if value and count > 1), None):
            raise UsageError(f"{path.name}: {columns[field]}={value!r} occurs in different rows.")
    used_columns = ", ".join(f"{column!r} as {field}" for field, column in columns.items())
    return Roster(students, column_names), [*notes, f"Read {used_columns}."]


def _read_stored_rosters(course_directory: Path) -> dict[str, dict]:
    path = course_directory / "roster.json"
    if not path.exists():
        return {}
    content = json.loads(path.read_bytes())
    check_version(path, content.get("version"), _VERSION)
    return content["rosters"]


def read_roster(course_directory: Path, assignment_name: str) -> Roster | None:
    """Return the stored roster of this assignment, else that of the course, else None."""
    rosters = _read_stored_rosters(course_directory)
    if stored := rosters.get(assignment_name) or rosters.get(_ALL_ASSIGNMENTS):
        return Roster([Student(**fields) for fields in stored["students"]], stored["columns"])
    return None


def write_roster(course_directory: Path, roster: Roster, assignment_name: str | None) -> None:
    """Replace the stored roster of one assignment or, if `assignment_name` is None, the course."""
    if not assignment_name and any(
        student.moodle_id or student.submitted_at for student in roster.students
    ):
        raise UsageError(
            "Moodle's participant ids and submission times are valid for one assignment only. "
            "Select it with --assignment."
        )
    rosters = _read_stored_rosters(course_directory)
    rosters[assignment_name or _ALL_ASSIGNMENTS] = asdict(roster)
    content = json.dumps({"version": _VERSION, "rosters": rosters}, indent=1)
    write_atomically(course_directory / "roster.json", content)
