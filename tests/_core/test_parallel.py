import os
import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from thesis_ml._core.parallel import run_in_chunks


@given(st.integers(0, 500), st.floats(0, 1e10))
def test_run_in_chunks_visits_each_row_once(n_rows, cost):
    visits = np.zeros(n_rows)

    def count_visits(rows):
        visits[rows] += 1

    run_in_chunks(count_visits, n_rows, cost)
    assert (visits == 1).all()


def test_run_in_chunks_propagates_errors():
    def fail_on_first_chunk(rows):
        if rows.start == 0:
            raise ZeroDivisionError

    with pytest.raises(ZeroDivisionError):
        run_in_chunks(fail_on_first_chunk, 100, 1e9)


def test_get_thread_count_follows_numba_and_leaves_start_method_unset():
    code = """
import multiprocessing, numba, numpy as np
from thesis_ml._core.parallel import get_thread_count
from thesis_ml.svdd import SVDD
X = np.random.default_rng(0).normal(size=(20_000, 4))
SVDD().fit(X).predict(X)
print(get_thread_count(), multiprocessing.get_start_method(allow_none=True))
numba.set_num_threads(2)
print(get_thread_count())
"""
    environment = os.environ | {"NUMBA_NUM_THREADS": "3"}
    output = subprocess.check_output([sys.executable, "-c", code], env=environment, text=True)
    assert output.split() == ["3", "None", "2"]
