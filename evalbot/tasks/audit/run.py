"""Runs every check on one suite. Only noise calls the target."""

from collections.abc import Awaitable, Callable

from evalbot.errors import EvalbotError, MissingSecret, Unmeasured, counted
from evalbot.pipeline.request import Request
from evalbot.records import Finding, Usage
from evalbot.redaction import redacted
from evalbot.running.app import App
from evalbot.suite.model import Suite
from evalbot.tasks.audit import fixtures, panel, premises
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.contradictions import check as contradictions
from evalbot.tasks.audit.mutants import check as mutants
from evalbot.tasks.audit.noise.assessment import Noise
from evalbot.tasks.audit.noise.run import noise_of
from evalbot.tasks.audit.verdict import Audit, Gap, Section, audit_of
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
NOISE, CALIBRATION = "Noise", "Calibration"
_FALSE_ALARMS = 0.05
_AGREES, _DISAGREES = 0.8, 0.6


def audit(request: Request, whole: Suite, noise: bool, runs: int | None, strict: bool) -> Audit:
    whole.refuse_tool("`evalbot audit`")
    suite = request.in_tier(whole)
    sections, spent = _on_bench(request, suite, strict)
    if not suite.spec.scorers:
        sections[0] = _not_measured(fixtures.NAME, Unmeasured(_ONLY_JUDGED), "Audit it with the judge.")
    calibration = _calibration(request, _poorer(suite, spent))
    spent += calibration.spent if calibration else Usage()
    varied = noise_of(request, _poorer(suite, spent), runs) if noise else None
    spent += varied.spent if varied else Usage()
    sections += [_of_calibration(calibration), _of_noise(varied)]
    return redacted(audit_of(suite.name, sections, spent))


def _on_bench(request: Request, suite: Suite, strict: bool) -> tuple[list[Section], Usage]:
    async def work(app: App) -> list[Section]:
        bench = Bench(app, judging=request.filters.only.judge, strict=strict)
        sections = []
        for name, check in CHECKS.items():
            try:
                sections.append(await check(bench))
            except Unmeasured as error:
                sections.append(_not_measured(name, error))
        return sections

    if not (suite.whole or suite).cases:
        raise Unmeasured(suite.why_empty)
    try:
        return without_target(request, suite, work)
    except MissingSecret as error:
        raise Unmeasured(f"{error.message} Or audit the rest, with --no-judge.") from None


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


def _not_measured(name: str, error: EvalbotError | Finding, fix: str = "Mend that, and audit again.") -> Section:
    gap = Gap("high", error.message, fix, detail=error.detail)
    return Section(name, "FAILED", "It could not be carried out.", [gap], measured=False)


def _of_noise(noise: Noise | None) -> Section:
    if noise is None:
        return Section(NOISE, "NOT USED", "It calls the target, and so needs `--noise`.")
    if noise.verdict == "error":
        return _not_measured(NOISE, noise.findings[0])
    cases = list(dict.fromkeys(flaky.case for flaky in noise.flaky))
    evidence = f"{'Steady' if noise.steady else counted(len(cases), 'flaky case')} in {noise.runs} runs."
    if noise.smallest_share:
        evidence += f" It detects {noise.smallest_share:.0%} of answers going wrong."
    gaps = [Gap("low", "Flaky cases hide small drops.", "Steady them, or raise `repeats`.", cases)] if cases else []
    if noise.unchanged and noise.unchanged.gate > _FALSE_ALARMS:
        message = f"The gate fails {noise.unchanged.gate:.0%} of pull requests that change nothing."
        return Section(NOISE, "FAILED", evidence, [Gap("high", message, "Set `confirm: true`."), *gaps], noise)
    if noise.out_of_bounds:
        message = f"{noise.out_of_bounds} of {noise.runs} runs broke a `min`, `max`, `must_pass` or `at_most`."
        gaps.insert(0, Gap("medium", message, "Leave the bound room for the noise, or mend the system."))
    return Section(NOISE, "PARTIAL" if gaps else "CONFIRMED", evidence, gaps, noise)


def _of_calibration(calibration: Calibration | None) -> Section:
    if calibration is None:
        return Section(CALIBRATION, "NOT USED", "No case has `labels` for a scorer that ran.")
    if calibration.verdict == "error":
        return _not_measured(CALIBRATION, calibration.findings[0])
    statistics = calibration.overall.statistics
    share = statistics.pass_agreement or 0.0
    evidence = f"The scores agree with {share:.0%} of {counted(statistics.n, 'label')} on passing or failing."
    if share >= _AGREES:
        return Section(CALIBRATION, "CONFIRMED", evidence, data=calibration)
    gap = Gap(
        "high" if share < _DISAGREES else "medium",
        "The scores often contradict the labels.",
        "`evalbot calibrate` shows the judge's reasons. Sharpen the rubric, or use a stronger judge.",
        list(dict.fromkeys(pair.case for pair in calibration.disagreements)),
    )
    return Section(CALIBRATION, "FAILED" if share < _DISAGREES else "PARTIAL", evidence, [gap], calibration)
