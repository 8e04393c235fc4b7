import numpy as np
import pandas as pd
import pytest
from scipy import stats

from thesis_ml.handbook import summarize

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning")
RUNS = pd.DataFrame(
    {
        "size": np.repeat([10, 20], 80),
        "method": np.tile(np.repeat(["b", "a"], 40), 2),
        "seed": np.tile(range(40), 4),
        "loss": np.random.default_rng(0).normal(np.repeat([0, 1, 5, 5], 40)),
    }
)


@pytest.mark.parametrize("scale", [1, 1e-200, 1e200])
def test_summarize_compares_each_group_with_its_baseline(scale):
    summary = summarize(RUNS.assign(loss=RUNS["loss"] * scale), ["size", "method"], baseline="a")
    assert summary[["size", "method", "value"]].to_numpy().tolist() == [
        [size, method, "loss"] for size in (10, 20) for method in "ba"
    ]
    sample, baseline = RUNS["loss"].to_numpy()[80:].reshape(2, 40)
    row, variances = summary.iloc[2], np.array([sample.var(ddof=1), baseline.var(ddof=1)]) / 40
    t = (sample.mean() - baseline.mean()) / variances.sum() ** 0.5
    degrees_of_freedom = variances.sum() ** 2 / (variances**2 / 39).sum()
    assert [row["t"], row["p"]] == pytest.approx([t, 2 * stats.t.sf(abs(t), degrees_of_freedom)])
    assert [row["mean"] / scale, row["std"] / scale] == pytest.approx(
        [sample.mean(), sample.std(ddof=1)]
    )
    half_width = 1.96 * sample.std() / 40**0.5
    interval = [row["ci_low"] / scale, row["ci_high"] / scale]
    assert interval == pytest.approx(
        [sample.mean() - half_width, sample.mean() + half_width], abs=0.02
    )
    assert summary["p"].isna().tolist() == [False, True, False, True]


def test_summarize_handles_failed_singleton_and_constant_groups():
    runs = pd.DataFrame(
        {
            "value": [None, None, None, 1, 2],
            "is_correct": [True, True, None, False, True],
            "status": ["ok", "ok", "failed", "ok", "timeout"],
        }
    )
    summary = summarize(runs, "value")
    assert summary[["count", "missing"]].to_numpy().tolist() == [[2, 1], [1, 0], [0, 1]]
    assert summary.loc[0, ["mean", "std", "ci_low", "ci_high"]].tolist() == [1, 0, 1, 1]
    assert summary["by_value"].tolist()[1:] == [1, 2] and np.isnan(summary["std"][1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "metod"}, "Did you mean 'method'"),
        ({"by": "method", "baseline": "c"}, "Unknown baseline"),
        ({"by": "size", "values": "method"}, "numeric columns"),
        ({"by": []}, "by must name"),
        ({"by": "size", "confidence": 95}, "confidence"),
    ],
)
def test_summarize_rejects_invalid_argument(options, message):
    with pytest.raises(ValueError, match=message):
        summarize(RUNS, **options)
