"""The sequential test of one hypothesis: that some cases score worse on the head. `docs/confirmation.md` states it.

Two numbers are taken after each round of re-runs. The z of the paired draws decides significance. The log odds of all
that is known, history included, only decide whether to stop for futility. So a wrong history cannot prove a drop.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from math import copysign, fsum, inf, sqrt
from statistics import NormalDist
from typing import ClassVar, NamedTuple, Self

from evalbot.gate.draws import CaseDraws, design_effect, mean, sign, variance
from evalbot.gate.reference import Reference

MOST_ROUNDS = 25
"""The most rounds of re-runs for one test. That many measure a drop five times as finely as the planned run does."""
REPEATED_LOOKS_FACTOR = 3
"""Testing after every round raises the false positive rate by about this factor. The factor is far below the number of
rounds, since the looks share their data (Pocock, 1977) and a weak test stops for futility."""
FUTILITY_LOG_ODDS = -2.5
"""A test stops without a proof once the odds of a real drop are down to 1 to 12."""
LARGE_Z = 2.6
"""The z of a planned run that chance gives once in 200. Such a drop is no proof, but gets more re-runs."""


def critical_z(alpha: float) -> float:
    """The one-sided z that a test reaches with the chance `alpha` under the null hypothesis, in any of its rounds."""
    return -NormalDist().inv_cdf(alpha / REPEATED_LOOKS_FACTOR)


class DropEstimate(NamedTuple):
    """A drop that is summed over cases, and its standard error."""

    drop: float
    stderr: float

    @classmethod
    def of(cls, drops: Iterable[float]) -> Self:
        """From one paired difference a case, with the standard error that holds under the null hypothesis."""
        drops = list(drops)
        return cls(fsum(drops), sqrt(fsum(drop * drop for drop in drops)))

    @property
    def z(self) -> float:
        return self.z_above(0.0)

    def z_above(self, level: float) -> float:
        """By how many standard errors the drop exceeds `level`."""
        gap = self.drop - level
        if not sign(gap):
            return 0.0
        return gap / self.stderr if self.stderr else copysign(inf, gap)

    def log_odds(self, distance: float, midpoint: float) -> float:
        """Wald's log likelihood ratio of the larger to the smaller of two true drops that are `distance` apart."""
        scale = distance / self.stderr if distance and self.stderr else 1.0
        return self.z_above(midpoint) * scale


class SampleSize(NamedTuple):
    """How many draws of a case each side should have in all, the planned one included."""

    case: str
    head: int
    base: int


@dataclass(frozen=True, slots=True)
class Design:
    """The sampling design that all the tests of one comparison share."""

    reference: Reference
    columns: int
    """How many pairs of a metric and a variant are tested. Each alpha is split among them (Bonferroni)."""
    min_starts: int
    """In how many separate starts of the app's processes a drop must recur."""
    max_rounds: int
    """How many rounds of re-runs can be had in all."""
    batched: bool = False
    """A round takes several draws of a case, since new processes are slow to start."""

    @property
    def paired(self) -> bool:
        """Whether both sides can be drawn again. If not, fresh draws of the head are held against one old draw."""
        return self.reference.can_rerun

    @property
    def min_rounds(self) -> int:
        """The re-runs that a proof needs."""
        return max(2, self.min_starts)

    @property
    def max_rounds_per_test(self) -> int:
        return min(self.max_rounds, MOST_ROUNDS)

    def step(self, drawn: int, single_case: bool = True) -> int:
        """How many more draws of a case to take in the next round, after `drawn` re-runs."""
        if self.batched:
            return 3 * drawn + 6 if single_case else drawn + 2
        if not self.paired and drawn >= self.min_starts:
            return max(1, drawn)  # enough processes have been seen, so the sample may double
        return 1


@dataclass(frozen=True, slots=True)
class Criterion:
    """What a drop must reach to be proven."""

    critical_z: float
    """The z that the drop must reach, under the null hypothesis of no difference."""
    tolerance: float = 0.0
    """The drop, summed over the cases, must be larger than this."""
    margin_z: float = -inf
    """By how many standard errors the drop must exceed the tolerance."""
    direction: int = 1
    """-1 where the hypothesis is that the cases got better."""


