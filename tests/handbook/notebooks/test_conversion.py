import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.parameters import parse_parameters


def convert_parameter(declaration, text):
    return parse_parameters(declaration)["x"].convert_text(text)


@pytest.mark.parametrize(
    ("declaration", "text", "expected"),
    [
        ("x: int = 0", "1e6", 1_000_000),
        ("x: int = 0", "9007199254740993", 9007199254740993),
        ("x: int = 0", "-1_000", -1000),
        ("x: float = 0", "2", 2.0),
        ("x: float = 0", "inf", float("inf")),
        ("x: bool = True", "False", False),
        ("x: str = ''", "007", "007"),
        ("x: str = ''", "[1, 2]", "[1, 2]"),
        ("x: 'Path' = ''", "1e6", "1e6"),
        ("x: list[float] = []", "[-5,5]", [-5.0, 5.0]),
        ("x: List[int] = []", "1, 1e2", [1, 100]),
        ("x: list[int] = []", "[]", []),
        ("x: list[str] = []", "[a, 'b,c', it's]", ["a", "b,c", "it's"]),
        ("x: list[list[int]] = []", "[[1],[2,3]]", [[1], [2, 3]]),
        ("x: list[list[int]] = []", "[1],[2,3]", [[1], [2, 3]]),
        ("x: tuple[int, ...] = ()", "(1,)", (1,)),
        ("x: tuple[int, str] = ()", "1,2", (1, "2")),
        ("x: list[tuple[int, float]] = []", "[(1,2),(3,-inf)]", [(1, 2.0), (3, -math.inf)]),
        ("x: list[int] | tuple[int, ...] = []", "(1,2)", (1, 2)),
        ("x: Sequence[int] = []", "(1,2)", (1, 2)),
        ("x: list[int | str] = []", "[1, '2']", [1, "2"]),
        ("x: list[Path] = []", r"['C:\new']", [r"C:\new"]),
        ("x: set[float] = set()", "{1}", {1.0}),
        ("x: set[int] = set()", "set()", set()),
        ("x: frozenset[str] = frozenset()", "a", frozenset("a")),
        ("x: dict[int, tuple] = {}", "{1: (2, nan)}", {1: (2, math.nan)}),
        ("x = (0, 1)", "2,3", (2, 3)),
        ("x = [0, 1]", "(2,3)", (2, 3)),
        ("x = None", '{"a": [true, null]}', {"a": [True, None]}),
        ("x = None", "{1}", {1}),
        ("x = None", "'(1, 2)'", "(1, 2)"),
        ("x: int | None = 1", "None", None),
        ("x: Optional[int] = 1", "3", 3),
        ("x: str | float = 'auto'", "0.5", 0.5),
        ("x: str | float = 'auto'", "auto", "auto"),
        ("x: Literal['a', 2] = 'a'", "2", 2),
        ("x: dict = {}", "{'a': 1}", {"a": 1}),
        ("x = -3", "1e2", 100),
        ("x = [1]", "[2, 'a', '3']", [2, "a", "3"]),
        ("x = None", "print(1)", "print(1)"),
    ],
)
def test_convert_text_follows_annotation(declaration, text, expected):
    assert repr(convert_parameter(declaration, text)) == repr(expected)


@pytest.mark.parametrize(
    ("declaration", "text", "hint"),
    [
        ("x: int = 0", "1.5", "Expected an integer"),
        ("x: int = 0", "1e999999999", "takes int"),
        ("x: int = 0", "true", "takes int"),
        ("x: float = 0", "nan", "takes float"),
        ("x: float = 0", "0,5", "decimal point"),
        ("x: bool = True", "maybe", "true or false"),
        ("x: list[int] = []", "[1, a]", "takes list"),
        ("x: list[int] = []", "[1, 2", "takes list"),
        ("x: tuple[int, int] = ()", "1", "2 items"),
        ("x: float = 0", "1e999", "overflows"),
        ("x: set = set()", "{[1]}", "hashable"),
        ("x: dict = {}", "[1]", "dict literal"),
        ("x = None", "(1, 2", "Parameter x"),
        ("x = [1]", "[{1: a}]", "Parameter x"),
        ("x: Literal['iris'] = 'iris'", "irs", "Did you mean 'iris'"),
    ],
)
def test_convert_text_rejects_invalid_value(declaration, text, hint):
    with pytest.raises(UsageError, match=hint):
        convert_parameter(declaration, text)


@given(st.lists(st.floats(allow_nan=False)), st.integers(-(10**30), 10**30), st.text())
def test_convert_text_round_trips(floats, integer, text):
    assert convert_parameter("x: list[float] = []", str(floats)) == floats
    assert convert_parameter("x: int = 0", str(integer)) == integer
    assert convert_parameter("x: str = ''", text) == text


@given(st.lists(st.text() | st.text("'\",\\ a[")))
def test_convert_text_round_trips_string_list(strings):
    assert convert_parameter("x: list[str] = []", repr(strings)) == strings


def test_parse_parameters_reads_comment_as_description():
    parameter = parse_parameters("%time\nx: str = 'é#'  # a comment")["x"]
    assert (parameter.default, parameter.description) == ("'é#'", "a comment")
