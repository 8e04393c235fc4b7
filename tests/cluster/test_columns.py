import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import adjusted_rand_score

from thesis_ml.cluster import AutoClustering, prepare_columns

RNG, GROUP = np.random.default_rng(0), np.arange(200) % 2
TABLE = pd.DataFrame(
    {
        "Row": np.arange(200),
        "CustomerID": RNG.permutation(10_000)[:200],
        "name": "x",
        "metres": RNG.normal(1.5 + 0.3 * GROUP, 0.03),
        "years": RNG.normal(30 + 20 * GROUP, 2).round(),
        "income": RNG.lognormal(10, 1.5, 200),
        "rare": np.where(np.arange(200) < 20, RNG.random(200), np.nan),
        "flat": 1.0,
        "cluster": GROUP,
    }
)


def test_prepare_columns_uses_only_measurements():
    report = prepare_columns(TABLE).report["treatment"].str.removeprefix("left out: ")
    assert report.tolist() == [
        *["an identifier"] * 2,
        "not numbers",
        *["scaled"] * 2,
        "logarithm, scaled",
        "mostly missing",
        "fewer than two values",
        "an earlier result",
    ]


def test_prepare_columns_is_invariant_to_units():
    other = TABLE.assign(metres=TABLE["metres"] * 1000 + 7, income=TABLE["income"] / 1e6)
    pd.testing.assert_frame_equal(prepare_columns(other).data, prepare_columns(TABLE).data)


def test_prepare_columns_preserves_clusters_despite_gaps_and_typing_error():
    table = TABLE.copy()
    table.loc[::7, "years"], table.loc[3, "metres"], table.loc[5, "income"] = np.nan, 180, np.inf
    table.loc[199, ["metres", "years", "income"]] = np.nan
    prepared = prepare_columns(table)
    assert prepared.report["cells filled"][["years", "income"]].tolist() == [29, 1]
    model = AutoClustering().fit(prepared.data)
    assert adjusted_rand_score(GROUP[:199], model.labels_) > 0.95 and model.outliers_[3]


def test_prepare_columns_resolves_names_in_any_case():
    assert list(prepare_columns(TABLE, "ROW, metres").data) == ["Row", "metres"]
    assert prepare_columns(TABLE, ignore=["Income"], scale=False).data.equals(
        TABLE[["metres", "years"]]
    )
    with pytest.raises(ValueError, match="Did you mean 'metres'"):
        prepare_columns(TABLE, ignore=["meters"])
    with pytest.raises(ValueError, match="'name': fewer than two values"):
        prepare_columns(TABLE, ["name"])
    with pytest.raises(ValueError, match="no column of measurements"):
        prepare_columns(TABLE[["Row", "name"]])
