import json
import subprocess
import sys
from contextlib import ExitStack

import pandas as pd
from helpers import COMMAND, read_printed_text, run_process, wait_until, write_notebook

from thesis_ml.handbook import load_sweep

DECLARATIONS = (
    "seed: int = 0\nspan = None\nweights = None\ntable: 'Path' = ''\nobjective: 'Path' = ''"
)
SOURCE = """
import os, pathlib, random, sys, time
import package
from thesis_ml.handbook import record
from thesis_ml.io import load_function

if "HANG_MARKER" in os.environ:
    pathlib.Path(os.environ["HANG_MARKER"]).touch()
    time.sleep(1000)
if seed == 3:
    sys.exit(0)
pathlib.Path("out.txt").write_text(str(seed))
record(x=random.Random(seed).random(), content=pathlib.Path(table).read_text())
record(received=repr((span, weights)), factor=package.FACTOR, cost=load_function(objective)())
print(table, objective, package.__file__)
"""
PROJECT_FILES = {
    "in.txt": "input",
    "package/__init__.py": "from constants import FACTOR",
    "constants.py": "FACTOR = 2",
    "inputs/objective.py": "from penalty import cost",
    "inputs/penalty.py": "def cost(): return 7",
}
LOOPBACK_OPTIONS = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
DASK_COMMAND = [sys.executable, "-m", "dask"]


def test_run_on_cluster_matches_local_sweep_after_worker_loss(tmp_path, monkeypatch):
    project_directory = tmp_path / "project"
    for name, content in PROJECT_FILES.items():
        (project_directory / name).parent.mkdir(parents=True, exist_ok=True)
        (project_directory / name).write_text(content)
    notebook_path = write_notebook(project_directory / "n.ipynb", DECLARATIONS, SOURCE)
    command = [*COMMAND, "run", notebook_path, "--sweep", "seed=0:6", "--sweep", "span=(1,[2],{3})"]
    command += ["-p", "weights", "{1: (-inf,)}", "-p", "table", project_directory / "in.txt"]
    command += ["-p", "objective", project_directory / "inputs/objective.py:cost"]
    scheduler_file, hang_marker = tmp_path / "scheduler.json", tmp_path / "hanging"

    with ExitStack() as stack:

        def start_process(*arguments):
            process = stack.enter_context(subprocess.Popen([*map(str, arguments)], cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler_options = [*LOOPBACK_OPTIONS, "--port", 0, "--scheduler-file", scheduler_file]
        start_process(*DASK_COMMAND, "scheduler", *scheduler_options)
        wait_until(lambda: scheduler_file.exists() and scheduler_file.read_text().endswith("}"))
        address = json.loads(scheduler_file.read_text())["address"]
        worker_options = [*LOOPBACK_OPTIONS, "--nthreads", 1, "--no-nanny"]
        worker_command = [*DASK_COMMAND, "worker", address, *worker_options]

        # The first worker hangs in its first run until it is killed.
        with monkeypatch.context() as patch:
            patch.setenv("HANG_MARKER", str(hang_marker))
            hanging_worker = start_process(*worker_command)
        client_process = start_process(*command, "--scheduler", address, "--out", "remote")
        wait_until(hang_marker.exists)
        start_process(*worker_command)
        wait_until(lambda: list(tmp_path.glob("remote/runs/*")))
        hanging_worker.kill()
        assert client_process.wait(200) == 1

    assert run_process(*command, "--out", tmp_path / "local", "-j", 2).returncode == 1
    remote_frame, local_frame = (load_sweep(tmp_path / name) for name in ("remote", "local"))
    pd.testing.assert_frame_equal(
        remote_frame.drop(columns="run_seconds"), local_frame.drop(columns="run_seconds")
    )
    assert remote_frame["status"].tolist() == ["ok"] * 3 + ["failed"] + ["ok"] * 2
    last_row = remote_frame.iloc[-1]
    assert last_row["received"] == "((1, [2], {3}), {1: (-inf,)})"
    assert last_row[["content", "factor", "cost"]].tolist() == ["input", 2, 7]
    run_directory = tmp_path / "remote/runs" / last_row["run"]
    assert (run_directory / "out.txt").read_text() == "5"
    assert str(tmp_path) not in read_printed_text(run_directory / "n.ipynb")
