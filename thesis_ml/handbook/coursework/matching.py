"""Match the students of an export to the rows of a roster, exactly or not at all."""

import re
import unicodedata

from thesis_ml.handbook.coursework.platforms import Origin
from thesis_ml.handbook.coursework.roster import Student


def _normalize_text(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()


def _split_name(name: str) -> list[str]:
    # Platforms remove apostrophes and periods from file names.
    return re.findall(r"[^\s,_-]+", re.sub(r"['’.]", "", _normalize_text(name)))


def _list_logins(student: Student) -> list[str]:
    username = student.username or student.email.partition("@")[0]
    return [_normalize_text(text) for text in (username, student.email, student.student_number)]


def find_by_identifier(identifier: str, students: list[Student]) -> list[int]:
    """Return the indices of the students who have `identifier`, or else have it as their name."""
    key = _normalize_text(identifier)
    return [
        index
        for index, student in enumerate(students)
        if key in map(_normalize_text, student.identifiers)
    ] or _find_by_name(identifier, students)


def _find_by_name(name: str, students: list[Student]) -> list[int]:
    """Match the same words in any order."""
    words = _split_name(name)
    return [
        index
        for index, student in enumerate(students)
        if words and sorted(_split_name(student.name)) == sorted(words)
    ]


def _is_moodle_group(origin: Origin, student: Student) -> bool:
    """Return whether the names differ entirely, as when a group's id equals a participant id."""
    if origin.platform != "moodle" or origin.student == "Participant" or not student.name:
        return False
    return set(_split_name(origin.student)).isdisjoint(_split_name(student.name))


def find_candidates(origin: Origin, students: list[Student]) -> list[int]:
    """Return the indices of the students who can have submitted a file from `origin`."""
    if origin.is_anonymous:
        return []
    if origin.platform in ("canvas", "moodle"):
        ids = [getattr(student, f"{origin.platform}_id") for student in students]
        if any(ids):
            return [
                index
                for index, value in enumerate(ids)
                if value == origin.platform_id and not _is_moodle_group(origin, students[index])
            ]
    if origin.platform == "canvas":
        # Canvas concatenates the words of "Last, First"; a roster can start with either name.
        names = [_split_name(student.name) for student in students]
        return [
            index
            for index, words in enumerate(names)
            if "".join(_split_name(origin.student))
            in {"".join(words[start:] + words[:start]) for start in range(len(words))}
        ]
    if origin.platform in ("moodle", "brightspace"):
        return _find_by_name(origin.student, students)
    key = _normalize_text(origin.student)
    indices = [index for index, student in enumerate(students) if key in _list_logins(student)]
    # Blackboard gives a username, which can resemble another student's name.
    return indices if indices or origin.platform else _find_by_name(origin.student, students)
