"""Constants and functions shared by several test modules."""

import subprocess
import sys
import time
from pathlib import Path

import nbformat
import numpy as np
from scipy.spatial.distance import cdist

from thesis_ml.handbook.notebooks.content import KERNELSPEC

ROOT = Path(__file__).parents[1]
COMMAND = [sys.executable, "-m", "thesis_ml"]


def compute_gaussian_kernel(A, B, sigma):
    return np.exp(-cdist(A, B, "sqeuclidean") / (2 * sigma**2))


def write_notebook(path, parameters_source, *cell_sources):
    notebook = nbformat.v4.new_notebook(metadata={"kernelspec": KERNELSPEC})
    sources = (parameters_source, *cell_sources)
    notebook.cells = [nbformat.v4.new_code_cell(source) for source in sources]
    notebook.cells[0].metadata.tags = ["parameters"]
    nbformat.write(notebook, path)
    return str(path)


def read_printed_text(notebook_path):
    cells = nbformat.read(notebook_path, 4).cells
    return "".join(output.get("text", "") for cell in cells for output in cell.get("outputs", ()))


def run_process(*arguments, **options):
    return subprocess.run([*map(str, arguments)], capture_output=True, text=True, **options)


def wait_until(predicate, timeout=120):
    deadline = time.monotonic() + timeout
    while not predicate():
        assert time.monotonic() < deadline, f"The predicate is still false after {timeout} s."
        time.sleep(0.05)
