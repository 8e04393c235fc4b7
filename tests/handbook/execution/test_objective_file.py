"""An objective in a user's file, from the command line to the saved optimum."""

import pandas as pd
import pytest
from helpers import COMMAND, read_printed_text, run_process

SOURCE = """
from pathlib import Path
def objective(x):
    return float(Path("maximum.txt").read_text()) - (x[0] - 2) ** 2 - (x[1] - x[2]) ** 2
objective.bounds = [(0, 5)] * 3
"""
WORKBOOK_COMMAND = [*COMMAND, "run", "your-function", "-p", "objective", "model.py:objective"]


def test_workbook_maximizes_objective_at_relative_path(tmp_path):
    (tmp_path / "model.py").write_text(SOURCE)
    (tmp_path / "maximum.txt").write_text("7")
    options = ["-p", "maximize", "true", "-p", "max_evals", "600"]
    process = run_process(*WORKBOOK_COMMAND, *options, cwd=tmp_path)
    assert process.returncode == 0, process.stderr
    assert "saved runs/your-function/results/best-point.csv" in process.stdout
    (run_directory,) = tmp_path.glob("runs/*")
    text = read_printed_text(run_directory / "your-function.ipynb")
    assert "600 evaluations: 7\n" in text and "own: 1. Blocks: 1." in text
    best_point = pd.read_csv(run_directory / "results/best-point.csv")
    assert best_point["value"][0] == pytest.approx(2)


@pytest.mark.parametrize("body", ["    return 0\nsys.exit(0)", "    sys.exit(0)"])
def test_workbook_fails_if_objective_file_exits(body, tmp_path):
    (tmp_path / "model.py").write_text(f"import sys\ndef objective(x):\n{body}\n")
    process = run_process(*WORKBOOK_COMMAND, "-p", "bounds", "[-5,5]", "-p", "n", 3, cwd=tmp_path)
    assert process.returncode == 1 and "exit" in process.stderr.lower()
