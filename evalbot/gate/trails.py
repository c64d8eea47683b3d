"""One case's draws on one metric, and the bets that tell a real change from chance.

With no real change, a bet on how fresh draws will fall is at best fair. Winnings of 1/p then have a chance of at most
p, however long one plays and whenever one stops (Ville's inequality).
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from math import cosh, exp, fsum, log, sqrt

from evalbot.records import EPSILON

Pair = tuple[float, float]
"""A draw on the base and one on the head, scaled so that more is better."""

_STAKE = 0.9
_SHIFTS = (1.0, 2.0, 4.0)
"""The drops that a cell's bets are suited to, in standard errors of one run."""


def sign(value: float) -> int:
    return (value > EPSILON) - (value < -EPSILON)


@dataclass(slots=True, eq=False)
class CaseDraws:
    case: str
    planned: Pair
    fresh: list[Pair] = field(default_factory=list)
    hits: int = 0
    """The fresh draws that moved the way that the planned one did."""
    _misses: int = 0
    _on_sign: float = 1.0
    _on_levels: float = 1.0
    _total: float = 0.0

    @property
    def drop(self) -> float:
        """In the planned run; negative for a rise."""
        return self.planned[0] - self.planned[1]

    @property
    def fresh_drop(self) -> float:
        return self._total / len(self.fresh) if self.fresh else 0.0

    @property
    def mean_drop(self) -> float:
        return (self.drop + self._total) / (1 + len(self.fresh))

    @property
    def flawless(self) -> bool:
        return self.hits == len(self.fresh)

    @property
    def holding(self) -> bool:
        """The move comes back too often to be let go."""
        return self._misses < 2 + self.hits // 4

    @property
    def e_value(self) -> float:
        return (self._on_sign + self._on_levels) / 2

    @property
    def apart(self) -> bool:
        """The head's draws all lie to one side of the planned base, and further from it than from each other."""
        gaps = [sign(self.drop) * (self.planned[0] - head) for _, head in (self.planned, *self.fresh)]
        return 2 * min(gaps) >= max(gaps) - EPSILON

    def drop_in(self, number: int) -> float:
        """Run 0 is the planned one."""
        base, head = self.fresh[number - 1] if number else self.planned
        return base - head

    def add(self, base: float, head: float) -> bool:
        """Bet on a fresh draw. Returns whether it repeats the planned one exactly."""
        way, middle = sign(self.drop), sum(self.planned) / 2
        agrees = way * sign(base - head)
        self.fresh.append((base, head))
        self._total += base - head
        self.hits += agrees > 0
        self._misses += 1 - agrees
        # One bet is on the direction. The other wins faster if each side keeps to its own side of the midpoint.
        self._on_sign *= 1 + _STAKE * agrees
        self._on_levels *= (1 + _STAKE * way * sign(base - middle)) * (1 - _STAKE * way * sign(head - middle))
        return not sign(base - self.planned[0]) and not sign(head - self.planned[1])


@dataclass(slots=True)
class Runs:
    """Whole runs of one cell, and a bet on each that its differences are drops. A run is one bet, not one a row."""

    count: int = 0
    worse: int = 0
    total: float = 0.0
    _squares: float = 0.0
    _logs: list[float] = field(default_factory=lambda: [0.0] * len(_SHIFTS))

    @property
    def drop(self) -> float:
        return self.total / self.count

    @property
    def error(self) -> float:
        """The standard error of `drop`, if there is no real change."""
        return sqrt(self._squares) / self.count

    @property
    def e_value(self) -> float:
        return fsum(exp(min(each, 700)) for each in self._logs) / len(self._logs)

    def add(self, drops: Sequence[float]) -> None:
        moved = [drop for drop in drops if abs(drop) > EPSILON]
        total, squares = fsum(moved), fsum(drop * drop for drop in moved)
        self.count += 1
        self.worse += total > EPSILON
        self.total += total
        self._squares += squares
        # exp(x) / cosh(x) averages 1 over x and -x, so this is fair if each difference is as likely up as down.
        for at, shift in enumerate(_SHIFTS if moved else ()):
            scale = shift / sqrt(squares)
            self._logs[at] += scale * total - fsum(log(cosh(scale * drop)) for drop in moved)
