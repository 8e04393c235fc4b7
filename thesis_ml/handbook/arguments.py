"""argparse helpers that the subcommands share."""

import argparse
from collections.abc import Callable
from typing import Any

# A subcommand's handler returns whether it succeeded.
type Handler = Callable[[argparse.Namespace], bool]


def make_positive_parser(number_type: type) -> Callable[[str], Any]:
    """Return an argparse type that accepts a positive `number_type`."""

    def parse_number(text: str) -> Any:
        if not number_type(text) > 0:
            raise argparse.ArgumentTypeError(f"must be > 0; got {text}")
        return number_type(text)

    # argparse reports a ValueError as "invalid <__name__> value".
    parse_number.__name__ = number_type.__name__
    return parse_number


def add_command(
    subparsers: Any, name: str, handler: Handler | None, summary: str
) -> argparse.ArgumentParser:
    """Add a subcommand, and return its parser."""
    parser = subparsers.add_parser(name, help=summary, description=summary, allow_abbrev=False)
    parser.set_defaults(handler=handler)
    return parser


def add_jobs_option(parser: argparse.ArgumentParser, default: int | None = 1) -> None:
    """Add ``--jobs``. A `default` of None means one per core."""
    parser.add_argument(
        "-j",
        "--jobs",
        type=make_positive_parser(int),
        default=default,
        metavar="N",
        help=f"notebooks to run concurrently (default: {default or 'one per core'})",
    )
