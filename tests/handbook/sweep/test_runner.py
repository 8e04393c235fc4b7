import json
import math
import shutil
import signal
import subprocess
from pathlib import Path

import pandas as pd
import pytest
from helpers import COMMAND, read_printed_text, wait_until, write_notebook

from thesis_ml.handbook import load_sweep, summarize
from thesis_ml.handbook.cli import main
from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.concurrency import get_thread_limit
from thesis_ml.handbook.locking import lock_directory

pytestmark = pytest.mark.usefixtures("working_directory")
FIXTURE_DIRECTORY = Path(__file__).parent
IMPORTS = "import os, sys, time\nfrom thesis_ml.handbook import record\n"


def run_sweep_command(*options):
    return main(["run", "n.ipynb", "--out", "out", *options])


def read_output_files():
    return {path: path.read_bytes() for path in Path("out").rglob("[!.]*") if path.is_file()}


@pytest.fixture
def assert_rejected(capsys):
    def check_rejection(message, *options):
        original_files = read_output_files()
        assert run_sweep_command(*options) == 2
        assert message in capsys.readouterr().err
        assert read_output_files() == original_files

    return check_rejection


def test_sweep_tabulates_one_row_per_repeated_record():
    write_notebook(
        "n.ipynb",
        "seed: int = 0\nname: str = ''\nsize: int = 5",
        IMPORTS + "record(threads=os.environ['NUMBA_NUM_THREADS'], status='user', seed=seed)",
        "for k in (1, 2): record(k=k, value=seed * k or float('nan'), size=k)\nprint(name)",
    )
    assert run_sweep_command("--sweep", "seed=0:2", "--sweep", "name=007,=1+1", "-j", "2") == 0
    frame = load_sweep("out/results.csv")
    assert frame[["seed", "name", "k"]].to_numpy().tolist() == [
        [seed, name, k] for seed in (0, 1) for name in ("007", "=1+1") for k in (1, 2)
    ]
    assert frame["value"].fillna(-1).tolist() == [-1] * 4 + [1, 2, 1, 2]
    assert frame["recorded_size"].equals(frame["k"]) and set(frame["size"]) == {5}
    assert "recorded_seed" not in frame
    assert set(frame["status"]) == {"ok"} and set(frame["recorded_status"]) == {"user"}
    assert set(frame["threads"]) == {str(get_thread_limit(2))}
    assert read_printed_text(f"out/runs/{frame['run'].iloc[-1]}/n.ipynb") == "=1+1\n"
    table = pd.read_csv("out/results.csv")
    assert list(table) == list(frame) and set(table["name"]) == {"007", "'=1+1"}


def test_sweep_repeats_failures_only_with_retry_failed(tmp_path):
    write_notebook(
        "n.ipynb",
        "seed: int = 0",
        IMPORTS + f"record(x=seed)\nshould_fail = not os.path.exists({str(tmp_path / 'fixed')!r})",
        "if should_fail and seed == 1: raise KeyError('key')\n"
        "if should_fail and seed == 2: os._exit(0)\n"
        "if should_fail and seed == 3: time.sleep(1000)\n"
        "if should_fail and seed == 4: sys.exit(0)",
    )
    options = ["--sweep", "seed=0:5", "-j", "2"]
    assert run_sweep_command(*options, "--timeout", "20") == 1
    frame, original_files = load_sweep("out"), read_output_files()
    assert frame["status"].tolist() == ["ok", "failed", "failed", "timeout", "failed"]
    assert "KeyError: 'key'" in frame["error"][1] and frame["x"].count() == 1

    Path("fixed").touch()
    assert run_sweep_command(*options) == 1 and read_output_files() == original_files
    assert run_sweep_command(*options, "--retry-failed") == 0
    assert load_sweep("out")["x"].tolist() == [0, 1, 2, 3, 4]
    assert len(list(Path("out/retried").rglob("n.ipynb"))) == 4


