"""The thesis-ml command against papermill and nbgrader, and the explorers' redraw times."""

import contextlib
import csv
import gc
import os
import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import nbformat
import numpy as np
from harness import (
    CLI_COMMAND,
    PYTHON_COMMAND,
    create_parser,
    get_library_root,
    measure_best_times,
    run_sections,
    time_call,
    time_command,
)

from thesis_ml import plots
from thesis_ml.annotate import CPAM, SVIA
from thesis_ml.datasets import load, make_clouds
from thesis_ml.optimize import make_problem

PAPERMILL_COMMAND = [*PYTHON_COMMAND, "-m", "papermill"]
NBGRADER_COMMAND = [*PYTHON_COMMAND, "-m", "nbgrader"]
KERNELSPEC = {"name": "python3", "display_name": "Python 3", "language": "python"}
LIBRARY_ROOT = get_library_root()
SWEEP_SIZES = 10, 100
N_STUDENTS = 30


def write_notebook(path, source):
    parameters = nbformat.v4.new_code_cell("seed: int = 0", metadata={"tags": ["parameters"]})
    cells = [parameters, nbformat.v4.new_code_cell(source)]
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": KERNELSPEC}), path)


def benchmark_startup(report, _):
    for argument in ("--help", "list"):
        (seconds,) = measure_best_times(partial(time_command, *CLI_COMMAND, argument))
        report.record(f"thesis-ml {argument}", seconds, " s", maximum=0.5)


def benchmark_chapters(report, _):
    environment = os.environ | {"NUMBA_CACHE_DIR": str(Path("cache").absolute())}
    time_run = partial(time_command, *CLI_COMMAND, "run", env=environment)
    report.record("all notebooks, cold cache", time_run(), " s")
    times = []
    for path in sorted(LIBRARY_ROOT.glob("notebooks/*.ipynb")):
        times.append(time_run(path.stem))
        report.record(path.stem, times[-1], " s")
    report.record("mean per notebook, warm cache", np.mean(times), " s", maximum=15)


def benchmark_explorers(report, _):
    points, degrees = make_clouds(200, 25, rng=7), np.random.default_rng(7).random((50, 50))
    clipart = load("clipart")
    images, tags, train, test = clipart.data, clipart.target, clipart.train, clipart.test
    X = CPAM.as_published(7).fit_transform(images)
    svia = SVIA(random_state=7).fit(X[train], tags[train])
    explorer_arguments = {
        plots.explore_representatives: [images, X[:, :40].astype(float)],
        plots.explore_codewords: [images],
        plots.explore_bandwidth: [svia, X[test], tags[test], images[0], 3],
        plots.explore_inertia: [make_problem("sphere", 10, rng=7)],
        plots.explore_decomposition: [degrees[:12, :12]],
        plots.explore_threshold: [degrees],
        plots.explore_coupling: [],
        plots.explore_description: [points, 0.7],
        plots.explore_density: [points, 0.7],
        plots.explore_islands: [points, 0.4],
        plots.explore_overlap: [],
        plots.explore_substitution: [points, 3],
    }
    for create_explorer, arguments in explorer_arguments.items():
        slider, times = next(iter(create_explorer(*arguments).controls.values())), []
        for position in np.linspace(slider.min, slider.max, 15):
            value = slider.base**position if hasattr(slider, "base") else position
            # Exclude full garbage collections, which can occur during any redraw.
            gc.collect()
            times.append(time_call(setattr, slider, "value", value)[1])
        name = f"{create_explorer.__name__}: max redraw time"
        report.record(name, 1e3 * max(times), " ms", maximum=200)


def time_sweep(notebook, n_runs, n_jobs):
    output_directory = f"{notebook}-{n_runs}-{n_jobs}"
    options = "--sweep", f"seed=0:{n_runs}", "--jobs", n_jobs, "--out", output_directory
    return time_command(*CLI_COMMAND, "run", notebook, *options)


def benchmark_sweeps(report, _):
    write_notebook("idle.ipynb", "seed")
    command = *PAPERMILL_COMMAND, "idle.ipynb", "output.ipynb", "-p", "seed"
    peer_seconds = np.mean([time_command(*command, seed) for seed in range(SWEEP_SIZES[0])])
    report.record("papermill in a loop: time per run", peer_seconds, " s")
    for n_runs in SWEEP_SIZES:
        seconds = time_sweep("idle.ipynb", n_runs, 1) / n_runs
        report.record(f"sweep of {n_runs}: time per run", seconds, " s", maximum=peer_seconds)
    write_notebook("cpu-bound.ipynb", "sum(k * k % 7 for k in range(50_000_000))")
    serial_seconds, parallel_seconds = (time_sweep("cpu-bound.ipynb", 8, n) for n in (1, 2))
    name = f"--jobs 2: speed-up ({parallel_seconds:.1f} s vs {serial_seconds:.1f} s)"
    report.record(name, serial_seconds / parallel_seconds, "×", minimum=1.7)


def benchmark_coursework(report, _):
    time_coursework = partial(time_command, *CLI_COMMAND, "coursework")
    source_directory = LIBRARY_ROOT / "book/coursework"
    seconds = time_coursework("init", "course", "--seed", 7, "--from", source_directory)
    report.record("coursework init", seconds, " s")
    shutil.copytree("course", "peer")
    for index in range(N_STUDENTS):
        for directory in (Path(f"submissions/s{index}"), Path(f"peer/submitted/s{index}/svdd")):
            directory.mkdir(parents=True)
            shutil.copyfile("course/source/svdd/svdd.ipynb", directory / "svdd.ipynb")
    seconds, repeat_seconds = (time_coursework("grade", "course", "submissions") for _ in range(2))
    with Path("course/grades.csv").open(encoding="utf-8-sig") as stream:
        totals = [float(row["total"]) for row in csv.DictReader(stream)]
    # A sandbox in which cells fail at once would look fast.
    assert totals == [65] * N_STUDENTS, totals
    peer_steps = ("autograde", "svdd"), ("generate_feedback", "svdd"), ("export",)
    peer_seconds = sum(time_command(*NBGRADER_COMMAND, *step, cwd="peer") for step in peer_steps)
    name = (
        f"{N_STUDENTS} students: speed-up over nbgrader ({seconds:.0f} s vs {peer_seconds:.0f} s)"
    )
    report.record(name, peer_seconds / seconds, "×", minimum=2)
    report.record("coursework grade, unchanged submissions", repeat_seconds, " s")


SECTIONS = {
    "startup": benchmark_startup,
    "chapters": benchmark_chapters,
    "explorers": benchmark_explorers,
    "sweeps": benchmark_sweeps,
    "coursework": benchmark_coursework,
}

if __name__ == "__main__":
    # papermill and nbgrader start their kernels with the first "python" on PATH.
    os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    with tempfile.TemporaryDirectory() as directory, contextlib.chdir(directory):
        run_sections(create_parser(__doc__), SECTIONS)
