"""Runs suites: alone, or against a base commit."""

from collections.abc import Sequence
from dataclasses import replace
from threading import Thread
from typing import TYPE_CHECKING

from evalbot.errors import EvalbotError, Unmeasured
from evalbot.files.stored import result_json
from evalbot.pipeline import history
from evalbot.pipeline.baseline import read_baseline
from evalbot.pipeline.measure import measure, unmeasured
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, Plan, base_of, on_base, working_tree
from evalbot.pipeline.yardstick import deleted
from evalbot.process.tasks import wait_for
from evalbot.records import Result, Run, SuiteResult, worst
from evalbot.redaction import redacted
from evalbot.suite.folders import is_archon, suite_name
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.pipeline.merge import Parts

_NO_BASELINE = (
    "There is no baseline, so only `min`, `max` and `must_pass` apply. "
    "Make one with `evalbot baseline`, or use `evalbot compare`."
)
_LEFT_OUT = "It is outside this sparse checkout."


def run(request: Request, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the rules and the baseline."""
    suites = request.load() if suites is None else suites
    baselines = [read_baseline(suite) for suite in suites]
    against = [
        Against(baseline=baseline, notes=() if baseline or is_archon(suite.folder) else (_NO_BASELINE,))
        for suite, baseline in zip(suites, baselines, strict=True)
    ]
    return run_against(request, suites, against)


def run_against(request: Request, suites: Sequence[Suite], against: Sequence[Against]) -> Result:
    with working_tree(request) as head:
        return _each(Plan(request, suites, against, head, None), request.command("run"))


def compare(request: Request, base: str, suites: Sequence[Suite] | None = None) -> Result:
    """The working tree against the commit `base`."""
    with working_tree(request) as head:
        old = base_of(head, base)
        suites, gone = request.load_since(old.root) if suites is None else (suites, [])
        against = on_base(request, suites, old)
        lost = [deleted(request, folder, head, old.checkout(old.root)) for folder in filter(old.is_deleted, gone)]
        if not suites and not lost:
            request.load()  # says which suite is not there
        for folder in [] if request.suites else old.left_out:
            lost.append(SuiteResult(suite_name(head.root, folder), "pass", skipped=_LEFT_OUT, head=Run(head.commit)))
        return _each(Plan(request, suites, against, head, base), request.command("compare", "--base", base[:12]), lost)


def not_measured(error: EvalbotError) -> Result:
    """A result for a failure that came before any suite could run."""
    return result_of([replace(unmeasured("evalbot", error), title="This change")])


def result_of(suites: list[SuiteResult], command: str | None = None) -> Result:
    result = Result(verdict=worst(suite.verdict for suite in suites), command=command, suites=suites)
    return redacted(result, result_json)


def _each(plan: Plan, command: str, lost: Sequence[SuiteResult] = ()) -> Result:
    request, suites, head = plan.request, plan.suites, plan.head
    stored: Sequence[Parts | None] = [None] * len(suites)
    if request.merge:
        from evalbot.pipeline.merge import read_shards

        stored = read_shards(plan, request.merge)

    async def in_turn() -> list[SuiteResult]:  # two suites' services might clash
        each = zip(suites, plan.against, stored, strict=True)
        return [await measure(request, suite, head, other, parts) for suite, other, parts in each]

    if request.meanwhile:
        Thread(target=request.meanwhile).start()
    result = result_of([*wait_for(in_turn()), *lost], command)
    try:
        if not request.only.selects:  # a few cases say nothing of a trend
            history.remember(head.root, result)
    except (OSError, Unmeasured) as error:
        request.progress.say(f"This run is not in the history: {error}")
    return result
