"""Finds references that tell the judge what to score, which makes its agreement worthless."""

import re
from collections.abc import Iterable

from evalbot.errors import listing
from evalbot.files.values import as_text
from evalbot.records import Case

_LEVEL = r"(?:low|high|mid|middling|medium|poor|top|full|perfect)(?:er|est|ly)?"
_GRADE = r"(?:an? )?[1-5](?![\w%-]|[.,]\d)"
_VERDICT = rf"(?:{_LEVEL}\b|{_GRADE})"
_EARNS = r"(?:expect|deserves?|should get|must get|should receive|give it|give this)(?: an?)?"
_PHRASES = (
    rf"(?:should|must|ought to) (?:not )?(?:score|be scored|be rated|be graded) (?:at most |at least )?{_VERDICT}",
    rf"(?:expected|target) (?:score|rating|grade)s?(?::| is| of| ?=) ?{_VERDICT}",
    rf"(?:score|rate|grade) (?:it|this) {_VERDICT}",
    rf"{_EARNS} (?:{_LEVEL} (?:score|mark|rating|grade)s?\b|(?:score|rating|grade) of {_GRADE}|[1-5](?:/| out of )5\b)",
    r"(?:should|must) (?:not )?(?:pass|fail) the (?:gate|eval|rubric)\b",
)
_HINT = rf"(?i)\b(?:{'|'.join(_PHRASES)})"
_CUES = ("should", "must", "ought", "expect", "target", "score", "rate", "grade", "deserve", "give")
"""Each phrase has one of these, which are much quicker to look for."""


def score_hint(reference: object) -> str | None:
    """The words in which a reference names the score that it expects."""
    text = as_text(reference)
    found = any(map(text.lower().__contains__, _CUES)) and re.search(_HINT, " ".join(text.split()))
    return found[0] if found else None


def score_hints(cases: Iterable[Case]) -> dict[str, str]:
    return {case.id: hint for case in cases if (hint := score_hint(case.expected))}


def hint_warning(cases: Iterable[Case]) -> str | None:
    if not (hints := score_hints(cases)):
        return None
    return (
        f"The reference of {listing(hints, 5)} names an expected score (`{next(iter(hints.values()))}`), "
        "and the judge reads it. Describe only a good answer there."
    )
