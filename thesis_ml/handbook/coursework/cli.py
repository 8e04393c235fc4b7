"""The ``thesis-ml coursework`` subcommands."""

import argparse
from pathlib import Path
from typing import Any

from thesis_ml.handbook.arguments import add_command, add_jobs_option, make_positive_parser
from thesis_ml.handbook.coursework.platforms import PLATFORMS
from thesis_ml.handbook.errors import require_extra

# Lazy, so that each step loads only its own dependencies.
lazy from thesis_ml.handbook.coursework.course import create_course
lazy from thesis_ml.handbook.coursework.grading import grade_submissions
lazy from thesis_ml.handbook.coursework.reports import write_class_summary, write_similarity_report
lazy from thesis_ml.handbook.coursework.results import import_roster, write_grade_file
lazy from thesis_ml.handbook.coursework.self_check import check_notebook


def _handle_coursework_init(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    create_course(arguments.directory, arguments.seed, arguments.sources)
    return True


def _handle_coursework_grade(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    grade_submissions(
        arguments.directory,
        arguments.submissions,
        assignment_name=arguments.assignment,
        n_jobs=arguments.jobs,
        use_sandbox=not arguments.no_sandbox,
        timeout=arguments.timeout,
        show_hidden=arguments.show_hidden_tests,
    )
    return True


def _handle_coursework_roster(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    import_roster(arguments.directory, arguments.file, arguments.assignment)
    return True


def _handle_coursework_export(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    return write_grade_file(
        arguments.directory,
        arguments.assignment,
        arguments.platform,
        column=arguments.column,
        missing_as_zero=arguments.missing_as_zero,
    )


def _handle_coursework_similarity(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    write_similarity_report(arguments.directory, arguments.assignment, arguments.threshold)
    return True


def _handle_coursework_summary(arguments: argparse.Namespace) -> bool:
    require_extra("coursework", "nbgrader")
    write_class_summary(arguments.directory, arguments.assignment)
    return True


def _add_class_steps(steps: Any) -> None:
    """Add the steps that concern the whole class."""
    roster = add_command(steps, "roster", _handle_coursework_roster, "store the list of students")
    similarity = add_command(
        steps, "similarity", _handle_coursework_similarity, "report similar answers"
    )
    summary = add_command(
        steps, "summary", _handle_coursework_summary, "report hard tasks and wrong answers"
    )
    export = add_command(
        steps, "export", _handle_coursework_export, "write the grade file for a learning platform"
    )
    for parser in (roster, similarity, summary, export):
        parser.add_argument("directory", type=Path, metavar="DIR")
    for parser in (similarity, summary, export):
        parser.add_argument("assignment", metavar="ASSIGNMENT")
    roster.add_argument("file", type=Path, metavar="FILE", help="a CSV file or spreadsheet")
    roster.add_argument("--assignment", metavar="NAME", help="use it for this assignment only")
    similarity.add_argument(
        "--threshold",
        type=float,
        default=0.6,
        metavar="X",
        help="the minimum similarity to report, up to 1 (default: 0.6)",
    )
    export.add_argument("--platform", required=True, choices=PLATFORMS)
    export.add_argument(
        "--column", metavar="TITLE", help="the platform's grade item (default: ASSIGNMENT)"
    )
    export.add_argument(
        "--missing-as-zero", action="store_true", help="give 0 to students who submitted nothing"
    )


def _handle_coursework_check(arguments: argparse.Namespace) -> bool:
    return check_notebook(arguments.notebook, arguments.timeout)


def _add_timeout_option(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--timeout",
        type=make_positive_parser(float),
        default=30.0,
        metavar="SECONDS",
        help="time limit per cell (default: 30)",
    )


def add_coursework_command(subparsers: Any) -> None:
    """Add ``coursework`` and its steps."""
    parent = add_command(subparsers, "coursework", None, "create and grade assignments")
    steps = parent.add_subparsers(required=True, metavar="STEP")

    parser = add_command(
        steps, "check", _handle_coursework_check, "for students: run a notebook's visible tests"
    )
    parser.add_argument("notebook", type=Path, metavar="NOTEBOOK")
    _add_timeout_option(parser)

    parser = add_command(steps, "init", _handle_coursework_init, "create an nbgrader course")
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument(
        "--seed", type=int, required=True, metavar="N", help="determines the data and the answers"
    )
    parser.add_argument(
        "--from",
        dest="sources",
        type=Path,
        metavar="DIR",
        help="assignment sources (default: the checkout's book/coursework)",
    )

    parser = add_command(
        steps, "grade", _handle_coursework_grade, "execute and grade students' notebooks"
    )
    parser.add_argument("directory", type=Path, metavar="DIR")
    parser.add_argument(
        "submissions", type=Path, metavar="SUBMISSIONS", help="an export: a zip file or directory"
    )
    parser.add_argument(
        "--assignment", metavar="NAME", help="the assignment of files that do not identify theirs"
    )
    add_jobs_option(parser, default=None)
    _add_timeout_option(parser)
    parser.add_argument(
        "--no-sandbox", action="store_true", help="run students' code with all your permissions"
    )
    parser.add_argument(
        "--show-hidden-tests", action="store_true", help="print the hidden tests in the feedback"
    )
    _add_class_steps(steps)
