"""The results of a sweep as one tidy table."""

from collections import Counter
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

lazy import pandas as pd

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.notebooks.literals import make_lossy_key
from thesis_ml.handbook.sweep.directory import RunResult, SweepDirectory, make_run_id
from thesis_ml.handbook.sweep.grid import Grid
from thesis_ml.handbook.sweep.manifest import Manifest
from thesis_ml.io.writing import write_csv

type Row = dict[str, Any]


class _Run(NamedTuple):
    parameters: Row
    recorded_rows: list[Row]
    metadata: Row


def _merge_records(records: list[Row]) -> list[Row]:
    """Return a row per record that shares a name with another, extended by the other records."""
    name_counts = Counter(name for record in records for name in record)
    run_values: Row = {}
    rows = []
    for record in records:
        if any(name_counts[name] > 1 for name in record):
            rows.append(record)
        else:
            run_values |= record
    return [row | run_values for row in rows or [{}]]


def _get_metadata(run_id: str, result: RunResult) -> Row:
    return {
        "status": result["status"],
        "error": result["error"],
        "run_seconds": round(result["seconds"], 3),
        "run": run_id,
    } | {f"{name.replace('-', '_')}_version": text for name, text in result["versions"].items()}


def _differs_from_parameter(name: str, runs: list[_Run]) -> bool:
    """Return whether a value recorded as `name` differs from the parameter of that name."""
    # Records pass through plain JSON, which turns a tuple into a list.
    return any(
        row[name] != run.parameters[name]
        and make_lossy_key(row[name]) != make_lossy_key(run.parameters[name])
        for run in runs
        for row in run.recorded_rows
        if name in row
    )


def _build_table(
    manifest: Manifest, results: dict[str, RunResult]
) -> tuple[list[str], list[str], list[Row]]:
    """Return all columns, the recorded columns, and the rows in the order of the grid."""
    runs = [
        _Run(
            point | manifest["fixed"],
            _merge_records(results[run_id]["records"]),
            _get_metadata(run_id, results[run_id]),
        )
        for point in Grid(manifest["axes"], {})
        if (run_id := make_run_id(point)) in results
    ]
    metadata_columns = dict.fromkeys(name for run in runs for name in run.metadata)
    # A prefix resolves a name collision. A record that repeats a parameter gets no column.
    parameter_columns = {
        name: f"parameter_{name}" if name in metadata_columns else name
        for name in manifest["axes"] | manifest["fixed"]
    }
    recorded_columns = {}
    for name in dict.fromkeys(name for run in runs for row in run.recorded_rows for name in row):
        if name not in parameter_columns:
            recorded_columns[name] = f"recorded_{name}" if name in metadata_columns else name
        elif _differs_from_parameter(name, runs):
            recorded_columns[name] = f"recorded_{name}"
    rows = [
        {column: run.parameters[name] for name, column in parameter_columns.items()}
        | {column: row[name] for name, column in recorded_columns.items() if name in row}
        | run.metadata
        for run in runs
        for row in run.recorded_rows
    ]
    columns = [*parameter_columns.values(), *recorded_columns.values(), *metadata_columns]
    return columns, list(recorded_columns.values()), rows


def write_table(directory: SweepDirectory, results: dict[str, RunResult]) -> None:
    """Write `results` to ``results.csv``."""
    columns, _, rows = _build_table(directory.read_manifest(), results)
    write_csv(directory.table_path, columns, rows)


def load_sweep(path: str | PathLike[str]) -> pd.DataFrame:
    r"""Load the results of a sweep, finished or not.

    The table is built from each run's ``result.json``, not from the CSV file, so it is current and
    values keep their types: the string "007" stays a string.

    Parameters
    ----------
    path : str or path-like
        The output directory of ``thesis-ml run --sweep``, or its ``results.csv``.

    Returns
    -------
    DataFrame
        One row per run, or per repeated call of `record`. The columns are the parameters, the
        recorded values, ``status``, ``error``, ``run_seconds``, ``run`` (the run's directory under
        ``runs/``) and the library versions. ``attrs["recorded"]`` lists the recorded columns.

    Raises
    ------
    ValueError
        If `path` is not a sweep directory, is corrupt, or has a newer format.

    See Also
    --------
    summarize : Statistics for each group of rows.

    Examples
    --------
    >>> import pathlib, subprocess, sys, tempfile
    >>> with tempfile.TemporaryDirectory() as directory:
    ...     source = '# %% tags=["parameters"]\nseed = 0'
    ...     _ = pathlib.Path(directory, "example.py").write_text(source)
    ...     arguments = "-m thesis_ml run example.py --sweep seed=0:2 --out sweep".split()
    ...     _ = subprocess.run([sys.executable, *arguments], cwd=directory, capture_output=True)
    ...     load_sweep(f"{directory}/sweep")[["seed", "status"]]
       seed status
    0     0     ok
    1     1     ok
    """
    path = Path(path)
    directory = SweepDirectory(path.parent if path.is_file() else path)
    manifest = directory.read_manifest()
    if directory.table_path.exists() and not directory.runs_directory.is_dir():
        raise UsageError(
            f"{directory.runs_directory} is missing. Read the table with pandas.read_csv."
        )
    columns, recorded_columns, rows = _build_table(manifest, directory.read_results())
    frame = pd.DataFrame(rows, columns=columns)
    frame.attrs["recorded"] = recorded_columns
    return frame
