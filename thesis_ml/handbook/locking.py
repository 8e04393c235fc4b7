"""Mutual exclusion between commands that write to one directory."""

from contextlib import AbstractContextManager
from pathlib import Path

from filelock import FileLock, Timeout

from thesis_ml.handbook.errors import UsageError


def lock_directory(directory: Path, error_message: str) -> AbstractContextManager:
    """Lock `directory`, or raise `UsageError` with `error_message` if it is already locked.

    The operating system releases the lock if the process is killed.
    """
    try:
        return FileLock(directory / ".lock").acquire(timeout=0)
    except Timeout:
        raise UsageError(error_message) from None
