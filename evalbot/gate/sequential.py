"""The sequential test of one claim: that some cases score worse on the head. `docs/confirmation.md` states it.

Two numbers are taken after each round. The z of the fresh pairs proves the claim. The log odds of all that is known,
history included, only say whether another round is worth its cost.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from math import copysign, inf, sqrt
from statistics import NormalDist
from typing import NamedTuple

from evalbot.gate.draws import CaseDraws, design_effect, mean, sign, variance

MOST_ROUNDS = 25
"""Of one claim. That measures a drop five times as finely as the planned run does."""
LOOKS = 3
"""Looking after every round raises the chance of a false proof by about this factor, not by the number of rounds, since
the looks share their data (Pocock, 1977) and a claim that looks weak is given up."""
LIKELY = 2.5
"""The log odds, 12 to 1, from which the base is worth running. Below them its history stands in for it."""
UNLIKELY = -2.5
"""The log odds at which a claim is given up where a further look is cheap, or the change is known to do something.
Any other is given up at even odds, which keeps a pull request that changes nothing under two further runs."""
STALE_LOW, STALE_HIGH = 1.5, 3.0
"""By how many standard errors history may be under and over the base's fresh scores, and still steer. One that is too
low hides a drop, and one that is too high only costs calls."""
_LEAST_RATE = 0.2
"""A case that has always been steady is still drawn in this share of the rounds, since the change may upset it."""
_SLIPS = 0.2
"""A case that moved is followed as if one of its draws in five were a slip."""
_RECOVERY = 0.25
"""A case that makes up this share of its fall is not broken. It fails more often, which the test of its cell sees."""
_UPSET = 1 / 3
"""A drop that is worth finding adds about this share of the usual variance to the cases that have far to fall."""


def bar(chance: float) -> float:
    """The z that a claim with nothing behind it reaches with this chance, in any of its rounds."""
    return -NormalDist().inv_cdf(chance / LOOKS)


class Estimate(NamedTuple):
    """A drop that is summed over cases, and its standard error."""

    drop: float
    error: float

    @property
    def z(self) -> float:
        return self.over(0.0)

    def over(self, level: float) -> float:
        """By how many standard errors it is past `level`."""
        gap = self.drop - level
        return gap / self.error if self.error and sign(gap) else copysign(inf, gap) if sign(gap) else 0.0


class Want(NamedTuple):
    """How many draws of a case each side should have in all, the planned one included."""

    case: str
    head: int
    base: int


@dataclass(frozen=True, slots=True)
class Target:
    """What a claim looks for. Drops are summed over its cases."""

    bar: float
    limit: float = 0.0
    """The drop must be larger than this,"""
    margin: float = -inf
    """by so many standard errors."""
    errors: float = 0.0
    """For a cell: the size of the drop that is looked for, in standard errors of one run."""
    size: float = 0.0
    """For one case: the size of the move that is looked for. A rise is negative."""
    fewest: int = 2
    most: int = MOST_ROUNDS
    """The re-runs of both sides that a proof needs, and may take."""


class Claim:
    """Each round draws a fixed sample of the cases, so no case is drawn more for what its earlier draws showed."""

    def __init__(self, cases: Sequence[CaseDraws], target: Target, *, use_history: bool = True) -> None:
        self.cases, self.target = cases, target
        self.rounds = self.pairs = 0
        """The rounds that the head has had, and those that the base has had too."""
        self.proven = False
        self._way = -1 if target.size < 0 else 1
        self.warm = use_history and 2 * sum(bool(case.past) for case in cases) > len(cases)
        self._past = [(len(c.past), mean(c.past)) if self.warm and c.past else (0, 0.0) for c in cases]
        self._usual = [variance(case.past) for case in cases] if self.warm else []
        self._expected = _upset(self._usual, [level for _, level in self._past]) if self.warm else []
        most = sorted(self._expected)[len(cases) * 9 // 10] if self.warm else 0.0
        self._rates = [
            min(1.0, max(_LEAST_RATE, sqrt(self._expected[at] / most))) if most and case.past else 1.0
            for at, case in enumerate(cases)
        ]
        """Neyman's allocation: a case is drawn in proportion to its standard deviation."""
        self.odds = 0.0
        self.noise = 0.0
        """The standard error of one side's run."""
        self.drift = Estimate(0.0, 0.0)
        """By how much the base is under its history."""
        self._alone = False
        """The next round needs the head only."""
        self._steer()

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        """Take in the rounds that have been drawn. `known` cases are proven to differ between the sides."""
        while not self.proven and self.rounds <= self.target.most:
            counts = self._counts(self.pairs + 1)
            if all(min(len(c.base.scores), len(c.head.scores)) >= n for c, n in zip(self.cases, counts, strict=True)):
                self.pairs += 1
                self.rounds = max(self.rounds, self.pairs)
                self.proven = self._holds(known)
            elif self._alone and self._drawn(self.rounds + 1):
                self.rounds += 1
            else:
                return
            self._steer()

    def wanted(self, hopeful: bool = False, step: int = 1) -> Iterator[Want]:
        """`hopeful` where the change is known to do something."""
        if not self.is_open(hopeful):
            return
        alone = self._alone and step == 1
        counts = self._counts(self.rounds + 1 if alone else min(self.pairs + step, self.target.most))
        for case, count in zip(self.cases, counts, strict=True):
            yield Want(case.case, count, 1 if alone else count)

    def draws_for(self, pairs: int) -> Iterator[Want]:
        return (Want(case.case, count, count) for case, count in zip(self.cases, self._counts(pairs), strict=True))

    def is_open(self, hopeful: bool = False) -> bool:
        floor = UNLIKELY if hopeful or self._alone or self.target.size else 0.0
        return not self.proven and self.pairs < self.target.most and self.odds > floor

    def estimate(self, known: Collection[CaseDraws] = (), first: int | None = None) -> Estimate:
        """From the pairs alone. By default one case leaves out the planned pair, for which it was picked.

        A case's variance is taken over both sides together, as if they were alike. That makes this a score test, which
        errs on the safe side however few the draws are.
        """
        first = bool(self.target.size) if first is None else first
        drop = spread = 0.0
        for case, count in zip(self.cases, self._counts(self.pairs), strict=True):
            if count > first:
                base, head = case.base.scores[first:count], case.head.scores[first:count]
                drop += mean(base) - mean(head)
                spread += (variance(base, head) if case in known else variance(base + head)) * 2 / len(base)
        return Estimate(self._way * drop, sqrt(spread))

    def effects(self) -> dict[str, float]:
        """Each case's mean drop, over the pairs."""
        counts = zip(self.cases, self._counts(self.pairs), strict=True)
        return {case.case: mean(case.base.scores[:count]) - mean(case.head.scores[:count]) for case, count in counts}

    def _holds(self, known: Collection[CaseDraws]) -> bool:
        target = self.target
        if self.pairs < target.fewest or (estimate := self.estimate(known)).z < target.bar:
            return False
        if target.size > 0 and self._recovery(self.pairs + 1) > _RECOVERY * target.size:
            return False
        counts = list(zip(self.cases, self._counts(self.pairs), strict=True))
        sides = [(case.base, count) for case, count in counts], [(case.head, count) for case, count in counts]
        estimate = estimate._replace(error=estimate.error * sqrt(design_effect(*sides)))
        # The planned run may have come from the cache, so the re-runs must show the drop by themselves too.
        fresh = self.estimate(first=1).drop
        past_limit = sign(min(fresh, estimate.drop) - target.limit) > 0
        return past_limit and estimate.z >= target.bar and estimate.over(target.limit) >= target.margin

    def _steer(self) -> None:
        """Sets `odds`, which is Wald's log likelihood ratio of the drop that is looked for against none."""
        target, heads, bases = self.target, self._counts(self.rounds), self._counts(self.pairs)
        noise = self._noise(bases, heads)
        drift = wobble = fresh = fresh_spread = pooled = pooled_spread = head = head_spread = 0.0
        for case, spread, old, new, (runs, level) in zip(self.cases, noise, bases, heads, self._past, strict=True):
            total = sum(case.base.scores[:old])
            fresh, fresh_spread = fresh + total / old, fresh_spread + spread / old
            pooled, pooled_spread = (
                pooled + (total + runs * level) / (old + runs),
                pooled_spread + spread / (old + runs),
            )
            head, head_spread = head + sum(case.head.scores[:new]) / new, head_spread + spread / new
            if runs:
                drift, wobble = drift + level - total / old, wobble + spread * (1 / old + 1 / runs)
        self.drift = Estimate(self._way * drift, sqrt(wobble))
        trusted = self.warm and -STALE_LOW <= self.drift.z <= STALE_HIGH
        base, base_spread = (pooled, pooled_spread) if trusted else (fresh, fresh_spread)
        self.noise = sqrt(sum(self._usual or noise))
        size = abs(target.size) or target.errors * self.noise
        seen = Estimate(self._way * (base - head), sqrt(base_spread + head_spread))
        self.odds = seen.over(max(size / 2, target.limit)) * (size / seen.error if seen.error and size else 1.0)
        if target.size > 0:
            self.odds = min(self.odds, size * (_RECOVERY * size - self._recovery(heads[0])) / head_spread)
        # More draws of the head alone tell little once it has half as many as the history.
        on_history = trusted and self.odds < LIKELY and 2 * self.rounds < max(self._past)[0]
        self._alone = on_history or bool(target.size and not self.rounds)

    def _recovery(self, count: int) -> float:
        """By how much one case's first draws on the head are better than its planned one."""
        scores = self.cases[0].head.scores
        return mean(scores[:count]) - scores[0]

    def _noise(self, bases: Sequence[int], heads: Sequence[int]) -> list[float]:
        """Each case's variance, as well as it is known."""
        if self.target.size:
            return [_SLIPS * (1 - _SLIPS) * self.target.size**2]
        return [
            self._expected[at]
            if self.warm and case.past
            else variance(case.base.scores[: bases[at]], case.head.scores[: heads[at]])
            if heads[at] > 1
            else case.drop**2 / 2
            for at, case in enumerate(self.cases)
        ]

    def _drawn(self, rounds: int) -> bool:
        return all(len(case.head.scores) >= count for case, count in zip(self.cases, self._counts(rounds), strict=True))

    def _counts(self, rounds: int) -> list[int]:
        return [1 + int(rate * rounds + 0.5) for rate in self._rates]


