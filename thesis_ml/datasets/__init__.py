"""Bundled and synthetic data sets, and the book's recorded and published results."""

from thesis_ml.datasets._images import write_example_folders
from thesis_ml.datasets._loader import load
from thesis_ml.datasets._recorded import load_published, load_results
from thesis_ml.datasets._synthetic import make_clouds, make_noisy

__all__ = [
    "load",
    "load_published",
    "load_results",
    "make_clouds",
    "make_noisy",
    "write_example_folders",
]
