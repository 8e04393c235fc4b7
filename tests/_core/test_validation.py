import math
import re

import numpy as np
import pytest

from thesis_ml._core.validation import check_integer, check_real


@pytest.mark.parametrize("value", [0, 11, 2.0, 2.5, True, "2", None, math.nan, math.inf])
def test_check_integer_rejects_and_quotes_value(value):
    message = f"k must be None or an integer in [1, 10]; got {value!r}."
    with pytest.raises(ValueError, match=re.escape(message)):
        check_integer("k", value, maximum=10, alternatives=[None])


def test_check_integer_allow_float_accepts_only_integral_values():
    results = [check_integer("k", value, allow_float=True) for value in (1, np.int8(2), 1e6)]
    assert results == [1, 2, 10**6] and {type(result) for result in results} == {int}
    for value in (2.5, math.inf):
        with pytest.raises(ValueError, match="an integer >= 1"):
            check_integer("k", value, allow_float=True)


@pytest.mark.parametrize(
    ("closed", "interval", "valid"),
    [
        ("both", "[0, 1]", [0, 0.5, 1]),
        ("left", "[0, 1)", [0, 0.5]),
        ("right", "(0, 1]", [0.5, 1]),
        ("neither", "(0, 1)", [0.5]),
    ],
)
def test_check_real_accepts_exactly_the_interval(closed, interval, valid):
    for value in (-1, 0, 0.5, 1, 2, math.nan, "0.5"):
        if value in valid:
            check_real("x", value, 0, 1, closed=closed)
        else:
            with pytest.raises(ValueError, match=re.escape(f"{interval}; got {value!r}.")):
                check_real("x", value, 0, 1, closed=closed)
