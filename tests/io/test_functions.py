import random
import sys

import pytest

from thesis_ml.io import load_function
from thesis_ml.optimize import minimize


@pytest.fixture(autouse=True)
def isolate_sys_path(monkeypatch):
    monkeypatch.setattr(sys, "path", [*sys.path])


def test_load_function_imports_siblings_and_runs_on_workers(tmp_path):
    (tmp_path / "center.txt").write_text("0.25")
    (tmp_path / "sibling.py").write_text("def square(x): return x @ x")
    (tmp_path / "objective.py").write_text(
        "from sibling import square\nfrom pathlib import Path\n"
        "CENTER = float(Path(__file__).with_name('center.txt').read_text())\n"
        "def cost(x): return square(x - CENTER)\n"
        "if __name__ == '__main__': raise SystemExit"
    )
    cost = load_function(f"{tmp_path}/objective.py:cost")
    assert minimize(cost, [(0, 1)], max_evals=30, workers=2, rng=0).x == pytest.approx(0.25)


def test_load_function_reloads_edits_and_shadows_no_module(tmp_path):
    for value in (1, 2):
        (tmp_path / "random.py").write_text(f"def f(): return {value}")
        assert load_function(tmp_path / "random.py:f")() == value
    assert sys.modules["random"] is random


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ("one.py", "FILE.py:NAME"),
        ("two.py:cost", "does not exist"),
        ("one.py:cots", "Did you mean 'cost'"),
    ],
)
def test_load_function_rejects_invalid_reference(tmp_path, reference, message):
    (tmp_path / "one.py").write_text("def cost(x): return 0")
    with pytest.raises((ValueError, FileNotFoundError), match=message):
        load_function(tmp_path / reference)
