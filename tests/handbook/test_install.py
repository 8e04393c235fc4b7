import os
import sys
import zipfile
from pathlib import Path

import pytest
from helpers import ROOT, read_printed_text, run_process


@pytest.fixture(scope="module")
def wheel_path(tmp_path_factory):
    output_directory = tmp_path_factory.mktemp("dist")
    process = run_process(
        sys.executable, "-m", "build", "--no-isolation", "--outdir", output_directory, ROOT
    )
    assert process.returncode == 0, process.stderr
    return next(output_directory.glob("*.whl"))


def test_wheel_excludes_solutions_and_caches(wheel_path):
    with zipfile.ZipFile(wheel_path) as archive:
        for name in archive.namelist():
            assert "/book/coursework" not in name and "__pycache__" not in name
            assert b"def compute_smo_step" not in archive.read(name)


def test_wheel_runs_chapter_from_empty_directory(wheel_path, tmp_path):
    site_directory, empty_directory = tmp_path / "site", tmp_path / "empty"
    zipfile.ZipFile(wheel_path).extractall(site_directory)
    empty_directory.mkdir()
    options = {"cwd": empty_directory, "env": os.environ | {"PYTHONPATH": str(site_directory)}}
    script = "from thesis_ml.handbook.notebooks.catalog import ROOT; print(ROOT)"
    assert Path(run_process(sys.executable, "-c", script, **options).stdout.strip()).is_relative_to(
        site_directory
    )

    command = [sys.executable, "-m", "thesis_ml"]
    process = run_process(*command, "run", "data-description", "-p", "dataset", "glass", **options)
    assert process.returncode == 0, process.stderr
    assert "glass, ν = 0.1" in read_printed_text(next(empty_directory.rglob("*.ipynb")))
    assert "solver-timing" in run_process(*command, "list", **options).stdout
    assert (
        "--from"
        in run_process(*command, "coursework", "init", "c", "--seed", "1", **options).stderr
    )
