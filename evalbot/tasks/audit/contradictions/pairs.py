"""Two texts that may contradict each other: their id, their type, and a summary of many."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evalbot.files.values import digest
from evalbot.tasks.audit.words import jaccard, mentions, tokens

SAME_TOPIC = 0.35
_KEYWORDS = {
    "TEMPORAL": (
        *map(str, range(1900, 2100)),
        *("yesterday", "last year", "this year", "previously", "now", "currently", "before", "after"),
    ),
    "SOURCE": ("according to", "study shows", "research says", "report states", "source:", "citation", "per", "as of"),
    "PREFERENCE": ("prefer", "want", "like", "dislike", "love", "hate", "enjoy", "avoid"),
}
TYPES = (*_KEYWORDS, "FACTUAL")

Kind = Literal["expectations", "facts", "duplicate"]


@dataclass(slots=True)
class Candidate:
    id: str
    kind: Kind
    texts: tuple[str, str]
    cases: list[str]
    """The two cases in which it was first seen, then others that repeat it."""
    entity: str
    type: str
    why: str
    status: Literal["candidate", "confirmed", "dismissed", "resolved"] = "candidate"
    resolution: str | None = None
    """The ledger's reason, or the judge's."""

    @property
    def open(self) -> bool:
        return self.status in ("candidate", "confirmed")


def id_of(a: str, b: str) -> str:
    """The same in either order, and however the lines are wrapped."""
    return digest(sorted(" ".join(text.split()) for text in (a, b)), 10)


def type_of(a: str, b: str) -> str:
    return next((name for name, words in _KEYWORDS.items() if mentions(a, words) or mentions(b, words)), "FACTUAL")


def classify(a: str, b: str) -> str | None:
    """The type of two different facts on one topic, else None. Overlap alone is no conflict: see `claims`."""
    return type_of(a, b) if jaccard(a, b) >= SAME_TOPIC and tokens(a) != tokens(b) else None


def health(pairs: Sequence[Candidate]) -> dict[str, Any]:
    types = Counter(pair.type for pair in pairs)
    entities = Counter(pair.entity for pair in pairs if pair.entity)
    return {
        "total": len(pairs),
        "unresolved": sum(pair.open for pair in pairs),
        "by_type": {name: types[name] for name in TYPES},
        "most_contradicted_entities": sorted(entities, key=lambda name: (-entities[name], name))[:3],
    }
