"""``thesis-ml coursework grade``: grade a directory of submissions and export the results."""

import textwrap
import threading
from collections import Counter
from contextlib import closing
from pathlib import Path
from typing import Any

from joblib import cpu_count
from tqdm import tqdm

from thesis_ml._core.validation import format_unknown_name
from thesis_ml.handbook.coursework.assignment import Assignment, read_assignments
from thesis_ml.handbook.coursework.execution import prepare_sandbox
from thesis_ml.handbook.coursework.export import export_grades
from thesis_ml.handbook.coursework.gradebook import open_store
from thesis_ml.handbook.coursework.matching import find_by_identifier, find_candidates
from thesis_ml.handbook.coursework.merging import count_matching_cells
from thesis_ml.handbook.coursework.personalization import is_personalized, personalize_assignment
from thesis_ml.handbook.coursework.platforms import Origin
from thesis_ml.handbook.coursework.policy import read_policies
from thesis_ml.handbook.coursework.processes import Launcher
from thesis_ml.handbook.coursework.records import SubmissionRecord
from thesis_ml.handbook.coursework.roster import Roster, read_roster
from thesis_ml.handbook.coursework.scoring import (
    PENDING_STATUS,
    Report,
    create_ungradable_report,
    grade_notebook,
)
from thesis_ml.handbook.coursework.submissions import Submission, open_submissions, read_submission
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.concurrency import map_in_threads

type _Job = tuple[Submission, Assignment, SubmissionRecord, list[str]]


def grade_submissions(
    course_directory: Path,
    submissions_directory: Path,
    *,
    assignment_name: str | None = None,
    n_jobs: int | None = None,
    timeout: float = 30.0,
    show_hidden: bool = False,
    use_sandbox: bool = True,
) -> None:
    """Grade the new and changed submissions, then export the grades of all submissions."""
    assignments = read_assignments(course_directory)
    if assignment_name and assignment_name not in assignments:
        raise UsageError(format_unknown_name("assignment", assignment_name, assignments))
    if course_directory.resolve().is_relative_to(submissions_directory.resolve()):
        raise UsageError(
            f"The submissions directory {submissions_directory} must not contain the course "
            f"directory {course_directory}."
        )

    launcher = Launcher(use_sandbox, (course_directory, submissions_directory))

    def run_job(job: _Job, cancel_event: threading.Event) -> tuple:
        submission, assignment, record, identifiers = job
        return record, *_grade_submission(
            submission, assignment, identifiers, launcher, timeout, cancel_event
        )

    with (
        open_submissions(submissions_directory) as submissions,
        open_store(course_directory) as store,
    ):
        names, jobs = _resolve_assignment_names(submissions, assignments, assignment_name), []
        rosters = {name: read_roster(course_directory, name) for name in set(names)}
        policies = read_policies(course_directory, assignments)
        for submission, name in zip(submissions, names, strict=True):
            assignment = assignments[name]
            record = store.get_or_create_record(submission, assignment)
            identifiers = []
            if is_personalized(assignment.source):
                identifiers = _list_identifiers(
                    submission.origin, rosters[name], policies[name].students.get(record.key)
                )
            settings = " ".join([assignment.source_digest, str(timeout), *identifiers])
            if record.graded_with != settings:
                record.graded_with = settings
                jobs.append((submission, assignment, record, identifiers))
        if jobs and use_sandbox:
            prepare_sandbox(launcher, {job[1].name: job[1] for job in jobs}.values())
        with (
            closing(launcher),
            closing(map_in_threads(run_job, jobs, n_jobs or cpu_count())) as results,
        ):
            for result in tqdm(results, total=len(jobs), unit="notebook", disable=None):
                store.save_result(*result)
        rows = export_grades(store, assignments, show_hidden)

    for row in rows:
        pending_points = row["awaiting_points"]
        suffix = f" (+{pending_points:g} {PENDING_STATUS})" if pending_points else ""
        print(f"{row['id']}, {row['assignment']}: {row['total']:g}/{row['max_points']:g}{suffix}")
        if row["notes"]:
            print(f"    {textwrap.shorten(repr(row['notes'])[1:-1], 200)}")
    print(
        f"Graded {len(jobs)} new or changed. "
        f"See {course_directory / 'grades.csv'} and {course_directory / 'feedback'}"
    )


def _resolve_assignment_names(
    submissions: list[Submission], assignments: dict[str, Assignment], default_name: str | None
) -> list[str]:
    """Return the assignment name of each submission.

    In order of precedence: the match by cells, `default_name`, the match by file name, and the
    most frequent assignment among the other submissions.
    """
    names = [
        _match_by_cells(submission.path, assignments)
        or default_name
        or _match_by_file_name(Path(submission.relative_path).name, assignments)
        for submission in submissions
    ]
    if not any(names) and len(assignments) > 1:
        raise UsageError("No submitted file matches an assignment. Select one with --assignment.")
    counts = Counter(filter(None, names)) or Counter(assignments.keys())
    most_frequent_name = counts.most_common(1)[0][0]
    return [name or most_frequent_name for name in names]


def _match_by_cells(path: Path, assignments: dict[str, Assignment]) -> str | None:
    try:
        notebook = read_submission(path)
    except UsageError:
        return None
    counts = {
        name: count_matching_cells(notebook, assignment) for name, assignment in assignments.items()
    }
    return max(counts, key=counts.__getitem__) if any(counts.values()) else None


def _match_by_file_name(file_name: str, assignments: dict[str, Assignment]) -> str | None:
    matches = [name for name in assignments if name.lower() in file_name.lower()]
    return matches[0] if len(matches) == 1 else None


def _list_identifiers(origin: Origin, roster: Roster | None, assigned_to: str | None) -> list[str]:
    """Return the values of `student_id` that identify the submitter, the default first.

    `assigned_to` is the student whom ``policy.toml`` names as the submitter, if any.
    """
    students = roster.students if roster else []
    indices = (
        find_by_identifier(assigned_to, students)
        if assigned_to
        else find_candidates(origin, students)
    )
    roster_identifiers = students[indices[0]].identifiers if len(indices) == 1 else []
    return list(filter(None, [*roster_identifiers, *origin.person]))


def _grade_submission(
    submission: Submission,
    assignment: Assignment,
    identifiers: list[str],
    launcher: Launcher,
    timeout: float,
    cancel_event: threading.Event,
) -> tuple[Report, Any, Path | None]:
    """Return the report, the executed notebook, and the submitted path if it is gradable."""
    submitted_path = None
    try:
        submitted = read_submission(submission.path)
        if not count_matching_cells(submitted, assignment):
            raise UsageError(f"The notebook has no cell of assignment {assignment.name!r}.")
    except UsageError as error:
        report, notebook = create_ungradable_report(assignment, str(error))
    else:
        assignment, notes = personalize_assignment(assignment, submitted, identifiers)
        report, notebook = grade_notebook(submitted, assignment, launcher, timeout, cancel_event)
        report.notes += notes
        submitted_path = submission.path
    report.notes += submission.notes
    return report, notebook, submitted_path
