import pytest

from thesis_ml.handbook.notebooks.catalog import Notebook, find_notebook, list_experiments


@pytest.mark.parametrize("name", ["kernel-density", "06-kernel-density", "06", "Kernel-Density"])
def test_find_notebook_by_name_or_number(name):
    assert find_notebook(name).path.name == "06-kernel-density.ipynb"


def test_find_notebook_imports_from_directory_of_symlink(tmp_path):
    (tmp_path / "target").mkdir()
    (tmp_path / "target/n.ipynb").touch()
    (tmp_path / "link.ipynb").symlink_to(tmp_path / "target/n.ipynb")
    assert find_notebook(str(tmp_path / "link.ipynb")).import_directory == tmp_path.resolve()


@pytest.mark.parametrize("experiment", list_experiments(), ids=lambda notebook: notebook.name)
def test_list_experiments_matches_jupytext(experiment):
    expected = Notebook(experiment.path)
    assert (experiment.title, experiment.parameters) == (expected.title, expected.parameters)
