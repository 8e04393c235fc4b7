import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml.handbook.notebooks.literals import (
    decode_value,
    encode_value,
    format_literal,
    make_comparison_key,
    parse_literal,
)

SCALARS = st.one_of(
    st.none(),
    st.booleans(),
    st.integers(),
    st.floats(),
    st.complex_numbers(),
    st.text(),
    st.binary(),
)
# A set or dict may hold several NaNs, and equality could not compare those.
KEYS = st.one_of(st.integers(), st.text(), st.just("$literal"), st.tuples(st.integers()))
VALUES = st.recursive(
    SCALARS | st.sets(KEYS) | st.frozensets(KEYS),
    lambda children: st.one_of(
        st.lists(children), st.lists(children).map(tuple), st.dictionaries(KEYS, children)
    ),
    max_leaves=8,
)


def assert_identical(actual, expected):
    assert type(actual) is type(expected)
    if isinstance(expected, dict):
        assert_identical(list(actual.items()), list(expected.items()))
    elif isinstance(expected, list | tuple):
        for actual_item, expected_item in zip(actual, expected, strict=True):
            assert_identical(actual_item, expected_item)
    elif isinstance(expected, set | frozenset):
        assert actual == expected
    else:
        assert repr(actual) == repr(expected)


@given(VALUES)
def test_format_literal_round_trips(value):
    source = format_literal(value)
    assert_identical(eval(source), value)
    assert_identical(parse_literal(source), value)


@given(VALUES)
def test_encode_value_round_trips_through_json(value):
    assert_identical(decode_value(json.loads(json.dumps(encode_value(value)))), value)


def test_encode_value_escapes_its_own_marker():
    assert decode_value(encode_value({"$literal": "1"})) == {"$literal": "1"}


def test_format_literal_sorts_sets():
    assert format_literal({8, 1, 2}) == "{1, 2, 8}"


def test_make_comparison_key_distinguishes_types():
    values = [1, 1.0, True, "1", [1], (1,), {1}, {1: 0}, {"1": 0}, "(1,)", math.nan]
    assert len(set(map(make_comparison_key, values))) == len(values)


@pytest.mark.parametrize("text", ["print(1)", "[x]", "{[1]}", "{**{}}", "1 + 1", "...", "-'a'", ""])
def test_parse_literal_rejects_other_expressions(text):
    with pytest.raises(ValueError, match="not a Python literal"):
        parse_literal(text)
