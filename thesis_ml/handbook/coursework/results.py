"""``thesis-ml coursework roster`` and ``export``: from the class list to the grade file."""

from pathlib import Path

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.handbook.coursework.assignment import Assignment, read_assignments
from thesis_ml.handbook.coursework.export import print_open_items
from thesis_ml.handbook.coursework.gradebook import open_store
from thesis_ml.handbook.coursework.policy import read_policies
from thesis_ml.handbook.coursework.roster import parse_roster, read_roster, write_roster
from thesis_ml.handbook.coursework.totals import (
    MISSING_STATUS,
    READY_STATUS,
    StudentTotal,
    compute_totals,
)
from thesis_ml.handbook.coursework.upload import format_grade_file, select_grade_column
from thesis_ml.handbook.errors import UsageError
from thesis_ml.io.writing import write_atomically


def _read_assignments(course_directory: Path, name: str | None) -> dict[str, Assignment]:
    assignments = read_assignments(course_directory)
    if name is not None and name not in assignments:
        raise UsageError(format_unknown_name("assignment", name, assignments))
    return assignments


def read_assignment_totals(
    course_directory: Path, assignment_name: str
) -> tuple[Assignment, list[StudentTotal]]:
    """Return an assignment that has submissions, and its current totals."""
    assignments = _read_assignments(course_directory, assignment_name)
    policy = read_policies(course_directory, assignments)[assignment_name]
    with open_store(course_directory) as store:
        totals = compute_totals(store, assignments[assignment_name], policy)
    if not any(total.records for total in totals):
        raise UsageError(f"Assignment {assignment_name!r} has no submission. Run `grade` first.")
    return assignments[assignment_name], totals


def import_roster(course_directory: Path, path: Path, assignment_name: str | None) -> None:
    """Store the table at `path` as the roster of one assignment, or of the course."""
    _read_assignments(course_directory, assignment_name)
    roster, notes = parse_roster(path)
    with open_store(course_directory):
        write_roster(course_directory, roster, assignment_name)
    print(*notes, f"The roster has {len(roster.students)} students.", sep="\n")


def write_grade_file(
    course_directory: Path,
    assignment_name: str,
    platform: str,
    *,
    column: str | None = None,
    missing_as_zero: bool = False,
) -> bool:
    """Write the file that `platform` imports. Return whether no submission was left out."""
    assignment, totals = read_assignment_totals(course_directory, assignment_name)
    print_open_items(assignment.name, totals)
    if missing_as_zero and any(total.problems and not total.student for total in totals):
        raise UsageError("--missing-as-zero requires that every submission matches a student.")
    statuses = {READY_STATUS, MISSING_STATUS} if missing_as_zero else {READY_STATUS}
    exported = [total for total in totals if total.status in statuses]
    if not exported:
        raise UsageError(f"Assignment {assignment_name!r} has no final result to export.")
    roster = read_roster(course_directory, assignment_name)
    header = select_grade_column(
        platform, column or assignment_name, roster.columns if roster else []
    )
    content = format_grade_file(platform, exported, header)
    path = course_directory / "upload" / f"{assignment_name}-{platform}.csv"
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, content)
    print(f"Wrote {len(exported)} of {len(totals)} students, in column {header!r}, to {path}")
    return all(total.status in (READY_STATUS, MISSING_STATUS) for total in totals)
