"""One total for each student: match the roster, select an attempt, and apply the late policy."""

from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from thesis_ml.handbook.coursework.assignment import Assignment
from thesis_ml.handbook.coursework.gradebook import GradeStore, TaskGrade
from thesis_ml.handbook.coursework.matching import find_by_identifier, find_candidates
from thesis_ml.handbook.coursework.policy import POLICY_FILE_NAME, Policy
from thesis_ml.handbook.coursework.records import SubmissionRecord
from thesis_ml.handbook.coursework.roster import Student, read_roster
from thesis_ml.handbook.coursework.scoring import PENDING_STATUS
from thesis_ml.handbook.errors import UsageError

READY_STATUS, MISSING_STATUS, UNRESOLVED_STATUS = "ready", "missing", "unresolved"


@dataclass
class StudentTotal:
    """A student's result for one assignment.

    `student` is None without a roster or a match. `selected` is the one of `records` that counts.
    `problems` are what the instructor must resolve before the result can be exported.
    """

    student: Student | None
    records: list[SubmissionRecord]
    problems: list[str] = field(default_factory=list)
    selected: SubmissionRecord | None = None
    grades: list[TaskGrade] = field(default_factory=list)
    late_day_count: int = 0
    penalty: float = 0.0

    @property
    def name(self) -> str:
        """The roster's name for the student, else the export's."""
        if self.student:
            return self.student.name or self.student.identifiers[0]
        return self.records[0].student

    @property
    def points(self) -> float:
        """The points before the late penalty."""
        return sum(grade.score or 0 for grade in self.grades)

    @property
    def final_points(self) -> float:
        """The points after the late penalty."""
        return round(self.points - self.penalty, 2)

    @property
    def status(self) -> str:
        """`READY_STATUS`, or the reason why there is no final result."""
        if self.problems:
            return UNRESOLVED_STATUS
        if not self.records:
            return MISSING_STATUS
        return PENDING_STATUS if any(grade.score is None for grade in self.grades) else READY_STATUS


def compute_totals(store: GradeStore, assignment: Assignment, policy: Policy) -> list[StudentTotal]:
    """Return a total for each student of the roster, and for each other submitter."""
    records = [record for record in store.records if record.assignment == assignment.name]
    roster = read_roster(store.course_directory, assignment.name)
    keys = {record.key for record in records}
    students = roster.students if roster else []
    identifiers = {identifier for student in students for identifier in student.identifiers}
    if unknown_keys := (policy.record_keys | (policy.extensions.keys() - identifiers)) - keys:
        raise UsageError(
            f"{POLICY_FILE_NAME} refers to {sorted(unknown_keys)}, but grades.csv has no such id "
            f"for assignment {assignment.name!r}."
        )
    if policy.students and not roster:
        raise UsageError(f"{POLICY_FILE_NAME} sets students, which requires a roster.")
    records = [record for record in records if record.key not in policy.ignored]
    if roster:
        totals = _match_roster(records, students, policy)
    else:
        totals = [StudentTotal(None, group) for group in _group_by_person(records)]
    for total in totals:
        if total.records and (record := _select_record(store, total, policy)):
            assert record.report is not None
            total.selected, total.grades = record, store.read_grades(record, record.report)
            _apply_late_policy(total, record, policy, sum(assignment.max_scores.values()))
    return totals


def _group_by_person(records: list[SubmissionRecord]) -> list[list[SubmissionRecord]]:
    groups = defaultdict(list)
    for record in sorted(records, key=lambda record: record.key):
        groups[record.origin.person].append(record)
    return list(groups.values())


def _format_keys(records: list[SubmissionRecord]) -> str:
    return ", ".join(record.key for record in records)


def _match_roster(
    records: list[SubmissionRecord], students: list[Student], policy: Policy
) -> list[StudentTotal]:
    totals = [StudentTotal(student, []) for student in students]
    groups = _group_by_person([record for record in records if record.key not in policy.students])
    candidates = [find_candidates(group[0].origin, students) for group in groups]
    for group, indices in zip(groups, candidates, strict=True):
        if len(indices) == 1 and candidates.count(indices) == 1:
            totals[indices[0]].records += group
            continue
        problem = f"{_format_keys(group)} matches {len(indices) or 'no'} students of the roster"
        if len(indices) == 1:
            problem = f"{_format_keys(group)} matches the same student as another submitter"
        problem += f": set students or ignored in {POLICY_FILE_NAME}."
        totals.append(StudentTotal(None, group, [problem]))
        for index in indices:
            totals[index].problems.append(f"May have submitted {_format_keys(group)}.")
    for record in records:
        if record.key in policy.students:
            identifier = policy.students[record.key]
            if len(indices := find_by_identifier(identifier, students)) != 1:
                raise UsageError(
                    f"{POLICY_FILE_NAME}: students.{record.key}={identifier!r} matches "
                    f"{len(indices)} students of the roster; expected 1."
                )
            totals[indices[0]].records.append(record)
    return totals


def _is_gradable(store: GradeStore, record: SubmissionRecord) -> bool:
    assert record.report is not None
    return record.report.status != "not gradable" or any(
        grade.is_manual for grade in store.read_grades(record, record.report)
    )


def _find_latest(records: list[SubmissionRecord]) -> list[SubmissionRecord]:
    """Return the records of the last attempt, or all of them if their order is unknown."""
    order: list[str] | list[int] = [record.origin.submitted_at for record in records]
    if not all(order):
        # Moodle and Canvas export only the last attempt. A plain file name can be two people's.
        if not all(record.origin.platform and record.download_index for record in records):
            return records
        order = [record.download_index for record in records]
    return [record for record, value in zip(records, order, strict=True) if value == max(order)]


def _select_record(
    store: GradeStore, total: StudentTotal, policy: Policy
) -> SubmissionRecord | None:
    """Return the instructor's selection, else the last gradable attempt, else add a problem."""
    candidates = [record for record in total.records if record.key in policy.selected]
    candidates = candidates or _find_latest(
        [record for record in total.records if _is_gradable(store, record)] or total.records[:1]
    )
    if len(candidates) == 1:
        return candidates[0]
    total.problems.append(
        f"Which of {_format_keys(candidates)} counts? Set selected in {POLICY_FILE_NAME}."
    )
    return None


def _apply_late_policy(
    total: StudentTotal, record: SubmissionRecord, policy: Policy, max_points: float
) -> None:
    keys = [other.key for other in total.records]
    extensions = map(policy.extensions.get, keys + (total.student or Student()).identifiers)
    if not (due := max(filter(None, extensions), default=policy.due)):
        return
    timestamp = record.origin.submitted_at
    # A roster gives the time of the last attempt only.
    if not timestamp and total.student and record in _find_latest(total.records):
        timestamp = total.student.submitted_at
    submitted_at = policy.submitted.get(record.key) or (
        datetime.fromisoformat(timestamp) if timestamp else None
    )
    if submitted_at:
        total.late_day_count = policy.count_late_days(submitted_at, due)
        total.penalty = policy.compute_penalty(total.late_day_count, total.points, max_points)
    elif record.origin.is_late or record.origin.platform != "canvas":
        total.problems.append(
            f"The submission time of {record.key} is unknown: set submitted in {POLICY_FILE_NAME}."
        )
