"""The output directory of a sweep, which holds all of its state.

::

    sweep.json             the manifest: format version, grid, and digests of code and inputs
    runs/ID/NAME.ipynb     an executed notebook, with the files that it wrote
    runs/ID/result.json    its parameters, status and records
    results.csv            all results as one table
    unfinished/            runs in progress

A run enters ``runs/`` by an atomic rename, so it is either complete or absent.
"""

import hashlib
import json
import re
import shutil
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from thesis_ml.handbook.errors import UsageError
from thesis_ml.handbook.locking import lock_directory
from thesis_ml.handbook.notebooks.literals import (
    decode_parameters,
    encode_parameters,
    format_literal,
    is_json_native,
)
from thesis_ml.handbook.sweep.manifest import (
    FORMAT_VERSION,
    Manifest,
    decode_manifest,
    encode_manifest,
    find_incompatibility,
)
from thesis_ml.handbook.sweep.migration import ValueUpgrader
from thesis_ml.io.writing import new_folder, write_atomically

type RunResult = dict[str, Any]

_MANIFEST_FILENAME = "sweep.json"
_MANIFEST_KEYS = {"notebook", "code", "axes", "fixed", "inputs"}
_RESULT_FILENAME = "result.json"
_RESULT_KEYS = {"parameters", "status", "error", "seconds", "versions", "records"}


def make_run_id(point: dict[str, Any]) -> str:
    """Return the directory name for a grid point: a readable prefix and a unique digest."""
    # `str` of a set depends on the process's hash seed.
    prefix = ",".join(
        f"{name}={value if is_json_native(value) else format_literal(value)}"
        for name, value in sorted(point.items())
    )
    digest = hashlib.sha256(json.dumps(encode_parameters(point), sort_keys=True).encode())
    return re.sub(r"[^A-Za-z0-9_=,.-]+", "_", prefix)[:60] + f"-{digest.hexdigest()[:12]}"


@contextmanager
def _read_json_object(path: Path, required_keys: set[str]) -> Iterator[dict[str, Any]]:
    """Yield the object in `path`. A failure to parse or decode it raises `UsageError`."""
    try:
        content = json.loads(path.read_bytes())
        if missing_keys := required_keys - content.keys():
            raise ValueError(f"missing keys {sorted(missing_keys)}")
        yield content
    except (AttributeError, TypeError, ValueError) as error:
        raise UsageError(f"{path} is corrupt: {error}") from None


def _write_result(run_directory: Path, result: RunResult) -> None:
    encoded = result | {"parameters": encode_parameters(result["parameters"])}
    write_atomically(run_directory / _RESULT_FILENAME, json.dumps(encoded, indent=1))


class SweepDirectory:
    """Reader and writer of one sweep's output directory."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.table_path = path / "results.csv"
        self.runs_directory = path / "runs"
        self._manifest_path = path / _MANIFEST_FILENAME
        self._unfinished_directory = path / "unfinished"

    def read_manifest(self) -> Manifest:
        """Return the stored manifest, or raise `UsageError` if it is missing or unsupported."""
        if not self._manifest_path.is_file():
            raise UsageError(
                f"{self.path} is not a sweep directory: {_MANIFEST_FILENAME} is missing."
            )
        with _read_json_object(self._manifest_path, {"format"}) as content:
            version = content["format"]
        if version not in range(1, FORMAT_VERSION + 1):
            raise UsageError(
                f"{self.path} has sweep format {version!r}; this thesis-ml reads formats 1 to "
                f"{FORMAT_VERSION}. Upgrade thesis-ml."
            )
        with _read_json_object(self._manifest_path, _MANIFEST_KEYS) as content:
            return decode_manifest(content)

    def read_results(self) -> dict[str, RunResult]:
        """Return the result of every finished run, by run id."""
        results = {}
        for path in sorted(self.runs_directory.glob(f"*/{_RESULT_FILENAME}")):
            with _read_json_object(path, _RESULT_KEYS) as content:
                parameters = decode_parameters(content["parameters"])
            results[path.parent.name] = content | {"parameters": parameters}
        return results

    @contextmanager
    def open_for_writing(self, manifest: Manifest) -> Iterator[set[str]]:
        """Lock the directory, and start or resume the sweep that `manifest` describes.

        Yields the names of the parameters whose values were upgraded from format 1.
        """
        filenames = {entry.name for entry in self.path.glob("[!.]*")}
        if filenames and _MANIFEST_FILENAME not in filenames:
            raise UsageError(f"{self.path} holds other files. Pass a new directory to --out.")
        self.path.mkdir(parents=True, exist_ok=True)
        with lock_directory(self.path, f"Another sweep is running in {self.path}."):
            upgraded_names = (
                self._prepare_resume(manifest) if self._manifest_path.exists() else set()
            )
            write_atomically(self._manifest_path, json.dumps(encode_manifest(manifest), indent=1))
            self.runs_directory.mkdir(exist_ok=True)
            shutil.rmtree(self._unfinished_directory, ignore_errors=True)
            try:
                yield upgraded_names
            finally:
                shutil.rmtree(self._unfinished_directory, ignore_errors=True)

    def _prepare_resume(self, requested: Manifest) -> set[str]:
        """Check that `requested` may resume the stored sweep, and migrate format 1 runs."""
        stored = self.read_manifest()
        upgrader = ValueUpgrader(requested) if stored["format"] == 1 else None
        if upgrader:
            stored = upgrader.upgrade_manifest(stored)
        if reason := find_incompatibility(stored, requested):
            raise UsageError(
                f"{self.path} holds a sweep with {reason}. Pass a new directory to --out."
            )
        if not upgrader:
            return set()
        # Idempotent, and done before the manifest is replaced, so an interruption loses no run.
        for stored_id, result in self.read_results().items():
            point = upgrader.upgrade_parameters(result["parameters"])
            run_directory = self.runs_directory / make_run_id(point)
            if not run_directory.exists():
                _write_result(self.runs_directory / stored_id, result | {"parameters": point})
                (self.runs_directory / stored_id).rename(run_directory)
        return upgrader.changed_names

    def create_attempt_directory(self) -> Path:
        """Create an empty directory for a run, with a name that no orphaned kernel is using."""
        return new_folder(self._unfinished_directory / uuid.uuid4().hex)

    def commit_run(self, attempt_directory: Path, result: RunResult) -> None:
        """Move `attempt_directory` into ``runs/``, and any earlier attempt into ``retried/``."""
        if (conflicting_path := attempt_directory / _RESULT_FILENAME).exists():
            new_parent = new_folder(attempt_directory / "written-by-notebook")
            conflicting_path.rename(new_parent / _RESULT_FILENAME)
        _write_result(attempt_directory, result)
        run_directory = self.runs_directory / make_run_id(result["parameters"])
        if run_directory.exists():
            run_directory.rename(new_folder(self.path / "retried" / run_directory.name) / "run")
        attempt_directory.rename(run_directory)
