import json

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.cluster import KMeans
from sklearn.metrics import adjusted_rand_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from thesis_ml.preprocessing import TablePreprocessor
from thesis_ml.preprocessing._imputation import impute_features

RNG, ROW_COUNT = np.random.default_rng(0), 300
GROUP = np.arange(ROW_COUNT) % 3
DAYS = pd.Series(pd.Timestamp("2023-01-01") + pd.to_timedelta(RNG.integers(0, 500, ROW_COUNT), "D"))
TABLE = pd.DataFrame(
    {
        "x": RNG.normal(5 * GROUP),
        "income": RNG.lognormal(10, 1.5, ROW_COUNT),
        "color": RNG.choice(["red", "green", "None"], ROW_COUNT),
        "member": RNG.random(ROW_COUNT) < 0.5,
        "joined": DAYS.dt.strftime("%Y-%m-%d"),
    }
)
TABLE.loc[::11, "x"], TABLE.loc[::13, "color"] = np.nan, None


@parametrize_with_checks([TablePreprocessor()])
def test_table_preprocessor_passes_estimator_checks(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    ("name", "values", "treatment"),
    [
        ("NO", RNG.integers(5, 400, ROW_COUNT), "scaled"),
        ("lines of code", RNG.choice(9000, ROW_COUNT, replace=False), "scaled"),
        ("ID", RNG.normal(20, 1, ROW_COUNT), "scaled"),
        ("salary", np.sort(RNG.choice(90_000, ROW_COUNT, replace=False)), "scaled"),
        ("a", RNG.permutation(ROW_COUNT), "left out: an identifier"),
        ("a", RNG.integers(1, 5, ROW_COUNT).cumsum(), "left out: an identifier"),
        ("a", RNG.integers(10**8, 10**9, ROW_COUNT), "left out: an identifier"),
        ("userId", RNG.integers(0, 90, ROW_COUNT), "left out: an identifier"),
        ("a", [f"{k:05}" for k in range(ROW_COUNT)], "left out: an identifier"),
        ("a", [f"order {k} came late again" for k in range(ROW_COUNT)], "left out: free text"),
        ("a", [f"town {k // 2}" for k in range(ROW_COUNT)], "left out: 150 rare categories"),
        ("a", [*"ab" * 140, *"cdefghijklmnopqrstuv"], "2 categories, and 20 rare ones pooled"),
        ("a", ["Yes", "yes ", "no"] * 100, "2 categories"),
        ("a", ["male", "female", "NA"] * 100, "2 categories"),
        ("a", ["DE", "FR", "NA"] * 100, "3 categories"),
        ("a", pd.Categorical(GROUP), "3 categories"),
        ("a", GROUP, "scaled as ordered categories"),
        ("a", ["1.2.10", "1.3.11"] * 150, "2 categories"),
        ("a", [f"{k % 24}:{k % 60:02}" for k in range(ROW_COUNT)], "duration, scaled"),
        (
            "a",
            ["soon", *TABLE["x"][1:].astype(str)],
            "scaled; text such as 'soon' counts as missing",
        ),
        ("a", [1, 2] + [None] * 298, "left out: mostly missing"),
        ("a", [None] * ROW_COUNT, "left out: fewer than two values"),
        ("a", [[1], [2]] * 150, "2 categories"),
    ],
)
def test_table_preprocessor_infers_treatment_from_values(name, values, treatment):
    table = pd.DataFrame({"base": TABLE["income"], name: values})
    preprocessor = TablePreprocessor().fit(table)
    assert preprocessor.report_.loc[name, "treatment"] == treatment
    assert np.isfinite(preprocessor.transform(table)).all()


@given(
    st.lists(st.integers(0, ROW_COUNT - 1), min_size=1, max_size=5), st.permutations(list(TABLE))
)
def test_transform_is_independent_of_batch_and_column_order(rows, columns):
    preprocessor = TablePreprocessor().fit(TABLE)
    batch = TABLE.loc[rows, columns].assign(extra=1).rename(columns=str.upper)
    np.testing.assert_allclose(
        preprocessor.transform(batch), preprocessor.transform(TABLE)[rows], atol=1e-12
    )


def test_transform_accepts_unseen_category_and_out_of_range_value():
    preprocessor = TablePreprocessor().set_output(transform="pandas").fit(TABLE)
    features = preprocessor.transform(TABLE[1:4].assign(color="mauve", income=[-9.0, 0.0, 1.0]))
    assert list(features) == [
        "x",
        "income",
        "color=green",
        "color=None",
        "color=red",
        "member=True",
        "joined",
    ]
    assert not features.filter(like="color").any(axis=None)
    assert np.isfinite(features["income"]).all() and (np.diff(features["income"]) > 0).all()
    assert json.loads(json.dumps(preprocessor.encodings_)) == preprocessor.encodings_


def test_transform_unscaled_keeps_numbers_and_imputes_in_their_units():
    table = TABLE.assign(income=TABLE["income"].mask(TABLE.index == 5))
    preprocessor = TablePreprocessor().fit(table)
    features = preprocessor.transform_unscaled(table)
    np.testing.assert_array_equal(np.delete(features[:, 1], 5), table["income"].dropna())
    completed = table.assign(x=features[:, 0], income=features[:, 1])
    np.testing.assert_allclose(
        preprocessor.transform(completed)[:, :2], preprocessor.transform(table)[:, :2]
    )