@pytest.mark.parametrize("signal_number", [signal.SIGKILL, signal.SIGINT])
def test_sweep_resumes_after_signal(signal_number, tmp_path):
    write_notebook(
        "n.ipynb",
        "seed: int = 0",
        IMPORTS
        + f"os.chdir({str(tmp_path)!r})\nwith open('log', 'a') as log: log.write(str(seed))",
        "while seed == 2 and not os.path.exists('resume'): time.sleep(0.05)\nrecord(x=seed)",
    )
    process = subprocess.Popen([*COMMAND, "run", "n.ipynb", "--sweep", "seed=0:4", "--out", "out"])
    wait_until(lambda: Path("log").exists() and Path("log").read_text() == "012")
    process.send_signal(signal_number)
    assert process.wait(60) != 0
    assert load_sweep("out")["x"].tolist() == [0, 1]

    Path("resume").touch()
    assert run_sweep_command("--sweep", "seed=0:4") == 0
    assert Path("log").read_text() == "01223"
    assert pd.read_csv("out/results.csv")["x"].tolist() == [0, 1, 2, 3]


def test_sweep_resumes_only_compatible_command(assert_rejected):
    declarations = "seed: int = 0\nnu: float = 0.1\ntable: 'Path' = ''"
    write_notebook("n.ipynb", declarations)
    Path("in.csv").write_text("1")
    table_option = ["-p", "table", "in.csv"]
    options = ["--sweep", "seed=0,1", *table_option]
    assert run_sweep_command(*options) == 0
    run_files = {path: data for path, data in read_output_files().items() if "runs" in path.parts}

    assert_rejected("nu = 0.1", *options, "-p", "nu", "0.2")
    assert_rejected("the axes seed", *options, "--sweep", "nu=0.1")
    assert_rejected("seed = 0", "--sweep", "seed=1,2", *table_option)
    with lock_directory(Path("out"), ""):
        assert_rejected("Another sweep", *options)
    Path("in.csv").write_text("2")
    assert_rejected("other contents", *options)
    Path("in.csv").write_text("1")
    write_notebook("n.ipynb", declarations, "1")
    assert_rejected("other code", *options)

    write_notebook("n.ipynb", declarations)
    assert run_sweep_command("--sweep", "seed=0:3", "-p", "nu", "0.1", *table_option) == 0
    assert run_files.items() <= read_output_files().items()
    assert load_sweep("out")["seed"].tolist() == [0, 1, 2]


def test_sweep_preserves_literals_after_resume(assert_rejected):
    write_notebook(
        "n.ipynb",
        "value = None\nweights = None",
        IMPORTS + "record(received=repr((value, weights)), loss=1, weights=weights)",
    )
    weights = {1: (math.inf, math.nan), "1": None}
    weights_option = ["-p", "weights", repr(weights)]
    assert run_sweep_command("--sweep", "value=(1,2),[1,2]", *weights_option) == 0
    assert_rejected("value = (1, 2)", "--sweep", "value=[1,2]", *weights_option)
    assert_rejected("weights = {1:", "--sweep", "value=(1,2),[1,2]", "-p", "weights", "{'1': None}")

    assert run_sweep_command("--sweep", "value=(1,2),[1,2],{3}", *weights_option) == 0
    frame, expected_values = load_sweep("out"), [(1, 2), [1, 2], {3}]
    assert frame["value"].tolist() == expected_values
    assert repr(frame["weights"][0]) == repr(weights) and "recorded_weights" not in frame
    assert frame["received"].tolist() == [repr((value, weights)) for value in expected_values]
    assert summarize(frame, "value")["count"].tolist() == [1, 1, 1]
    assert not Path("out/retried").exists()


def test_sweep_rejects_changed_local_module(assert_rejected):
    Path("inputs").mkdir()
    sources = {
        "model.py": "from constants import FACTOR",
        "constants.py": "FACTOR = 2",
        "inputs/objective.py": "import penalty",
        "inputs/penalty.py": "",
    }
    for name, source in sources.items():
        Path(name).write_text(source)
    write_notebook(
        "n.ipynb",
        "seed: int = 0\nobjective: 'Path' = ''",
        IMPORTS + "import model, numpy\nrecord(x=model.FACTOR * seed)",
    )
    objective_option = ["-p", "objective", "inputs/objective.py:cost"]
    assert run_sweep_command("--sweep", "seed=1", *objective_option) == 0

    options = ["--sweep", "seed=1,2", *objective_option]
    for name, source in sources.items():
        Path(name).write_text(source + "\nFACTOR = 3")
        assert_rejected(name, *options)
        Path(name).write_text(source)
    Path("numpy.py").touch()
    assert_rejected("numpy.py", *options)
    Path("numpy.py").rename("unused.py")
    assert run_sweep_command(*options) == 0
    assert load_sweep("out")["x"].tolist() == [2, 4]


