"""The gate from end to end."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from evalbot.errors import listing, suggest
from evalbot.gate import findings, rows
from evalbot.gate.cells import cells, changes
from evalbot.gate.checks import Check, checks, scopes
from evalbot.gate.columns import Column, columns
from evalbot.gate.rules import Allowance, Rule, with_defaults
from evalbot.records import Case, Finding, Metric, Run, SuiteResult, Variant, Verdict, worst


@dataclass(frozen=True, slots=True)
class Evidence:
    """What was measured."""

    cases: Sequence[Case]
    metrics: Sequence[Metric]
    variants: Sequence[Variant]
    head: Run
    base: Run | None = None
    baseline: Run | None = None
    """The last blessed run, where `base` is not already that."""


@dataclass(frozen=True, slots=True)
class Gate:
    rules: Sequence[Rule] = ()
    max_errors: Allowance = field(default_factory=Allowance)


def judge(name: str, evidence: Evidence, gate: Gate) -> SuiteResult:
    head, base = evidence.head, evidence.base
    own = {variant.label for variant in evidence.variants}
    removed = list(dict.fromkeys(row.variant for row in (base.rows if base else ()) if row.variant not in own))
    # With no score at all there is nothing to tabulate: zeros would read as a measurement.
    scored = head if any(row.scores for row in head.rows) else Run()
    table = columns([*evidence.variants, *map(Variant, removed)], evidence.metrics, scored, base, evidence.baseline)
    ordinary = [case for case in evidence.cases if not case.at_most]
    by_column = [scopes(column, ordinary) for column in table]
    laid = [
        check
        for rule in with_defaults(gate.rules, evidence.metrics)
        for column_scopes in by_column
        if column_scopes[0].column.variant.label in own and ordinary
        for check in checks(rule, column_scopes)
    ]
    failed = rows.errors(head, base)
    errors = rows.too_many_errors(failed, head, base, gate.max_errors)
    if scored is not head:
        found = [errors or Finding("unmeasured", "No scorer gave any score. Check that they apply to these cases.")]
    else:
        found = list(_rule_findings(evidence, gate, [check for check in laid if not (errors and check.blind)]))
        if errors:  # what only the errors explain is the same cause
            found = [errors, *(f for f in found if not (f.cases and set(f.cases) <= set(errors.cases)))]
    uncompared, notes = _gaps(table, head, base)
    return SuiteResult(
        name=name,
        uncompared=uncompared,
        verdict=verdict_of(found),
        cells=cells((scope for column_scopes in by_column for scope in column_scopes), laid, set(removed)),
        findings=found,
        notes=[*(() if errors else rows.allowed_errors(failed)), *notes, *_floor_notes(table, evidence)],
        changes=changes(table, head.rows, found),
        metrics=list(evidence.metrics),
        cases=list(evidence.cases),
        head=head,
        base=base,
    )


def verdict_of(found: Sequence[Finding]) -> Verdict:
    return worst("error" if finding.kind == "unmeasured" else "fail" for finding in found if finding.blocking)


def amended(result: SuiteResult, found: Sequence[Finding] = (), notes: Sequence[str] = ()) -> SuiteResult:
    """The result with more findings and notes, which go first."""
    everything = [*found, *result.findings]
    return replace(result, findings=everything, verdict=verdict_of(everything), notes=[*notes, *result.notes])


def _rule_findings(evidence: Evidence, gate: Gate, laid: Sequence[Check]) -> Iterator[Finding]:
    blessed = bool(evidence.base and evidence.base.blessed)
    yield from findings.regressions(
        (check for check in laid if check.exceeded_by(check.scope.drop)),
        " in the baseline" if blessed else "",
    )
    yield from findings.bounds((check for check in laid if check.bound), "baseline" if blessed else "base")
    if finding := rows.must_pass(evidence.cases, evidence.metrics, evidence.head, evidence.base):
        yield finding
    if finding := rows.hard_negatives(evidence.cases, evidence.head):
        yield finding
    yield from findings.blind(check for check in laid if check.blind)
    known = {metric.name for metric in evidence.metrics}
    for rule in gate.rules:
        for name in rule.metric:
            if name not in known:
                yield findings.unchecked(f"`{name}`", rule.blocking, suggest(name, known))
        if not any(map(rule.covers_metric, evidence.metrics)) and not rule.metric:
            yield findings.unchecked("a metric with a closed range", rule.blocking)


def _gaps(table: Sequence[Column], head: Run, base: Run | None) -> tuple[int, list[str]]:
    """How many cases have a score on one side only, and why."""
    crashed = rows.unanswered(base)
    new = dict.fromkeys(row.case for row in crashed)
    gone = dict.fromkeys(
        case for c in table for case in c.base.values if case in c.head.answered and case not in c.head.values
    )
    notes = []
    if new:
        reason = str(crashed[0].error).partition("\n")[0].rstrip(".")
        notes.append(f"Left out of the deltas as new, since the base has no answer: {listing(new)}. {reason}.")
    if gone:
        notes.append(f"A scorer gave the base a score, and the head none, for {listing(gone)}.")
    faulted = {row.case for run in (head, base) if run and base for row in run.rows if row.fault}
    return len(faulted.union(new, gone)), notes


def _floor_notes(table: Sequence[Column], evidence: Evidence) -> Iterator[str]:
    for metric in evidence.metrics:
        values = [c.head.values.values() for c in table if c.metric is metric]
        values += [c.base.values.values() for c in table if c.metric is metric]
        if any(values) and all(value == metric.worst for side in values for value in side):
            yield f"Every case has the worst `{metric.name}`, so it cannot get worse. Check the scorer and `expected`."
