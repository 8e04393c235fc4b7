"""Parse the file names in the exports of Moodle, Canvas, Blackboard and Brightspace."""

import re
from collections import Counter
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

# Quantifiers are lazy, because the student chooses the end of the name. On a tie in the number
# of matches the earlier pattern is used, so the least specific one is last.
_PATTERNS = {
    "moodle": re.compile(r"(?P<name>.+?)_(?P<id>\d+)_assignsubmission_"),
    "brightspace": re.compile(
        r"(?P<id>\d+-\d+) - (?P<name>.+?) ?- (?P<time>(?:(?! - ).)*\b20\d\d\b(?:(?! - ).)*)"
    ),
    "blackboard": re.compile(r"(?P<name>.+?_.+?)_attempt_(?P<time>\d{4}(?:-\d\d){5})"),
    "canvas": re.compile(
        r"(?:(?P<name>.+?)_)??(?P<late>(?i:late)_)?(?P<id>anon_[^\W_]+|(?<=_)[1-9]\d*)_"
        r"(?:(?P<attachment>[1-9]\d*)_|(?:text|link)\.html$)"
    ),
}
PLATFORMS = tuple(_PATTERNS)
_TIMESTAMP_FORMATS = (
    "%Y-%m-%d-%H-%M-%S",
    *(
        f"{date} {time}"
        for date in ("%Y-%m-%d", "%b %d %Y", "%B %d %Y", "%d %b %Y", "%d %B %Y", "%A %d %B %Y")
        for time in ("%I:%M %p", "%H:%M", "%H:%M:%S")
    ),
)


@dataclass(frozen=True)
class Origin:
    """Who submitted a file and when, according to its name.

    `submitted_at` is in ISO format, in the platform's time zone. Only Canvas sets `is_late` and
    `attachment_id`. `warning` describes an ambiguity in the name.
    """

    student: str
    platform_id: str = ""
    platform: str = ""
    submitted_at: str = ""
    is_late: bool = False
    attachment_id: str = ""
    warning: str = ""

    @property
    def person(self) -> tuple[str, str]:
        """The key that is equal only for files of the same student."""
        return self.student, self.platform_id

    @property
    def is_anonymous(self) -> bool:
        """Whether Canvas replaced the student's name and id."""
        return self.platform_id.startswith("anon_")


def parse_timestamp(text: str) -> str:
    """Return `text` in ISO format, or "" if it is not an ISO or English date with a time."""
    # Brightspace omits the colon, which file names cannot contain.
    text = re.sub(r"(?i) (\d{1,2})(\d\d)(?= [AP]M$|$)", r" \1:\2", text.strip())
    text = " ".join(re.sub(r",|(?<=\d)T(?=\d)", " ", text).split())
    for timestamp_format in _TIMESTAMP_FORMATS:
        with suppress(ValueError):
            return datetime.strptime(text, timestamp_format).isoformat()
    return ""


def is_platform_name(name: str) -> bool:
    """Return whether `name` has the format of any platform."""
    return any(pattern.match(name) for pattern in _PATTERNS.values())


def is_receipt(name: str) -> bool:
    """Return whether `name` is that of the text file that Blackboard adds to each attempt."""
    match = _PATTERNS["blackboard"].match(name)
    return match is not None and name == f"{match[0]}.txt"


def parse_names(names: Collection[str], receipts: Mapping[str, str]) -> dict[str, Origin]:
    """Return the origin of each of an export's top-level `names` that has a platform's format.

    `receipts` maps the names of Blackboard's receipts to their first lines.
    """
    matches = {
        platform: {name: match for name in names if (match := pattern.match(name))}
        for platform, pattern in _PATTERNS.items()
    }
    # Attachment ids are unique, so hw_1_2_ann.ipynb and hw_1_2_bob.ipynb are not from Canvas.
    prefix_counts = Counter(match[0] for match in matches["canvas"].values())
    matches["canvas"] = {
        name: match for name, match in matches["canvas"].items() if prefix_counts[match[0]] == 1
    }
    usernames = _split_blackboard_stems(matches["blackboard"], receipts)
    origins: dict[str, Origin] = {}
    for platform in sorted(matches, key=lambda platform: -len(matches[platform])):
        for name, match in matches[platform].items():
            fields = match.groupdict("")
            student, warning = fields["name"] or "anonymous", ""
            if platform == "blackboard":
                student, warning = usernames[student]
            origin = Origin(
                student,
                fields.get("id", ""),
                platform,
                parse_timestamp(fields.get("time", "")),
                bool(fields.get("late")),
                fields.get("attachment", ""),
                warning,
            )
            origins.setdefault(name, origin)
    return origins


def _split_blackboard_stems(
    matches: Mapping[str, re.Match[str]], receipts: Mapping[str, str]
) -> dict[str, tuple[str, str]]:
    """Map each ``TITLE_USERNAME`` to its username and a warning. Both can contain underscores."""
    titles = set()
    for name, match in matches.items():
        # The receipt of an attempt starts with "Name: Kim Lee (k_lee)".
        username = re.search(r"\(([^()]+)\)\s*$", receipts.get(name, ""))
        if username and match["name"].endswith(f"_{username[1]}"):
            titles.add(match["name"].removesuffix(username[1]))
    stems = {match["name"] for match in matches.values()}
    usernames = {}
    for stem in stems:
        if title := max(filter(stem.startswith, titles), key=len, default=""):
            usernames[stem] = stem.removeprefix(title), ""
            continue
        # The longest candidate cannot merge two students.
        title, candidate = stem.split("_", 1)
        siblings = [other.split("_")[1:] for other in stems if other.startswith(f"{title}_")]
        is_ambiguous = all(len(parts) > 1 and parts[0] == siblings[0][0] for parts in siblings)
        warning = (
            f"The username is {candidate!r} or its last part: Blackboard's .txt receipt, which "
            "states it, is missing."
        )
        usernames[stem] = candidate, warning if is_ambiguous else ""
    return usernames
