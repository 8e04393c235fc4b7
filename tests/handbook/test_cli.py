import sys
from pathlib import Path

import pytest
from helpers import run_process, write_notebook

from thesis_ml.handbook.cli import main
from thesis_ml.handbook.notebooks.catalog import list_chapters

pytestmark = pytest.mark.usefixtures("working_directory")


def run_and_list_modules(command):
    script = (
        "import sys; from thesis_ml.handbook.cli import main; "
        f"main({command.split()}); print(*sys.modules)"
    )
    output, _, module_names = run_process(sys.executable, "-c", script).stdout[:-1].rpartition("\n")
    assert "thesis_ml.handbook.cli" in module_names.split()
    return output, set(module_names.split())


@pytest.mark.parametrize("command", ["--help", "list", "init copy", "run start -p sed 1"])
def test_main_defers_heavy_imports(command):
    _, module_names = run_and_list_modules(command)
    assert not {"numpy", "nbformat", "IPython", "rfc3987_syntax"} & module_names


def test_list_shows_parameters(capsys):
    assert main(["list"]) == 0
    output = capsys.readouterr().out
    assert "05-data-description" in output and "nu: float = 0.1" in output


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("rnu start", "maybe you meant 'run'"),
        ("coursework grde", "maybe you meant 'grade'"),
        ("run kernel-densty", "Did you mean 'kernel-density'"),
        ("run missing.ipynb", "no file missing.ipynb"),
        ("run start -p sed 1", "Did you mean 'seed'"),
        ("run start -p seed one", "seed takes int; got 'one'"),
        ("run start -p seed", "expected 2 arguments"),
        ("run start -p seed 1 -p seed 2", "more than once"),
        ("run start --jobs 0", "must be > 0; got 0"),
        ("run start --timeout soon", "invalid float value"),
        ("run start --retry-failed", "require --sweep"),
        ("run --sweep seed=1", "exactly one notebook"),
        ("book", "checkout"),
    ],
)
def test_main_rejects_usage_error_without_writing(command, message, capsys):
    assert main(command.split()) == 2
    assert message in capsys.readouterr().err
    assert not list(Path().iterdir())


@pytest.mark.parametrize("content", ["", "[]", '{"nbformat": 4, "cells": [1]}'])
def test_run_rejects_corrupt_notebook(content, capsys):
    Path("n.ipynb").write_text(content)
    assert main(["run", "n.ipynb"]) == 2
    assert "n.ipynb is not a readable notebook" in capsys.readouterr().err


@pytest.mark.parametrize("option", [["-p", "span", "(1, np.pi)"], ["--sweep", "span=(1, np.pi)"]])
def test_run_rejects_malformed_literal_by_name(option, capsys):
    assert main(["run", write_notebook("n.ipynb", "span = None"), *option]) == 2
    assert "Parameter span" in capsys.readouterr().err


def test_init_restores_missing_files_and_keeps_edits():
    assert main(["init", "copy"]) == 0
    edited_path, deleted_path, *_ = sorted(Path("copy").iterdir())
    edited_path.write_text("edited")
    deleted_path.unlink()
    assert main(["init", "copy"]) == 0
    assert edited_path.read_text() == "edited"
    assert deleted_path.read_bytes() == list_chapters()[1].path.read_bytes()
