"""How alike two texts are, by their words alone: a paraphrase looks unlike."""

import re
from collections.abc import Iterable, Set
from functools import cache

_EDGES = ".,;:!?\"'()[]{}"


def tokens(text: str) -> list[str]:
    return [token for word in text.lower().split() if (token := word.strip(_EDGES))]


def jaccard(a: str, b: str) -> float:
    """The share of their distinct tokens that both texts have."""
    return overlap(set(tokens(a)), set(tokens(b)))


def overlap(a: Set[str], b: Set[str]) -> float:
    shared = len(a & b)
    return shared / (len(a) + len(b) - shared) if a or b else 1.0


def mentions(text: str, keywords: Iterable[str]) -> bool:
    """Whether a keyword is there as a whole word or phrase, perhaps ending in -s, -d, -ed or -ing."""
    return bool(_pattern(tuple(keywords)).search(text))


@cache
def _pattern(keywords: tuple[str, ...]) -> re.Pattern[str]:
    phrases = (
        r"\s+".join(map(re.escape, keyword.split())) + (r"(?:s|d|ed|ing)?(?!\w)" if keyword[-1].isalnum() else "")
        for keyword in keywords
    )
    return re.compile(rf"(?<!\w)(?:{'|'.join(phrases) or '(?!)'})", re.IGNORECASE)
