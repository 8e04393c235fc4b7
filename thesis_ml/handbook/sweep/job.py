"""The execution of one grid point, locally or on a Dask worker."""

import json
import platform
import threading
from dataclasses import asdict, dataclass
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from thesis_ml import __version__
from thesis_ml.handbook.execution.engine import ExecutionResult, execute_notebook
from thesis_ml.handbook.notebooks.recording import collect_payloads
from thesis_ml.handbook.sweep.directory import RunResult


@cache
def get_library_versions() -> dict[str, str]:
    """Return the versions of the software that determines a run's numerical results."""
    libraries = {name: version(name) for name in ("numpy", "scipy", "numba", "scikit-learn")}
    return {"thesis-ml": __version__, "python": platform.python_version(), **libraries}


def build_run_result(
    point: dict[str, Any], execution: ExecutionResult, records: list[Any]
) -> RunResult:
    """Return the contents of a run's ``result.json``."""
    versions = get_library_versions()
    return {"parameters": point, **asdict(execution), "versions": versions, "records": records}


@dataclass(frozen=True)
class SweepJob:
    """The settings that all runs of a sweep share."""

    notebook_stem: str
    content: Any
    fixed: dict[str, Any]
    timeout: float | None
    n_threads: int | None

    def run_point(
        self,
        point: dict[str, Any],
        run_directory: Path,
        import_directory: Path,
        path_overrides: dict[str, str],
        cancel_event: threading.Event,
    ) -> RunResult:
        """Execute the notebook in `run_directory`. `path_overrides` replaces parameter values."""
        output_path = run_directory / f"{self.notebook_stem}.ipynb"
        execution = execute_notebook(
            self.content,
            output_path,
            self.fixed | point | path_overrides,
            cancel_event,
            import_directory=import_directory,
            timeout=self.timeout,
            n_threads=self.n_threads,
        )
        # The records of an unsuccessful run stay in its notebook, and are not tabulated.
        records = []
        if execution.status == "ok":
            records = collect_payloads(json.loads(output_path.read_bytes()), "record")
        return build_run_result(point, execution, records)