class SequentialTest(ABC):
    """Call `advance` after each round, and draw what is `wanted`, until it is `proven` or no longer `is_open`.

    Each round draws a fixed sample of the cases, so no case is drawn more for what its earlier draws showed.
    """

    selected_by_planned_run: ClassVar[bool] = False
    """The cases were chosen by their planned scores, so those scores are left out to avoid selection bias."""

    def __init__(self, cases: Sequence[CaseDraws], criterion: Criterion, design: Design) -> None:
        self.cases = cases
        self.criterion = criterion
        self.head_rounds = 0
        """The rounds of re-runs that the head has had."""
        self.paired_rounds = 0
        """The rounds that the base has had too. Only these count toward significance."""
        self.proven = False
        self.log_odds = inf
        """The log odds of a real drop against none."""
        self._design = design
        self._max_rounds = design.max_rounds_per_test
        self._sampling_rates = [1.0] * len(cases)
        """For each case, the share of the rounds that it is drawn in."""
        self._head_only = False
        """The next round needs no draw of the base."""

    @abstractmethod
    def _update(self) -> None:
        """Set `log_odds` and `_head_only` from the rounds so far."""

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        """Take in the rounds that have been drawn. `known` cases are proven to differ between the sides."""
        while not self.proven:
            if self._has_next_paired_round():
                self.paired_rounds += 1
                self.head_rounds = max(self.head_rounds, self.paired_rounds)
                self.proven = self._is_significant(known)
            elif self._head_only and self._has_next_head_round():
                self.head_rounds += 1
            else:
                return
            self._update()
            if self.head_rounds > self._design.max_rounds:
                return

    @property
    def is_open(self) -> bool:
        return not self.proven and self.paired_rounds < self._max_rounds and self.log_odds > FUTILITY_LOG_ODDS

    def wanted(self) -> list[SampleSize]:
        """The sample sizes after the next round. Empty once the test has ended."""
        if not self.is_open:
            return []
        step = self._design.step(self.head_rounds, single_case=len(self.cases) == 1)
        if self._head_only and step == 1:
            return [SampleSize(case.case, head=count, base=1) for case, count in self._sample(self.head_rounds + 1)]
        return self.sizes_after(min(self.paired_rounds + step, self._max_rounds))

    def sizes_after(self, paired_rounds: int) -> list[SampleSize]:
        return [SampleSize(case.case, head=count, base=count) for case, count in self._sample(paired_rounds)]

    def estimate(self, known: Collection[CaseDraws] = (), *, fresh: bool = False) -> DropEstimate:
        """The drop in the paired draws. With `fresh`, the planned pair is left out.

        A case's variance is pooled over both sides, as the null hypothesis has it. That makes this a score test, which
        errs on the safe side however few the draws are. A `known` case's variance is taken within each side.
        """
        first = 1 if fresh or self.selected_by_planned_run else 0
        drop = total_variance = 0.0
        for case, count in self._sample(self.paired_rounds):
            if count <= first:
                continue
            base, head = case.base.scores[first:count], case.head.scores[first:count]
            drop += mean(base) - mean(head)
            noise = variance(base, head) if case in known else case.null_variance(slice(first, count))
            total_variance += noise * 2 / len(base)
        return DropEstimate(self.criterion.direction * drop, sqrt(total_variance))

    def drops_by_case(self) -> dict[str, float]:
        """Each case's mean drop in the paired draws."""
        return {
            case.case: mean(case.base.scores[:count]) - mean(case.head.scores[:count])
            for case, count in self._sample(self.paired_rounds)
        }

    def _is_significant(self, known: Collection[CaseDraws]) -> bool:
        criterion = self.criterion
        if self.paired_rounds < self._design.min_rounds:
            return False
        estimate = self.estimate(known)
        if estimate.z < criterion.critical_z:  # the design effect could only lower it
            return False
        estimate = DropEstimate(estimate.drop, estimate.stderr * sqrt(self._design_effect()))
        # The planned run may have come from the cache, so the re-runs must show the drop by themselves too.
        smaller_drop = min(self.estimate(fresh=True).drop, estimate.drop)
        return (
            sign(smaller_drop - criterion.tolerance) > 0
            and estimate.z >= criterion.critical_z
            and estimate.z_above(criterion.tolerance) >= criterion.margin_z
        )

    def _design_effect(self) -> float:
        sample = list(self._sample(self.paired_rounds))
        base = [(case.base, count) for case, count in sample]
        head = [(case.head, count) for case, count in sample]
        return design_effect(base, head)

    def _has_next_paired_round(self) -> bool:
        sample = self._sample(self.paired_rounds + 1)
        return all(min(len(case.base.scores), len(case.head.scores)) >= count for case, count in sample)

    def _has_next_head_round(self) -> bool:
        return all(len(case.head.scores) >= count for case, count in self._sample(self.head_rounds + 1))

    def _sample(self, rounds: int) -> Iterator[tuple[CaseDraws, int]]:
        """Each case, and its number of draws after this many rounds, the planned one included."""
        counts = [1 + int(rate * rounds + 0.5) for rate in self._sampling_rates]
        return zip(self.cases, counts, strict=True)
