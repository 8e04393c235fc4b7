"""Each guard is tested with amounts that are harmless if it fails."""

import socket
import subprocess
import sys
import uuid
from pathlib import Path

import psutil
import pytest
from coursework_helpers import create_solved_notebook, grade_course, init_course, submit_notebook
from execution_helpers import run_test_cells
from helpers import ROOT

from thesis_ml.handbook.cli import main
from thesis_ml.handbook.coursework.processes import Launcher
from thesis_ml.handbook.coursework.sandbox import Limits

MEGABYTE = 2**20


@pytest.mark.parametrize("use_sandbox", [True, False])
def test_grade_hides_files_environment_and_network(tmp_path, monkeypatch, use_sandbox):
    assert init_course(tmp_path) == 0
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("INSTRUCTOR_VARIABLE", "private")
    paths = [tmp_path / name for name in ("course/source", "submissions/ann.ipynb", "home")]
    paths.append(ROOT / "book/coursework/svdd.md")
    with socket.create_server(("127.0.0.1", 0)) as server:
        notebook = create_solved_notebook(tmp_path)
        notebook.cells[4].source = f"""
import os, socket
results = [os.path.exists(path) for path in {list(map(str, paths))}]
results.append("INSTRUCTOR_VARIABLE" in os.environ)
results.append(socket.socket().connect_ex({server.getsockname()}) == 0)
raise ValueError(results)"""
        submit_notebook(tmp_path, "ann", notebook)
        grades = grade_course(tmp_path, *([] if use_sandbox else ["--no-sandbox"]))
    assert str([not use_sandbox] * 6) in grades["notes"]["ann"]


@pytest.mark.parametrize("script", [None, "#!/bin/sh\necho 'no user namespaces' >&2; exit 1"])
def test_grade_refuses_without_sandbox(tmp_path, monkeypatch, capsys, script):
    assert init_course(tmp_path) == 0
    submit_notebook(tmp_path, "ann", create_solved_notebook(tmp_path))
    for name in ("bwrap", "setpriv") if script else ():
        (tmp_path / name).write_text(script)
        (tmp_path / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert main(["coursework", "grade", f"{tmp_path}/course", f"{tmp_path}/submissions"]) == 2
    message = capsys.readouterr().err
    assert "apt install bubblewrap" in message and "--no-sandbox" in message
    assert ("no user namespaces" if script else "bwrap is not on the PATH") in message
    assert not (tmp_path / "course/autograded").exists()
    assert grade_course(tmp_path, "--no-sandbox")["total"]["ann"] == 3


def test_sandbox_masks_private_path_inside_environment():
    private_path = Path(pytest.__file__).parent
    source = f"import os; assert os.listdir({str(private_path)!r}) == []"
    launcher = Launcher(private_paths=(private_path,))
    assert run_test_cells({"masked": source}, launcher=launcher).scores == {"masked": 2}


def test_sandbox_limits_disk_processes_and_memory():
    limits = Limits(memory_bytes=300 * MEGABYTE, disk_bytes=4 * MEGABYTE, process_count=8)
    write_files = "for i in range(8): Path('{}', str(i)).write_bytes(bytes(2**20))".format
    child_program = "import time; data = b'x' * 120 * 2**20; time.sleep(20)"
    cases = {  # The source, and the text expected in its error.
        "imports": ("import os, subprocess, sys; from pathlib import Path", ""),
        "disk": (write_files("."), "No space left"),
        "shared-memory": (write_files("/dev/shm"), "No space left"),
        "root": ("Path('/file').touch()", "Read-only"),
        "devices": ("Path('/dev/file').touch()", "Read-only"),
        "environment": (f"assert os.statvfs({sys.prefix + '/lib'!r}).f_flag & os.ST_RDONLY", ""),
        "memory-file": ("import ctypes; assert ctypes.CDLL(None).memfd_create(b'f', 0) == -1", ""),
        "allocation": ("b'x' * 400 * 2**20", "MemoryError"),
        "total-memory": (
            f"children = [subprocess.Popen([sys.executable, '-c', {child_program!r}]) "
            "for _ in range(3)]\nchildren[0].wait();",
            "OutOfMemory",
        ),
        "processes": (
            "import subprocess\nfor _ in range(12): subprocess.Popen(['sleep', '20'])",
            "temporarily unavailable",
        ),
    }
    sources = {name: source for name, (source, _) in cases.items()}
    report = run_test_cells(sources, launcher=Launcher(limits=limits))
    for name, (_, expected_text) in cases.items():
        assert expected_text in report.reasons[name], name
        assert report.scores[name] == (0 if expected_text else 2), name


def test_sandbox_terminates_detached_process():
    marker = uuid.uuid4().hex
    command = ["sh", "-c", f"(sleep 20; : {marker}) &"]
    source = f"import subprocess; subprocess.run({command}, start_new_session=True, check=True);"
    assert run_test_cells({"detach": source}).scores == {"detach": 2}
    processes = psutil.process_iter(["cmdline"])
    survivors = [process for process in processes if marker in str(process.info["cmdline"])]
    assert not psutil.wait_procs(survivors, timeout=2)[1]


def test_sandbox_terminates_when_grader_is_killed():
    program = """
import math, threading
from thesis_ml.handbook.coursework.processes import Launcher, Worker
worker = Worker(Launcher(), "student", threading.Event())
source = "import subprocess; subprocess.Popen(['sleep', '30'], start_new_session=True)"
worker.request({"operation": "execute", "source": source}, None, math.inf)
print(flush=True)
worker.request({"operation": "execute", "source": "!sleep 30"}, None, math.inf)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as grader:
        grader.stdout.readline()
        descendants = psutil.Process(grader.pid).children(recursive=True)
        assert "sleep" in [process.name() for process in descendants]
        grader.kill()
    survivors = psutil.wait_procs(descendants, timeout=10)[1]
    assert all(process.status() == psutil.STATUS_ZOMBIE for process in survivors)


def test_sandbox_limits_total_time():
    sources = {f"sleep-{index}": "import time; time.sleep(0.1)" for index in range(130)}
    report = run_test_cells(sources, timeout=0.3)
    assert "NotRun" in report.reasons["sleep-129"]


def test_grade_loads_compiled_kernels_from_read_only_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    source = """\
---
kernelspec: {name: python3, display_name: Python 3, language: python}
---

```{code-cell} ipython3
:nbgrader: {grade_id: cached, grade: true, locked: true, points: 1}

from numba.core import event
from thesis_ml.svdd import SVDD

with event.install_recorder("numba:compile") as recorder:
    SVDD(sigma=1.0, nu=0.5).fit([[0.0], [1.0], [3.0]])
assert not recorder.buffer, "A kernel was compiled."
```
"""
    assert init_course(tmp_path, source=source) == 0
    submit_notebook(tmp_path, "ann", create_solved_notebook(tmp_path))
    assert grade_course(tmp_path)["total"]["ann"] == 1
    assert any((tmp_path / "cache").rglob("*.nbc"))
