"""Run the sweeps behind the book's recorded results, and store their tables in the package.

    python data_scripts/recorded_results.py [NAME...]

Each result has a grid book/experiments/NAME.yaml, and the notebook whose name is NAME up to its
first dot. An interrupted run resumes; delete build/results/NAME to start again. Experiments that
measure time need an idle machine and --jobs 1.
"""

import argparse
import json
import os
import platform
import re
import shlex
from pathlib import Path

from thesis_ml.handbook import load_sweep
from thesis_ml.handbook.cli import main as run_cli
from thesis_ml.handbook.sweep.directory import SweepDirectory
from thesis_ml.io import write_atomically

EXPERIMENTS_DIRECTORY = Path("book/experiments")
RESULTS_DIRECTORY = Path("thesis_ml/datasets/results")


def describe_hardware() -> str:
    cpuinfo = Path("/proc/cpuinfo")
    model_match = (
        re.search(r"model name\s*: (.*)", cpuinfo.read_text()) if cpuinfo.exists() else None
    )
    cpu = model_match[1] if model_match else platform.processor()
    return f"{cpu}, {os.cpu_count()} cores, {platform.system()} {platform.machine()}"


def record_experiment(name: str, n_jobs: str) -> None:
    sweep_directory = Path("build/results", name)
    command_arguments = [
        "run",
        name.partition(".")[0],
        "--sweep",
        (EXPERIMENTS_DIRECTORY / f"{name}.yaml").as_posix(),
    ]
    if exit_status := run_cli(
        [*command_arguments, "--out", str(sweep_directory), "--jobs", n_jobs]
    ):
        raise SystemExit(exit_status)
    frame = load_sweep(sweep_directory)
    grid = SweepDirectory(sweep_directory).read_manifest()["axes"]
    versions = frame.filter(regex="_version$")
    provenance = {
        "command": shlex.join(["thesis-ml", *command_arguments]),
        "grid": grid,
        "versions": {
            column.removesuffix("_version"): ", ".join(versions[column].unique())
            for column in versions
        },
        "hardware": describe_hardware(),
    }
    table = frame[[*grid, *frame.attrs["recorded"]]]
    write_atomically(
        RESULTS_DIRECTORY / f"{name}.csv", table.to_csv(index=False, float_format="%.6g")
    )
    write_atomically(RESULTS_DIRECTORY / f"{name}.json", json.dumps(provenance, indent=1) + "\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="NAME", help="experiments (default: all)")
    parser.add_argument("--jobs", default="1", metavar="N", help="concurrent runs (default: 1)")
    arguments = parser.parse_args()
    os.chdir(Path(__file__).parents[1])
    for name in arguments.names or sorted(
        grid.stem for grid in EXPERIMENTS_DIRECTORY.glob("*.yaml")
    ):
        record_experiment(name, arguments.jobs)


if __name__ == "__main__":
    main()
