"""Give each student their own data, from the course's seed and the student's identifier."""

import copy
import hashlib
import re
import unicodedata
import warnings
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from thesis_ml.handbook.coursework.assignment import STUDENT_ID_TAG, Assignment
from thesis_ml.handbook.notebooks.content import get_code_cells, has_tag

_STUDENT_ID_PATTERN = re.compile(r"""^student_id\b[^=\n]*=\s*["']?([^"'#\n]*)""", re.MULTILINE)


def derive_seed(course_seed: int, student_id: str) -> int:
    """Return the seed of one student's data.

    Parameters
    ----------
    course_seed : int
        The seed that was given to ``thesis-ml coursework init``.
    student_id : str
        The student's identifier. Letter case and surrounding spaces are ignored. An empty one
        gives a warning.

    Returns
    -------
    int
        A seed from 0 to ``2**31 - 1``, which is the same on every platform.

    Examples
    --------
    >>> derive_seed(2027, "k_lee") == derive_seed(2027, " K_Lee")
    True
    >>> derive_seed(2027, "k_lee") == derive_seed(2027, "m_lee")
    False
    """
    if not (identifier := _normalize_identifier(student_id)):
        warnings.warn("student_id is empty, so these are not your own data.", stacklevel=2)
    digest = hashlib.sha256(f"{course_seed} {identifier}".encode(errors="replace")).digest()
    return int.from_bytes(digest[:4]) >> 1


def _normalize_identifier(identifier: object) -> str:
    return unicodedata.normalize("NFKC", str(identifier)).strip().casefold()


def read_declared_id(notebook: Any) -> str:
    """Return the last non-empty `student_id` that `notebook` assigns, or an empty string."""
    sources = "\n".join(cell["source"] for cell in get_code_cells(notebook))
    return next(filter(None, map(str.strip, reversed(_STUDENT_ID_PATTERN.findall(sources)))), "")


def is_personalized(notebook: Any) -> bool:
    """Return whether `notebook` has a cell for the student's identifier."""
    return any(has_tag(cell, STUDENT_ID_TAG) for cell in notebook["cells"])


def personalize_assignment(
    assignment: Assignment, submitted: Any, identifiers: Sequence[str]
) -> tuple[Assignment, list[str]]:
    """Return `assignment` with the student's identifier in its source, and notes on the choice.

    The identifier that `submitted` declares is used only if it is among the submitter's
    `identifiers`, so that a copied notebook does not bring its author's data. Else the first is.
    """
    if not is_personalized(assignment.source):
        return assignment, []
    student_id, notes = read_declared_id(submitted), []
    identifiers = identifiers or [""]
    if _normalize_identifier(student_id) not in map(_normalize_identifier, identifiers):
        notes.append(
            f"student_id is {student_id[:50]!r}, which does not identify the submitter; the "
            f"notebook was graded on the data of {identifiers[0]!r}."
        )
        student_id = identifiers[0]
    source = copy.deepcopy(assignment.source)
    for cell in source["cells"]:
        if has_tag(cell, STUDENT_ID_TAG):
            cell["source"] = f"student_id = {student_id!r}"
    return replace(assignment, source=source), notes
