"""What a run would ask and cost. Nothing is set up, and neither a model nor the user's code is called."""

from dataclasses import dataclass, field, replace

from evalbot.calls import Answer, BothSides, Call, Grade
from evalbot.files.values import digest
from evalbot.gate.sequential import MOST_ROUNDS
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import BaseSuite, plan_of, planned
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Usage
from evalbot.running.answers import Wanted
from evalbot.running.progress import Silent
from evalbot.running.yardstick import Yardstick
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
    own: Usage | None = None
    """Behind the proxy, what the app's own calls would take if none were cached, going by its last run."""
    reruns: Usage = field(default_factory=Usage)
    """What the longest test of one drop would add, if it re-ran every case."""


def estimate(request: Request, base: str | None) -> list[Estimate]:
    request = replace(request, progress=Silent(), dry=True)
    with planned(request, base) as plans:
        return [
            Estimate(plan.suite, plan.skipped)
            if plan.skipped or plan.suite.tool
            else wait_for(_estimate(request, plan))
            for plan in plans.each
        ]


async def _estimate(request: Request, plan: Plan) -> Estimate:
    """The answers that are recorded or cached are taken, and the rest are counted."""
    workspace, reference = plan.experiment.workspace, plan.own.reference
    base = BaseSuite(_idle(reference.suite), plan.base) if reference and plan.base else None
    asking = plan_of(request, workspace, _idle(plan.suite), base)
    scoring = plan_of(request, workspace, _idle(plan.suite))  # of its own, so that the judge's calls are counted apart
    wanted = asking.own.calls()
    async with asking.experiment, scoring.experiment:
        known, unknown = await _known_answers(asking, wanted)
        grades = await scoring.own.yardstick.grade(*known)
        unseen = await _judge_unseen(scoring.own.yardstick, unknown, bool(base))
    target, judge = asking.experiment.gateway, scoring.experiment.gateway
    count = sum(map(len, wanted.values()))
    per_thousand = target.recall(plan.suite.name) if plan.suite.spec.proxy else None
    own = per_thousand.times(count / 1000) if per_thousand else None
    # A re-run is never cached, so it costs what the planned run would with an empty cache.
    uncached = sum(_cached_usage(known, grades), unseen) + target.spent + (own or Usage())
    compared = plan.suite.spec.confirm and (reference or plan.baseline)
    rounds = min(MOST_ROUNDS, plan.own.max_reruns) if compared else 0
    reused = target.reused + judge.reused
    return Estimate(
        plan.suite, None, count, target.spent, judge.spent, reused, len(unknown), own, uncached.times(rounds)
    )


async def _known_answers(plan: Plan, wanted: Wanted) -> tuple[BothSides[tuple[Call, Answer]], list[Call]]:
    """The answers of the targets that run no code, and the calls whose outputs only a real run would tell."""
    free = {side: [] if side.suite.target.runs_code else calls for side, calls in wanted.items()}
    known = await plan.answers(plan.own, free)
    unknown = [call for side, calls in wanted.items() if not free[side] for call in calls]
    if plan.suite.simulated_user:  # its calls are evalbot's own, though the target's replies are not known
        await plan.experiment.rehearse(unknown)
    return known, unknown + [call for answers in known for call, answer in answers if answer.fault]


def _cached_usage(known: BothSides[tuple[Call, Answer]], grades: BothSides[Grade]) -> list[Usage]:
    answering = [answer.usage for answers in known for _, answer in answers if answer.usage and not answer.fault]
    return answering + [grade.judging for some in grades for grade in some if grade.judging]


def _idle(suite: Suite) -> Suite:
    """The suite less all that would run the user's code, or need a key."""
    judged = [scorer for scorer in suite.spec.scorers if scorer.judged or scorer.embedder()]
    return suite.but(setup=None, start=None, stop=None, requires=[], scorers=judged)


async def _judge_unseen(yardstick: Yardstick, calls: list[Call], compared: bool) -> Usage:
    """Put an output of a typical length to the judge, for each call. A relative scorer asks twice for two calls."""
    assert yardstick.grader
    used = Usage()
    for scorer in (scorer for scorer in yardstick.suite.spec.scorers if compared or not scorer.relative):
        inquiries, embedded = [], []
        for number, case in enumerate(call.case for call in calls):
            output = digest([scorer.label, number]) + _TYPICAL_OUTPUT * (1 + scorer.relative)
            item = Item(None, case, passed=yardstick.suite.target.passed(case))
            material = {"task": judging.task(item), "reference": case.expected, "output": output}
            if scorer.applies(case) and scorer.judged:
                inquiries.append(Inquiry(item, judging.prompt(scorer.instructions(), material, {}), str))
            elif scorer.applies(case) and scorer.embedder():
                embedded.append(Item(output, case))
        await yardstick.grader.tools.judge(inquiries)
        if embedded:
            await scorer.score_all(embedded, yardstick.grader.tools)
        used = sum((item.judging or Usage() for item in (*(each.item for each in inquiries), *embedded)), used)
    return used
