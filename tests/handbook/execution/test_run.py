import math
from pathlib import Path

import nbformat
import pytest
from helpers import read_printed_text, write_notebook

from thesis_ml.handbook.cli import main

pytestmark = pytest.mark.usefixtures("working_directory")
OUTPUT_PATH = "runs/n/n.ipynb"
WIDGET_IMPORT = "import ipywidgets as w\n"


def add_tag(path, cell_index, tag):
    notebook = nbformat.read(path, 4)
    notebook.cells[cell_index].metadata.tags = [tag]
    nbformat.write(notebook, path)


def test_run_converts_typed_values_and_writes_to_new_directory():
    text = "'''\"{x}\\\n); print('é🙂')"
    Path("in.txt").write_text("found")
    path = write_notebook(
        "n.ipynb",
        "n: int = 0\nlow: float = 0\ntext: str = ''\ntable: 'Path' = ''\nbox: list[int] = []",
        "print(ascii([n, low, text, box]), open(table).read())\nopen('out.txt', 'w').close()",
    )
    original_content = Path(path).read_bytes()
    values = {"n": "1e6", "low": "-1e3", "text": text, "table": "in.txt", "box": "[-5,5]"}
    options = [argument for pair in values.items() for argument in ("-p", *pair)]
    expected_text = f"{[10**6, -1e3, text, [-5, 5]]!a} found\n"
    for run_directory in ("o{u}t/n", "o{u}t/n-2"):
        assert main(["run", *options, path, "--out", "o{u}t"]) == 0
        assert read_printed_text(f"{run_directory}/n.ipynb") == expected_text
        assert Path(run_directory, "out.txt").exists()
    assert Path(path).read_bytes() == original_content
    assert sorted(entry.name for entry in Path().iterdir()) == ["in.txt", "n.ipynb", "o{u}t"]


def test_run_preserves_literals():
    texts = ["(-1,1)", "{1: {(2,): [nan, {3}]}, None: b'x'}", "-inf", "frozenset()", "--out"]
    expected = [(-1, 1), {1: {(2,): [math.nan, {3}]}, None: b"x"}, -math.inf, frozenset(), "--out"]
    names = "abcde"
    declarations = "\n".join(f"{name} = None" for name in names)
    path = write_notebook("n.ipynb", declarations, f"print([{', '.join(names)}])")
    options = [item for pair in zip(names, texts, strict=True) for item in ("-p", *pair)]
    assert main(["run", path, *options]) == 0
    assert read_printed_text(OUTPUT_PATH) == f"{expected}\n"
    assert "Infinity" not in Path(OUTPUT_PATH).read_text()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("1 / 0", "In [2]: ZeroDivisionError"),
        ("import sys; sys.exit(0)", "SystemExit: 0. The notebook exited"),
        ("exit()", "The notebook exited"),
        ("import os; os._exit(0)", "Kernel died"),
        ("while True: pass", "timeout of 15 s"),
        (WIDGET_IMPORT + "w.interact(lambda x: 1 / x, x=0)", "ZeroDivisionError"),
        (
            WIDGET_IMPORT + "button = w.Button(); button.on_click(lambda _: 1 / 0); button.click()",
            "ZeroDivisionError",
        ),
        (
            WIDGET_IMPORT + "slider = w.IntSlider(1)\n"
            "output = w.interactive_output(lambda x: 1 / x, {'x': slider})\n"
            "slider.value = 0; slider.value = 2",
            "ZeroDivisionError",
        ),
    ],
)
def test_run_reports_failure_and_keeps_partial_notebook(source, message, capsys):
    path = write_notebook("n.ipynb", "", "print('before')", source, "print('after')")
    assert main(["run", path, "--timeout", "15" if "while" in source else "100"]) == 1
    assert message in capsys.readouterr().err
    output = read_printed_text(OUTPUT_PATH)
    assert output.startswith("before\n") and "after" not in output


@pytest.mark.parametrize(
    "source", ["raise SystemExit", "quit()", "exit(keep_kernel=True)", "import os; os._exit(0)"]
)
def test_run_fails_on_exit_in_last_cell(source):
    assert main(["run", write_notebook("n.ipynb", "", source)]) == 1


@pytest.mark.parametrize(("last_source", "exit_status"), [("print('after')", 0), ("[][0]", 1)])
def test_run_allows_error_only_in_raises_exception_cell(last_source, exit_status, capsys):
    path = write_notebook("n.ipynb", "", "1 / 0", last_source)
    add_tag(path, 1, "raises-exception")
    assert main(["run", path]) == exit_status
    errors, content = capsys.readouterr().err, Path(OUTPUT_PATH).read_text()
    assert "ZeroDivisionError" in content and "ZeroDivisionError" not in errors
    assert ("IndexError" in errors) == ("papermill-error-cell" in content) == bool(exit_status)
    assert read_printed_text(OUTPUT_PATH) == ("" if exit_status else "after\n")


def test_run_fails_on_exit_call_in_raises_exception_cell():
    path = write_notebook("n.ipynb", "", "exit(keep_kernel=True)", "print('after')")
    add_tag(path, 1, "raises-exception")
    assert main(["run", path]) == 1


def test_run_imports_local_modules_with_jupyterlab_precedence():
    Path("project/package").mkdir(parents=True)
    Path("project/package/__init__.py").write_text("from .constants import ANSWER")
    Path("project/package/constants.py").write_text("ANSWER = 42")
    # A local module shadows site-packages, but not the standard library.
    Path("project/hypothesis.py").write_text("ORIGIN = 'local'")
    Path("project/colorsys.py").write_text("raise ImportError")
    source = "import colorsys, hypothesis, package\nprint(package.ANSWER, hypothesis.ORIGIN)"
    assert main(["run", write_notebook("project/n.ipynb", "", source)]) == 0
    assert read_printed_text(OUTPUT_PATH) == "42 local\n"


def test_run_continues_with_markdown_notebook_after_failure():
    Path("valid.md").write_text("# Valid\n\n```python\nprint(6 * 7)\n```\n")
    assert main(["run", write_notebook("invalid.ipynb", "1 / 0"), "valid.md"]) == 1
    assert read_printed_text("runs/valid/valid.ipynb") == "42\n"
