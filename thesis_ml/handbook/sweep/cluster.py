"""Run a sweep on a Dask cluster that shares no file system with the client.

The notebook, its local modules and its input files are sent to the workers as ZIP archives, and
each run's directory is sent back. Parameter values and results are pickled here, because Dask
traverses the containers in a task's arguments and serializes some with msgpack.
"""

import io
import pickle
import tempfile
import threading
import zipfile
from collections.abc import Generator, Iterable
from pathlib import Path
from typing import Any

from distributed import Client, Future, KilledWorker, as_completed

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.execution.engine import ExecutionResult
from thesis_ml.handbook.sweep.dependencies import Dependencies
from thesis_ml.handbook.sweep.directory import RunResult, SweepDirectory
from thesis_ml.handbook.sweep.job import SweepJob, build_run_result
from thesis_ml.io.functions import split_reference

_MAX_UPLOAD_BYTES = 2**30
_CONNECT_TIMEOUT_SECONDS = 15


def _create_archive(root: Path, paths: Iterable[Path]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", strict_timestamps=False) as archive:
        for path in filter(Path.exists, paths):
            archive.write(path, path.relative_to(root))
    return buffer.getvalue()


def _extract_archive(archive_bytes: bytes, directory: Path) -> Path:
    directory.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(io.BytesIO(archive_bytes)) as archive:
        archive.extractall(directory)
    return directory


def _create_upload(description: str, root: Path, paths: list[Path]) -> bytes:
    if sum(path.stat().st_size for path in paths if path.is_file()) > _MAX_UPLOAD_BYTES:
        raise UsageError(f"{description} exceeds the limit of 1 GB for uploads to Dask workers.")
    return _create_archive(root, dict.fromkeys(paths))


def _run_on_worker(
    pickled_job: bytes,
    pickled_point: bytes,
    module_archive: bytes,
    input_archives: dict[str, bytes],
) -> bytes:
    """Return the pickled result of one run and the archive of its directory."""
    job, point = pickle.loads(pickled_job), pickle.loads(pickled_point)
    with tempfile.TemporaryDirectory() as temporary_directory:
        root = Path(temporary_directory)
        import_directory = _extract_archive(module_archive, root / "modules")
        path_overrides = {}
        for name, archive in input_archives.items():
            input_directory = _extract_archive(archive, root / "inputs" / name)
            client_path, function_suffix = split_reference(str((job.fixed | point)[name]))
            path_overrides[name] = f"{input_directory / Path(client_path).name}{function_suffix}"
        run_directory = root / "run"
        run_directory.mkdir()
        result = job.run_point(
            point, run_directory, import_directory, path_overrides, threading.Event()
        )
        return pickle.dumps((result, _create_archive(run_directory, run_directory.rglob("*"))))


def _connect_client(address: str) -> Client:
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot connect to a Dask scheduler at {address}: {error}") from None


def run_on_cluster(
    job: SweepJob,
    points: list[dict[str, Any]],
    directory: SweepDirectory,
    dependencies: Dependencies,
    address: str,
) -> Generator[RunResult]:
    """Yield each run's result after committing it. Dask reschedules a lost worker's runs."""
    module_archive = _create_upload(
        "The notebook's local code", dependencies.import_directory, dependencies.notebook_modules
    )
    input_archives = {
        str(path): _create_upload(
            str(path),
            path.parent,
            [path, *path.rglob("*"), *dependencies.input_modules.get(path, ())],
        )
        for paths in dependencies.input_paths.values()
        for path in paths
    }
    with _connect_client(address) as client:
        if not client.nthreads():
            print(f"Waiting for a worker to join {address} ...", flush=True)

        def upload_bytes(data: bytes) -> Future:
            # Unlike scattered data, a task's result is recomputed after the loss of a worker.
            return client.submit(bytes, data, pure=False)

        job_future, module_future = upload_bytes(pickle.dumps(job)), upload_bytes(module_archive)
        input_futures = {path: upload_bytes(archive) for path, archive in input_archives.items()}
        pending_points: dict[Future, dict[str, Any]] = {}
        for point in points:
            parameters = job.fixed | point
            inputs = {
                name: input_futures[path]
                for name in dependencies.input_paths
                if (path := split_reference(str(parameters[name]))[0]) in input_futures
            }
            arguments = job_future, pickle.dumps(point), module_future, inputs
            pending_points[client.submit(_run_on_worker, *arguments, pure=False)] = point

        for future in as_completed(pending_points, loop=client.loop):
            point = pending_points.pop(future)
            attempt_directory = directory.create_attempt_directory()
            try:
                result, run_archive = pickle.loads(future.result())
                _extract_archive(run_archive, attempt_directory)
            except KilledWorker:
                execution = ExecutionResult("failed", 0.0, "Every worker that tried this run died.")
                result = build_run_result(point, execution, [])
            except Exception as error:
                raise UsageError(
                    f"The cluster could not run the sweep: {error!r}. Workers need the same "
                    "version of thesis-ml as the client. Repeat the command to resume."
                ) from error
            directory.commit_run(attempt_directory, result)
            future.release()
            yield result
