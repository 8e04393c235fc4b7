from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import TableModel, _table_model
from thesis_ml.io import read_table


def make_table(row_count, seed):
    rng, group = np.random.default_rng(seed), np.arange(row_count) % 3
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(0, 300, row_count), "D")
    table = pd.DataFrame(
        {
            "meters": rng.normal(1 + group, 0.1),
            "grams": rng.normal(4000 + 900 * (group == 1), 100),
            "color": rng.choice(["red", "green", None], row_count),
            "day": days.strftime("%d/%m/%Y"),
        },
        index=rng.permutation(row_count),
    )
    return table, group


TABLE, GROUP = make_table(300, 0)


@pytest.fixture(scope="module")
def model():
    return TableModel(3).fit(TABLE)


def test_predict_gives_new_rows_the_clusters_of_their_groups(model):
    assert np.array_equal(model.predict(TABLE)["cluster"], model.clusterer_.labels_)
    new_table, new_group = make_table(120, 1)
    # The rows of one group alone would be standardized differently by a new fit.
    labels = model.predict(new_table[new_group == 2].iloc[:, ::-1])["cluster"]
    assert adjusted_rand_score(GROUP, model.clusterer_.labels_) == 1
    assert set(labels) == {model.clusterer_.labels_[2]}


def test_predict_flags_and_explains_outlier_and_skips_empty_row(model):
    rows = TABLE[:3].copy()
    rows.iloc[0, 1], rows.iloc[1] = 51_200, None
    labels = model.predict(rows)
    assert labels.index.equals(rows.index) and labels.iloc[1].isna().all()
    assert labels["outlier"].iloc[[0, 2]].tolist() == [True, False]
    low, high = TABLE["grams"].quantile([0.05, 0.95], "nearest")
    assert labels["outlier reason"].iloc[0] == f"grams 51200, usually {low:.0f} to {high:.0f}"


def test_fit_subsamples_reference_rows_of_large_table(monkeypatch):
    monkeypatch.setattr(_table_model, "_MAX_REFERENCE_ROWS", 180)
    model = TableModel(3).fit(TABLE)
    assert np.bincount(model.reference_labels_).tolist() == [60] * 3
    assert adjusted_rand_score(GROUP, model.predict(TABLE)["cluster"]) > 0.95


def test_load_gives_same_labels_and_bytes(model, tmp_path):
    model.save(tmp_path / "a.model")
    loaded, new_table = TableModel.load(tmp_path / "a.model"), make_table(50, 2)[0]
    pd.testing.assert_frame_equal(
        loaded.predict(new_table), model.predict(new_table), check_exact=True
    )
    pd.testing.assert_frame_equal(loaded.preprocessor_.report_, model.preprocessor_.report_)
    assert loaded.to_bytes() == model.to_bytes()


def test_save_and_load_reject_other_files(model, tmp_path):
    (tmp_path / "a.csv").write_text("data")
    with pytest.raises(FileExistsError, match="not a saved table model"):
        model.save(tmp_path / "a.csv")
    with pytest.raises(ValueError, match="not a saved table model"):
        TableModel.load(tmp_path / "a.csv")
    assert (tmp_path / "a.csv").read_text() == "data"


def test_load_format_1_gives_stored_labels():
    directory = Path(__file__).parent / "table-model-1"
    table, expected = read_table(directory / "table.csv"), pd.read_csv(directory / "labels.csv")
    actual = TableModel.load(directory / "table.model").predict(table)
    pd.testing.assert_frame_equal(actual, expected, check_dtype=False, rtol=1e-4)


def test_predict_flags_no_row_of_uniform_noise():
    table = pd.DataFrame(np.random.default_rng(0).random((300, 3)))
    assert not TableModel(1).fit(table).predict(table)["outlier"].any()
