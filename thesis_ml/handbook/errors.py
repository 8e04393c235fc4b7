"""Errors that the command reports in one line, without a traceback."""

from importlib.util import find_spec


class UsageError(ValueError):
    """An invalid argument or input file. The command exits with status 2."""


def require_extra(extra: str, module_name: str) -> None:
    """Raise `UsageError`, with the command that installs `extra`, if `module_name` is missing."""
    if find_spec(module_name) is None:
        raise UsageError(
            f"This command requires {module_name}, from the '{extra}' extra. "
            f'In a checkout of thesis-ml, run: pip install ".[{extra}]"'
        )
