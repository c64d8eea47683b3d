"""Runs suites: alone, or against a base commit."""

from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from operator import attrgetter
from typing import TYPE_CHECKING

from evalbot.errors import EvalbotError, Unmeasured
from evalbot.pipeline.conclusion import Judgements, unmeasured
from evalbot.pipeline.loop import decide
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import Plans, planned
from evalbot.pipeline.reproduction import command_of, with_commands
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Result, SuiteResult, worst
from evalbot.redaction import redacted
from evalbot.store import history
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.pipeline.blame.run import Search


def run(request: Request, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the rules and the baseline."""
    with planned(request, None, suites) as plans:
        return carry_out(request, plans)


def compare(request: Request, base: str, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the commit `base`."""
    with planned(request, base, suites) as plans:
        return carry_out(request, plans)


def carry_out(request: Request, plans: Plans) -> Result:
    each = plans.each
    if request.merge:
        from evalbot.pipeline.shards.merge import with_shards

        each = with_shards(request, plans, request.merge)
    result = wait_for(_verdict_then_causes(request, plans, each))
    if request.record and not plans.base:
        from evalbot.pipeline.recording import keep

        for plan, measured in zip(each, result.suites, strict=True):
            keep(request, plan.suite, measured)
    return result


async def _verdict_then_causes(request: Request, plans: Plans, each: Sequence[Plan]) -> Result:
    """The suites take turns, for their verdicts and then for their searches, since their services might clash."""
    results: list[SuiteResult] = []
    searches: dict[int, Search] = {}

    def whole() -> Result:
        base = plans.base.commit if plans.base else None
        ran = [with_commands(result, plan.suite, request, base) for plan, result in zip(each, results, strict=True)]
        return result_of([*ran, *plans.absent], command_of(request, base))

    async with AsyncExitStack() as experiments:
        for index, plan in enumerate(each):
            experiment = await experiments.enter_async_context(AsyncExitStack())
            await experiment.enter_async_context(plan.experiment)
            judged, result = await decide(plan)
            results.append(result)
            if request.blame and (search := _search_of(judged, result, experiment)):
                searches[index] = search
            else:
                await experiment.aclose()
        results = _held_to_coverage(each, results)
        for index, search in searches.items():
            results[index] = search.announced(results[index])
        verdict = whole()
        _remember(request, plans, verdict)
        if not searches:
            return verdict
        if request.on_verdict:
            request.on_verdict(verdict)
        from evalbot.pipeline.blame.run import deadlines

        for (index, search), deadline in zip(searches.items(), deadlines(len(searches)), strict=True):
            results[index] = await search.explained(results[index], deadline)
    return whole()


def _search_of(judged: Judgements, result: SuiteResult, experiment: AsyncExitStack) -> "Search | None":
    evidence = judged.own.evidence
    if not (evidence and evidence.live_base and any(finding.is_regression for finding in result.findings)):
        return None
    from evalbot.pipeline.blame.run import Search

    return Search(judged, experiment)


def _remember(request: Request, plans: Plans, result: Result) -> None:
    try:
        if not request.filters.selects:  # a few cases say nothing of a trend
            history.remember(plans.workspace.head.root, result)
    except (OSError, Unmeasured) as error:
        request.progress.say(f"This run is not in the history: {error}")


def _held_to_coverage(plans: Sequence[Plan], results: list[SuiteResult]) -> list[SuiteResult]:
    """A hunk counts as reached if any suite reaches it, so this waits for them all."""
    if not any(plan.requires_coverage for plan in plans):
        return results
    from evalbot.pipeline.coverage import held_to_coverage

    pairs = zip(plans, results, strict=True)
    return [held_to_coverage(plan, own, results) if plan.requires_coverage else own for plan, own in pairs]


def not_measured(error: EvalbotError) -> Result:
    """A result for a failure that came before any suite could run."""
    return result_of([replace(unmeasured("evalbot", error), title="This change")])


def result_of(suites: list[SuiteResult], command: str | None = None) -> Result:
    """A finding that has no command of its own gets the result's."""
    suites = [
        replace(suite, findings=[replace(finding, command=finding.command or command) for finding in suite.findings])
        for suite in suites
    ]
    result = Result(verdict=worst(suite.verdict for suite in suites), command=command, suites=suites)
    return redacted(result, dump=attrgetter("dumped"))
