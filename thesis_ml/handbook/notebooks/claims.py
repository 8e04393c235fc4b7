"""The table of published claims, to which each chapter adds its rows."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass

lazy import pandas as pd

from thesis_ml._core.validation import check_choice
from thesis_ml.handbook.notebooks.catalog import list_chapters
from thesis_ml.handbook.notebooks.recording import collect_payloads, publish_payload

VERDICTS = ("reproduces", "in part", "does not reproduce", "untested")
_DISPLAYED_COLUMNS = ("source", "claimed", "measured", "verdict")


@dataclass(frozen=True)
class Claim:
    """A published claim, and the result of a chapter's attempt to reproduce it.

    Parameters
    ----------
    source : str
        The publication, with its section or table.
    claimed : str
        The published statement.
    measured : str
        The chapter's measurement.
    verdict : {"reproduces", "in part", "does not reproduce", "untested"}
        The conclusion, usually computed by `verdict`.
    command : str, default=""
        The command that repeats the measurement. If empty, `load_claims` substitutes the command
        that runs the chapter.

    Examples
    --------
    >>> Claim("Table 1", "A has a lower error than B", "0.1 and 0.2", verdict(0.1 < 0.2)).verdict
    'reproduces'
    """

    source: str
    claimed: str
    measured: str
    verdict: str
    command: str = ""

    def __post_init__(self) -> None:
        check_choice("verdict", self.verdict, VERDICTS)


def verdict(*parts_hold: bool) -> str:
    """Return the verdict on a claim, given whether each of its parts holds.

    Parameters
    ----------
    *parts_hold : bool
        One value for each part that was tested.

    Returns
    -------
    str
        "reproduces" if all parts hold, "in part" if some do, "does not reproduce" if none does,
        and "untested" if there are no arguments.

    Examples
    --------
    >>> verdict(True, True), verdict(True, False), verdict(False), verdict()
    ('reproduces', 'in part', 'does not reproduce', 'untested')
    """
    if not parts_hold:
        return "untested"
    if all(parts_hold):
        return "reproduces"
    return "in part" if any(parts_hold) else "does not reproduce"


def _format_markdown_table(rows: Iterable[dict[str, str]]) -> str:
    templates, columns = {"verdict": "**{}**"}, _DISPLAYED_COLUMNS
    lines = [[column.capitalize() for column in columns], ["---"] * len(columns)]
    lines += [[templates.get(key, "{}").format(row[key]) for key in columns] for row in rows]
    return "\n".join(
        "| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines
    )


def report_claims(*claims: Claim) -> None:
    """Display a chapter's "Does it reproduce?" table, and store its rows for `load_claims`.

    Outside a notebook, nothing is displayed or stored.

    Parameters
    ----------
    *claims : Claim
        The rows of the table.

    Examples
    --------
    >>> report_claims(Claim("Table 1", "A is faster than B", "2 s and 3 s", "reproduces"))
    """
    rows = [asdict(claim) for claim in claims]
    publish_payload("claims", rows, {"text/markdown": _format_markdown_table(rows)})


def load_claims() -> pd.DataFrame:
    """Load the claims of all chapters from their stored outputs.

    Returns
    -------
    DataFrame
        One row per claim, in reading order, with the fields of `Claim` as columns.

    Examples
    --------
    >>> list(load_claims().columns)
    ['source', 'claimed', 'measured', 'verdict', 'command']
    """
    rows = [
        row | {"command": row["command"] or f"thesis-ml run {chapter.name}"}
        for chapter in list_chapters()
        for payload in collect_payloads(chapter.content, "claims")
        for row in payload
    ]
    return pd.DataFrame(rows, columns=[*_DISPLAYED_COLUMNS, "command"])


def show_claims(claims: pd.DataFrame) -> None:
    """Display claims as a Markdown table, each with the command that repeats its measurement.

    Outside a notebook, nothing is displayed.

    Parameters
    ----------
    claims : DataFrame
        Rows of the table that `load_claims` returns.

    Examples
    --------
    >>> claims = load_claims()
    >>> show_claims(claims[claims["verdict"] == "in part"])
    """
    rows = [
        row | {"measured": f"{row['measured']} <br> `{row['command']}`"}
        for row in claims.to_dict("records")
    ]
    publish_payload("shown", None, {"text/markdown": _format_markdown_table(rows)})
