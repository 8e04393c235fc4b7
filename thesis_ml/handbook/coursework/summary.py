"""Statistics of a class: the difficulty of each task, and its most frequent wrong answers."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass
from statistics import fmean

from thesis_ml.handbook.coursework.assignment import Assignment, get_grade_id, is_solution_cell
from thesis_ml.handbook.coursework.gradebook import TaskGrade
from thesis_ml.handbook.coursework.similarity import tokenize_code

_MAX_LISTED_COUNT = 3
_DECIMAL_PATTERN = re.compile(r"-?\d+\.\d+(e[+-]?\d+)?")

# A student's grade for one task, and the source of their answer.
type Attempt = tuple[TaskGrade, str]


@dataclass(frozen=True)
class TaskSummary:
    """The results of one graded cell. `reasons` and `wrong_answers` are (text, count) pairs."""

    grade_id: str
    max_score: float
    mean_fraction: float | None
    graded_count: int
    full_score_count: int
    pending_count: int
    reasons: list[tuple[str, int]]
    wrong_answers: list[tuple[str, int]]


def summarize_tasks(
    assignment: Assignment, submissions: list[tuple[list[TaskGrade], dict[str, str]]]
) -> list[TaskSummary]:
    """Summarize each student's grades and answers. The task with the lowest mean comes first."""
    # A test cell checks the last answer cell before it.
    answer_ids, answer_id = {}, ""
    for cell in assignment.release["cells"]:
        answer_id = get_grade_id(cell) if is_solution_cell(cell) else answer_id
        answer_ids[get_grade_id(cell)] = answer_id
    attempts: dict[str, list[Attempt]] = defaultdict(list)
    for grades, answers in submissions:
        for grade in grades:
            if grade.max_score:
                answer = answers.get(answer_ids.get(grade.grade_id, ""), "")
                attempts[grade.grade_id].append((grade, answer))
    return sorted(
        map(_summarize_task, attempts.values()),
        key=lambda task: (task.mean_fraction is None, task.mean_fraction),
    )


def _summarize_task(attempts: list[Attempt]) -> TaskSummary:
    scores = [grade.score for grade, _ in attempts if grade.score is not None]
    grade_id, max_score = attempts[0][0].grade_id, attempts[0][0].max_score
    reasons, answer_groups = Counter[str](), defaultdict(list)
    for grade, answer in attempts:
        if grade.score is None or grade.score >= max_score:
            continue
        if grade.reason:
            # With data that differ by student, one mistake gives different numbers.
            reasons[_DECIMAL_PATTERN.sub("…", grade.reason)] += 1
        if not grade.is_manual and (tokens := tuple(tokenize_code(answer))):
            answer_groups[tokens].append(answer)
    wrong_answers = Counter({group[0]: len(group) for group in answer_groups.values()})
    return TaskSummary(
        grade_id,
        max_score,
        fmean(scores) / max_score if scores else None,
        len(scores),
        sum(score >= max_score for score in scores),
        len(attempts) - len(scores),
        reasons.most_common(_MAX_LISTED_COUNT),
        wrong_answers.most_common(_MAX_LISTED_COUNT),
    )
