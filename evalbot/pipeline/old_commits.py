"""Reads each suite's recorded runs, and runs the old commits that the search for a drop asks for."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from evalbot.errors import EvalbotError, Unmeasured, counted, gist
from evalbot.gate.bisection import MOST_RUNS, Bisection
from evalbot.gate.changepoint import ChangePoint, Scores, Series, watched
from evalbot.gate.columns import columns
from evalbot.llm.base import OverBudget
from evalbot.pipeline.base import Base
from evalbot.pipeline.other_commit import rows_of, side_of
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import against_base, planned, working_tree
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Result, Run, Scoresheet, Usage
from evalbot.running.layout.tree import lay_out
from evalbot.store.recorded_run import RecordedRun
from evalbot.suite.model import WHOLE_TIER, Suite

MOST_MINUTES = 60
"""For all the searches of one job, so that a slow suite does not run into the job's own time limit."""
MOST_FAILURES = 5
"""Of old commits. With more, the cause is likely one that they all share."""


@dataclass(frozen=True)
class Recorded:
    """A suite that has just been measured, with its history."""

    suite: Suite
    runs: list[RecordedRun]
    series: list[Series]
    spent: Usage
    """By the run that measured it, with which a search shares the budget."""

    @property
    def sheets(self) -> list[Scoresheet]:
        return [run.scores for run in self.runs]


def recorded(request: Request, result: Result) -> Iterator[Recorded]:
    """The blocking suites that `result` measured."""
    measured = {each.name: each for each in result.suites if each.blocking and each.verdict != "error"}
    if not measured:
        return
    with planned(request, None) as plans:
        histories = [(plan.suite, plan.history) for plan in plans.each]
    for suite, history in histories:
        if history and (own := measured.get(suite.name)):
            variants = history.variants(suite)
            runs = history.counting(own.cases, own.metrics, variants)
            yield Recorded(suite, runs, watched(suite.spec.gate, own.metrics, variants, own.cases), own.spent)


def narrow(
    request: Request, of: Recorded, change: ChangePoint, search: Bisection, fetch: Callable[[str], None], began: float
) -> str | None:
    """Run each commit that `search` wants as a base. Returns what hindered it, if anything did.

    `fetch` brings a commit into the repository, and `began` is when the job's searches did, by `time.monotonic`.
    """
    if of.suite.tool:
        return "Another tool scores this suite, so an old commit cannot be measured by today's cases and scorers."
    if not of.suite.spec.confirm:
        return "The suite has `confirm: false`, which rules out re-runs."
    request, suite = replace(request, fresh=True, tier=WHOLE_TIER), of.suite.but(paths=[])
    failures, bases = list[str](), dict[str, Base]()
    charged, last_run = of.spent, Usage(min(of.spent.calls, 1))
    with working_tree(request) as head:
        while (commit := search.wanted()) and len(failures) < MOST_FAILURES:
            if time.monotonic() - began > MOST_MINUTES * 60:
                return f"The search may take {MOST_MINUTES} minutes, which were not enough."
            request.progress.say(f"Running `{commit[:7]}` again, to find the drop in `{suite.name}`.")
            gateway = None
            try:
                if commit not in bases:
                    fetch(commit)
                    bases[commit] = Base(head, commit, lay_out(head.top, commit, head.scratch / commit))
                # A new plan has new processes and a new gateway, so that no run takes an answer from another.
                plan = against_base(request, suite, bases[commit])
                if gateway := plan.gateway:
                    gateway.carry(Usage(), charged, 0, ())
                    gateway.room(last_run)  # part of a run would be paid for in vain
                search.add(commit, wait_for(_scores(plan, change)))
            except OverBudget as error:
                return gist(error)
            except EvalbotError as error:
                failures.append(f"`{commit[:7]}` could not be run. {gist(error)}")
                search.skip(commit)
            if gateway:
                charged, last_run = gateway.charged, gateway.spent
    return next(iter(failures), f"The search may take {MOST_RUNS} runs." if search.runs >= MOST_RUNS else None)


async def _scores(plan: Plan, change: ChangePoint) -> Scores:
    """The base's scores in the series that fell, by the head's yardstick."""
    base, series, spec = side_of(plan), change.series, plan.suite.spec
    cases = [case for case in plan.yardstick.cases if case.id in change.usual]
    calls = [call for call in base.calls(cases, spec.repeats) if call.variant.label == series.variant]
    rows = await rows_of(plan, calls)
    errors = [row.error for row in rows if row.error and not row.fault]
    if len(errors) > spec.max_errors.of(len(rows)):  # as the worst scores, they would pass for the drop
        raise Unmeasured(f"It had {counted(len(errors), 'error')}. {gist(errors[0])}")
    variants = [variant for variant in base.variants if variant.label == series.variant]
    for column in columns(variants, [series.metric], Run(rows=rows), None, None):
        if column.head.values:
            return column.head.values
    raise Unmeasured(f"It got no score for `{series.metric.name}`.")
