import math

import pytest
from helpers import write_notebook

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.sweep.grid import read_grid


@pytest.fixture
def notebook(tmp_path):
    write_notebook(
        tmp_path / "n.ipynb",
        "seed: int = 0\nnu: float = 1\nname: str = ''\nbox: list[int] = []\nx = None",
    )
    return Notebook(tmp_path / "n.ipynb")


@pytest.mark.parametrize(
    ("option", "expected"),
    [
        ("seed=0:3", [0, 1, 2]),
        ("seed=1e1:0:-5, 7, 10", [10, 5, 7]),
        ("nu=0.1:0.4:0.1", [0.1, 0.2, 0.3]),
        ("name=007,a:b,'x,y',a=b", ["007", "a:b", "x,y", "a=b"]),
        ("box=[1,2],[]", [[1, 2], []]),
        ("x=(1,),{1:2},'1',1,'(3,4)','a,b'", [(1,), {1: 2}, "1", 1, (3, 4), "a,b"]),
    ],
)
def test_read_grid_parses_axis(notebook, option, expected):
    assert list(read_grid(notebook, [option], {}).axes.values()) == [expected]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_read_grid_converts_yaml_by_annotation(notebook, tmp_path, encoding):
    text = "# grid\r\nseed: 1:3\r\nnu: [1e-3, 010]\r\nname:\r\n- no\r\n- 'a,b'\r\nbox: [[1, 2]]\r\n"
    (tmp_path / "g.yaml").write_bytes(text.encode(encoding))
    grid = read_grid(notebook, [str(tmp_path / "g.yaml")], {})
    assert grid.axes == {"seed": [1, 2], "nu": [0.001, 10], "name": ["no", "a,b"], "box": [[1, 2]]}
    assert len(grid) == len(list(grid)) == 8


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("(1, 2), (3,)", [(1, 2), (3,)]),
        ("[(1, 2), ((3, 4), 5), '(6, 7)']", [(1, 2), ((3, 4), 5), (6, 7)]),
        ("['1', 1, .inf, -.Inf, ~, !!str 2]", ["1", 1, math.inf, -math.inf, None, "2"]),
        ("[{1: a, '1': [[[.nan, '2']]]}]", [{1: "a", "1": [[[math.nan, "2"]]]}]),
        ("[[(1, 2), a b]]", [[(1, 2), "a b"]]),
        ("[!!set {1}, !!set {}, !!python/tuple [1]]", [{1}, set(), (1,)]),
        ("\n- (1, 2)\n- key: 1e-3", [(1, 2), {"key": 0.001}]),
    ],
)
def test_read_grid_preserves_yaml_containers(notebook, tmp_path, text, expected):
    (tmp_path / "g.yaml").write_text(f"x: {text}")
    assert repr(read_grid(notebook, [str(tmp_path / "g.yaml")], {}).axes["x"]) == repr(expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["sead=1"], "Did you mean 'seed'"),
        (["seed=3:3"], "empty"),
        (["seed=0:5:0"], "not a range"),
        (["seed=0:2:0.5"], "Expected an integer"),
        (["seed=1,,2"], "empty value"),
        (["seed=0:1e15"], "limit"),
        (["seed=0:1000", "nu=0:1000"], "limit"),
        (["seed=1", "seed=2"], "more than once"),
        (["seed"], "NAME=VALUES"),
    ],
)
def test_read_grid_rejects_invalid_axis(notebook, options, message):
    with pytest.raises(UsageError, match=message):
        read_grid(notebook, options, {})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must map"),
        ("seed: [1", "not valid YAML"),
        ("seed: 1\nseed: 2", "more than once"),
        ("seed: {a: 1}", "seed takes int"),
        ("x: [!!binary YQ==]", "x has the unsupported tag"),
        ("x: [{<<: {a: 1}}]", "x has the unsupported tag"),
        ("x: [(1, 2]", "Parameter x"),
        ("x:\n- (1\n- 2)", "Parameter x"),
        pytest.param(
            f"x: [&a {'a' * 5000}, [{'*a,' * 1000}]]", "x expands to over", id="alias-expansion"
        ),
        ("box: &a [*a]", "Line 1"),
    ],
)
def test_read_grid_rejects_invalid_yaml(notebook, tmp_path, text, message):
    (tmp_path / "g.yaml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_grid(notebook, [str(tmp_path / "g.yaml")], {})
