"""Has code that is neither side's answer some calls. It takes the base's place in a plan of its own."""

from collections.abc import Sequence

from evalbot.calls import BASE, HEAD, Answered, Call
from evalbot.errors import Unmeasured
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import one_server
from evalbot.records import Row
from evalbot.running.answers import Answers
from evalbot.running.sides import Side


def side_of(plan: Plan) -> Side:
    """Raises `Unmeasured` if it cannot run its own code."""
    if not (plan.base and plan.base.app):
        raise plan.base_failure or Unmeasured("It does not have the suite.")
    if one_server(plan.suite, plan.base.app.suite):
        raise Unmeasured("It calls the same server as every other commit. Run the server with `start`.")
    return plan.base


async def rows_of(plan: Plan, calls: Sequence[Call], against: Answered = ()) -> list[Row]:
    """Scored by the head's yardstick, and where a score is relative, `against` these answers."""
    side = side_of(plan)
    services: dict[Side, Sequence[Call]] = {plan.head: []} if plan.suite.spec.start and plan.yardstick.grader else {}
    async with Answers(plan.sides) as answers:
        plan.yardstick.check()
        answered = await answers.get({**services, side: calls})
        if BASE in answers.failures:
            raise answers.failures[BASE]
        return (await plan.yardstick.score({HEAD: answered.get(BASE, []), BASE: against}))[HEAD]
