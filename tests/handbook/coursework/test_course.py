import pytest
from coursework_helpers import TINY_SOURCE, init_course


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (TINY_SOURCE.replace("HIDDEN TESTS", "hidden tests"), "students would see"),
        (TINY_SOURCE.replace("### END HIDDEN TESTS", ""), "No end hidden tests"),
        (TINY_SOURCE.split("```")[0], "not an assignment"),
    ],
)
def test_init_rejects_invalid_source(tmp_path, source, message, capsys):
    assert init_course(tmp_path, source=source) == 2
    assert message in capsys.readouterr().err and not (tmp_path / "course").exists()


def test_init_rejects_nonempty_directory(tmp_path):
    (tmp_path / "course").mkdir()
    (tmp_path / "course/gradebook.db").write_text("marks")
    assert init_course(tmp_path) == 2
    assert (tmp_path / "course/gradebook.db").read_text() == "marks"


@pytest.mark.parametrize("seed", [-1, 2**32])
def test_init_rejects_out_of_range_seed(tmp_path, seed, capsys):
    assert init_course(tmp_path, seed) == 2
    assert f"got {seed}" in capsys.readouterr().err
