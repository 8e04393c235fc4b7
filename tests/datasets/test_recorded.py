import pytest
from helpers import ROOT

from thesis_ml.datasets import load_published, load_results
from thesis_ml.handbook.notebooks.catalog import find_notebook
from thesis_ml.handbook.sweep.grid import read_grid


def read_experiment_grid(path):
    return read_grid(find_notebook(path.name.partition(".")[0]), [str(path)], {})


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("book/experiments/full-size/*")), ids=lambda path: path.stem
)
def test_full_size_grid_has_run_count_of_thesis(path):
    assert len(read_experiment_grid(path)) == 10 * 2 * 30


@pytest.mark.parametrize(
    "path", sorted(ROOT.glob("book/experiments/*.yaml")), ids=lambda path: path.stem
)
def test_load_results_covers_grid(path):
    grid, results = read_experiment_grid(path), load_results(path.stem)
    assert results.grid == grid.axes
    assert len(results.frame.groupby(list(grid.axes))) == len(grid)
    assert results.hardware and results.versions["numba"]


@pytest.mark.parametrize("loader", [load_published, load_results])
def test_loaders_reject_unknown_name(loader):
    with pytest.raises(ValueError, match="Did you mean 'centroid"):
        loader("centroid")
