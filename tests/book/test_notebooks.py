"""Structure and exercise solutions of the chapters. nbval compares their outputs separately."""

import re
import sys

import nbformat
import pytest
from helpers import ROOT, read_printed_text, run_process

from thesis_ml.handbook import load_claims
from thesis_ml.handbook.notebooks.catalog import find_notebook, list_chapters
from thesis_ml.handbook.publishing.pairing import find_pairs, has_outputs, is_synchronized

PAIRS = find_pairs(ROOT)
LESSONS = [chapter for chapter in list_chapters() if "01" <= chapter.path.stem < "13"]
SOLUTIONS = [
    pytest.param(code, id=f"{source.stem}-{exercise_number}")
    for source, _ in PAIRS
    for exercise_number, details_block in enumerate(
        re.findall(r"(?s)<details>.*?</details>", source.read_text()), 1
    )
    for code in re.findall(r"(?s)```python\n(.*?)```", details_block)
]


@pytest.mark.parametrize(("source", "notebook"), PAIRS, ids=[source.stem for source, _ in PAIRS])
def test_notebook_pair_is_synchronized_and_has_clean_outputs(source, notebook):
    assert is_synchronized(source, notebook), "Run `make notebooks`."
    assert has_outputs(notebook), "Run `make notebooks`."
    assert not re.search(r'"stderr"|site-packages|ipykernel_|"papermill"', notebook.read_text())
    for cell in source.read_text().split("```{code-cell}"):
        # Only a cell with a progress bar may opt out of output comparison; none may be skipped.
        if "progress=True" in cell:
            cell = cell.replace("[nbval-ignore-output]", "")
        assert not re.search(r"(?i)nbval.(skip|ignore)", cell)


@pytest.mark.parametrize("chapter", LESSONS, ids=lambda chapter: chapter.name)
def test_lesson_has_seed_exercises_and_claims(chapter):
    assert "seed" in chapter.parameters
    assert sum(solution.id.startswith(chapter.path.stem) for solution in SOLUTIONS) >= 3
    assert chapter.name in {command.split()[2] for command in load_claims()["command"]}


@pytest.mark.parametrize("code", SOLUTIONS)
def test_exercise_solution_passes_its_assertions(code):
    assert "assert" in code
    exec(code, {})


def test_scorecard_shows_every_claim_with_its_command():
    cells = find_notebook("scorecard").content["cells"]
    outputs = [output.get("data", {}) for cell in cells for output in cell.get("outputs", ())]
    markdown = "".join("".join(data.get("text/markdown", "")) for data in outputs)
    markdown = markdown.replace(r"\|", "|")
    for claim in load_claims().itertuples():
        assert f"{claim.measured} <br> `{claim.command}` | **{claim.verdict}**" in markdown


def test_readme_example_runs():
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / "README.md").read_text())
    namespace = {}
    exec(example, namespace)
    assert set(namespace["flags"]) == {-1, 1}


def test_notebook_accepts_parameters_from_papermill(tmp_path):
    arguments = [list_chapters()[0].path, "out.ipynb", "-p", "nu", "0.3"]
    process = run_process(sys.executable, "-m", "papermill", *arguments, cwd=tmp_path)
    assert process.returncode == 0 and "unknown parameter" not in process.stderr
    assert "far away" in read_printed_text(tmp_path / "out.ipynb")


def test_nbval_fails_on_changed_output(tmp_path):
    notebook = nbformat.read(list_chapters()[0].path, 4)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    output = next(output for output in outputs if re.search(r"\d", output.get("text", "")))
    output.text = re.sub(r"\d", lambda match: str((int(match[0]) + 1) % 10), output.text, count=1)
    nbformat.write(notebook, tmp_path / "changed.ipynb")
    process = run_process(
        sys.executable, "-m", "pytest", "--nbval", "--nbval-current-env", cwd=tmp_path
    )
    assert "1 failed" in process.stdout
