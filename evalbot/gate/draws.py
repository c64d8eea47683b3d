"""The planned and the fresh scores of one column, as a trail for each case."""

from collections.abc import Iterable, Sequence

from evalbot.gate.columns import Column, Scores, tally
from evalbot.gate.trails import Trail, sign
from evalbot.records import Row


class Draws:
    def __init__(self, column: Column) -> None:
        self.column = column
        self.steady = True
        """Every fresh draw so far repeats its planned one exactly."""
        self._centre = column.base.mean(list(column.base.values)) or 0.0
        self._trails: dict[str, Trail] = {}
        self.moved = {
            case: self.trail(case)
            for case in self.paired(column.base.values | column.head.values)
            if sign(self._of(column.base, case) - self._of(column.head, case))
        }

    def paired(self, cases: Iterable[str]) -> list[str]:
        """Those that a delta covers."""
        head, base = self.column.head, self.column.base
        return [c for c in cases if (c in head.values and base.knows(c)) or (c in base.values and head.knows(c))]

    def trail(self, case: str) -> Trail:
        if case not in self._trails:
            column = self.column
            self._trails[case] = Trail(case, (self._of(column.base, case), self._of(column.head, case)))
        return self._trails[case]

    def drawn(self, cases: Iterable[str]) -> list[Trail]:
        return [trail for case in cases if (trail := self._trails.get(case)) and trail.fresh]

    def add(self, head: Sequence[Row], base: Sequence[Row]) -> None:
        """One draw: the repeats of a case. Without a `base`, the head's is held against the planned one."""
        if self.paired([head[0].case]):
            trail = self.trail(head[0].case)
            self.steady &= trail.add(self._fresh(base) if base else trail.planned[0], self._fresh(head))

    def _fresh(self, rows: Sequence[Row]) -> float:
        """An error is the worst score on either side, or a flaky crash would look like a drop."""
        return self._of(tally(rows, set(), None, self.column.metric.name, self.column.floor), rows[0].case)

    def _of(self, scores: Scores, case: str) -> float:
        """A case's pull on a weighted mean, so that a change of its weight alone also counts as a move."""
        if case not in scores.values:
            return 0.0
        return self.column.metric.sign * scores.weights.get(case, 1.0) * (scores.values[case] - self._centre)
