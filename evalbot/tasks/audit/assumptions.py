"""The premises in an explanation, and which of them are worth a reviewer's time."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime

from evalbot.tasks.audit.words import mentions

THRESHOLD = 0.70
MOST_QUESTIONS = 3
_MARKERS = ("because", "since", "assuming", "given that", "the fact that")
_SENTENCE_END = re.compile(r"\n|[.!?]\s")


@dataclass(frozen=True, slots=True)
class Rated:
    premise: str
    confidence: float
    case: str = ""
    model: str = ""
    timestamp: str = field(default_factory=lambda: datetime.now(UTC).isoformat(timespec="seconds"))


def premises_in(text: str) -> list[str]:
    return [sentence.strip() for sentence in _SENTENCE_END.split(text) if mentions(sentence, _MARKERS)]


def triage(rated: Iterable[Rated], most: int = MOST_QUESTIONS) -> tuple[list[Rated], list[Rated]]:
    """The shaky premises, least confident first: those to ask about, and the rest. The latest rating counts."""
    latest = {each.premise.strip().lower(): each for each in rated}
    shaky = sorted((each for each in latest.values() if each.confidence < THRESHOLD), key=lambda each: each.confidence)
    return shaky[:most], shaky[most:]
