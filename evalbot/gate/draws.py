"""The planned and the fresh scores of one column, as a trail for each case."""

from collections.abc import Iterable, Sequence
from math import fsum

from evalbot.gate.columns import Column, Scores, tally
from evalbot.gate.trails import CaseDraws, sign
from evalbot.records import Row


class Draws:
    def __init__(self, column: Column) -> None:
        self.column = column
        self.steady = True
        """Every fresh draw so far repeats its planned one exactly."""
        self.base_steady = True
        """Those of the base do. With a baseline for a base, those of the head repeat the baseline."""
        self._centre = column.base.mean(list(column.base.values)) or 0.0
        self._trails: dict[str, CaseDraws] = {}
        old, new = column.base, column.head
        unequal = (
            case
            for case in old.values | new.values
            if old.values.get(case) != new.values.get(case) or case in old.weights or case in new.weights
        )
        paired = self.paired(unequal)
        self.moved = {case: self.trail(case) for case in paired if sign(self._of(old, case) - self._of(new, case))}

    def paired(self, cases: Iterable[str]) -> list[str]:
        """Those that a delta covers."""
        head, base = self.column.head, self.column.base
        return [c for c in cases if (c in head.values and base.knows(c)) or (c in base.values and head.knows(c))]

    def trail(self, case: str) -> CaseDraws:
        if case not in self._trails:
            column = self.column
            self._trails[case] = CaseDraws(case, (self._of(column.base, case), self._of(column.head, case)))
        return self._trails[case]

    def drawn(self, cases: Iterable[str]) -> list[CaseDraws]:
        return [trail for case in cases if (trail := self._trails.get(case)) and trail.fresh]

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> None:
        """One draw: the repeats of a case. Without a `base`, the head's is held against the planned one."""
        if self.paired([head[0].case]):
            trail = self.trail(head[0].case)
            old, new = self._fresh(base) if base else trail.planned[0], self._fresh(head)
            self.base_steady &= not sign((old if base else new) - trail.planned[0])
            self.steady &= trail.add(old, new)

    def drop_of(self, head: Sequence[Row], cases: Iterable[str]) -> float:
        """By how much some cases of another run of the head are worse, in all, than on the base's planned run."""
        column = self.column
        own = [row for row in head if row.variant == column.variant.label]
        scores = tally(own, set(), None, column.metric.name, column.floor)
        lost = {case: column.floor or 0.0 for case in self.paired(cases) if case not in scores.values}
        scores.values |= {row.case: lost[row.case] for row in own if row.error and row.case in lost}
        return fsum(self._of(column.base, case) - self._of(scores, case) for case in self.paired(cases))

    def _fresh(self, rows: Sequence[Row]) -> float:
        """An error is the worst score on either side, or a flaky crash would look like a drop."""
        return self._of(tally(rows, set(), None, self.column.metric.name, self.column.floor), rows[0].case)

    def _of(self, scores: Scores, case: str) -> float:
        """A case's pull on a weighted mean, so that a change of its weight alone also counts as a move."""
        if case not in scores.values:
            return 0.0
        return self.column.metric.sign * scores.weights.get(case, 1.0) * (scores.values[case] - self._centre)
