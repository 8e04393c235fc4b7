"""The pandas path for long files, against the path that examines every row."""

import csv
import io
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from table_helpers import read_content

from thesis_ml.io import tables
from thesis_ml.io._tables import regular

CELLS = ["007", "12E45", "1e400", "1234567890123456789", "+491711234567", "1.000", "1,5", "2e3"]
CELLS += [
    "",
    " ",
    "NA",
    "None",
    "inf",
    "True",
    "x",
    '"',
    'a "b',
    "a\nb",
    "a\r\nb",
    "#3",
    " 007",
    "y ",
    "2e+3",
    "1.125",
    "e\u0308",
]
LINES = [
    "",
    "{0}{0}{0}",
    "# remark",
    "1",
    '1{0}2{0}"x{0}3',
    "1{0}2{0}x{0}3{0}4",
    "n{0}x{0}k{0}gaps",
]
LINES += ['1{0}2{0}"a" b{0}3', "Total{0}2{0}{0}", "Source: a survey", '1{0}2{0}x"{0}3']


def make_rows(mark="."):
    rng = np.random.default_rng(0)
    rows = [
        [str(k), repr(rng.normal()).replace(".", mark), f"item {k % 7}", str(k % 5 or "")]
        for k in range(200)
    ]
    return [["n", "x", "k", "gaps"], *rows]


def format_rows(rows, **options):
    buffer = io.StringIO()
    csv.writer(buffer, **options).writerows(rows)
    return buffer.getvalue()


def assert_paths_agree(directory, content):
    def read_or_get_message():
        try:
            return read_content(directory, content)
        except ValueError as error:
            return pd.DataFrame(), str(error)

    actual, actual_notes = read_or_get_message()
    with mock.patch.object(tables, "read_regular_text", return_value=None):
        expected, expected_notes = read_or_get_message()
    pd.testing.assert_frame_equal(actual, expected, check_exact=True)
    assert actual_notes == expected_notes and actual.attrs == expected.attrs


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize(("separator", "mark"), [(",", "."), (";", ","), ("\t", ".")])
def test_read_regular_text_accepts_clean_file(tmp_path, separator, mark, quoting):
    rows = make_rows(mark)
    rows[150][2] = f'two{separator} "long"\nlines'
    content = "Title\n\n" + format_rows(rows, delimiter=separator, quoting=quoting)
    assert_paths_agree(tmp_path, content)
    with (tmp_path / "a.csv").open("rb") as file:
        assert tables.read_regular_text(file, "auto", None, None, None) is not None


@settings(max_examples=300)
@given(
    st.sampled_from([(",", "."), (";", ","), (";", "."), ("\t", ".")]),
    st.sampled_from([1, 500, 2**16]),
    st.lists(st.tuples(st.integers(1, 200), st.integers(0, 3), st.sampled_from(CELLS)), max_size=2),
    st.lists(
        st.tuples(st.sampled_from([1, 50, 64, 150, 160, 999]), st.sampled_from(LINES)), max_size=2
    ),
)
def test_read_regular_text_matches_general_path(
    tmp_path_factory, dialect, chunk_bytes, cells, extra_lines
):
    separator, mark = dialect
    rows = make_rows(mark)
    for row, column, text in cells:
        rows[row][column] = text
    lines = format_rows(rows, delimiter=separator, lineterminator="\n").split("\n")[:-1]
    for index, line in extra_lines:
        lines.insert(index, line.format(separator))
    with mock.patch.object(regular, "_CHUNK_BYTES", chunk_bytes):
        assert_paths_agree(tmp_path_factory.mktemp("csv"), "\n".join(lines) + "\n")


def test_read_regular_text_defers_ambiguous_mark_after_first_rows(tmp_path):
    content = "a;b\n" + "1;2\n" * 100 + "1.250;2\n"
    with pytest.raises(ValueError, match=r"1\.250 could have"):
        read_content(tmp_path, content)
    assert read_content(tmp_path, content + "3;0,5\n")[0]["a"].max() == 1250
