"""What a run would ask and cost. Nothing is set up, and neither a model nor the user's code is called."""

from dataclasses import dataclass, field, replace

from evalbot.calls import Call
from evalbot.files.values import digest
from evalbot.gate.sequential import MOST_ROUNDS
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import plan_of, planned
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Usage
from evalbot.running.answers import Answers
from evalbot.running.checkout import Checkout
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
            else wait_for(_estimate(request, plan, plans.head))
            for plan in plans.each
        ]


async def _estimate(request: Request, plan: Plan, head: Checkout) -> Estimate:
    """The answers that are recorded or cached are taken, and the rest are counted."""
    base = plan.base.app if plan.base else None
    asking = plan_of(request, _idle(plan.suite), head, (_idle(base.suite), base.checkout) if base else None)
    scoring = plan_of(request, _idle(plan.suite), head)  # of its own, so that the judge's calls are counted apart
    wanted = asking.calls(asking.yardstick)
    free = {side: calls for side, calls in wanted.items() if side.app and not side.app.suite.target.runs_code}
    async with Answers(asking.sides) as answers, Answers(scoring.sides):
        known = await answers.get(free)
        unknown = [call for side, calls in wanted.items() if side not in free for call in calls]
        await _rehearse(asking, unknown)
        unknown += [call for some in known.values() for call, answer in some if answer.fault]
        grades = await scoring.yardstick.grade(known)
        unseen = await _judge_unseen(scoring.yardstick, unknown, bool(base))
    assert asking.gateway and scoring.gateway
    spent, reused = (asking.gateway.spent, scoring.gateway.spent), asking.gateway.reused + scoring.gateway.reused
    count, last = sum(map(len, wanted.values())), asking.gateway.recall(plan.suite.name)
    own = last.times(count / 1000) if last and plan.suite.spec.proxy else None
    # A re-run is never cached, so it costs what the planned run would with an empty cache.
    cached = [a.usage for some in known.values() for _, a in some if a.usage and not a.fault]
    cached += [grade.judging for some in grades.values() for grade in some if grade.judging]
    whole = sum([*cached, spent[0], *([own] if own else [])], unseen)
    compared = plan.suite.spec.confirm and (plan.base or plan.baseline)
    return Estimate(
        plan.suite,
        None,
        count,
        *spent,
        reused,
        len(unknown),
        own,
        whole.times(min(MOST_ROUNDS, plan.max_reruns) if compared else 0),
    )


async def _rehearse(plan: Plan, calls: list[Call]) -> None:
    """A simulated user is evalbot's own call, though the target's replies are not known."""
    if (app := plan.head.app) and app.suite.simulated_user:
        from evalbot.conversation.talk import rehearse

        for call in calls:
            if rules := app.rules(call):
                await rehearse(call, rules, app.gateway)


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
