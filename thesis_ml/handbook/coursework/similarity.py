"""Find similar answers, by the Jaccard index of their sets of token n-grams."""

import builtins
import keyword
import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

_NGRAM_LENGTH = 4
# Correct answers with fewer n-grams of their own, about one line, are alike by necessity.
_MIN_NGRAM_COUNT = 12
_PRESERVED_NAMES = {*keyword.kwlist, *dir(builtins)}
# Unlike the tokenize module, this accepts code with syntax errors.
_CODE_TOKEN_PATTERN = re.compile(
    r'''(?P<ignored>\#.*|"""(?s:.*?)""")|"[^"\n]*"|'[^'\n]*'|\.?\w+|\S'''
)


@dataclass(frozen=True)
class Answer:
    """The content of one answer cell, by a student or from a reference solution."""

    author: str
    source: str
    is_reference: bool = False


@dataclass(frozen=True)
class Match:
    """A student's answer, and a similar one by another student or from a reference solution.

    `group_size` is the number of students whose answer is similar to the more common of the two.
    """

    grade_id: str
    first: Answer
    second: Answer
    similarity: float
    group_size: int


def tokenize_code(source: str) -> list[str]:
    """Return the tokens of Python code, without comments and docstrings."""
    return [match[0] for match in _CODE_TOKEN_PATTERN.finditer(source) if not match["ignored"]]


def _compute_ngrams(source: str, is_code: bool) -> set[str]:
    if is_code:
        # Renaming a variable changes nothing. Attributes keep their names, with the dot.
        tokens = [
            "_" if token.isidentifier() and token not in _PRESERVED_NAMES else token
            for token in tokenize_code(source)
        ]
    else:
        tokens = re.findall(r"\w+", source.casefold())
    starts = range(len(tokens) - _NGRAM_LENGTH + 1)
    return {" ".join(tokens[start : start + _NGRAM_LENGTH]) for start in starts}


def find_matches(
    grade_id: str, answers: list[Answer], stub: str, is_code: bool, threshold: float
) -> list[Match]:
    """Return the pairs of `answers` with similarity >= `threshold`, ignoring the released `stub`."""
    stub_ngrams = _compute_ngrams(stub, is_code)
    ngrams = {answer: _compute_ngrams(answer.source, is_code) - stub_ngrams for answer in answers}
    answers = sorted(
        (answer for answer in ngrams if len(ngrams[answer]) >= _MIN_NGRAM_COUNT),
        key=lambda answer: answer.is_reference,
    )
    if not answers:
        return []
    indicators = CountVectorizer(analyzer=ngrams.__getitem__).fit_transform(answers)
    intersections = (indicators @ indicators.T).toarray()
    sizes = intersections.diagonal()
    similarities = intersections / (sizes[:, None] + sizes - intersections)
    is_similar = similarities >= threshold
    group_sizes = is_similar[:, [not answer.is_reference for answer in answers]].sum(axis=1)
    return [
        Match(
            grade_id,
            answers[i],
            answers[j],
            float(similarities[i, j]),
            int(max(group_sizes[i], group_sizes[j])),
        )
        for i, j in np.argwhere(np.triu(is_similar, k=1))
        if not answers[i].is_reference
    ]


def rank_pairs(matches: list[Match]) -> list[list[Match]]:
    """Group `matches` by pair of authors. Pairs who share many rare answers come first."""
    groups = defaultdict(list)
    for match in matches:
        groups[match.first.author, match.second.author].append(match)
    return sorted(
        groups.values(),
        key=lambda group: -sum(match.similarity / match.group_size for match in group),
    )
