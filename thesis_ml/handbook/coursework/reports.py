"""``thesis-ml coursework similarity`` and ``summary``: reports for the instructor."""

from pathlib import Path
from statistics import median

from thesis_ml.handbook.coursework.answers import get_answers, read_answers
from thesis_ml.handbook.coursework.assignment import Assignment, get_grade_id, is_solution_cell
from thesis_ml.handbook.coursework.course import find_bundled_directory
from thesis_ml.handbook.coursework.pages import SIMILARITY_TEMPLATE, SUMMARY_TEMPLATE
from thesis_ml.handbook.coursework.results import read_assignment_totals
from thesis_ml.handbook.coursework.similarity import Answer, find_matches, rank_pairs
from thesis_ml.handbook.coursework.summary import summarize_tasks
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.content import read_notebook
from thesis_ml.io.writing import write_atomically, write_csv

_MAX_PAIR_COUNT = 100
_MATCH_COLUMNS = "first", "second", "task", "similarity", "students_with_such_an_answer"


def _write_page(course_directory: Path, name: str, html: str) -> Path:
    path = course_directory / "reports" / f"{name}.html"
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, html.encode(errors="replace"))
    return path


def _read_references(assignment: Assignment) -> dict[str, list[Answer]]:
    """Return the course's solutions and, where they differ from them, the public ones."""
    references = {
        grade_id: [Answer("the reference solution", source, is_reference=True)]
        for grade_id, source in get_answers(assignment.source).items()
    }
    directory = find_bundled_directory()
    if directory and (path := directory / f"{assignment.name}.md").exists():
        for grade_id, source in get_answers(read_notebook(path)).items():
            if grade_id in references and source != references[grade_id][0].source:
                references[grade_id].append(Answer("the public solution", source, True))
    return references


def write_similarity_report(course_directory: Path, assignment_name: str, threshold: float) -> None:
    """Compare each student's answers with the others' and with the reference solutions."""
    if not 0 < threshold <= 1:
        raise UsageError(f"--threshold must be > 0 and <= 1; got {threshold}.")
    assignment, totals = read_assignment_totals(course_directory, assignment_name)
    records = [total.selected or total.records[-1] for total in totals if total.records]
    answers = {record.key: read_answers(course_directory, record, assignment) for record in records}
    references, matches = _read_references(assignment), []
    for cell in filter(is_solution_cell, assignment.release["cells"]):
        grade_id, is_code = get_grade_id(cell), cell["cell_type"] == "code"
        candidates = [Answer(key, sources.get(grade_id, "")) for key, sources in answers.items()]
        candidates += references[grade_id]
        matches += find_matches(grade_id, candidates, cell["source"], is_code, threshold)
    groups = rank_pairs(matches)
    sections = {
        "Students with answers like a reference solution": [
            group for group in groups if group[0].second.is_reference
        ],
        "Pairs of students with similar answers": [
            group for group in groups if not group[0].second.is_reference
        ],
    }
    html = SIMILARITY_TEMPLATE.render(
        title=f"{assignment_name}: similar answers",
        student_count=len(records),
        threshold=threshold,
        sections=sections,
        max_pair_count=_MAX_PAIR_COUNT,
    )
    path = _write_page(course_directory, f"{assignment_name}-similarity", html)
    rows = [
        (m.first.author, m.second.author, m.grade_id, round(m.similarity, 2), m.group_size)
        for group in groups
        for m in group
    ]
    write_csv(
        path.with_suffix(".csv"),
        _MATCH_COLUMNS,
        [dict(zip(_MATCH_COLUMNS, row, strict=True)) for row in rows],
    )
    for heading, section in sections.items():
        print(f"{heading}: {len(section)}")
    print(f"Similarity is not proof of copying. Read the answers in {path}")


def write_class_summary(course_directory: Path, assignment_name: str) -> None:
    """Report the tasks by difficulty, over the submissions that count and are gradable."""
    assignment, totals = read_assignment_totals(course_directory, assignment_name)
    submissions = [
        (total.grades, answers)
        for total in totals
        if total.selected
        and (answers := read_answers(course_directory, total.selected, assignment))
    ]
    if not submissions:
        raise UsageError(f"Assignment {assignment_name!r} has no gradable submission that counts.")
    points = [sum(grade.score or 0 for grade in grades) for grades, _ in submissions]
    overview = (
        f"{len(points)} of {len(totals)} students have a gradable submission that counts. Points "
        f"so far, of {sum(assignment.max_scores.values()):g} and before late penalties: minimum "
        f"{min(points):g}, median {median(points):g}, maximum {max(points):g}."
    )
    tasks = summarize_tasks(assignment, submissions)
    title = f"{assignment_name}: class summary"
    html = SUMMARY_TEMPLATE.render(title=title, overview=overview, tasks=tasks)
    path = _write_page(course_directory, f"{assignment_name}-summary", html)
    print(overview)
    for task in tasks:
        mean = "-" if task.mean_fraction is None else f"{task.mean_fraction:.0%}"
        print(
            f"{mean:>5}  {task.grade_id}: {task.full_score_count} of {task.graded_count} with full points"
        )
    print(f"The most frequent wrong answers are in {path}")
