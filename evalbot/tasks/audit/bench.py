"""What each of the audit's checks works with."""

from collections.abc import Iterable
from typing import Any

from evalbot.records import Case, Row
from evalbot.running.app import App
from evalbot.running.fixtures import rejections, ruled
from evalbot.running.scorer_tools import ScorerTools
from evalbot.running.yardstick import Yardstick
from evalbot.suite.fixtures import Fixture, fixtures_of


class Bench:
    def __init__(self, app: App, *, judging: bool, strict: bool) -> None:
        self.app = app
        self.judging = judging
        self.strict = strict
        """Whether an open contradiction fails the audit."""
        self.suite = app.suite
        self.yardstick = Yardstick.of(app.suite, app)
        self.tools = ScorerTools(app.suite, app)
        self.fixtures = fixtures_of(app.suite)
        self._scored: dict[Fixture, Row] | None = None

    async def grade(self, outputs: Iterable[tuple[Case, Any]]) -> list[Row]:
        return await ruled(self.yardstick, outputs)

    async def scored(self) -> dict[Fixture, Row]:
        """Each fixture's row."""
        if self._scored is None:
            rows = await self.grade((fixture.case, fixture.output) for fixture in self.fixtures)
            self._scored = dict(zip(self.fixtures, rows, strict=True))
        return self._scored

    def rejections(self, row: Row) -> list[str]:
        return rejections(self.yardstick, row)
