"""Tries a suite's fixtures: each good output must pass, and each bad one must be rejected, by what it names."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from evalbot.errors import Unmeasured, listing
from evalbot.files.values import as_text
from evalbot.records import Case, Row
from evalbot.running.yardstick import Yardstick
from evalbot.suite.fixtures import Fixture
from evalbot.suite.model import Suite

Outcome = Literal["pass", "rejected", "not rejected", "wrong gate", "skipped"]
_SHOWN_CHARS = 600


@dataclass(frozen=True, slots=True)
class Tried:
    case: str
    label: str
    good: bool
    fails: str | None
    failed: list[str]
    """The scorers, metrics and stages that rejected it."""
    result: Outcome

    @property
    def wrong(self) -> bool:
        return self.result not in ("pass", "skipped")

    @property
    def complaint(self) -> str:
        """Of one that is wrong."""
        if self.good:
            return f"The good output of `{self.case}` fails {listing(self.failed)}."
        if self.failed:
            return f"`{self.label}` of `{self.case}` fails the wrong gate: {listing(self.failed)}, not `{self.fails}`."
        return f"`{self.label}` of `{self.case}` is not rejected: it passes every scorer."


async def ruled(yardstick: Yardstick, outputs: Iterable[tuple[Case, Any]]) -> list[Row]:
    """Raises `Unmeasured` if the judge gives no ruling, which is neither a pass nor a rejection."""
    rows = await yardstick.score_outputs(outputs)
    if fault := next((row for row in rows if row.fault), None):
        raise Unmeasured.of(fault.error, f"On `{fault.case}`:")
    return rows


def rejections(yardstick: Yardstick, row: Row) -> list[str]:
    return yardstick.rejections(row) or (["an error"] if row.error else [])


def tried(yardstick: Yardstick, fixture: Fixture, row: Row) -> Tried:
    failed = rejections(yardstick, row)
    result = _outcome(yardstick.suite, fixture, failed)
    return Tried(fixture.case.id, fixture.label, fixture.good, fixture.fails, failed, result)


def explained(row: Row) -> str:
    """A fixture's output, and what the scorers said of it."""
    why = [row.error or "", *(f"{name}: {note}" for name, note in (row.notes or {}).items())]
    return "\n".join([as_text(row.output)[:_SHOWN_CHARS], *filter(None, why)])


def _outcome(suite: Suite, fixture: Fixture, failed: Sequence[str]) -> Outcome:
    if fixture.good:
        return "rejected" if failed else "pass"
    narrower = {name for scorer in suite.spec.scorers for name in scorer.stages.get(fixture.fails or "", ())}
    if {fixture.fails, *narrower} & {*failed} or (failed and not fixture.fails):
        return "pass"
    own, whole = (
        {name for scorer in each.spec.scorers if scorer.applies(fixture.case) for name in scorer.gates()}
        for each in (suite, suite.whole or suite)
    )
    if fixture.fails in whole - own or (whole - own and not fixture.fails):
        return "skipped"  # it may be the absent judge's to catch
    return "wrong gate" if failed else "not rejected"
