"""The sequential tests against a stored baseline: of one case, and of a cell's mean.

The baseline is one old draw, which may have been a lucky one. Only the head can be run again, so the bar is higher.
"""

from collections.abc import Collection, Sequence
from math import inf, sqrt

from evalbot.gate.draws import CaseDraws, design_effect, mean, sign, variance
from evalbot.gate.sequential import Criterion, Design, DropEstimate, SampleSize, SequentialTest

LARGE_DESIGN_EFFECT = 2
"""Above this, whole runs vary together. The baseline's run may have too, so its cases are one piece of evidence."""


class _HeadOnlyTest(SequentialTest):
    """A test that re-runs only the head. `log_odds` is just a flag: +inf to go on, -inf to stop.

    A subclass's `_update` also sets `proven`.
    """

    def advance(self, known: Collection[CaseDraws] = ()) -> None:
        if self.is_open:
            self.head_rounds = min(len(case.head.scores) for case in self.cases) - 1
            self._update()

    def wanted(self) -> list[SampleSize]:
        if not self.is_open:
            return []
        rounds = min(self._max_rounds, self.head_rounds + self._design.step(self.head_rounds))
        return [SampleSize(case.case, head=1 + rounds, base=1) for case in self.cases]


class BaselineCaseTest(_HeadOnlyTest):
    """One case moved if all its draws are on one side of the baseline, and further from it than from each other."""

    def __init__(self, case: CaseDraws, design: Design) -> None:
        super().__init__([case], Criterion(inf, direction=sign(case.drop)), design)
        self._max_rounds = design.max_rounds

    def _update(self) -> None:
        case = self.cases[0]
        distances = [self.criterion.direction * drop for drop in (case.drop, *case.fresh_drops)]
        stays_clear = sign(2 * min(distances) - max(distances)) >= 0
        self.log_odds = inf if stays_clear else -inf
        self.proven = stays_clear and self.head_rounds >= self._max_rounds


class BaselineCellTest(_HeadOnlyTest):
    """A cell's mean moved if the planned run alone is significant, and the move comes back in a few re-runs."""

    def __init__(self, cases: Sequence[CaseDraws], criterion: Criterion, design: Design) -> None:
        super().__init__(cases, criterion, design)
        self._max_rounds = design.min_rounds
        self.log_odds = inf if self.estimate().z >= criterion.critical_z else -inf

    def _update(self) -> None:
        if self.head_rounds < self._max_rounds:
            return
        criterion = self.criterion
        effect = design_effect((case.head, self.head_rounds + 1) for case in self.cases)
        total_variance = sum(variance(case.head.scores) for case in self.cases) * effect
        drop = criterion.direction * sum(mean(case.fresh_drops) for case in self.cases)
        fresh = DropEstimate(drop, sqrt(total_variance))
        needed_z = criterion.critical_z if effect > LARGE_DESIGN_EFFECT else 0.0
        self.proven = fresh.z_above(criterion.tolerance) > max(criterion.margin_z, needed_z)
        self.log_odds = -inf
