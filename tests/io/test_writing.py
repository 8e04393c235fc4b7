import pandas as pd
import pytest

from thesis_ml.io import new_folder, write_atomically, write_csv, write_new


def test_write_atomically_keeps_old_content_on_error(tmp_path):
    write_atomically(tmp_path / "a", "old")
    with pytest.raises(UnicodeError):
        write_atomically(tmp_path / "a", "\ud800")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("a", "old")]


def test_new_folder_never_reuses_a_directory(tmp_path):
    assert [new_folder(tmp_path / "x" / "a").name for _ in range(3)] == ["a", "a-2", "a-3"]


def test_write_csv_escapes_formulas_but_not_numbers(tmp_path):
    names = ["=SUM(A1)", " @x", "-1+2", "Zoë, Jr.", "-1,5"]
    write_csv(tmp_path / "t.csv", ["name", "=n"], [{"name": name, "=n": -1.5} for name in names])
    table = pd.read_csv(tmp_path / "t.csv")
    assert table["name"].tolist() == ["'=SUM(A1)", "' @x", "'-1+2", "Zoë, Jr.", "-1,5"]
    assert (table["'=n"] == -1.5).all()


def test_write_new_neither_overwrites_nor_duplicates(tmp_path):
    path = tmp_path / "results" / "a.b.csv"
    names = [write_new(path, content).name for content in (b"one", b"two", b"one", b"two", b"3")]
    assert names == ["a.b.csv", "a.b-2.csv", "a.b.csv", "a.b-2.csv", "a.b-3.csv"]
    assert path.read_bytes() == b"one"
