"""Results of long benchmarks, stored in the package so that only missing runs are executed."""

import json
import runpy
from importlib.metadata import version
from pathlib import Path

import pandas as pd
from filelock import FileLock

from thesis_ml.io import write_atomically

ROOT = Path(__file__).resolve().parents[1]
RESULTS_DIRECTORY = ROOT / "thesis_ml/datasets/results"


class StoredRuns:
    """The table that ``load_results(f"auto.{section}")`` reads. Safe for concurrent writers.

    `key_columns` identify a run. `get_peer_versions` returns the versions to record besides those
    of thesis-ml, numba and NumPy.
    """

    def __init__(self, section, key_columns, get_peer_versions):
        self.section = section
        self.key_columns = key_columns
        self.get_peer_versions = get_peer_versions
        self.path = RESULTS_DIRECTORY / f"auto.{section}.csv"

    def __contains__(self, key):
        return key in set(self.read_table()[self.key_columns].itertuples(index=False, name=None))

    def read_table(self):
        if not self.path.exists():
            return pd.DataFrame(columns=self.key_columns)
        return pd.read_csv(self.path)

    def add_run(self, key, values):
        row = dict(zip(self.key_columns, key, strict=True)) | values
        with FileLock(ROOT / "build" / f"{self.path.stem}.lock"):
            table = (
                pd.DataFrame([*self.read_table().to_dict("records"), row])
                .drop_duplicates(self.key_columns, keep="last")
                .sort_values(self.key_columns)
            )
            provenance = self._build_provenance(table)
            write_atomically(self.path, table.to_csv(index=False, float_format="%.6g"))
            write_atomically(self.path.with_suffix(".json"), json.dumps(provenance) + "\n")

    def _build_provenance(self, table):
        script_globals = runpy.run_path(ROOT / "data_scripts/recorded_results.py")
        versions = {name: version(name) for name in ("thesis-ml", "numba", "numpy")}
        return {
            "command": f"python benchmarks/auto.py {self.section}",
            "hardware": script_globals["describe_hardware"](),
            "grid": {name: table[name].drop_duplicates().tolist() for name in self.key_columns},
            "versions": versions | self.get_peer_versions(),
        }
