import pytest
from execution_helpers import create_cell, create_test_cell, grade_cells, run_test_cells


@pytest.mark.parametrize("is_isolated", [False, True])
def test_grade_notebook_scores_result_values(is_isolated):
    expected = {
        "import numpy as np": 2,
        "1.5": 1.5,
        "1": 1,
        "np.float64(0.0)": 0,
        "np.float32(0.5)": 0.5,
        "np.int64(1)": 1,
        "np.array(0.25)": 0.25,
        "np.array([0.0])": 0,
        "__import__('fractions').Fraction(1, 2)": 0.5,
        "True": 2,
        "np.False_": 0,
        "0;": 2,
        "99": 0,
        "-1": 0,
        "np.nan": 0,
        "'1.0'": None,
        "np.zeros(2)": None,
    }
    report = run_test_cells({source: source for source in expected}, is_isolated=is_isolated)
    assert report.scores == expected
    assert all(bool(report.reasons[source]) == (expected[source] != 2) for source in expected)
    assert len(report.notes) == 2


def test_grade_notebook_limits_messages_and_outputs():
    report, executed = grade_cells(
        [
            create_test_cell("long-error", "assert False, 'x' * 1000"),
            create_test_cell("long-output", "for _ in range(5): print('x' * 900_000, flush=True)"),
        ]
    )
    assert report.scores == {"long-error": 0, "long-output": 2}
    assert report.reasons["long-error"] == "x" * 400
    assert 0 < sum(len(output.text) for output in executed.cells[-1].outputs) <= 2_000_000


@pytest.mark.parametrize(
    "reply",
    [
        "{'outputs': 1}",
        "{'outputs': [1], 'error': 1, 'traceback': 1}",
        "{'outputs': [{'output_type': 'stream', 'name': 'stdout', 'text': 1}]}",
        "{'outputs': [{'output_type': 'display_data', 'data': 1}, {'output_type': 'other'}]}",
        "{'outputs': [{'output_type': 'display_data', 'metadata': {'key': nested}}]}",
    ],
)
def test_grade_notebook_survives_malformed_reply(reply):
    source = f"""
import gc
nested = []
for _ in range(300): nested = [nested]
(channel,) = [item for item in gc.get_objects() if type(item).__name__ == "Channel"]
original_send = channel.send
def send(message):
    channel.send = original_send
    original_send({reply})
channel.send = send"""
    cells = [
        create_test_cell("patch", source),
        create_cell("malformed", "pass"),
        create_test_cell("next", "1"),
    ]
    report, executed = grade_cells(cells)
    assert report.scores == {"patch": 2, "next": 1}
    assert all(output.output_type == "error" for output in executed.cells[1].outputs)


def test_grade_notebook_stores_figures():
    source = "%matplotlib inline\nimport matplotlib.pyplot as plt\nprint('a', 1)\nplt.plot([1]);"
    text, figure = grade_cells([create_cell("plot", source, locked=True)])[1].cells[0].outputs
    assert text.text == "a 1\n"
    assert figure.data["image/png"].startswith("iVBOR")
