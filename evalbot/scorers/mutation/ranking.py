"""Near misses of a ranked list. Each is worse by the case's gold, so equally relevant items never just swap."""

from collections.abc import Iterator
from random import Random
from typing import Any

from evalbot.scorers.mutation.rules import Edit
from evalbot.scorers.relevance import Anchors, Ids

_UNRELATED = "an unrelated passage"


def changes(items: list[Any], gold: Ids | Anchors, random: Random) -> Iterator[Edit]:
    found = [each for each in gold.find(items, None) if each.grade > 0]
    if not found:
        return
    other = _UNRELATED if isinstance(items[0], str) else {"id": "unrelated", "text": _UNRELATED}
    yield Edit("empty answer", [])
    at = random.choice(found).rank - 1
    without = [*items[:at], other, *items[at + 1 :]]
    if sum(each.grade > 0 for each in gold.find(without, None)) < len(found):
        yield Edit("relevant item dropped", without)
    yield Edit("relevant item demoted", [other, *items])
    if _gain(items[::-1], gold) < _gain(items, gold):
        yield Edit("reversed ranking", items[::-1])


def _gain(items: list[Any], gold: Ids | Anchors) -> float:
    return sum(each.grade / each.rank for each in gold.find(items, None))
