"""What a run would ask and cost. Nothing is set up, and neither a model nor the user's code is called."""

from dataclasses import dataclass, field, replace

from evalbot.files.values import digest
from evalbot.llm.gateway import Gateway
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, base_of, gateway_for, in_tier, on_base, planned, sides_of, working_tree
from evalbot.process.tasks import wait_for
from evalbot.records import Row, Usage
from evalbot.running.checkout import Checkout
from evalbot.running.progress import Silent
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.scorers import judging
from evalbot.scorers.base import Inquiry, Item
from evalbot.suite.model import Suite

_TYPICAL_OUTPUT = "word " * 200


@dataclass(frozen=True)
class Estimate:
    suite: Suite
    skipped: str | None = None
    answers: int = 0
    """Over both sides."""
    target: Usage = field(default_factory=Usage)
    judge: Usage = field(default_factory=Usage)
    reused: int = 0
    unknown_outputs: int = 0
    """Each is counted as one that the judge has not seen."""


def estimate(request: Request, base: str | None) -> list[Estimate]:
    request = replace(request, progress=Silent())
    suites = request.load()
    with working_tree(request) as head:
        against = on_base(request, suites, base_of(head, base)) if base else [Against()] * len(suites)
        return [
            Estimate(suite, other.skipped) if other.skipped else wait_for(_estimate(request, suite, head, other))
            for suite, other in zip(suites, against, strict=True)
        ]


async def _estimate(request: Request, suite: Suite, head: Checkout, against: Against) -> Estimate:
    if suite.tool:
        return Estimate(suite)
    suite, against = in_tier(request, suite, against)
    idle = replace(against, suite=against.suite and _idle(against.suite))
    asking, judge = (gateway_for(request, suite, dry=True) for _ in range(2))
    async with sides_of(request, _idle(suite), head, idle, asking) as sides:
        rows = [row for side in filter(None, (sides.head, sides.base)) for row in await _foreseen(suite, side)]
    unknown = [row for row in rows if row.fault]
    await _judge(request, suite, head, judge, [row for row in rows if row.error is None], unknown)
    return Estimate(suite, None, len(rows), asking.spent, judge.spent, asking.reused + judge.reused, len(unknown))


def _idle(suite: Suite) -> Suite:
    """The suite less all that would run the user's code, or need a key."""
    judged = [scorer for scorer in suite.spec.scorers if scorer.judged]
    return suite.but(setup=None, start=None, stop=None, requires=[], scorers=judged)


async def _foreseen(yardstick: Suite, side: Side) -> list[Row]:
    """Rows with the outputs that are recorded or cached, and with a fault where there is none yet."""
    calls = planned(yardstick, side)
    if side.suite.target.runs_code:
        return [Row(call.case.id, call.variant.label, call.repeat, error="unknown", fault=True) for call in calls]
    return await side.ask(calls)


async def _judge(
    request: Request, suite: Suite, head: Checkout, gateway: Gateway, known: list[Row], unknown: list[Row]
) -> None:
    suite = _idle(suite)
    cases = {case.id: case for case in suite.cases}
    async with sides_of(request, suite, head, Against(), gateway, answering=False) as sides:
        scoring = Scoring(sides.head)
        await scoring.score(known)
        for scorer in suite.spec.scorers:
            inquiries = []
            for number, case in enumerate(cases[row.case] for row in unknown):
                output = digest([scorer.label, number]) + _TYPICAL_OUTPUT
                item = Item(None, case, passed=suite.target.passed(case))
                material = {"task": judging.task(item), "reference": case.expected, "output": output}
                if scorer.applies(case):
                    inquiries.append(Inquiry(item, judging.prompt(scorer.instructions(), material, {}), str))
            await scoring.judge(inquiries)
