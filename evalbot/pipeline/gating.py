"""One suite under one yardstick: the planned run, the re-runs and the verdict."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from evalbot.errors import EvalbotError, Unmeasured, counted, gist, listing
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.rules import Allowance, Rule
from evalbot.gate.verdict import Comparison, Evidence, Gate, amended
from evalbot.pipeline.baseline import Baseline
from evalbot.pipeline.reruns import drawing_of, rerun
from evalbot.pipeline.rows import RowSource
from evalbot.pipeline.stage import Against
from evalbot.pipeline.unshared import unshared
from evalbot.records import Case, Finding, Row, Run, SuiteResult
from evalbot.running.inspection import inspect
from evalbot.running.side import Side
from evalbot.running.sides import Sides
from evalbot.suite.tiers import skipped


async def gate_by(owner: Side, source: RowSource, sides: Sides, against: Against, keys: BreachKeys) -> SuiteResult:
    """`owner` is the side whose cases, scorers and rules measure both."""
    suite, head, base = owner.suite, sides.head, sides.base
    said = await source.planned()
    head_rows, base_rows, found, notes = said.head, said.base, list(said.findings), list(said.notes)
    baseline = against.baseline.run(said.cases, said.metrics) if against.baseline else None
    evidence = Evidence(said.cases, said.metrics, said.variants, _run(head, head_rows), baseline)
    evidence = replace(evidence, skipped=skipped(suite, said.metrics))
    live = base is not None and any(row.scores or row.fault for row in base_rows)
    if base and live:
        evidence = replace(evidence, base=_run(base, base_rows), baseline=baseline)
        if not {row.variant for row in base_rows} & {variant.label for variant in evidence.variants}:
            message = "No comparison was made: the sides share no variant. Keep one."
            found.append(Finding("unmeasured", message, breaches=[keys.breach("no shared variant")]))
    elif failure := sides.base_failure or _first_error(base_rows):
        what = "outputs do not fit these scorers" if said.base_answered else "code could not be run"
        if baseline:
            notes.append(f"The base's {what}, so this compares with its `baseline.json`. {gist(failure)}")
        elif any(row.scores for row in head_rows):
            message = f"No comparison was made: the base's {what}, and it has no usable baseline. {gist(failure)}"
            found.append(Finding("unmeasured", message, detail=failure.detail, breaches=[keys.breach("no base")]))
    if against.baseline and not live:
        notes += [*_staleness(evidence, baseline), *([] if suite.whole else _outdated(evidence, against.baseline))]

    comparison = Comparison(replace(evidence, due=_due(said.cases, sides)), suite.gate, keys, drawing_of(sides))
    await rerun(comparison.reruns, source, sides)
    told = list(unshared(sides.observed(), comparison, head_rows, base_rows, keys)) if live else []
    found += [each for each in told if isinstance(each, Finding)]
    notes += [each for each in told if isinstance(each, str)]
    alarms, remarks = inspect(suite, head_rows, comparison.reruns.rows[0])
    result = amended(comparison.result(suite.name, alarms=alarms), with_accepted(found, keys.waivers), notes + remarks)
    if against.blessing and baseline and suite.spec.confirm and result.verdict != "error":
        regressed = any(cell.status == "regressed" for cell in result.cells)
        result.moved = regressed or await _really_moved(evidence, source, sides)
    return result


async def _really_moved(evidence: Evidence, source: RowSource, sides: Sides) -> bool:
    """Whether any change at all from the baseline holds up, for the worse or the better."""
    scored = [metric for metric in evidence.metrics if metric.fingerprint]
    mirrored = [replace(metric, direction="lower" if metric.sign > 0 else "higher") for metric in scored]
    rule = Rule(metric=[metric.name for metric in scored], per=["overall", "case"], tolerance=0)
    answered = Run(rows=[row for row in evidence.head.rows if row.error is None])
    for metrics in (scored, mirrored):
        compared = replace(evidence, metrics=metrics, head=answered)
        reruns = Comparison(compared, Gate([rule], Allowance()), drawing=drawing_of(sides)).reruns
        await rerun(reruns, source, sides)
        if reruns.stopped or reruns.confirmation.regressed():
            return True
    return False


def _due(cases: Sequence[Case], sides: Sides) -> set[str]:
    """Where there is a base: the cases that it has too, as far as that is known. It owes no answer to a new one."""
    if not sides.base or sides.head.suite.tool:
        return {case.id for case in cases if sides.base or sides.base_failure}
    inputs = {case.id: case.input for case in sides.base.suite.cases}
    return {case.id for case in cases if case.id in inputs and inputs[case.id] == case.input}


def _run(side: Side, rows: list[Row]) -> Run:
    return Run(side.checkout.commit, rows, side.seconds, side.checkout.dirty)


def _first_error(rows: Sequence[Row]) -> EvalbotError | None:
    return next((Unmeasured.of(row.error) for row in rows if row.error), None)


def _staleness(evidence: Evidence, baseline: Run | None) -> Iterator[str]:
    rows = baseline.rows if baseline else []
    cases = len({case.id for case in evidence.cases if not case.at_most} - {row.case for row in rows})
    blessed = {name for row in rows for name in row.scores}
    metrics = [metric.name for metric in evidence.metrics if metric.fingerprint and metric.name not in blessed]
    if not baseline:
        yield "The baseline is of other cases or scorers, so nothing was compared. Renew it with `evalbot baseline`."
    elif cases or metrics:
        what = " and ".join(filter(None, (counted(cases, "case") if cases else "", listing(metrics))))
        yield f"New or changed since the baseline, and so not compared: {what}."


def _outdated(evidence: Evidence, stored: Baseline) -> Iterator[str]:
    gone = {old.id for old in stored.cases} - {case.id for case in evidence.cases}
    gone_metrics = stored.scorers.keys() - {metric.name for metric in evidence.metrics}
    if gone or gone_metrics:
        yield f"In the baseline, but no longer in the suite: {listing([*sorted(gone_metrics), *sorted(gone)])}."
