"""Format an assignment's totals as the grade file that a learning platform imports."""

import csv
import io
import re
from collections import Counter

from thesis_ml.handbook.coursework.roster import Student
from thesis_ml.handbook.coursework.totals import StudentTotal
from thesis_ml.handbook.errors import UsageError
from thesis_ml.io.writing import csv_content

_REQUIRED_IDENTIFIERS = {
    "moodle": "participant id: give `roster` the assignment's grading worksheet",
    "canvas": "Canvas id: give `roster` an export of the gradebook",
    "blackboard": "username: give `roster` a download of the Grade Center",
    "brightspace": "username or OrgDefinedId: give `roster` an export of the grades",
}
# What a platform appends to a grade item's title in its gradebook export.
_GRADE_COLUMN_SUFFIXES = {
    "canvas": r" \(\d+\)$",
    "blackboard": r" ?(\[.*\])? ?\|\d+$",
    "brightspace": r" Points Grade( <.*>)?$",
}


def select_grade_column(platform: str, title: str, roster_columns: list[str]) -> str:
    """Return the header for the grade item `title`, with the platform's id if the roster has it."""
    if platform == "moodle":
        return "Grade"
    suffix = _GRADE_COLUMN_SUFFIXES[platform]
    titles = {
        column: re.sub(suffix, "", column).casefold()
        for column in roster_columns
        if re.search(suffix, column)
    }
    matches = [
        column for column in titles if title.casefold() in (titles[column], column.casefold())
    ]
    if len(matches) == 1:
        return matches[0]
    if re.search(suffix, title):
        return title
    if titles:
        raise UsageError(
            f"{len(matches)} grade items of the roster are called {title!r}; expected 1. Pass one "
            f"of {list(titles)} with --column, or give `roster` a newer export of the gradebook."
        )
    return f"{title} Points Grade" if platform == "brightspace" else title


def _get_identifiers(platform: str, total: StudentTotal) -> dict[str, str]:
    """Return the cells by which `platform` finds the student. Names are never among them."""
    student = total.student or Student()
    origins = [record.origin for record in total.records if record.origin.platform == platform]
    origin = next((item for item in origins if not (item.is_anonymous or item.warning)), None)
    platform_id = origin.platform_id if origin else ""
    match platform:
        case "moodle":
            # Without a match in the roster, the id in a file name can be a group's.
            participant_id = student.moodle_id or (platform_id if total.student else "")
            return {"Identifier": participant_id and f"Participant {participant_id}"}
        case "canvas":
            return {
                "ID": student.canvas_id or platform_id,
                "SIS User ID": student.student_number,
                "SIS Login ID": student.username,
            }
        case "blackboard":
            return {"Username": student.username or (origin.student if origin else "")}
    return {
        "OrgDefinedId": student.student_number and f"#{student.student_number}",
        "Username": student.username and f"#{student.username}",
    }


def format_grade_file(platform: str, totals: list[StudentTotal], grade_column: str) -> bytes:
    """Return the CSV file, with one row for each of `totals`."""
    identifiers = [_get_identifiers(platform, total) for total in totals]
    counts = Counter(next(filter(None, cells.values()), "") for cells in identifiers)
    rows = []
    for total, cells in zip(totals, identifiers, strict=True):
        if not (identifier := next(filter(None, cells.values()), "")):
            raise UsageError(f"{total.name!r} has no {_REQUIRED_IDENTIFIERS[platform]}.")
        if counts[identifier] > 1:
            raise UsageError(f"{total.name!r} and another student have the id {identifier!r}.")
        grade = {grade_column: f"{total.final_points:g}"}
        rows.append(
            {
                "moodle": cells | {"Full name": total.name, **grade, "Last modified (grade)": "-"},
                "canvas": {"Student": total.name, **cells, "Section": "", **grade},
                "blackboard": cells | grade,
                "brightspace": cells | grade | {"End-of-Line Indicator": "#"},
            }[platform]
        )
    columns = list(rows[0])
    if platform == "brightspace":
        columns = [column for column in columns if any(row[column] for row in rows)]
    content = csv_content(columns, rows)
    return _quote_fields(content) if platform == "blackboard" else content


def _quote_fields(content: bytes) -> bytes:
    """Quote every field, as Blackboard requires of comma-separated files."""
    buffer = io.StringIO()
    reader = csv.reader(io.StringIO(content.decode("utf-8-sig")))
    csv.writer(buffer, quoting=csv.QUOTE_ALL).writerows(reader)
    return buffer.getvalue().encode("ascii" if content.isascii() else "utf-8-sig")
