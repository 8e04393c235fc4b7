"""Start or resume a sweep."""

import sys
import threading
import time
from collections import Counter
from collections.abc import Generator, Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

from tqdm import tqdm

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.concurrency import get_thread_limit, map_in_threads
from thesis_ml.handbook.notebooks.catalog import Notebook
from thesis_ml.handbook.notebooks.content import strip_outputs
from thesis_ml.handbook.sweep.dependencies import Dependencies, find_dependencies
from thesis_ml.handbook.sweep.directory import RunResult, SweepDirectory, make_run_id
from thesis_ml.handbook.sweep.grid import Grid
from thesis_ml.handbook.sweep.manifest import build_manifest
from thesis_ml.handbook.sweep.results import write_table

# Lazy, so that a rejected or finished sweep loads neither the Jupyter libraries nor Dask.
lazy from thesis_ml.handbook.sweep.cluster import run_on_cluster
lazy from thesis_ml.handbook.sweep.job import SweepJob, get_library_versions

# Rewriting the table after every run would take time quadratic in the number of runs.
_MAX_TABLE_TIME_FRACTION = 0.01


def run_sweep(
    notebook: Notebook,
    grid: Grid,
    output_directory: Path,
    *,
    n_jobs: int = 1,
    timeout: float | None = None,
    scheduler: str | None = None,
    retry_failed: bool = False,
) -> bool:
    """Execute the points of `grid` that have no result. Return whether all runs succeeded."""
    directory = SweepDirectory(output_directory)
    dependencies = find_dependencies(notebook, grid, output_directory)
    manifest = build_manifest(notebook, grid, dependencies)
    with directory.open_for_writing(manifest) as upgraded_names:
        results = directory.read_results()
        # A default is not injected, so format 1 did not alter it.
        if results and (names := upgraded_names & (grid.axes | grid.fixed).keys()):
            print(
                f"Warning: the finished runs received {', '.join(sorted(names))} converted to "
                "lists or strings. To repeat them, pass a new directory to --out.",
                file=sys.stderr,
            )
        finished_ids = {
            run_id
            for run_id, result in results.items()
            if result["status"] == "ok" or not retry_failed
        }
        points = [point for point in grid if make_run_id(point) not in finished_ids]
        finished_count = len(grid) - len(points)
        print(f"{notebook.name}: {len(grid)} runs, {finished_count} of them finished.")
        try:
            if points:
                if any(result["versions"] != get_library_versions() for result in results.values()):
                    print("Some used other library versions; see the table's version columns.")
                n_threads = 1 if scheduler else get_thread_limit(min(n_jobs, len(points)))
                content = strip_outputs(notebook.content)
                job = SweepJob(notebook.path.stem, content, grid.fixed, timeout, n_threads)
                if scheduler:
                    new_results = run_on_cluster(job, points, directory, dependencies, scheduler)
                else:
                    new_results = _run_locally(
                        job, points, directory, dependencies, manifest["modules"], n_jobs
                    )
                with closing(new_results):
                    _report_progress(new_results, directory, results, finished_count, len(grid))
        finally:
            results = directory.read_results()
            write_table(directory, results)

    status_counts = Counter(result["status"] for result in results.values())
    summary = ", ".join(f"{count} {status}" for status, count in status_counts.items())
    print(f"{summary}. See {directory.table_path}")
    if status_counts.keys() - {"ok"}:
        print("To repeat the unsuccessful runs, add --retry-failed.")
    return status_counts.keys() == {"ok"}


def _run_locally(
    job: SweepJob,
    points: list[dict[str, Any]],
    directory: SweepDirectory,
    dependencies: Dependencies,
    module_digests: dict[str, str],
    n_jobs: int,
) -> Generator[RunResult]:
    def run_point(point: dict[str, Any], cancel_event: threading.Event) -> RunResult:
        attempt_directory = directory.create_attempt_directory()
        result = job.run_point(
            point, attempt_directory, dependencies.import_directory, {}, cancel_event
        )
        # Local kernels import the original files, which may be edited during the sweep.
        for path, digest in dependencies.hash_modules().items():
            if digest != module_digests[path]:
                raise UsageError(
                    f"The local module {path} changed during the sweep. Restore it to resume, "
                    "or pass a new directory to --out."
                )
        directory.commit_run(attempt_directory, result)
        return result

    return map_in_threads(run_point, points, n_jobs)


def _report_progress(
    new_results: Iterator[RunResult],
    directory: SweepDirectory,
    results: dict[str, RunResult],
    finished_count: int,
    run_count: int,
) -> None:
    """Add `new_results` to `results`, updating the progress bar and the table."""
    next_write_time = 0.0
    for result in tqdm(new_results, initial=finished_count, total=run_count, unit="run"):
        run_id = make_run_id(result["parameters"])
        results[run_id] = result
        if result["error"]:
            tqdm.write(f"{run_id}: {result['status']}. {result['error']}", file=sys.stderr)
        if (start_time := time.monotonic()) >= next_write_time:
            write_table(directory, results)
            write_seconds = time.monotonic() - start_time
            next_write_time = start_time + write_seconds / _MAX_TABLE_TIME_FRACTION
