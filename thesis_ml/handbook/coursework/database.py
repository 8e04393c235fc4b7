"""Open nbgrader's ``gradebook.db`` at any path, and without the ``alembic`` executable."""

import sqlite3
from contextlib import closing
from pathlib import Path

from nbgrader.api import Gradebook
from nbgrader.dbutil import ALEMBIC_DIR
from sqlalchemy import URL
lazy from alembic.script import ScriptDirectory


def open_gradebook(course_directory: Path) -> Gradebook:
    """Open the course's database, creating it if it is missing."""
    path = course_directory.absolute() / "gradebook.db"
    if not path.exists():
        # For a database with no table, nbgrader runs alembic from the PATH to get this revision.
        revision = ScriptDirectory(ALEMBIC_DIR).get_current_head()
        with closing(sqlite3.connect(path, autocommit=True)) as connection:
            connection.execute("CREATE TABLE alembic_version (version_num VARCHAR(32) NOT NULL)")
            connection.execute("INSERT INTO alembic_version VALUES (?)", (revision,))
    return Gradebook(URL.create("sqlite", database=str(path)).render_as_string(), "thesis-ml")
