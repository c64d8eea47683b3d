"""Runs every check on one suite. Only noise calls the target."""

from collections.abc import Awaitable, Callable

from evalbot.errors import MissingSecret, Unmeasured
from evalbot.pipeline.planning import in_tier
from evalbot.pipeline.request import Request
from evalbot.records import Usage
from evalbot.redaction import redacted
from evalbot.running.app import App
from evalbot.suite.model import Suite
from evalbot.tasks.audit import fixtures, panel, premises, rows
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.contradictions import check as contradictions
from evalbot.tasks.audit.mutants import check as mutants
from evalbot.tasks.audit.noise.run import noise_of
from evalbot.tasks.audit.verdict import Audit, Section, audit_of
from evalbot.tasks.calibrate import run as calibrate
from evalbot.tasks.calibrate.calibration import Calibration
from evalbot.tasks.calibrate.labels import labelled
from evalbot.tasks.grading import without_target

CHECKS: dict[str, Callable[[Bench], Awaitable[Section]]] = {
    fixtures.NAME: fixtures.check,
    mutants.NAME: mutants.check,
    contradictions.NAME: contradictions.check,
    panel.NAME: panel.check,
    premises.NAME: premises.check,
}
_ONLY_JUDGED = "--no-judge leaves out every scorer, so nothing shows that the suite can fail."


def audit(request: Request, whole: Suite, noise: bool = False, runs: int | None = None, strict: bool = False) -> Audit:
    whole.refuse_tool("`evalbot audit`")
    suite = in_tier(request, whole)
    checks, spent = _on_bench(request, suite, strict)
    if not suite.spec.scorers:
        checks[0] = rows.not_measured(fixtures.NAME, Unmeasured(_ONLY_JUDGED), "Audit it with the judge.")
    calibration = _calibration(request, _poorer(suite, spent))
    spent += calibration.spent if calibration else Usage()
    varied = noise_of(request, _poorer(suite, spent), runs) if noise else None
    spent += varied.spent if varied else Usage()
    checks += [rows.of_calibration(calibration), rows.of_noise(varied)]
    return redacted(audit_of(suite.name, checks, spent))


def _on_bench(request: Request, suite: Suite, strict: bool) -> tuple[list[Section], Usage]:
    async def work(app: App) -> list[Section]:
        bench = Bench(app, judging=request.only.judge, strict=strict)
        return [await _carried_out(name, check(bench)) for name, check in CHECKS.items()]

    if not (suite.whole or suite).cases:
        raise Unmeasured(suite.why_empty)
    try:
        return without_target(request, suite, work)
    except MissingSecret as error:
        raise Unmeasured(f"{error.message} Or audit the rest, with --no-judge.") from None


async def _carried_out(name: str, check: Awaitable[Section]) -> Section:
    try:
        return await check
    except Unmeasured as error:
        return rows.not_measured(name, error)


def _calibration(request: Request, suite: Suite) -> Calibration | None:
    whole = suite.whole or suite
    given = {metric.name for scorer in suite.spec.scorers for metric in scorer.metrics()}
    named = {name for item in labelled(whole) for name in item.labels}
    if not named or not named <= given:
        return None
    try:
        return calibrate.of_suite(request, suite, calibrate.Terms())
    except Unmeasured as error:
        return calibrate.not_measured(suite.name, error)


def _poorer(suite: Suite, spent: Usage) -> Suite:
    """The suite with what is left of its budget."""
    if not (budget := suite.spec.budget):
        return suite
    limits = (("usd", budget.usd, spent.usd or 0), ("calls", budget.calls, spent.calls))
    left = budget.model_copy(update={key: max(limit - used, 0) for key, limit, used in limits if limit is not None})
    return suite.but(budget=left)
