import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st

from thesis_ml.optimize._algorithms.array_kernels import sort_indices


@given(st.lists(st.floats(), min_size=1, max_size=60))
@example([np.nan, np.inf, 1.0, np.nan, 1.0])
def test_sort_indices_matches_numpy(values):
    values, order = np.array(values), np.empty(len(values), np.intp)
    sort_indices(order, values, False)
    np.testing.assert_array_equal(values[order], np.sort(values))
    sort_indices(order, np.fmin(values, np.inf), True)
    np.testing.assert_array_equal(order, np.fmin(values, np.inf).argsort(kind="stable"))
