"""Scores outputs that no target gave, on the path that real ones take."""

from collections.abc import Iterable
from typing import Any

from evalbot.errors import Unmeasured
from evalbot.records import Case, Row
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.suite.fixtures import Fixture, fixtures_of


class Bench:
    def __init__(self, side: Side, *, judging: bool = True, strict: bool = False) -> None:
        self.side = side
        self.judging = judging
        self.strict = strict
        """Whether an open contradiction fails the audit."""
        self.suite = side.suite
        self.scoring = Scoring(side)
        self.fixtures = fixtures_of(side.suite)
        self._scored: dict[Fixture, Row] | None = None

    async def grade(self, outputs: Iterable[tuple[Case, Any]]) -> list[Row]:
        """Raises `Unmeasured` if the judge gives no ruling, which is neither a pass nor a rejection."""
        rows = [Row(case.id, output=output) for case, output in outputs]
        await self.scoring.score(rows)
        if fault := next((row for row in rows if row.fault), None):
            raise Unmeasured.of(fault.error, f"On `{fault.case}`:")
        return rows

    async def scored(self) -> dict[Fixture, Row]:
        """Each fixture's row."""
        if self._scored is None:
            rows = await self.grade((fixture.case, fixture.output) for fixture in self.fixtures)
            self._scored = dict(zip(self.fixtures, rows, strict=True))
        return self._scored

    def rejections(self, row: Row) -> list[str]:
        return self.scoring.rejections(row) or (["an error"] if row.error else [])
