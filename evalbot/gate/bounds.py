"""Draws a noisy cell again until it is clear on which side of its `min` or `max` it lies."""

from collections.abc import Iterable, Mapping
from math import ceil, sqrt
from typing import NamedTuple

from evalbot.gate.checks import Bound, Check
from evalbot.gate.draws import Draws, design_effect, mean, sign, variance
from evalbot.gate.sequential import Estimate, Setting, Want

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

    def __init__(self, check: Check, bound: Bound, draws: Draws, setting: Setting, spread: float) -> None:
        """`draws` are measured from the bound. `spread` is the variance between cases, which noise cannot exceed."""
        self.check, self.draws, self._limit, self._most, self._spread = check, draws, bound[1], setting.longest, spread
        column = check.scope.column
        self._way = column.metric.sign * (1 if bound[0] == "min" else -1)
        self._all = [draws[case] for case in check.scope.cases if case in column.head.values]
        self._weight = column.head.weight([case.case for case in self._all])
        short = sum(self._way * case.head.scores[0] < 0 for case in self._all)
        self._fewest = min(self._most, max(setting.fewest, ceil(_FLUKES / max(short, 1)) - 1))
        self.broken, self.level = False, Level(check.scope.measure.head or 0.0)
        self.wanted: list[Want] = []
        self._clear = False
        self.unclear = False
        """It is within noise that has been seen, so the runs so far do not tell."""
        self._cases = [case for case in self._all if case.case not in draws.untouched]
        """Those that are drawn. What the change does not touch costs nothing, as long as the bound is met."""
        self._judge()

    def assess(self) -> None:
        while not self._clear and all(len(case.head.scores) > self.level.runs for case in self._cases):
            self.level = self.level._replace(runs=self.level.runs + 1)
            self._judge()

    def _judge(self) -> None:
        runs, cases = self.level.runs, self._cases
        total = sum(case.head.scores[0] for case in self._all)
        total += sum(mean(case.head.scores[:runs]) - case.head.scores[0] for case in cases)
        spread = self._variance() * design_effect((case.head, runs) for case in cases)
        short = Estimate(-self._way * total, sqrt(spread / runs))
        if runs > 1:
            self.level = Level(self._limit + self.check.scope.column.metric.sign * total / self._weight, runs)
        self.broken = self.check.rule.broken_bound(self.level.value) is not None and sign(short.drop) > 0
        if self.broken and len(cases) < len(self._all):
            self._cases, self.level = self._all, Level(self.check.scope.measure.head or 0.0)
            return self._judge()
        clear = runs > self._fewest and short.z >= CLEAR if self.broken else not spread or short.z <= -CLEAR
        self._clear = clear or runs > self._most
        seen = runs > 1 or any(case.past or case.case in self.draws.column.base.values for case in cases)
        self.unclear = not self._clear and seen and abs(short.z) < CLEAR
        self.wanted = [] if self._clear else [Want(case.case, runs + 1, 1) for case in cases]
        return None

    def _variance(self) -> float:
        """Of one run's sum: the largest that anything suggests, since a few draws often miss a rare slip."""
        runs, cases, based = self.level.runs, self._cases, self.draws.column.base.values
        guesses = [[variance(case.head.scores[:runs]) for case in cases], [variance(case.past) for case in cases]]
        if runs == 1:
            guesses.append([case.drop**2 / 2 for case in cases if case.case in based])
            unknown = sum(case.case not in based and not case.past for case in cases)
            guesses.append([self._spread] * unknown)
            if 2 * unknown > len(cases):  # even if all are at the top, one may slip
                guesses.append([(self.check.scope.column.metric.span or 0.0) ** 2 / 2])
        return max(sum(each) + max(each, default=0.0) for each in guesses)
