"""Where the gate gets its scored rows: those of the planned run, and those of re-runs."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from evalbot.gate.confirmation import Key
from evalbot.pipeline.stage import planned
from evalbot.records import Case, Finding, Metric, Row, Variant
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.targets.base import Call

FIRST_RERUN = 1000
"""The repeat number of a first re-run, which is past that of any planned one."""
_A_SERIES = 1_000_000


class Draw(NamedTuple):
    """One fresh answer."""

    key: Key
    series: int
    number: int

    @property
    def repeat(self) -> int:
        return FIRST_RERUN + (self.series - 1) * _A_SERIES + self.number


class PlannedRun(NamedTuple):
    """The planned run, under one yardstick."""

    cases: Sequence[Case]
    metrics: Sequence[Metric]
    variants: Sequence[Variant]
    head: list[Row]
    base: list[Row]
    base_answered: bool
    """The base's code ran, whether or not its outputs could be scored."""
    notes: Sequence[str] = ()
    findings: Sequence[Finding] = ()


class RowSource(Protocol):
    async def planned(self) -> PlannedRun: ...

    async def again(self, draws: Sequence[Draw], *, on_base: bool) -> tuple[list[Row], list[Row]]:
        """The head's and the base's row for each draw, in order. A base that cannot run gives none."""


class TargetRows:
    """Asks each side's target for the owner's cases, and scores them by the owner's scorers."""

    def __init__(self, owner: Side, sides: Sides) -> None:
        self._suite, self._sides, self._scoring = owner.suite, sides, Scoring(owner)
        self._owner = owner
        self._cases = {case.id: case for case in owner.suite.cases}

    async def planned(self) -> PlannedRun:
        suite, sides, scoring = self._suite, self._sides, self._scoring
        head, base = await sides.ask(planned(suite, sides.head), planned(suite, sides.base))
        answered = any(row.error is None for row in base)
        await scoring.score(head + base)
        sides.check_scorers(self._owner)
        notes = scoring.review(head)
        return PlannedRun(suite.cases, scoring.metrics, sides.head.suite.variants, head, base, answered, notes)

    async def again(self, draws: Sequence[Draw], *, on_base: bool) -> tuple[list[Row], list[Row]]:
        sides = self._sides
        head, base = await sides.ask(
            self._calls(draws, sides.head), self._calls(draws, sides.base if on_base else None)
        )
        await self._scoring.score(head + base)
        return head, base

    def _calls(self, draws: Sequence[Draw], side: Side | None) -> list[Call]:
        if side is None:
            return []
        variants = {variant.label: variant for variant in side.suite.variants}
        return [Call(self._cases[draw.key[0]], variants[draw.key[1]], draw.repeat) for draw in draws]
