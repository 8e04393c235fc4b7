import csv
import io

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from table_helpers import get_columns, read_content

from thesis_ml.io import read_table
from thesis_ml.io._tables import cells

CLEAN = "id,name,kg,n\n007,Zoë,1200.25,1\n008,NA,-1.5,2\n009,Cy,,3\n010,Di,70,4\n011,Ed,8,5\n"
EXPECTED = pd.DataFrame(
    {
        "id": ["007", "008", "009", "010", "011"],
        "name": ["Zoë", "NA", "Cy", "Di", "Ed"],
        "kg": [1200.25, -1.5, np.nan, 70, 8],
        "n": [1, 2, 3, 4, 5],
    }
)
GERMAN = CLEAN.replace(",", ";").replace(".", ",")


@pytest.mark.parametrize(
    ("content", "note"),
    [
        (CLEAN, ""),
        (CLEAN.replace(",", "\t"), ""),
        (CLEAN.replace(",", ", ").replace("\n", "\r"), ""),
        (CLEAN.replace("\n", ",\r\n") + ",,,,\n \n", ""),
        (CLEAN.replace("\n009", "\n\n009"), ""),
        (CLEAN.replace("1200.25", '"1,200.25"').replace("-1.5", "(1.5)"), ""),
        (CLEAN.replace(",,", ",#DIV/0!,").replace("-", "−"), ""),
        (CLEAN.replace("ë", "e\u0308"), ""),
        (CLEAN.encode("utf-8-sig"), ""),
        (CLEAN.encode("utf-16"), ""),
        (GERMAN, ""),
        (GERMAN.replace("1200", "1.200"), ""),
        ("sep=;\n" + GERMAN.replace("1200", "1\u00a0200"), ""),
        (GERMAN.encode("cp1252"), "windows-1252"),
        ("Weights, 2024\n\n" + CLEAN, "row 1 ('Weights 2024')"),
        ("# By Ann, Bo, Cy\n# in May\n" + CLEAN, "row 2 ('# in May')"),
        ("Report;;;\nRows:;5;;\n" + GERMAN, "row 2 ('Rows: 5')"),
        (CLEAN + "Total,,1276.75,15\n", "row 7"),
        (CLEAN + ",,1276.75,15\n", "row 7"),
        (CLEAN + "\nSource: a survey\nChecked twice\n", "row 9 ('Checked twice')"),
        (CLEAN.replace("\n", "\n\n"), ""),
        (CLEAN + "\x1a", ""),
        (CLEAN.replace("007", '="007"'), ""),
        ("# " + CLEAN, ""),
        ("".join(f"key {k},{k}\n" for k in range(9)) + CLEAN, "and 4 more"),
        ("".join(f'# "remark" {k}; a, b\n' for k in range(500)) + GERMAN, "and 495 more"),
        ("Some words\n" * 500 + GERMAN, "and 495 more"),
        (CLEAN.replace("009", "# checked, twice\n009"), "row 4 ('# checked twice')"),
        (CLEAN.replace("009", "id,name,kg,n\n009"), "row 4 ('id name kg n')"),
        (CLEAN.replace("009", "Subtotal,,1198.75,3\n009") + "Total,,1276.75,15", "row 4"),
        (CLEAN + "Mean,,319.19,3\nTotal,,1276.75,15", "row 7"),
        (CLEAN + "(5 rows affected)\n", "row 7"),
        (
            "|"
            + CLEAN.replace(",", " | ")
            .replace("\n", "|\n|--|--|--|:-:|\n", 1)
            .replace("\n0", "\n|0"),
            "row 2",
        ),
        (CLEAN.replace("70", "$70"), "without the $ sign"),
    ],
)
def test_read_table_gives_same_table_for_each_variant(tmp_path, content, note):
    table, notes = read_content(tmp_path, content)
    pd.testing.assert_frame_equal(table, EXPECTED)
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("content", "options", "columns", "note"),
    [
        ("1,5;2\n3,5;4\n", {}, {"column 1": [1.5, 3.5], "column 2": [2, 4]}, "no header"),
        ("1,2,a\n3,4,b\n", {}, {"column 1": [1, 3], "column 3": ["a", "b"]}, "no header"),
        ("1,,\n3,4,5\n6,7,8\n", {}, {"column 1": [1, 3, 6]}, "no header"),
        ("x y\n 1   2.5\n 3 4\n", {}, {"x": [1, 3], "y": [2.5, 4]}, ""),
        ("name\nAnn Lee\nBo Li\n", {}, {"name": ["Ann Lee", "Bo Li"]}, ""),
        ("land,2019,2020\nA,5,7\nB,6,9\n", {}, {"2019": [5, 6]}, "despite its numbers"),
        (",0,1\n0,.5,.7\n1,.6,.9\n", {}, {"0": [0.5, 0.6]}, "despite its numbers"),
        ("10,20\n1,2\n", {"header": 1}, {"10": [1]}, ""),
        ("a,b\n1,2\n", {"header": None}, {"column 1": ["a", "1"]}, "row 1 has 'a'"),
        ("a,b\nm,kg\n1,2\n3,4\n", {}, {"a m": [1, 3], "b kg": [2, 4]}, "Joined"),
        ("a,b,c\n,-,---\n1,2,3\n4,5,6\n", {}, {"a": [1, 4], "c": [3, 6]}, "row 2"),
        ("a,a\n1,2\n", {}, {"a": [1], "a (2)": [2]}, "Two columns"),
        ("a,b\n1,2\n~3,4\n5,6\n7,8\n", {}, {"a": ["1", "~3", "5", "7"]}, "row 3 has '~3'"),
        ("a,b\n1,2\n3\n5,6\n", {}, {"a": [1, 3, 5]}, "Too few cells"),
        ("a;b\n1,5;1\n2.5;2\n", {}, {"a": ["1,5", "2.5"]}, "mixes decimal"),
        ("a;b\n1.234;0,5\n", {}, {"a": [1234]}, ""),
        ("a;b\n1,234;5\n", {"decimal": ","}, {"a": [1.234]}, ""),
        ("a\n1,5\n2,5\n", {"separator": ";"}, {"a": [1.5, 2.5]}, ""),
        ("a\n12345678901234567\n", {}, {"a": ["12345678901234567"]}, ""),
        ("k,v\nsum,1\nx,2\nsum,3\n", {}, {"v": [1, 2, 3]}, ""),
        ("a,b\nДа,1\n".encode("cp1251"), {"encoding": "cp1251"}, {"a": ["Да"]}, ""),
        # Rows that resemble units, totals, comments or a header.
        ("k,x\nann,pending\nbo,1\ncy,3\ndi,5\n", {}, {"x": ["pending", "1", "3", "5"]}, "row 2"),
        ("k,x\nm,s\nf,1\nm,3\nf,5\n", {}, {"k": ["m", "f", "m", "f"]}, "row 2"),
        ("x,y\n<5,n.d.\n7,1\n9,3\n8,5\n", {}, {"x": ["<5", "7", "9", "8"]}, "row 2"),
        ("k,x,y\n,[m/s],°C\na,1,2\nb,3,4\n", {}, {"x [m/s]": [1, 3], "y °C": [2, 4]}, "Joined"),
        ("i,r,x\n1,good,2\n2,poor,4\n3,Average,6\n", {}, {"x": [2, 4, 6]}, ""),
        ("r,x\ngood,2\npoor,4\nAverage,6\n", {}, {"x": [2, 4, 6]}, ""),
        ("firm,x\nBP,2\nShell,4\nTotal,5\n", {}, {"x": [2, 4, 5]}, "not the sum"),
        ("k,x\na,0\nb,1\nc,0\nd,0\ne,0\n,1\n", {}, {"x": [0, 1, 0, 0, 0, 1]}, ""),
        ("k,x,y\na,1,2\nb,3,4\nEd Lee,,\n", {}, {"k": ["a", "b", "Ed Lee"]}, ""),
        ("hex,n\n#ff0000,1\n#00ff00,2\n#1,3\n", {}, {"n": [1, 2, 3]}, ""),
        ("#,k\n1,a\n2,b\n", {}, {"#": [1, 2]}, ""),
        ("# of cars,k\n1,a\n2,b\n", {}, {"# of cars": [1, 2]}, ""),
        ("x,y\n#N/A,1\n2,3\n4,5\n", {}, {"x": [None, 2, 4]}, ""),
        ("0,1\n5,3\n2,2\n", {}, {"column 1": [0, 5, 2]}, "no header"),
        ("1950,2010\n1960,1955\n1931,1920\n", {}, {"column 1": [1950, 1960, 1931]}, "no header"),
        ("a,2024-01-02\nb,2024-01-03\nc,2024-01-04\n", {}, {"column 1": list("abc")}, "no header"),
        ("Rate:,100\nBy:,Ann\n\nk,x\na,1\nb,2\n", {}, {"x": [1, 2]}, "row 1"),
        (",Men,,Women,\nk,n,x,n,x\na,1,2,3,4\nb,5,6,7,9\n", {}, {"Women n": [3, 7]}, "Joined"),
        ('"a" "b"\n"r 1" 1.5 "x y"\n"r 2" 2 "z"\n', {}, {"a": [1.5, 2], "b": ["x y", "z"]}, ""),
        ("k,x\nann,1\nbo,2\n\ncy,pending\n", {}, {"k": ["ann", "bo", "cy"]}, "row 5 has"),
        ("k,x\nann,1\nbo,2\n,pending\n", {}, {"k": ["ann", "bo", None]}, "row 4 has"),
        ("k,t,x\na,,1\nb,,2\n,left early that day,\n", {}, {"x": [1, 2, None]}, ""),
        ("x,y\n1,2\n3,4\n5,6\nMade by Foo, version 2\n", {}, {"x": [1, 3, 5]}, "row 5"),
        ("By,Ann,2024-01-01\nk,a,b\nx,1,2\ny,4,5\n", {}, {"a": [1, 4]}, "row 1"),
        # Categories and identifiers.
        ("p,x\nNone,1\nUnknown,2\nNone,3\n", {}, {"p": ["None", "Unknown", "None"]}, ""),
        ("p,x\nNA,1\nNA,2\n", {}, {"p": ["NA", "NA"]}, ""),
        ("p,x\nNone,1\n2,2\nNone,3\n", {}, {"p": ["None", "2", "None"]}, "may be a category"),
        ("p,x\n1,1\n2,2\nNone,3\n", {}, {"p": [1, 2, None]}, "'None' in 'p' as missing"),
        ("i,x\n12E45,1e3\n1234,2E-2\n", {}, {"i": ["12E45", "1234"], "x": [1000, 0.02]}, ""),
        ("i,x\n+4917112345,1\n+4420794609,2\n", {}, {"i": ["+4917112345", "+4420794609"]}, ""),
        ("i,x\n192.168.100.200,1.125\n", {}, {"i": ["192.168.100.200"], "x": [1.125]}, ""),
        ("i,x\n038.9,1\n250.00,2\n", {}, {"i": ["038.9", "250.00"]}, ""),
        ("p,x\n5%,1\n0.07,2\n", {}, {"p": ["5%", "0.07"]}, "mixes units"),
        ('p,x\n"1,23,456",1.5\n', {}, {"p": [123456]}, ""),
        # Quotation marks and lists.
        ("Full name,ID no\nAnn Lee, 1\nBo Li, 2\nCy Wu, 3\n", {}, {"ID no": [1, 2, 3]}, ""),
        ('a,b\n1,"x\n2,y\n3,z\n', {}, {"b": ['"x', "y", "z"]}, "unbalanced"),
        ('a,b\n1,"x\n2,y\n3,5"\n', {}, {"b": ['"x', "y", '5"']}, "unbalanced"),
        ('a\tb\n1\t"Go" she said\n2\tz\n', {}, {"b": ['"Go" she said', "z"]}, ""),
        ('a,b\r\n1,x\r\n2,"y\r\nz, w"\r\n', {}, {"b": ["x", "y\r\nz, w"]}, ""),
        ('a,b\n1,"say \\"hi\\", ok"\n', {}, {"b": ['say "hi", ok']}, ""),
        ("a,b\n1,x;y;z\n2,u;v;w\n3,r;s;t\n", {}, {"b": ["x;y;z", "u;v;w", "r;s;t"]}, ""),
        ('a,b\n0.5,"1,2"\n1.5,"3,4"\n', {}, {"b": ["1,2", "3,4"]}, "mark is a point"),
        ('a,b\n"0,5","1,2"\n', {}, {"b": [1.2]}, ""),
        ("name\nLee, Ann\nLi, Bo\n", {}, {"name": ["Lee, Ann", "Li, Bo"]}, ""),
        (GERMAN, {"as_text": True}, {"kg": ["1200,25", "-1,5", "", "70", "8"]}, ""),
    ],
)
def test_read_table_finds_layout_and_formats(tmp_path, content, options, columns, note):
    table, notes = read_content(tmp_path, content, **options)
    assert {name: get_columns(table)[name] for name in columns} == columns
    assert note in notes and bool(note) == bool(notes)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "empty"),
        ("a,b\n", "no rows of data"),
        ("a;b\n1,234;5\n", "In column 'a', 1,234 could have"),
        ("a\n1,5\n2,5\n", "one column with decimal commas"),
        ("a,b\n1,2\n3,4,5\n", "Row 3 has 3 cells"),
        ('a,b\n1,"x, y\n2,y\n3,z\n', "Row 2 has 3 cells.*quotation marks"),
        ('a,b\n1.125,"1,2"\n2.375,"3,4"\n', "In column 'a', 1.125 could have"),
        ('a,b\n1,"1,2"\n2,"4,5"\n3,7\n', "In column 'b', 1,2 could be a list"),
        ("a,b\n1,2\n3,4\n\nc,d\n5,6\n7,8\n", "Pass header=1 or header=5"),
        (CLEAN.encode("utf-16-le"), "UTF-16 without"),
    ],
)
def test_read_table_rejects_ambiguous_or_malformed_file(tmp_path, content, message):
    with pytest.raises(ValueError, match=rf"Cannot read a\.csv.*{message}"):
        read_content(tmp_path, content)


