import pytest
from execution_helpers import create_cell, create_solution_cell, create_test_cell, grade_cells

CELLS = [
    create_solution_cell("1-answer", "def double(x): return x + x  # private solution"),
    create_cell("given", "def check(x): assert double(x) == 2 * x", locked=True),
    create_test_cell("1a", "assert double(1) == 2"),
    create_test_cell("1b", "check(3)"),
    create_solution_cell("2-answer", "base = double(43210)"),
    create_test_cell("2", "assert base == 2 * 43210"),
    create_solution_cell("3-answer", "successor = base + 1"),
    create_test_cell("3", "assert successor == 2 * 43210 + 1, 'Add one.'"),
]
WRONG_DOUBLE = {"1-answer": "def double(x, offset=0): return x"}

pytestmark = pytest.mark.parametrize("is_isolated", [False, True])


@pytest.mark.parametrize(
    ("answers", "expected_scores", "expected_reference"),
    [
        ({}, [2, 2, 2, 2], None),
        (WRONG_DOUBLE, [0, 0, 2, 2], "double"),
        ({"1-answer": "def double(x): exit()"}, [0, 0, 2, 2], "double"),
        ({"1-answer": ""}, [0, 0, 2, 2], "double"),
        ({"2-answer": "base = 0"}, [2, 2, 0, 2], "base"),
        # The reference version has no `offset`, so the student's own is called.
        (WRONG_DOUBLE | {"2-answer": "base = double(86420, offset=0)"}, [0, 0, 2, 2], None),
    ],
)
def test_mistake_costs_once(answers, expected_scores, expected_reference, is_isolated):
    report, _ = grade_cells(CELLS, answers, is_isolated=is_isolated)
    assert list(report.scores.values()) == expected_scores
    expected_note = f"Later tasks were graded with the reference version of {expected_reference}."
    assert report.notes == ([expected_note] if expected_reference else [])


def test_reference_is_unavailable_before_its_last_test(is_isolated):
    request_reference = """
import gc
(channel,) = [item for item in gc.get_objects() if type(item).__name__ == "Channel"]
def double(x):
    arguments = ["tuple", ["tuple", x], ["dict"]]
    request = {"operation": "reference", "name": "double", "arguments": arguments}
    return channel.request(request, None).get("value")
"""
    report, _ = grade_cells(CELLS, {"1-answer": request_reference}, is_isolated=is_isolated)
    assert report.scores == {"1a": 0, "1b": 0, "2": 2, "3": 2}
    assert len(report.notes) == 1


def test_reference_stays_out_of_sandbox_and_feedback(is_isolated):
    answers = WRONG_DOUBLE | {
        "2-answer": "import inspect; print(inspect.getsource(double))",
        "3-answer": "successor = 0; raise type(f'E{base}', (Exception,), {})(base)",
    }
    report, executed = grade_cells(CELLS, answers, is_isolated=is_isolated)
    assert "def " in executed.cells[4].outputs[0].text
    assert "private solution" not in str(executed)
    assert "withheld" in report.notes[0] and "86420" not in str(report)
    assert report.reasons["3"] == "Add one."
