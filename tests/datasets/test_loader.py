import numpy as np
import pytest
from helpers import ROOT

from thesis_ml.datasets import load, load_published, load_results


@pytest.mark.parametrize(
    ("name", "n_columns", "class_sizes", "credit"),
    [
        ("iris", 4, [50, 50, 50], "Fisher"),
        ("wine", 13, [59, 71, 48], "Forina"),
        ("glass", 9, [70, 76, 17, 13, 9, 29], "German"),
        ("wisconsin", 9, [458, 241], "Wolberg"),
        ("Spambase", 57, [2788, 1813], "Hopkins"),
    ],
)
def test_load_table_shape_and_terms(name, n_columns, class_sizes, credit):
    dataset = load(name)
    assert dataset.data.shape == (sum(class_sizes), n_columns)
    assert np.bincount(dataset.target).tolist() == class_sizes
    assert (len(dataset.feature_names), len(dataset.target_names)) == (n_columns, len(class_sizes))
    assert credit in dataset.DESCR and "CC BY 4.0" in dataset.DESCR


def test_load_pima_explains_withdrawal():
    with pytest.raises(ValueError, match=r"'pima' has been withdrawn.*consent"):
        load("Pima")
    assert not list(ROOT.glob("thesis_ml/datasets/*/pima*"))
    assert "pima" in set(load_published("centroids")["dataset"])
    assert "pima" not in set(load_results("centroid-table").frame["dataset"])


def test_load_wisconsin_has_grades_not_factor_codes():
    dataset = load("wisconsin")
    assert np.bincount(dataset.target[~np.isnan(dataset.data).any(axis=1)]).tolist() == [444, 239]
    assert dataset.data[1].tolist() == [5, 4, 4, 5, 7, 10, 3, 2, 1]
    assert np.nanmax(dataset.data, axis=0).tolist() == [10] * 9


def test_load_suggests_closest_name():
    with pytest.raises(ValueError, match="Did you mean 'spambase'"):
        load("spam")


def test_load_glass_targets_follow_sorted_class_codes():
    assert load("glass").target_names.tolist() == ["1", "2", "3", "5", "6", "7"]


def test_load_spambase_sorts_classes_by_name():
    dataset = load("spambase")
    assert dataset.target_names.tolist() == ["nonspam", "spam"] and dataset.target[0] == 1


def test_load_rejects_folder_for_bundled_data(tmp_path):
    with pytest.raises(ValueError, match="folder requires name='corel5k'; got name='clipart'"):
        load("clipart", tmp_path)