def test_read_table_rejects_oversized_file(tmp_path, monkeypatch):
    monkeypatch.setattr(cells, "MAX_FILE_BYTES", 10)
    with pytest.raises(ValueError, match="the limit is"):
        read_content(tmp_path, CLEAN)


@given(
    st.lists(st.tuples(st.text('ab,;\t" é\n'), st.floats(allow_nan=False)), min_size=1, max_size=9),
    st.sampled_from(",;\t"),
)
def test_read_table_round_trips_csv_writer(tmp_path_factory, rows, separator):
    rows, buffer = [(f"<{text}>", value, 0.5) for text, value in rows], io.StringIO()
    csv.writer(buffer, delimiter=separator).writerows([("text", "x", "y"), *rows])
    table, _ = read_content(tmp_path_factory.mktemp("csv"), buffer.getvalue())
    assert list(table.itertuples(index=False, name=None)) == rows


@pytest.mark.parametrize("delimiter", [" ", ",", ";", "\t"])
@pytest.mark.parametrize("header", ["x{0}y{0}z", "x y z", "Three columns of results\nx, y, z"])
@pytest.mark.parametrize("row_count", [2, 300])
def test_read_table_reads_savetxt_header(tmp_path, delimiter, header, row_count):
    expected, buffer = np.random.default_rng(0).normal(size=(row_count, 3)), io.BytesIO()
    np.savetxt(buffer, expected, delimiter=delimiter, header=header.format(delimiter), footer="end")
    table, _ = read_content(tmp_path, buffer.getvalue())
    assert list(table) == ["x", "y", "z"] and np.array_equal(table, expected)


def test_read_table_missing_file_names_directory_and_closest_match(tmp_path):
    (tmp_path / "Sales.csv").touch()
    with pytest.raises(FileNotFoundError) as error:
        read_table(tmp_path / "sale.csv")
    assert str(error.value).endswith(f"in {tmp_path}. Did you mean 'Sales.csv'?")
