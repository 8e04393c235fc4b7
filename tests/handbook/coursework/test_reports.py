from pathlib import Path

import nbformat
import pandas as pd
import pytest
from coursework_helpers import TINY_SOURCE
from roster_helpers import record_submissions

from thesis_ml.handbook.cli import main
from thesis_ml.handbook.coursework import reports
from thesis_ml.handbook.coursework.similarity import Answer, Match, find_matches, rank_pairs

LOOP = """\
def double(x):
    total = 0
    for index in range(2):
        total = total + x * (index < 5)
    return total
"""
RENAMED_LOOP = LOOP.replace("total", "acc").replace("= 0", "= 0  # <script>")
REFERENCE = "def double(x):\n    return np.sum(np.stack([x, x]), axis=0).astype(type(x))"
UNRELATED = "def double(x):\n    while not x is None:\n        return [2 * v for v in [x]][0]"


def list_pairs(sources, stub="", is_code=True):
    answers = [Answer(str(index), source) for index, source in enumerate(sources)]
    matches = find_matches("task", answers, stub, is_code, 0.6)
    return [(match.first.author, match.second.author) for match in matches]


def test_find_matches_ignores_names_comments_and_syntax_errors():
    assert list_pairs([LOOP, UNRELATED, RENAMED_LOOP + ")"]) == [("0", "2")]


def test_find_matches_ignores_short_answers_and_stub():
    assert list_pairs(["return x + x"] * 2) == []
    assert list_pairs([LOOP + "x"] * 2, stub=LOOP) == []


def test_find_matches_compares_words_of_text():
    text = "A smaller bandwidth makes the boundary follow single points, so more of them become support vectors."
    other = "With a narrow kernel each sample has little overlap with its neighbors and needs its own weight."
    assert list_pairs([text, other, f"{text.upper()} Yes."], is_code=False) == [("0", "2")]


def test_rank_pairs_orders_rare_answers_first():
    al, bo, cy = (Answer(name, "") for name in ("al", "bo", "cy"))
    common, rare = Match("1", al, bo, 1.0, 20), Match("2", al, cy, 0.8, 2)
    assert rank_pairs([common, rare]) == [[rare], [common]]


@pytest.mark.usefixtures("stored_course")
def test_similarity_reports_students_and_reference_solution():
    source = nbformat.read("course/source/tiny/tiny.ipynb", 4)
    source.cells[3].source = REFERENCE
    nbformat.write(source, "course/source/tiny/tiny.ipynb")
    sources = {"al": LOOP, "bo": RENAMED_LOOP, "cy": REFERENCE, "di": UNRELATED}
    record_submissions([(f"{name}.ipynb", 1, text) for name, text in sources.items()])
    # A second attempt is not compared with the first.
    record_submissions([("di.ipynb", 1, UNRELATED + "\n")])
    assert main(["coursework", "similarity", "course", "tiny"]) == 0
    table = pd.read_csv("course/reports/tiny-similarity.csv")
    assert sorted(table[["first", "second", "similarity"]].to_numpy().tolist()) == [
        ["al", "bo", 1],
        ["cy", "the reference solution", 1],
    ]
    html = Path("course/reports/tiny-similarity.html").read_text()
    assert "&lt;script&gt;" in html and "<script>" not in html
    assert main(["coursework", "similarity", "course", "tiny", "--threshold=60"]) == 2


@pytest.mark.usefixtures("stored_course")
def test_summary_orders_tasks_and_groups_wrong_answers(capsys):
    answers = ["def double(x): return x**2", "def double(x):\n  return x ** 2  # square", "pass"]
    record_submissions([(f"{index}.ipynb", 0, text) for index, text in enumerate(answers)])
    record_submissions([("al.ipynb", 5, LOOP)])
    assert main(["coursework", "summary", "course", "tiny"]) == 0
    assert capsys.readouterr().out.splitlines()[1:4] == [
        "   0%  halves: 0 of 5 with full points",
        "  38%  why: 1 of 5 with full points",
        "  40%  doubles: 2 of 5 with full points",
    ]
    html = " ".join(Path("course/reports/tiny-summary.html").read_text().split())
    assert "3 × Incorrect." in html and "total + x" not in html
    assert "of 2 students</summary><pre>def double(x): return x**2" in html


@pytest.mark.usefixtures("stored_course")
def test_similarity_finds_public_solution_in_added_cell(monkeypatch):
    Path("public").mkdir()
    Path("public/tiny.md").write_text(TINY_SOURCE.replace("return x + x", REFERENCE))
    monkeypatch.setattr(reports, "find_bundled_directory", lambda: Path("public"))
    path = "course/submitted/ann/tiny/tiny.ipynb"
    notebook = nbformat.read(path, 4)
    notebook.cells[3] = nbformat.v4.new_code_cell(REFERENCE)
    nbformat.write(notebook, path)
    assert main(["coursework", "similarity", "course", "tiny"]) == 0
    assert (
        "ann,the public solution,double," in Path("course/reports/tiny-similarity.csv").read_text()
    )