def test_sweep_stops_if_local_module_changes_during_run(capsys):
    Path("model.py").touch()
    source = "import model\nif seed: open(model.__file__, 'w').write('FACTOR = 3')"
    write_notebook("n.ipynb", "seed: int = 0", source)
    assert run_sweep_command("--sweep", "seed=0:2") == 2
    assert "model.py changed during the sweep" in capsys.readouterr().err
    assert load_sweep("out")["seed"].tolist() == [0]


def test_sweep_keeps_result_file_written_by_notebook():
    write_notebook("n.ipynb", "seed: int = 0", "open('result.json', 'w').write('user data')")
    assert run_sweep_command("--sweep", "seed=0") == 0
    (path,) = Path("out/runs").glob("*/written-by-notebook/result.json")
    assert path.read_text() == "user data"


def test_sweep_rejects_directory_with_other_files(assert_rejected):
    write_notebook("n.ipynb", "seed: int = 0")
    Path("out").mkdir()
    Path("out/results.csv").write_text("unrelated")
    assert_rejected("holds other files", "--sweep", "seed=0")


def test_sweep_resumes_format_1(assert_rejected, capsys):
    shutil.copytree(FIXTURE_DIRECTORY / "format-1-containers", "out")
    write_notebook(
        "n.ipynb",
        "seed: int = 0\nspan: tuple[float, float] = (0, 1)\nweights = None\nshape = (2, 3)\n"
        "labels = {'a'}\nlimit: float = 0",
        "from thesis_ml.handbook import record\nrecord(width=(span[1] - span[0]) / seed)",
    )
    stored_frame = load_sweep("out")
    assert stored_frame["span"].tolist() == [[0, 1], [-2, 2]] * 2
    options = ["--sweep", "seed=0:3", "--sweep", "span=(0,1),(-2,2)", "-p", "limit", "inf"]
    assert_rejected("weights = {'1': 0.5}", *options, "-p", "weights", "{2: 0.5}")

    assert run_sweep_command(*options, "-p", "weights", "{1: 0.5}") == 1
    output = capsys.readouterr()
    assert "6 runs, 4 of them finished" in output.out and "received span, weights" in output.err
    frame = load_sweep("out")
    assert frame["run_seconds"][:4].equals(stored_frame["run_seconds"])
    assert frame["span"].tolist() == [(0, 1), (-2, 2)] * 3
    assert frame["width"].tolist()[2:] == [1, 4, 0.5, 2]
    assert len(list(Path("out/runs").iterdir())) == 6


def test_load_sweep_rejects_missing_runs_directory():
    shutil.copytree(FIXTURE_DIRECTORY / "format-1", "out", ignore=shutil.ignore_patterns("runs"))
    with pytest.raises(UsageError, match="runs is missing"):
        load_sweep("out")


def test_load_sweep_reads_format_1():
    frame = load_sweep(FIXTURE_DIRECTORY / "format-1")
    assert frame[["seed", "label", "status"]].to_numpy().tolist() == [
        [0, "007", "failed"],
        [2, "007", "ok"],
    ]
    assert frame["inverse"][1] == 0.5


@pytest.mark.parametrize(
    ("update", "message"),
    [({"format": 3}, "format 3"), ({"fixed": {"x": {"$literal": "("}}}, "sweep.json is corrupt")],
)
def test_load_sweep_rejects_unreadable_manifest(update, message):
    manifest_path = Path(shutil.copytree(FIXTURE_DIRECTORY / "format-1", "out"), "sweep.json")
    manifest_path.write_text(json.dumps(json.loads(manifest_path.read_text()) | update))
    with pytest.raises(UsageError, match=message):
        load_sweep("out")
