"""`read_table` against `pandas.read_csv`, on clean files."""

import csv
import tempfile
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from harness import create_parser, measure_best_times, run_sections

from thesis_ml.io import read_table

ROW_COUNTS = (50_000, 500_000)


def make_tables(row_count):
    """Yield the name, the table and the `to_csv` options of each case."""
    rng = np.random.default_rng(0)
    seconds = pd.to_timedelta(rng.integers(0, 10**8, row_count), "s")
    mixed = pd.DataFrame(
        {
            "id": np.char.zfill(np.arange(row_count).astype(str), 8),
            "time": pd.Timestamp("2020-01-01") + seconds,
            "city": rng.choice(["Oslo", "Lee, MA", "Kochi", None], row_count),
            "count": rng.poisson(3, row_count),
            "price": np.where(
                rng.random(row_count) < 0.1, np.nan, rng.lognormal(3, 1, row_count).round(2)
            ),
        }
    )
    yield "8 float columns", pd.DataFrame(rng.normal(size=(row_count, 8))).add_prefix("x"), {}
    yield (
        "8 integer columns",
        pd.DataFrame(rng.integers(1000, size=(row_count, 8))).add_prefix("x"),
        {},
    )
    yield "mixed", mixed, {}
    yield "mixed, all quoted", mixed, {"quoting": csv.QUOTE_ALL}
    yield "mixed, decimal commas", mixed, {"sep": ";", "decimal": ","}


def measure_peak_bytes(function):
    tracemalloc.start()
    function()
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak_bytes


def benchmark_reading(report, _):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "table.csv")
        for row_count in ROW_COUNTS:
            for name, table, options in make_tables(row_count):
                table.to_csv(path, index=False, **options)
                readers = partial(read_table, path), partial(pd.read_csv, path, **options)
                seconds, peer_seconds = measure_best_times(*readers, min_seconds=0.5, repeats=3)
                label = f"{row_count:,} rows, {name}"
                details = f"{label}: time over read_csv's {1e3 * peer_seconds:.0f} ms"
                report.record(details, seconds / peer_seconds, "×", maximum=3)
                if row_count == ROW_COUNTS[0]:
                    memory, peer_memory = map(measure_peak_bytes, readers)
                    report.record(f"{label}: peak allocation", memory / peer_memory, "×", maximum=2)


if __name__ == "__main__":
    run_sections(create_parser(__doc__), {"reading": benchmark_reading})
