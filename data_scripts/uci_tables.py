"""Rebuild the bundled UCI tables from Debian's copies of the R packages mlbench and kernlab.

    python data_scripts/uci_tables.py                    # fetches them with apt-get download
    python data_scripts/uci_tables.py --library DIR      # or reads an R library that has both

Needs the `data` extra. The output is the same, byte for byte, on every run.
"""

import argparse
import gzip
import tempfile
from pathlib import Path

import pandas as pd
import rdata
from debian_packages import extract_packages

from thesis_ml.io import write_atomically

TABLES_DIRECTORY = Path(__file__).parents[1] / "thesis_ml" / "datasets" / "tables"

# name: R package, R object, class column, feature count, class sizes
SOURCES = {
    "glass": ("mlbench", "Glass", "Type", 9, [70, 76, 17, 13, 9, 29]),
    "spambase": ("kernlab", "spam", "type", 57, [2788, 1813]),
    "wisconsin": ("mlbench", "BreastCancer", "Class", 9, [458, 241]),
}


def fetch_library(temporary_directory: Path) -> Path:
    """Extract the two Debian packages, without installing them or R."""
    extract_packages(["r-cran-mlbench", "r-cran-kernlab"], temporary_directory)
    return temporary_directory / "usr/lib/R/site-library"


def read_table(library_directory: Path, name: str) -> pd.DataFrame:
    package, object_name, class_column, n_columns, class_sizes = SOURCES[name]
    path = library_directory / package / "data" / f"{object_name}.rda"
    r_frame = rdata.read_rda(path, default_encoding="ascii")[object_name]
    classes = r_frame.pop(class_column).astype(str)
    # Wisconsin's columns are factors: their labels are the measurements, their codes are not.
    table = r_frame.drop(columns="Id", errors="ignore").astype(object).astype(float)
    actual = table.shape[1], classes.value_counts().sort_index().tolist()
    if actual != (n_columns, class_sizes):
        raise SystemExit(
            f"{path} has feature count and class sizes {actual}; expected {n_columns, class_sizes}."
        )
    return table.assign(**{"class": classes})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--library", type=Path, help="an R library with mlbench and kernlab")
    parser.add_argument("--out", type=Path, default=TABLES_DIRECTORY, help="the output directory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary_directory:
        library_directory = arguments.library or fetch_library(Path(temporary_directory))
        tables = {name: read_table(library_directory, name) for name in SOURCES}
    arguments.out.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        text = table.to_csv(index=False, float_format="%.15g", lineterminator="\n")
        write_atomically(arguments.out / f"{name}.csv.gz", gzip.compress(text.encode(), mtime=0))
        print(f"{name}: {len(table)} rows")


if __name__ == "__main__":
    main()
