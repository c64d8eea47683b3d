"""The sequential test of one claim: that some cases score worse on the head. `docs/confirmation.md` states it.

Two numbers are taken after each round. The z of the fresh pairs proves the claim. The log odds of all that is known,
history included, only say whether another round is worth its cost. `claims.py` has those odds for each kind of claim.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import copysign, fsum, inf, sqrt
from statistics import NormalDist
from typing import ClassVar, NamedTuple, Self

from evalbot.gate.draws import CaseDraws, design_effect, mean, sign, variance

MOST_ROUNDS = 25
"""Of one claim. That measures a drop five times as finely as the planned run does."""
PEEKING = 3
"""Looking after every round raises the chance of a false proof by about this factor, not by the number of rounds, since
the looks share their data (Pocock, 1977) and a claim that looks weak is given up."""
UNLIKELY = -2.5
"""The log odds, 1 to 12, at which a claim is given up."""
STRIKING = 2.6
"""The z of a planned run that chance gives once in 200."""


def bar(chance: float) -> float:
    """The z that a claim with nothing behind it reaches with this chance, in any of its rounds."""
    return -NormalDist().inv_cdf(chance / PEEKING)


class Estimate(NamedTuple):
    """A drop that is summed over cases, and its standard error."""

    drop: float
    error: float

    @classmethod
    def of(cls, drops: Iterable[float]) -> Self:
        """From one pair of draws a case, with the error that it has if the sides are alike."""
        drops = list(drops)
        return cls(fsum(drops), sqrt(fsum(drop * drop for drop in drops)))

    @property
    def z(self) -> float:
        return self.over(0.0)

    def over(self, level: float) -> float:
        """By how many standard errors it is past `level`."""
        if not sign(gap := self.drop - level):
            return 0.0
        return gap / self.error if self.error else copysign(inf, gap)

    def odds(self, size: float, middle: float) -> float:
        """Wald's log likelihood ratio of two true drops that are `size` apart, and have `middle` between them."""
        return self.over(middle) * (size / self.error if size and self.error else 1.0)


class Want(NamedTuple):
    """How many draws of a case each side should have in all, the planned one included."""

    case: str
    head: int
    base: int


@dataclass(frozen=True, slots=True)
class Setting:
    """What all claims of one comparison have in common."""

    columns: int
    starts: int
    """From how many new processes a drop must come back."""
    most: int
    """How many rounds can be had."""
    baseline: bool = False
    """The base is one old draw, and cannot be run again."""
    batched: bool = False
    """A round takes several draws of a case, since new processes are slow to start."""

    @property
    def fewest(self) -> int:
        """The re-runs that a proof needs."""
        return max(2, self.starts)

    @property
    def longest(self) -> int:
        """The rounds that one question may take."""
        return min(self.most, MOST_ROUNDS)

    def step(self, have: int, single: bool = True) -> int:
        """How many draws to take in one round, of a `single` case or of many."""
        if self.batched:
            return 3 * have + 6 if single else have + 2
        return max(1, have) if self.baseline and have >= self.starts else 1


@dataclass(frozen=True, slots=True)
class Proof:
    """What proves a claim."""

    bar: float
    limit: float = 0.0
    """The drop, summed over the cases, must be larger than this,"""
    margin: float = -inf
    """by so many standard errors."""
    way: int = 1
    """-1 where the claim is that the cases got better."""


class Claim(ABC):
    """Each round draws a fixed sample of the cases, so no case is drawn more for what its earlier draws showed."""

    picked: ClassVar[bool] = False
    """Its cases were picked for what the planned run showed, so that run proves nothing."""

    def __init__(self, cases: Sequence[CaseDraws], proof: Proof, setting: Setting) -> None:
        self.cases, self.proof, self._setting = cases, proof, setting
        self.rounds = self.pairs = 0
        """The rounds that the head has had, and those that the base has had too."""
        self.proven = False
        self.odds = inf
        self._most = setting.longest
        self._rates = [1.0] * len(cases)
        """The share of the rounds that each case is drawn in."""
        self._alone = False
        """The next round needs the head only."""

    @abstractmethod
    def _steer(self) -> None:
        """Sets `odds` and `_alone` from the rounds so far."""

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        """Take in the rounds that have been drawn. `known` cases are proven to differ between the sides."""
        while not self.proven:
            if all(min(len(c.base.scores), len(c.head.scores)) >= n for c, n in self._sample(self.pairs + 1)):
                self.pairs += 1
                self.rounds = max(self.rounds, self.pairs)
                self.proven = self._holds(known)
            elif self._alone and all(len(case.head.scores) >= n for case, n in self._sample(self.rounds + 1)):
                self.rounds += 1
            else:
                return
            self._steer()
            if self.rounds > self._setting.most:
                return

    @property
    def is_open(self) -> bool:
        return not self.proven and self.pairs < self._most and self.odds > UNLIKELY

    def wanted(self) -> Iterator[Want]:
        if not self.is_open:
            return iter(())
        step = self._setting.step(self.rounds, len(self.cases) == 1)
        if self._alone and step == 1:
            return (Want(case.case, count, 1) for case, count in self._sample(self.rounds + 1))
        return self.draws_for(min(self.pairs + step, self._most))

    def draws_for(self, pairs: int) -> Iterator[Want]:
        return (Want(case.case, count, count) for case, count in self._sample(pairs))

    def estimate(self, known: Collection[CaseDraws] = (), *, fresh: bool = False) -> Estimate:
        """From the pairs alone. With `fresh`, the planned pair is left out.

        A case's variance is taken over both sides together, as if they were alike. That makes this a score test, which
        errs on the safe side however few the draws are.
        """
        first, drop, spread = int(fresh or self.picked), 0.0, 0.0
        for case, count in self._sample(self.pairs):
            if count > first:
                base, head = case.base.scores[first:count], case.head.scores[first:count]
                drop += mean(base) - mean(head)
                noise = variance(base, head) if case in known else case.variance_if_alike(slice(first, count))
                spread += noise * 2 / len(base)
        return Estimate(self.proof.way * drop, sqrt(spread))

    def effects(self) -> dict[str, float]:
        """Each case's mean drop, over the pairs."""
        return {c.case: mean(c.base.scores[:n]) - mean(c.head.scores[:n]) for c, n in self._sample(self.pairs)}

    def _holds(self, known: Collection[CaseDraws]) -> bool:
        proof = self.proof
        if self.pairs < self._setting.fewest or (estimate := self.estimate(known)).z < proof.bar:
            return False
        sample = list(self._sample(self.pairs))
        together = design_effect([(case.base, n) for case, n in sample], [(case.head, n) for case, n in sample])
        estimate = estimate._replace(error=estimate.error * sqrt(together))
        # The planned run may have come from the cache, so the re-runs must show the drop by themselves too.
        past_limit = sign(min(self.estimate(fresh=True).drop, estimate.drop) - proof.limit) > 0
        return past_limit and estimate.z >= proof.bar and estimate.over(proof.limit) >= proof.margin

    def _sample(self, rounds: int) -> Iterator[tuple[CaseDraws, int]]:
        """Each case, and how many draws of it so many rounds make with the planned run."""
        return zip(self.cases, [1 + int(rate * rounds + 0.5) for rate in self._rates], strict=True)
