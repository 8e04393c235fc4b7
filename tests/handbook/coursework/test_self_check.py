import sys

import nbformat
from execution_helpers import create_cell, create_solution_cell, create_test_cell
from helpers import run_process
from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

from thesis_ml.handbook.cli import main


def write_notebook(path, student_id, answer, text):
    written_answer = new_markdown_cell(text)
    written_answer.metadata = create_cell("why", "", grade=True, solution=True, points=1).metadata
    cells = [
        new_code_cell(f"student_id = {student_id!r}", metadata={"tags": ["student-id"]}),
        create_solution_cell("answer", answer),
        create_test_cell("positive", "assert x > 0"),
        create_test_cell("even", "assert x % 2 == 0, 'x is odd.'"),
        written_answer,
    ]
    nbformat.write(new_notebook(cells=cells), path)


def test_check_reports_failures_and_preserves_file(tmp_path, capsys):
    path = tmp_path / "tiny.ipynb"
    write_notebook(path, "", "x = 3; 1 / 0", "YOUR ANSWER HERE")
    original_content = path.read_bytes()
    assert main(["coursework", "check", str(path)]) == 1
    assert capsys.readouterr().out.splitlines() == [
        "MISSING student_id: Enter your identifier.",
        "ERROR   answer: ZeroDivisionError: division by zero",
        "passed  positive",
        "FAILED  even: x is odd.",
        "MISSING why: No written answer.",
        "1 of 2 visible tests passed. Grading also runs hidden tests.",
    ]
    assert path.read_bytes() == original_content


def test_check_requires_neither_nbgrader_nor_sandbox(tmp_path):
    write_notebook(tmp_path / "tiny.ipynb", "ann", "x = 4", "Because.")
    program = (
        "import os, sys; sys.modules['nbgrader'] = None; os.environ['PATH'] = ''\n"
        "from thesis_ml.handbook.cli import main\n"
        "sys.exit(main(['coursework', 'check', 'tiny.ipynb']))"
    )
    assert run_process(sys.executable, "-c", program, cwd=tmp_path).returncode == 0


def test_check_rejects_notebook_without_tests(tmp_path, capsys):
    nbformat.write(new_notebook(), tmp_path / "empty.ipynb")
    assert main(["coursework", "check", str(tmp_path / "empty.ipynb")]) == 2
    assert "no test cell" in capsys.readouterr().err
