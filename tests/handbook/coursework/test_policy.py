from datetime import datetime, timedelta

import pytest

from thesis_ml.handbook.coursework.policy import Policy, read_policies, write_policy_template
from thesis_ml.handbook.errors import UsageError


@pytest.mark.parametrize(
    ("minutes", "expected"), [(-2000, 0), (15, 0), (16, 20), (1455, 20), (1456, 40), (2896, 70)]
)
def test_policy_penalty_at_boundaries(minutes, expected):
    due = datetime(2027, 3, 5)
    policy = Policy(due, percent_per_day=10, grace_minutes=15, max_days=2)
    day_count = policy.count_late_days(due + timedelta(minutes=minutes), due)
    assert policy.compute_penalty(day_count, points=70, max_points=200) == expected


def test_policy_penalty_does_not_exceed_points():
    assert Policy(percent_per_day=50).compute_penalty(1, points=3, max_points=100) == 3


def test_read_policies_accepts_uncommented_template(tmp_path):
    write_policy_template(tmp_path)
    assert read_policies(tmp_path, ["NAME"]) == {"NAME": Policy()}
    path = tmp_path / "policy.toml"
    path.write_text(path.read_text().split("\n\n")[1].replace("\n# ", "\n").removeprefix("# "))
    policy = read_policies(tmp_path, ["NAME"])["NAME"]
    assert (policy.max_days, policy.extensions) == (5, {"ID": datetime(2027, 3, 8, 23, 59)})


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("version = 2", "version=2"),
        ("due = 2027-03-05", "must be in an"),
        ("[assignments.svd]", "Did you mean 'svdd'"),
        ("[assignments.svdd]\nextension = 1", "Did you mean 'extensions'"),
        ("[assignments.svdd]\ndue = '5 March'", "got '5 March'"),
        ("[assignments.svdd]\ndue = 2027-03-05T10:00:00Z", "UTC offset"),
        ("[assignments.svdd]\npercent_per_day = 10", "requires due"),
        ("[assignments.svdd]\ndue = 2027-03-05\npercent_per_day = -1", "got -1"),
        ("[assignments.svdd]\nselected = 'ann'", "must be a list"),
        ("[assignments", "policy.toml"),
    ],
)
def test_read_policies_rejects_invalid_setting(tmp_path, text, message):
    (tmp_path / "policy.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        read_policies(tmp_path, ["svdd"])
