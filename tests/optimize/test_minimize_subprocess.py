"""Behavior of `minimize` that depends on process-wide state, tested in new interpreters."""

import json
import os
import sys

import pytest
from helpers import run_process

ALL_BACKENDS_SCRIPT = """
import json
import warnings
import numpy as np
from numba import njit
from thesis_ml.optimize import *

warnings.simplefilter("error", RuntimeWarning)

def rosenbrock(x):
    return 100 * (x[1] - x[0] ** 2) ** 2 + (x[0] - 1) ** 2

def term(v, k):
    return rosenbrock(v)

bounds, outputs = [(-2, 2)] * 3, {}
cases = {
    "python": (rosenbrock, {}),
    "njit": (njit(rosenbrock), {}),
    "vectorized": (rosenbrock, {"vectorized": True}),
    "workers": (rosenbrock, {"workers": 2}),
    "terms": (SumOfTerms(term, [(0, 1), (1, 2)]), {}),
    "combine": (make_problem("ackley", 3, shifted=False), {}),
    "dense": (make_problem("rastrigin", 3, shifted=False, rotated=True, rng=0), {}),
    "constant": (lambda x: 1.0, {}),
    "infinite": (lambda x: np.inf if x[0] > 0 else x[1], {}),
}
for name, (fun, settings) in cases.items():
    for method in ("auto", "cpso-sl"):
        result = minimize(fun, bounds, method=method, max_evals=500, rng=0, **settings)
        # Later rows may diverge, because the searches amplify differences in rounding.
        early_history = result.history[result.history[:, 0] <= (30 if method == "auto" else 500)]
        outputs[name, method] = [result.nfev, *early_history[:, 1]]
for name in CLASSICAL_PROBLEMS + CEC2005_PROBLEMS:
    outputs[name] = [make_problem(name, 3, rng=0)([0.5, -1, 0.25])]
outputs["degrees"] = learn_interdependence(cases["terms"][0], bounds, rng=0).ravel().tolist()
outputs["minimum"] = [round(minimize(rosenbrock, bounds, max_evals=3000, rng=0).fun, 8)]
print(json.dumps({str(key): values for key, values in outputs.items()}))
"""

USER_TYPES_SCRIPT = """
import enum
from collections import namedtuple
from numba import float64, njit
from numba.experimental import jitclass
from thesis_ml.optimize import minimize

Parameters = namedtuple("Parameters", "shift")

@jitclass([("shift", float64)])
class Model:
    def __init__(self, shift):
        self.shift = shift

class Shift(enum.Enum):
    ONE = 1

@njit
def get_shift():
    return 1.0

for objective, argument in [
    (lambda x, parameters: abs(x[0] - parameters.shift), Parameters(1.0)),
    (lambda x, model: abs(x[0] - model.shift), Model(1.0)),
    (lambda x, shift: abs(x[0] - shift.value), Shift.ONE),
    (lambda x, function: abs(x[0] - function()), get_shift),
]:
    result = minimize(njit(objective), [(-5, 5)], method="pso", args=(argument,), rng=0)
    assert abs(result.x[0] - 1) < 0.01
"""


def run_script(source, cwd, **environment):
    process = run_process(sys.executable, "-c", source, cwd=cwd, env=os.environ | environment)
    assert process.returncode == 0, process.stderr
    return process.stdout


def test_minimize_without_jit_matches_compiled_results(tmp_path):
    interpreted, compiled = (
        json.loads(run_script(ALL_BACKENDS_SCRIPT, tmp_path, NUMBA_DISABLE_JIT=flag))
        for flag in "10"
    )
    assert interpreted.keys() == compiled.keys() and interpreted["minimum"] == [0]
    for key, expected in compiled.items():
        assert interpreted[key] == pytest.approx(expected, rel=1e-6, abs=1e-9), key


@pytest.mark.parametrize("source", ["import user_model", USER_TYPES_SCRIPT], ids=["module", "main"])
def test_minimize_with_user_types_in_args_does_not_break_other_processes(source, tmp_path):
    project_directory = tmp_path / "project"
    project_directory.mkdir()
    (project_directory / "user_model.py").write_text(USER_TYPES_SCRIPT)
    run_script(source, project_directory)
    unrelated_script = """
from numba import njit
from thesis_ml.optimize import minimize
for objective in (abs, njit(lambda x: abs(x[0]))):
    print(minimize(objective, [(1, 2)], method="pso", rng=0).fun)
"""
    assert run_script(unrelated_script, tmp_path).split() == ["1.0", "1.0"]


def test_minimize_does_not_set_multiprocessing_start_method(tmp_path):
    script = """
import multiprocessing
from numba import njit
from thesis_ml.optimize import minimize
for settings in ({}, {"workers": 2}, {"progress": True}):
    minimize(njit(lambda x: x[0] * x[1]), [(-1, 2)] * 2, max_evals=100, **settings)
    print(multiprocessing.get_start_method(allow_none=True))
"""
    assert run_script(script, tmp_path).split() == ["None"] * 3
