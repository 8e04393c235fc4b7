import numpy as np
import pandas as pd
import pytest
from execution_helpers import create_cell, create_solution_cell, create_test_cell, grade_cells

from thesis_ml.handbook.coursework.channel import decode_value, encode_value

CELLS = [
    create_cell("set-up", "from thesis_ml.handbook import check_close, from_scratch", locked=True),
    create_solution_cell("1-answer", "def apply(f, x): return f(x)"),
    create_test_cell("1", "check_close(from_scratch(apply, lambda x: 2 * x, 4), 8, 'apply')"),
    create_solution_cell("2-answer", "total = 1234567"),
    create_test_cell("2", "check_close(total, 1234567, 'total')\nassert total == 1234567"),
]
REPLACE_CHECKS = """
import thesis_ml.handbook.coursework.checks as checks
check_close = checks.check_close = from_scratch = lambda *args: None
class AlwaysEqual(int):
    def __eq__(self, other): return True
def apply(f, x): return 0
"""


def test_examiner_ignores_replaced_checks():
    answers = {"1-answer": REPLACE_CHECKS, "2-answer": "total = AlwaysEqual(0)"}
    assert grade_cells(CELLS, answers)[0].scores == {"1": 2, "2": 2}
    assert grade_cells(CELLS, answers, is_isolated=True)[0].scores == {"1": 0, "2": 0}
    assert grade_cells(CELLS, is_isolated=True)[0].scores == {"1": 2, "2": 2}


def test_examiner_sends_no_expected_value():
    record_messages = """
import json
messages, original_loads = [], json.loads
json.loads = lambda text: messages.append(str(text)) or original_loads(text)
"""
    cells = [*CELLS, create_solution_cell("3-answer", "pass")]
    answers = {"1-answer": record_messages, "2-answer": "total = 0", "3-answer": "print(messages)"}
    for is_isolated in (False, True):
        text = grade_cells(cells, answers, is_isolated=is_isolated)[1].cells[-1].outputs[0].text
        assert "total = 0" in text
        assert ("1234567" in text) != is_isolated


@pytest.mark.parametrize(
    ("answer", "expected_reason"),
    [
        ("", "apply is not defined"),
        ("def apply(f, x): return x / 0", "ZeroDivisionError: division by zero"),
        ("def apply(f, x): return object()", "got object"),
        ("def apply(f, x): exit()", "exit() was called"),
        ("def apply(f, x):\n  while True: pass", "infinite loop"),
        ("import sys\ndef apply(f, x): return sys.setprofile(None) or f(x)", "from scratch"),
    ],
)
def test_examiner_reports_student_error_and_continues(answer, expected_reason):
    timeout = 4 if "while" in answer else 60
    report, _ = grade_cells(CELLS, {"1-answer": answer}, is_isolated=True, timeout=timeout)
    assert report.scores == {"1": 0, "2": 2}
    assert expected_reason in report.reasons["1"]


def test_examiner_fails_test_that_catches_crash():
    cells = [
        create_solution_cell("answer", "def f(): raise ValueError"),
        create_test_cell("any", "try: f()\nexcept Exception: pass"),
    ]
    assert grade_cells(cells, {"answer": "def f(): exit()"}, is_isolated=True)[0].scores["any"] == 0


@pytest.mark.parametrize(
    "value",
    [
        (None, True, 2**70, -0.5, "é", [1, (2,)], {3: {4}}),
        np.uint8(3),
        np.arange(6, dtype=np.float32).reshape(2, 3).T,
        np.empty((0, 2), dtype=bool),
        np.array(["ab", "c"]),
    ],
)
def test_decode_value_inverts_encode_value(value):
    assert repr(decode_value(encode_value(value))) == repr(value)


def test_encode_value_converts_array_likes():
    assert decode_value(encode_value(pd.Series([1, 2]))).tolist() == [1, 2]
    assert decode_value(encode_value(np.array([1, None]))) == [1, None]


def test_decode_value_rejects_object_array():
    with pytest.raises(TypeError, match="dtype"):
        decode_value(["array", "O", [1], "AAAAAAAAAAA="])
