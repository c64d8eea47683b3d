"""Draws a noisy cell again until it is clear on which side of its `min` or `max` it lies."""

from collections.abc import Iterable, Mapping, Sequence
from math import ceil, sqrt
from typing import NamedTuple

from evalbot.gate.checks import Bound, Check
from evalbot.gate.draws import CaseDraws, Draws, design_effect, mean, sign, variance
from evalbot.gate.sequential import Estimate, Want

CLEAR = 2.6
"""In standard errors. A cell that is 0.6 errors of one run from its bound is then misjudged under once in 100."""
_FLUKES = 8
"""A score that is as often good as bad is bad so many times in a row once in 256."""


class Level(NamedTuple):
    """A cell's value on the head."""

    value: float
    runs: int = 1


def out_of_bounds(checks: Iterable[Check], levels: Mapping[Check, Level]) -> dict[Check, Level]:
    """The checks whose bound is broken: by the level that re-runs found, or else by the planned run."""
    known = ((c, levels.get(c) or Level(c.scope.measure.head)) for c in checks if c.scope.measure.head is not None)
    return {check: level for check, level in known if check.rule.broken_bound(level.value)}


class BoundTest:
    """Only the head is drawn. If the cell is still unclear after the most runs, the mean of them all decides."""

    def __init__(self, check: Check, bound: Bound, draws: Draws, starts: int, most: int, spread: float) -> None:
        """`draws` are measured from the bound. `spread` is the variance between cases, which noise cannot exceed."""
        self.check, self.draws, self._limit, self._most, self._spread = check, draws, bound[1], most, spread
        column = check.scope.column
        self._way = column.metric.sign * (1 if bound[0] == "min" else -1)
        self._cases = [draws[case] for case in check.scope.cases if case in column.head.values]
        self._weight = column.head.weight([case.case for case in self._cases])
        short = sum(self._way * case.head.scores[0] < 0 for case in self._cases)
        self._fewest = min(most, max(2, starts, ceil(_FLUKES / max(short, 1)) - 1))
        self.broken, self.level = False, Level(check.scope.measure.head or 0.0)
        self.wanted: list[Want] = []
        self._clear = False
        self._judge()

    def assess(self) -> None:
        while not self._clear and all(len(case.head.scores) > self.level.runs for case in self._cases):
            self.level = self.level._replace(runs=self.level.runs + 1)
            self._judge()

    def _judge(self) -> None:
        runs, cases = self.level.runs, self._cases
        total = sum(mean(case.head.scores[:runs]) for case in cases)
        spread = sum(self._noise(case) for case in cases) * design_effect((case.head, runs) for case in cases)
        short = Estimate(-self._way * total, sqrt(spread / runs))
        if runs > 1:
            self.level = Level(self._limit + self.check.scope.column.metric.sign * total / self._weight, runs)
        self.broken = self.check.rule.broken_bound(self.level.value) is not None and sign(short.drop) > 0
        if self.broken:
            self._clear = runs > self._fewest and short.z >= CLEAR
        else:
            self._clear = not spread or short.z <= -CLEAR or all(c.case in self.draws.untouched for c in cases)
        self._clear |= runs > self._most
        self.wanted = [] if self._clear else [Want(case.case, runs + 1, 1) for case in cases]

    def _noise(self, case: CaseDraws) -> float:
        scores: Sequence[float] = case.head.scores[: self.level.runs]
        if len(scores) > 1 or case.past:
            return max(variance(scores), variance(scores, case.past))
        return case.drop**2 / 2 if case.case in self.draws.column.base.values else self._spread