def test_transform_rejects_missing_column_and_invalid_number():
    preprocessor = TablePreprocessor().fit(TABLE)
    with pytest.raises(ValueError, match=r"lacks a column.*'income'"):
        preprocessor.transform(TABLE.drop(columns="income"))
    with pytest.raises(ValueError, match="'x' has 'tall', which is not a number"):
        preprocessor.transform(TABLE.assign(x="tall"))


@pytest.mark.parametrize(
    "spelling",
    ["%d/%m/%Y", "%m/%d/%Y", "%-m/%-d/%y", "%d.%m.%Y", "%Y/%m/%d", "%d %b %Y", "%B %-d, %Y", "%d-%b-%y",
     "%Y-%m-%dT01:00:00+01:00", "%m/%d/%Y 12:00 AM", "%a, %d %b %Y", "%Y%m%d"],
)  # fmt: skip
def test_dates_give_same_features_in_each_spelling(spelling):
    expected = TablePreprocessor().fit_transform(DAYS.to_frame("day"))
    texts = DAYS.dt.strftime(spelling)
    table = (texts.astype(int) if spelling == "%Y%m%d" else texts).to_frame("day")
    np.testing.assert_allclose(TablePreprocessor().fit_transform(table), expected)
    np.testing.assert_allclose(
        TablePreprocessor().fit(DAYS.to_frame("day")).transform(table), expected
    )


def test_ambiguous_dates_require_dayfirst():
    table = pd.DataFrame({"day": ["01/02/2024", "02/01/2024"]})
    with pytest.raises(ValueError, match=r"'day'.*ambiguous in '01/02/2024'.*dayfirst"):
        TablePreprocessor().fit(table)
    assert TablePreprocessor(dayfirst=True).fit_transform(table).ravel() == pytest.approx([1, -1])
    assert TablePreprocessor(dayfirst=False).fit_transform(table).ravel() == pytest.approx([-1, 1])
    learned = TablePreprocessor().fit(pd.DataFrame({"day": ["25/01/2024", "03/02/2024"]}))
    assert np.diff(learned.transform(table).ravel()) < 0
    with pytest.raises(ValueError, match=r"day first in '25/01/2024'.*month first in '01/25/2024'"):
        TablePreprocessor().fit(pd.DataFrame({"day": ["25/01/2024", "01/25/2024"]}))


def compute_ari(table):
    labels = KMeans(3, n_init=5, random_state=0).fit_predict(
        TablePreprocessor().fit_transform(table)
    )
    return adjusted_rand_score(GROUP, labels)


@pytest.mark.parametrize("values", [["no", "yes"], [0, 1]])
def test_one_binary_column_does_not_decide_clusters(values):
    rng = np.random.default_rng(1)
    table = pd.DataFrame({"x": rng.normal(6 * GROUP), "flag": rng.choice(values, ROW_COUNT)})
    assert compute_ari(table) > 0.95


def test_agreeing_categories_outweigh_numeric_noise():
    rng = np.random.default_rng(1)
    noisy = np.where(rng.random((5, ROW_COUNT)) < 0.1, rng.integers(0, 3, (5, ROW_COUNT)), GROUP)
    table = pd.DataFrame(np.array(list("abc"))[noisy.T]).assign(noise=rng.normal(size=ROW_COUNT))
    assert compute_ari(table) > 0.9


def test_impute_features_matches_conditional_mean_formula():
    rng = np.random.default_rng(2)
    factor, mean, X = rng.normal(size=(10, 10)), rng.normal(size=10), rng.normal(size=(40, 10))
    covariance = factor @ factor.T + np.eye(10)
    X[rng.random(X.shape) < 0.3] = np.nan
    bounds = np.tile([[-1e9], [1e9]], 10)
    for row, actual in zip(
        X, impute_features(X, mean, np.linalg.inv(covariance), bounds), strict=True
    ):
        known = ~np.isnan(row)
        weights = np.linalg.solve(covariance[np.ix_(known, known)], (row - mean)[known])
        np.testing.assert_allclose(actual, mean + covariance[:, known] @ weights)


def test_describe_rows_quotes_values_in_original_units():
    table = pd.DataFrame({"fare": np.linspace(0.5, 100.5, 101), "deck": ["T"] + ["A", "B"] * 50})
    preprocessor = TablePreprocessor().fit(table)
    rows = pd.DataFrame({"fare": [512.329, 50, 50, None], "deck": ["A", "T", "A", "Z"]})
    contributions = [[9, 1, 0, 0], [1, 0, 0, 9], [1, 1, 0, 0], [9, 1, 0, 0]]
    assert preprocessor.describe_rows(rows, contributions) == [
        "fare 512.3, usually 5.5 to 95.5",
        "deck T, in only 0.99% of rows",
        "an unusual combination: fare 50, deck A",
        "deck of a new kind, not seen in training",
    ]


def test_imputation_is_robust_to_extreme_value_in_same_row():
    rng = np.random.default_rng(3)
    table = pd.DataFrame(rng.normal(size=(500, 1)) + 0.3 * rng.normal(size=(500, 4)))
    features = TablePreprocessor().fit(table).transform(pd.DataFrame([[np.nan, 1e6, -1, -1]]))
    assert abs(features[0, 0]) < 1


@pytest.mark.parametrize(("copy_count", "expected"), [(1, 0.3), (2, 0.3), (3, 1.5)])
def test_category_distance_grows_only_if_two_other_columns_agree(copy_count, expected):
    columns = np.random.default_rng(4).choice(["no", "yes"], (4, 1000))
    columns[:copy_count] = columns[0]
    features = TablePreprocessor().fit_transform(pd.DataFrame(columns.T))
    assert np.ptp(features[:, 0]) == pytest.approx(expected, abs=0.02)