class AgainstBaseline(Claim):
    """The base is one old draw, which may have been a lucky one. So only the head is drawn, and more is asked of it."""

    def __init__(self, cases: Sequence[CaseDraws], target: Target) -> None:
        super().__init__(cases, target, use_history=False)
        planned = self.estimate(first=0)
        self._alive = bool(target.size) or planned.z >= target.bar

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        if not self._alive or self.proven:
            return
        target, self.rounds = self.target, min(len(case.head.scores) for case in self.cases) - 1
        if target.size:  # all its draws must be on one side of the baseline, and further from it than from each other
            gaps = [self._way * drop for drop in (self.cases[0].drop, *self.cases[0].fresh_drops)]
            self._alive = sign(2 * min(gaps) - max(gaps)) >= 0
            self.proven = self._alive and self.rounds >= target.most
        elif self.rounds >= target.fewest:  # the planned run has proven it, and it must come back
            together = design_effect((case.head, self.rounds + 1) for case in self.cases)
            spread = sum(variance(case.head.scores) for case in self.cases) * together
            fresh = Estimate(sum(mean(case.fresh_drops) for case in self.cases), sqrt(spread))
            self.proven = self._alive = fresh.over(target.limit) > max(target.margin, target.bar * (together > 2))

    def is_open(self, hopeful: bool = False) -> bool:
        return self._alive and not self.proven

    def wanted(self, hopeful: bool = False, step: int = 1) -> Iterator[Want]:
        most = self.target.most if self.target.size else self.target.fewest
        return (Want(case.case, 1 + min(most, self.rounds + step), 1) for case in self.cases if self.is_open())


def _upset(variances: Sequence[float], levels: Sequence[float]) -> list[float]:
    """The variances to expect if the suite did get worse."""
    lowest, extra = min(levels), _UPSET * mean(variances)
    room = mean(levels) - lowest
    return [
        each + extra * ((level - lowest) / room if sign(room) else 1.0)
        for each, level in zip(variances, levels, strict=True)
    ]
