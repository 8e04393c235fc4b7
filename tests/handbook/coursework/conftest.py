import shutil
from pathlib import Path

import pytest


@pytest.fixture
def stored_course(tmp_path, monkeypatch):
    """Extract course/ and submissions/, written by release 0d39dc2, into the working directory.

    The one submission, ann's, has a manual score of 3.5 and a comment. The only edit to the
    archive is that a traceback's file path was made relative.
    """
    shutil.unpack_archive(Path(__file__).parent / "data/course-0d39dc2.zip", tmp_path)
    monkeypatch.chdir(tmp_path)
