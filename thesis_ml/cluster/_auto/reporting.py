"""The tables and the explanation that `AutoClustering` derives from a `Selection`."""

import numpy as np
import pandas as pd

from thesis_ml.cluster._auto.candidates import Candidate
from thesis_ml.cluster._auto.scoring import SCORE_WEIGHTS, PartitionScores
from thesis_ml.cluster._auto.selection import Selection
from thesis_ml.cluster._base import relabel_by_size

_MIN_REPORTED_SUPPORT = 0.05
_TERM_EXPLANATIONS = {
    "balance": "its clusters are more even in size",
    "prominence": "its clusters stand higher above the sparse regions between them",
    "gaps": "empty space cuts off more of its clusters",
    "realism": "the data looks like a sample from it",
}


def tabulate_alternatives(supports: dict[int, float], n_remote_groups: int) -> pd.DataFrame:
    """Return ``AutoClustering.alternatives_``."""
    rows = [
        (int(k) + n_remote_groups, support)
        for k, support in supports.items()
        if support >= _MIN_REPORTED_SUPPORT
    ]
    # Among equally clear partitions, the finer is nearer to the selected one.
    rows.sort(key=lambda row: (-row[1], -row[0]))
    table = pd.DataFrame(rows, columns=["n_clusters", "support"])
    return table.assign(support=table["support"] / table["support"].sum())


def tabulate_candidates(selection: Selection, n_remote_groups: int) -> pd.DataFrame:
    """Return ``AutoClustering.candidates_``."""
    rows: dict[tuple[int, str], dict] = {}
    for k, candidates in selection.candidates.items():
        for method, _, scores in candidates:
            rows[k, method] = {"score": scores.total, **scores._asdict()}
        rows[k, candidates[0].method]["separation"] = selection.separations.get(k, np.nan)
    for method, labels, cohesion in selection.rank_candidates:
        rows.setdefault((labels.max() + 1, method), {"isolated": False})["cohesion"] = cohesion
    chosen = selection.labels.max() + 1, selection.method
    records = [
        {"n_clusters": k + n_remote_groups, "method": method, "chosen": (k, method) == chosen} | row
        for (k, method), row in sorted(rows.items(), key=lambda item: item[0][0])
    ]
    terms = ["score", *PartitionScores._fields, "separation", "cohesion"]
    return pd.DataFrame(records, columns=["n_clusters", "method", *terms, "chosen"])


def format_explanation(selection: Selection, n_remote_groups: int) -> str:
    """Return ``AutoClustering.explanation_``."""
    k, sentences = selection.labels.max() + 1, [selection.reason]
    if n_remote_groups:
        sentences.insert(
            0,
            f"{n_remote_groups} small, distant group(s) form clusters of their own. "
            "What follows is about the other rows.",
        )
    if k == 1 and selection.candidates:
        sentences.append("All rows form one cluster.")
    elif any(c.labels is selection.labels for c in selection.rank_candidates):
        sentences.append(f"Kept the {k} clusters from '{selection.method}', the most cohesive.")
    elif k in selection.candidates:
        sentences.append(_compare_candidates(selection.candidates[k]))
    return " ".join(filter(None, sentences))


def _compare_candidates(candidates: list[Candidate]) -> str:
    """Compare the first of `candidates` with the best one whose partition is different."""
    best = candidates[0]
    alternatives = [
        candidate
        for candidate in candidates[1:]
        if np.any(relabel_by_size(candidate.labels) != relabel_by_size(best.labels))
    ]
    summary = (
        f"Kept the {best.labels.max() + 1} clusters from '{best.method}', which "
        f"{len(candidates) - len(alternatives)} of {len(candidates)} methods found."
    )
    if best.scores.isolated:
        return f"{summary} Every gap between them is at least twice the longest step within any."
    if not alternatives:
        return summary
    second = alternatives[0]
    margins = {
        term: weight * (getattr(best.scores, term) - getattr(second.scores, term))
        for term, weight in SCORE_WEIGHTS.items()
    }
    return (
        f"{summary} It scores {best.scores.total:.2f}, against {second.scores.total:.2f} for the "
        f"next partition, from '{second.method}', mainly because "
        f"{_TERM_EXPLANATIONS[max(margins, key=margins.__getitem__)]}."
    )
