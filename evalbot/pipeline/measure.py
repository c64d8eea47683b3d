"""One suite, from its sides to its result."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalbot.errors import EvalbotError, Unmeasured, counted, listing
from evalbot.gate.verdict import Evidence, amended, judge
from evalbot.pipeline.baseline import Baseline
from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, planned, sides_of
from evalbot.records import Finding, Row, Run, SuiteResult
from evalbot.running.checkout import Checkout
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.suite.model import Suite


def unmeasured(name: str, error: EvalbotError, head: Run | None = None) -> SuiteResult:
    message, _, more = error.message.partition("\n")
    detail = "\n".join(filter(None, (more, error.detail))) or None
    return SuiteResult(name, "error", findings=[Finding("unmeasured", message, detail=detail)], head=head or Run())


async def measure(request: Request, suite: Suite, head: Checkout, against: Against) -> SuiteResult:
    gateway, warnings = gateway_for(request, suite), []
    try:
        if against.skipped:
            result = SuiteResult(suite.name, "pass", skipped=against.skipped, head=Run(head.commit))
        elif not suite.cases:
            raise Unmeasured(no_cases(suite))
        else:
            async with sides_of(request, suite, head, against, gateway) as sides:
                result = await _measure(suite, sides, against)
            warnings = sides.warnings
    except Unmeasured as error:
        result = unmeasured(suite.name, error, Run(head.commit, dirty=head.dirty))
    return replace(
        result,
        title=suite.spec.title,
        blocking=suite.spec.blocking,
        notes=[*result.notes, *warnings, *gateway.warnings],
        spent=gateway.spent,
        reused=gateway.reused,
        judge=suite.judge_in_words,
    )


def no_cases(suite: Suite) -> str:
    return f"There are no cases in {listing(suite.case_files)}, so nothing was measured. Add some."


async def _measure(suite: Suite, sides: Sides, against: Against) -> SuiteResult:
    head, base = sides.head, sides.base
    head_rows, base_rows = await sides.ask(planned(suite, head), planned(suite, base))
    base_answered = any(row.error is None for row in base_rows)
    scoring = Scoring(head)
    await scoring.score(head_rows + base_rows)
    found, notes = scoring.review(head_rows)
    notes = [*against.notes, *notes]
    if base and (head.checkout.commit, head.checkout.dirty) == (base.checkout.commit, False):
        notes.append("Head and base are the same commit. To judge the last commit, give `--base HEAD~1`.")
    if base and not suite.spec.start and not base.suite.spec.start and suite.target.shares_server(base.suite.target):
        notes.append("Both sides called one server, so no delta can show a change in its code. Run it with `start`.")
    baseline = against.baseline.run(suite.cases, scoring.metrics) if against.baseline else None
    evidence = Evidence(suite.cases, scoring.metrics, suite.variants, _run(head, head_rows), baseline)
    if base and any(row.scores or row.fault for row in base_rows):
        evidence = replace(evidence, base=_run(base, base_rows), baseline=baseline)
        if not {row.variant for row in base_rows} & {variant.label for variant in suite.variants}:
            found.append(Finding("unmeasured", "No comparison was made: the sides share no variant. Keep one."))
    elif failure := sides.base_failure or _first_error(base_rows):
        reason = failure.message.partition("\n")[0].rstrip(".")
        what = "outputs do not fit these scorers" if base_answered else "code could not be run"
        if baseline:
            notes.append(f"The base's {what}, so this compares with its `baseline.json`. {reason}.")
        elif any(row.scores for row in head_rows):
            message = f"No comparison was made: the base's {what}, and it has no usable baseline. {reason}."
            found.append(Finding("unmeasured", message, detail=failure.detail))
    if against.baseline and (evidence.base is None or evidence.base.blessed):
        notes += _staleness(evidence, against.baseline, baseline)
    return amended(judge(suite.name, evidence, suite.gate), found, notes)


def _run(side: Side, rows: list[Row]) -> Run:
    return Run(side.checkout.commit, rows, side.seconds, side.checkout.dirty)


def _first_error(rows: Sequence[Row]) -> EvalbotError | None:
    error = next((row.error for row in rows if row.error), None)
    return None if error is None else Unmeasured(error.partition("\n")[0], error.partition("\n")[2] or None)


def _staleness(evidence: Evidence, stored: Baseline, baseline: Run | None) -> Iterator[str]:
    rows = baseline.rows if baseline else []
    cases = len({case.id for case in evidence.cases if not case.at_most} - {row.case for row in rows})
    blessed = {name for row in rows for name in row.scores}
    metrics = [metric.name for metric in evidence.metrics if metric.fingerprint and metric.name not in blessed]
    if not baseline:
        yield "The baseline is of other cases or scorers, so nothing was compared. Renew it with `evalbot baseline`."
    elif cases or metrics:
        what = " and ".join(filter(None, (counted(cases, "case") if cases else "", listing(metrics))))
        yield f"New or changed since the baseline, and so not compared: {what}."
    gone = {old.id for old in stored.cases} - {case.id for case in evidence.cases}
    gone_metrics = stored.scorers.keys() - {metric.name for metric in evidence.metrics}
    if gone or gone_metrics:
        yield f"In the baseline, but no longer in the suite: {listing([*sorted(gone_metrics), *sorted(gone)])}."
