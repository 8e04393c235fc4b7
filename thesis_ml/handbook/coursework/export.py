"""Write ``grades.csv``, ``totals.csv`` and the feedback pages."""

import hashlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from thesis_ml.handbook.coursework.assignment import Assignment
from thesis_ml.handbook.coursework.feedback import FEEDBACK_TEMPLATE
from thesis_ml.handbook.coursework.gradebook import GradeStore, TaskGrade
from thesis_ml.handbook.coursework.policy import read_policies, write_policy_template
from thesis_ml.handbook.coursework.records import SubmissionRecord
from thesis_ml.handbook.coursework.scoring import PENDING_STATUS
from thesis_ml.handbook.coursework.totals import (
    MISSING_STATUS,
    READY_STATUS,
    StudentTotal,
    compute_totals,
)
from thesis_ml.io.writing import new_folder, write_atomically, write_csv


def export_grades(
    store: GradeStore, assignments: dict[str, Assignment], show_hidden: bool
) -> list[dict[str, Any]]:
    """Write every record's feedback page and both tables; return the rows of ``grades.csv``."""
    write_policy_template(store.course_directory)
    policies = read_policies(store.course_directory, assignments)
    student_totals = {
        name: compute_totals(store, assignment, policies[name])
        for name, assignment in assignments.items()
        if any(record.assignment == name for record in store.records)
    }
    selection_notes = {
        (name, record.key): _describe_selection(total, record)
        for name in student_totals
        for total in student_totals[name]
        for record in total.records
    }
    rows = []
    for record in sorted(store.records, key=lambda record: (record.assignment, record.key)):
        assert record.report is not None
        name, grades = record.assignment, store.read_grades(record, record.report)
        totals = _sum_points(grades)
        notes = [*selection_notes.get((name, record.key), []), *record.report.notes]
        html = FEEDBACK_TEMPLATE.render(
            record=replace(record, report=replace(record.report, notes=notes)),
            grades=grades,
            totals=totals,
            comments=store.read_comments(record),
            pending_status=PENDING_STATUS,
            hidden_tests=assignments[name].hidden_tests if show_hidden else {},
        )
        feedback_path = store.course_directory / "feedback" / record.key / name / f"{name}.html"
        feedback_path.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(feedback_path, html.encode(errors="replace"))

        row = {
            "student": record.student,
            "platform_id": record.platform_id,
            "assignment": name,
            "status": PENDING_STATUS if totals["awaiting_points"] else record.report.status,
            **totals,
            "notes": " ".join(filter(None, [record.origin.warning, *notes])),
            "reasons": " ".join(
                f"{grade.grade_id}: {grade.reason}"
                for grade in grades
                if grade.reason and not grade.is_manual
            ),
            "file": record.file,
            "id": record.key,
        }
        for grade in grades:
            row[f"{name}:{grade.grade_id}"] = PENDING_STATUS if grade.score is None else grade.score
        rows.append(row)
    _write_table(store.course_directory, "grades", rows)
    total_rows = [
        _format_total(name, total) for name in student_totals for total in student_totals[name]
    ]
    _write_table(store.course_directory, "totals", total_rows)
    for name in student_totals:
        print_open_items(name, student_totals[name])
    return rows


def print_open_items(assignment_name: str, totals: list[StudentTotal]) -> None:
    """Print who has not submitted, what awaits manual grading, and what is ambiguous."""
    lines = [f"{total.name}: {problem}" for total in totals for problem in total.problems]
    if names := [total.name for total in totals if total.status == MISSING_STATUS]:
        lines.append(f"{len(names)} {MISSING_STATUS}: {'; '.join(names)}")
    if pending_count := sum(total.status == PENDING_STATUS for total in totals):
        lines.append(f"{pending_count} {PENDING_STATUS}")
    for line in lines:
        # A file name can contain terminal control characters.
        print(f"{assignment_name}: {''.join(filter(str.isprintable, line))}")


def _describe_selection(total: StudentTotal, record: SubmissionRecord) -> list[str]:
    """Return the notes on whether `record` counts, and on its late penalty."""
    notes = []
    if len(total.records) > 1:
        outcome = f"{total.selected.key} counts" if total.selected else "none is selected yet"
        notes.append(f"One of {len(total.records)} submissions by this student: {outcome}.")
    if record is total.selected and total.late_day_count:
        notes.append(
            f"Days late: {total.late_day_count}. A penalty of {total.penalty:g} points leaves "
            f"{total.final_points:g}."
        )
    elif record.origin.is_late:
        notes.append("Canvas marked this submission as late.")
    return notes


def _format_total(assignment_name: str, total: StudentTotal) -> dict[str, Any]:
    identifiers = total.student.identifiers if total.student else []
    record = total.selected
    return {
        "student": total.name,
        "identifier": identifiers[0] if identifiers else "",
        "assignment": assignment_name,
        "status": total.status,
        "points": total.points if record else "",
        "days_late": total.late_day_count or "",
        "penalty": total.penalty or "",
        "final_points": total.final_points if total.status == READY_STATUS else "",
        "id": record.key if record else "",
        "notes": " ".join(total.problems),
    }


def _sum_points(grades: list[TaskGrade]) -> dict[str, float]:
    return {
        "total": sum(grade.score or 0 for grade in grades),
        "max_points": sum(grade.max_score for grade in grades),
        "automatic_points": sum(grade.score or 0 for grade in grades if not grade.is_manual),
        "manual_points": sum(grade.score or 0 for grade in grades if grade.is_manual),
        "awaiting_points": sum(grade.max_score for grade in grades if grade.score is None),
    }


def _write_table(course_directory: Path, name: str, rows: list[dict[str, Any]]) -> None:
    """Write ``NAME.csv``, first backing up a file whose checksum shows that it was edited."""
    table_path = course_directory / f"{name}.csv"
    checksum_path = course_directory / f".{name}.sha256"

    def compute_checksum() -> str:
        return hashlib.sha256(table_path.read_bytes()).hexdigest()

    stored_checksum = checksum_path.read_text() if checksum_path.exists() else None
    if table_path.exists() and compute_checksum() != stored_checksum:
        backup_path = new_folder(course_directory / f"{name}-edited") / table_path.name
        table_path.rename(backup_path)
        print(f"{table_path} was edited; the edited file is now {backup_path}")
    write_csv(table_path, list(dict.fromkeys(column for row in rows for column in row)), rows)
    write_atomically(checksum_path, compute_checksum())
