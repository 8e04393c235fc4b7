"""The ``thesis-ml`` command line."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from thesis_ml import __version__
from thesis_ml.handbook.arguments import add_command, add_jobs_option, make_positive_parser
from thesis_ml.handbook.coursework.cli import add_coursework_command
from thesis_ml.handbook.errors import UsageError, require_extra

# Lazy, so that each subcommand loads only its own dependencies.
lazy from thesis_ml.handbook.execution.runner import assign_parameters, run_notebooks
lazy from thesis_ml.handbook.notebooks.catalog import find_notebook, list_chapters, list_experiments
lazy from thesis_ml.handbook.notebooks.workspace import copy_notebooks, launch_jupyterlab
lazy from thesis_ml.handbook.publishing.pairing import refresh_pairs
lazy from thesis_ml.handbook.publishing.site import build_book
lazy from thesis_ml.handbook.sweep.grid import read_grid
lazy from thesis_ml.handbook.sweep.runner import run_sweep

_EXIT_FAILURE, _EXIT_USAGE_ERROR, _EXIT_INTERRUPTED = 1, 2, 130
_PARAMETER_OPTIONS = ("-p", "--parameter")


def _handle_list(arguments: argparse.Namespace) -> bool:
    for heading, notebooks in (("Chapters", list_chapters()), ("Experiments", list_experiments())):
        print(f"{heading}\n")
        for notebook in notebooks:
            print(f"{notebook.path.stem}: {notebook.title}")
            for parameter in notebook.parameters.values():
                declaration = f"{parameter.name}: {parameter.annotation} = {parameter.default}"
                print(f"    {declaration:<36}  {parameter.description}".rstrip())
            print()
    return True


def _handle_init(arguments: argparse.Namespace) -> bool:
    copy_notebooks(arguments.directory)
    return True


def _handle_lab(arguments: argparse.Namespace) -> bool:
    return launch_jupyterlab(arguments.directory, arguments.lab_options) == 0


def _handle_run(arguments: argparse.Namespace) -> bool:
    notebooks = [find_notebook(name) for name in arguments.names] or list_chapters()
    if not arguments.sweep:
        if arguments.scheduler or arguments.retry_failed:
            raise UsageError("--scheduler and --retry-failed require --sweep.")
        output_directory = arguments.out or Path("runs")
        output_paths = run_notebooks(
            notebooks, output_directory, arguments.parameter, arguments.jobs, arguments.timeout
        )
        return bool(output_paths)

    if len(arguments.names) != 1:
        raise UsageError(f"--sweep requires exactly one notebook; got {len(arguments.names)}.")
    (notebook,), (fixed,) = notebooks, assign_parameters(notebooks, arguments.parameter)
    grid = read_grid(notebook, arguments.sweep, fixed)
    if arguments.scheduler:
        require_extra("cluster", "distributed")
    return run_sweep(
        notebook,
        grid,
        arguments.out or Path("runs") / f"{notebook.name}-sweep",
        n_jobs=arguments.jobs,
        timeout=arguments.timeout,
        scheduler=arguments.scheduler,
        retry_failed=arguments.retry_failed,
    )


def _handle_book(arguments: argparse.Namespace) -> bool:
    return build_book(Path(), arguments.jobs)


def _handle_refresh(arguments: argparse.Namespace) -> bool:
    return refresh_pairs(Path(), arguments.names, arguments.jobs)


def _add_run_command(subparsers: Any) -> argparse.ArgumentParser:
    parser = add_command(subparsers, "run", _handle_run, "execute notebooks, once or over a grid")
    parser.add_argument(
        "names", nargs="*", metavar="NAME", help="a notebook's name or path (default: all)"
    )
    parser.add_argument(
        *_PARAMETER_OPTIONS,
        nargs=2,
        action="append",
        metavar=("NAME", "VALUE"),
        help="set a parameter; `thesis-ml list` shows them",
    )
    parser.add_argument(
        "--out", type=Path, metavar="DIR", help="the output directory (default: under runs/)"
    )
    add_jobs_option(parser)
    parser.add_argument(
        "--timeout", type=make_positive_parser(float), metavar="SECONDS", help="time limit per run"
    )
    group = parser.add_argument_group("sweeps")
    group.add_argument(
        "--sweep",
        action="append",
        default=[],
        metavar="NAME=VALUES|FILE",
        help="an axis such as seed=0:30 or dataset=iris,wine, or a YAML file of axes",
    )
    group.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    group.add_argument(
        "--retry-failed", action="store_true", help="repeat failed and timed-out runs"
    )
    return parser


def _parse_run_arguments(parser: argparse.ArgumentParser, argv: list[str]) -> argparse.Namespace:
    # argparse accepts a negative number as a value, but reads "-inf" or "-x" as an option.
    assignments, other_arguments, index = [], [], 0
    while index < len(argv):
        if argv[index] in _PARAMETER_OPTIONS and index + 2 < len(argv):
            assignments.append(argv[index + 1 : index + 3])
            index += 3
        else:
            other_arguments.append(argv[index])
            index += 1
    return parser.parse_intermixed_args(other_arguments, argparse.Namespace(parameter=assignments))


def _parse_arguments(argv: list[str]) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="thesis-ml", description="Read and run the handbook.")
    parser.add_argument("--version", action="version", version=f"thesis-ml {__version__}")
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    add_command(subparsers, "list", _handle_list, "show the notebooks and their parameters")
    add_command(
        subparsers, "lab", _handle_lab, "open JupyterLab, which receives any other options"
    ).add_argument("directory", nargs="?", type=Path, metavar="DIR", help="a copy made by init")
    add_command(subparsers, "init", _handle_init, "copy the notebooks to a directory").add_argument(
        "directory", type=Path, metavar="DIR"
    )
    run_parser = _add_run_command(subparsers)
    add_coursework_command(subparsers)
    add_jobs_option(
        add_command(subparsers, "book", _handle_book, "in a checkout: build the HTML book")
    )
    refresh_parser = add_command(
        subparsers, "refresh", _handle_refresh, "in a checkout: synchronize and execute the pairs"
    )
    refresh_parser.add_argument("names", nargs="*", metavar="NAME", help="chapters (default: all)")
    add_jobs_option(refresh_parser)

    match argv:
        case ["run", *run_arguments]:
            return _parse_run_arguments(run_parser, run_arguments)
        case ["lab", *lab_arguments] if not {"-h", "--help"} & set(lab_arguments):
            has_directory = bool(lab_arguments) and not lab_arguments[0].startswith("-")
            split_index = 2 if has_directory else 1
            namespace = argparse.Namespace(lab_options=argv[split_index:])
            return parser.parse_args(argv[:split_index], namespace)
    return parser.parse_args(argv or ["--help"])


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command. Return the exit status: 1 if a notebook failed, 2 for a usage error."""
    try:
        arguments = _parse_arguments(list(sys.argv[1:] if argv is None else argv))
    except SystemExit as parser_exit:
        return int(parser_exit.code or 0)
    try:
        return 0 if arguments.handler(arguments) else _EXIT_FAILURE
    except BrokenPipeError:
        return _EXIT_FAILURE
    except (UsageError, OSError) as error:
        print(f"thesis-ml: {error}", file=sys.stderr)
        return _EXIT_USAGE_ERROR
    except KeyboardInterrupt:
        print("thesis-ml: interrupted. Finished runs are kept.", file=sys.stderr)
        return _EXIT_INTERRUPTED
