"""Tells a trade, in which a change breaks some cases and mends others, from a regression."""

from collections.abc import Collection, Mapping, Sequence
from math import cosh, fsum, log

from evalbot.records import EPSILON

SHUFFLE_CHANCE = 0.05
"""Of a fair shuffle being called a regression, by a bound that is several times too high. All cells share it."""
_SLOPES = tuple(1.3**power / 20 for power in range(24))


def is_trade(drops: Sequence[float], rises: Sequence[float]) -> bool:
    """Whether the cases that got better, all together, make up for at least half of one that got worse.

    A rise is a negative drop.
    """
    return bool(drops and rises) and -2 * fsum(rises) >= fsum(drops) / len(drops)


def loses_half(moves: Sequence[float], score: float) -> bool:
    """Whether a cell loses half of its summed `score` by these drops and rises, in two cases or more."""
    return sum(move > EPSILON for move in moves) > 1 and 2 * fsum(moves) >= score - EPSILON


def shuffle_explains(moves: Mapping[str, float], count: int, cell: Collection[str], cells: int) -> bool:
    """Whether the `cell` might well fall as far if the `moves` of `count` cases were dealt anew, each with either sign.

    This is Chernoff's bound, which holds for dealing without replacement too (Hoeffding, 1963, theorem 4).
    """
    largest = max(map(abs, moves.values()), default=0.0)
    if (fall := fsum(moves.get(case, 0.0) for case in cell)) <= 0:
        return True

    def log_chance(slope: float) -> float:
        growth = fsum(cosh(slope * move / largest) - 1 for move in moves.values())
        return len(cell) * log(1 + growth / count) - slope * fall / largest

    return min(map(log_chance, _SLOPES)) > log(SHUFFLE_CHANCE / cells)
