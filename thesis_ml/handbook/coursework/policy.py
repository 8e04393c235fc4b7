"""``policy.toml``: due dates, late penalties, and the instructor's decisions on submissions."""

import math
import tomllib
from collections.abc import Collection
from dataclasses import dataclass, field, fields
from datetime import date, datetime, time, timedelta
from pathlib import Path
from typing import Any

from thesis_ml._core.validation import check_real, format_unknown_name
from thesis_ml.handbook.coursework.records import check_version
from thesis_ml.handbook.errors import UsageError

_VERSION = 1
POLICY_FILE_NAME = "policy.toml"
_TEMPLATE = f"""\
# Due dates, late penalties and your decisions. An ID is a value in the id column of grades.csv.
# Times are in the time zone of the platform's export.
version = {_VERSION}

# [assignments."NAME"]
# due = 2027-03-05 23:59:00
# percent_per_day = 10                      # of the maximum points, for each day or part of one
# grace_minutes = 15
# max_days = 5                              # a later submission scores 0
# extensions."ID" = 2027-03-08 23:59:00     # ID can also be a roster's username or email
# submitted."ID" = 2027-03-06 09:30:00      # if the export gives no time, or a wrong one
# students."ID" = "ann@example.edu"         # the roster's username, email, student ID or name
# selected = ["ID"]                         # which of a student's submissions counts
# ignored = ["ID"]                          # files that are no student's submission
"""


@dataclass(frozen=True)
class Policy:
    """The settings of one assignment. The field names are the keys of ``policy.toml``."""

    due: datetime | None = None
    percent_per_day: float = 0.0
    grace_minutes: float = 0.0
    max_days: float = math.inf
    extensions: dict[str, datetime] = field(default_factory=dict)
    submitted: dict[str, datetime] = field(default_factory=dict)
    students: dict[str, str] = field(default_factory=dict)
    selected: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)

    @property
    def record_keys(self) -> set[str]:
        """The ids of the submissions that the settings refer to."""
        return {*self.submitted, *self.students, *self.selected, *self.ignored}

    def count_late_days(self, submitted_at: datetime, due: datetime) -> int:
        """Return the number of started 24-hour periods after `due` and the grace period."""
        delay = submitted_at - due - timedelta(minutes=self.grace_minutes)
        return max(0, math.ceil(delay / timedelta(days=1)))

    def compute_penalty(self, late_day_count: int, points: float, max_points: float) -> float:
        """Return the points to subtract, which are at most `points`."""
        if late_day_count > self.max_days:
            return points
        return min(points, late_day_count * self.percent_per_day * max_points / 100)


def write_policy_template(course_directory: Path) -> None:
    """Create a ``policy.toml`` that has no settings, unless one exists."""
    if not (path := course_directory / POLICY_FILE_NAME).exists():
        path.write_text(_TEMPLATE)


def read_policies(course_directory: Path, assignment_names: Collection[str]) -> dict[str, Policy]:
    """Return the policy of every assignment."""
    path = course_directory / POLICY_FILE_NAME
    policies = dict.fromkeys(assignment_names, Policy())
    if not path.exists():
        return policies
    try:
        content = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        version, tables = content.pop("version", _VERSION), content.pop("assignments", {})
        if content and version == _VERSION:
            raise ValueError(f'{next(iter(content))!r} must be in an [assignments."NAME"] table.')
        for name, table in _check_type("assignments", tables, dict).items():
            if name not in policies:
                raise ValueError(format_unknown_name("assignment", name, assignment_names))
            policies[name] = _parse_policy(_check_type(name, table, dict))
    except (ValueError, TypeError) as error:
        raise UsageError(f"{path}: {error}") from None
    check_version(path, version, _VERSION)
    return policies


def _check_type(name: str, value: Any, expected: type) -> Any:
    if not isinstance(value, expected):
        raise ValueError(f"{name} must be a {expected.__name__}; got {value!r}.")
    return value


def _parse_datetime(name: str, value: Any) -> datetime:
    if type(value) is date:
        return datetime.combine(value, time.max)
    if not isinstance(value, datetime) or value.tzinfo:
        raise ValueError(
            f"{name} must be like 2027-03-05 23:59:00, without quotes or UTC offset; got {value!r}."
        )
    return value


def _parse_policy(table: dict[str, Any]) -> Policy:
    settings: dict[str, Any] = {}
    for name, value in table.items():
        match name:
            case "due":
                settings[name] = _parse_datetime(name, value)
            case "percent_per_day" | "grace_minutes" | "max_days":
                if "due" not in table:
                    raise ValueError(f"{name}={value!r} requires due.")
                check_real(name, value, 0, math.inf, closed="left")
                settings[name] = value
            case "extensions" | "submitted":
                items = _check_type(name, value, dict).items()
                settings[name] = {
                    key: _parse_datetime(f"{name}.{key}", item) for key, item in items
                }
            case "students":
                items = _check_type(name, value, dict).items()
                settings[name] = {
                    key: _check_type(f"{name}.{key}", item, str) for key, item in items
                }
            case "selected" | "ignored":
                settings[name] = list(map(str, _check_type(name, value, list)))
            case _:
                known_names = [policy_field.name for policy_field in fields(Policy)]
                raise ValueError(format_unknown_name("setting", name, known_names))
    return Policy(**settings)
