"""One suite, from its sides to its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from evalbot.errors import EvalbotError, Unmeasured, counted, listing
from evalbot.gate.verdict import Evidence, amended, judge
from evalbot.pipeline.baseline import Baseline
from evalbot.records import Finding, Row, Run, SuiteResult
from evalbot.running.checkout import Checkout
from evalbot.running.progress import Progress
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side, check_requirements
from evalbot.running.sides import Sides
from evalbot.suite.model import Suite
from evalbot.targets.base import Call


@dataclass(frozen=True)
class Against:
    """What a suite is compared with."""

    checkout: Checkout | None = None
    suite: Suite | None = None
    failure: EvalbotError | None = None
    """Why the base's suite cannot be used, though it is there."""
    baseline: Baseline | None = None
    notes: tuple[str, ...] = ()
    skipped: str | None = None
    """Why there is no need to compare at all."""


def unmeasured(name: str, error: EvalbotError, head: Run | None = None) -> SuiteResult:
    message, _, more = error.message.partition("\n")
    detail = "\n".join(filter(None, (more, error.detail))) or None
    return SuiteResult(name, "error", findings=[Finding("unmeasured", message, detail=detail)], head=head or Run())


async def measure(suite: Suite, head: Checkout, against: Against, progress: Progress) -> SuiteResult:
    try:
        result = await _measure(suite, head, against, progress)
    except Unmeasured as error:
        result = unmeasured(suite.name, error, Run(head.commit, dirty=head.dirty))
    return replace(result, title=suite.spec.title, blocking=suite.spec.blocking)


def no_cases(suite: Suite) -> str:
    return f"There are no cases in {listing(suite.case_files)}, so nothing was measured. Add some."


async def _measure(suite: Suite, checkout: Checkout, against: Against, progress: Progress) -> SuiteResult:
    if against.skipped:
        return SuiteResult(suite.name, "pass", skipped=against.skipped, head=Run(checkout.commit))
    if not suite.cases:
        raise Unmeasured(no_cases(suite))
    check_requirements(suite)
    head, base = Side(suite, checkout, suite.spec.timeout, progress), None
    found, notes = [], list(against.notes)
    if against.suite and against.checkout:
        timeout = max(suite.spec.timeout, against.suite.spec.timeout)
        base = Side(_paired(against.suite, suite, notes), against.checkout, timeout, progress)
        if (checkout.commit, checkout.dirty) == (against.checkout.commit, False):
            notes.append("Head and base are the same commit. To judge the last commit, give `--base HEAD~1`.")
    async with Sides(head, base, against.failure) as sides:
        head_rows, base_rows = await sides.ask(_calls(suite, head), _calls(suite, base))
        base_answered = any(row.error is None for row in base_rows)
        scoring = Scoring(head)
        await scoring.score(head_rows + base_rows)
    baseline = against.baseline.run(suite.cases, scoring.metrics) if against.baseline else None
    evidence = Evidence(suite.cases, scoring.metrics, suite.variants, _run(head, head_rows), baseline)
    notes += sides.warnings
    if base and any(row.scores for row in base_rows):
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


def _paired(base: Suite, head: Suite, notes: list[str]) -> Suite:
    """The base's suite. Where each side has one variant, as when a model is swapped, the two are compared."""
    if len(base.variants) != 1 or len(head.variants) != 1 or not base.spec.target:
        return base
    [old], [new] = base.variants, head.variants
    if old.label and old.label != new.label:
        notes.append(f"The base ran its own variant, `{old.label}`.")
    return replace(base, variants=[replace(old, label=new.label)])


def _calls(yardstick: Suite, side: Side | None) -> list[Call]:
    """The yardstick's cases, in each of the side's own variants."""
    repeats = range(yardstick.spec.repeats)
    variants = side.suite.variants if side else []
    return [Call(case, variant, n) for variant in variants for case in yardstick.cases for n in repeats]


def _run(side: Side, rows: list[Row]) -> Run:
    return Run(side.checkout.commit, rows, side.seconds, side.checkout.dirty)


def _first_error(rows: Sequence[Row]) -> EvalbotError | None:
    error = next((row.error for row in rows if row.error), None)
    return None if error is None else Unmeasured(error.partition("\n")[0], error.partition("\n")[2] or None)


def _staleness(evidence: Evidence, stored: Baseline, baseline: Run | None) -> Iterator[str]:
    rows = baseline.rows if baseline else []
    cases = len({case.id for case in evidence.cases} - {row.case for row in rows})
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
