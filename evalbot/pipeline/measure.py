"""One suite, from its sides to its result."""

from dataclasses import replace
from typing import TYPE_CHECKING

from evalbot.errors import EvalbotError, MissingSecret, Unmeasured, listing
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.verdict import amended
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, in_tier, sides_of
from evalbot.pipeline.yardstick import gate_by_both, with_changes
from evalbot.records import Finding, Run, SuiteResult
from evalbot.running.checkout import Checkout
from evalbot.running.sides import Sides
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.pipeline.merge import Parts


def unmeasured(name: str, error: EvalbotError, head: Run | None = None) -> SuiteResult:
    return SuiteResult(name, "error", findings=[Finding.unmeasured(error)], head=head or Run())


async def measure(
    request: Request, suite: Suite, head: Checkout, against: Against, parts: "Parts | None" = None
) -> SuiteResult:
    """With `parts`, the planned run is the one that the shards made."""
    suite, against = in_tier(request, suite, against)
    gateway, warnings = gateway_for(request, suite), []
    try:
        if against.skipped:
            result = SuiteResult(suite.name, "pass", skipped=against.skipped, head=Run(head.commit))
        elif not suite.cases and not suite.tool:
            raise Unmeasured(no_cases(suite))
        else:
            async with sides_of(request, suite, head, against, gateway) as sides:
                result = await _measure(request, sides, against, parts)
            warnings = sides.warnings
    except Unmeasured as error:
        result = unmeasured(suite.name, error, Run(head.commit, dirty=head.dirty))
        if isinstance(error, MissingSecret) and request.secretless:
            lacking = replace(result.findings[0], breaches=[BreachKeys((suite.name,)).breach("no secret")])
            result = amended(replace(result, findings=[]), with_accepted([lacking], request.waivers))
    both = [each.spec for each in (suite, against.suite) if each]
    return replace(
        with_changes(result, suite, against, request.waivers),
        title=suite.spec.title,
        blocking=any(spec.blocking for spec in both),
        self_accept=all(spec.self_accept for spec in both),
        notes=[*suite.notes, *result.notes, *warnings, *gateway.warnings],
        spent=gateway.spent,
        reused=gateway.reused,
        judge=suite.judge_in_words,
    )


def no_cases(suite: Suite) -> str:
    if suite.whole:
        return "This part of the suite has no case that can be scored, so nothing was measured. Widen it."
    return f"There are no cases in {listing(suite.case_files)}, so nothing was measured. Add some."


async def _measure(request: Request, sides: Sides, against: Against, parts: "Parts | None") -> SuiteResult:
    head, base, notes = sides.head, sides.base, list(against.notes)
    if base and (head.checkout.commit, head.checkout.dirty) == (base.checkout.commit, False):
        notes.append("Head and base are the same commit. To judge the last commit, give `--base HEAD~1`.")
    started = head.suite.spec.start or (base and base.suite.spec.start)
    if base and not started and head.suite.target.shares_server(base.suite.target):
        notes.append("Both sides called one server, so no delta can show a change in its code. Run it with `start`.")
    if against.blessing:
        sides.share()
    if parts:
        parts.resume(sides)
    result = await gate_by_both(sides, against, request.waivers, parts.rows if parts else None)
    if against.edited and not head.suite.tool and result.verdict != "error":
        from evalbot.pipeline.weakening import review_fixtures

        found, said = await review_fixtures(sides)
        result = replace(result, findings=[*result.findings, *found], notes=[*result.notes, *said])
    return amended(result, notes=notes)
