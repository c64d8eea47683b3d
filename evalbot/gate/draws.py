"""The planned and the fresh scores of one column, as a trail for each case."""

from collections.abc import Iterable

from evalbot.gate.columns import Column, Scores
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
            if sign(self._planned(column.base, case) - self._planned(column.head, case))
        }

    def paired(self, cases: Iterable[str]) -> list[str]:
        """Those that a delta covers."""
        head, base = self.column.head, self.column.base
        return [c for c in cases if (c in head.values and base.knows(c)) or (c in base.values and head.knows(c))]

    def trail(self, case: str) -> Trail:
        if case not in self._trails:
            column = self.column
            self._trails[case] = Trail(case, (self._planned(column.base, case), self._planned(column.head, case)))
        return self._trails[case]

    def drawn(self, cases: Iterable[str]) -> list[Trail]:
        return [trail for case in cases if (trail := self._trails.get(case)) and trail.fresh]

    def add(self, head: Row, base: Row | None) -> None:
        """Without a `base`, the head's draw is held against the planned one."""
        if self.paired([head.case]):
            trail = self.trail(head.case)
            self.steady &= trail.add(self._fresh(base) if base else trail.planned[0], self._fresh(head))

    def _planned(self, scores: Scores, case: str) -> float:
        return self._merit(scores.values.get(case), scores.weights.get(case, 1.0))

    def _fresh(self, row: Row) -> float:
        """An error is the worst score on either side, or a flaky crash would look like a drop."""
        name = self.column.metric.name
        value = row.scores.get(name, self.column.floor if name in row.lost else None)
        return self._merit(value, row.weights.get(name, 1.0) if row.weights else 1.0)

    def _merit(self, value: float | None, weight: float) -> float:
        """A case's pull on a weighted mean, so that a change of its weight alone also counts as a move."""
        return 0.0 if value is None else self.column.metric.sign * weight * (value - self._centre)
