"""The gate from end to end."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain

from evalbot.errors import gist, listing, suggest
from evalbot.gate import findings, rows
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.alarms import explained, raised
from evalbot.gate.cells import cells, changes, with_skipped
from evalbot.gate.checks import Check, checks, scopes
from evalbot.gate.columns import Column, columns
from evalbot.gate.confirmation import Confirmation, Decision, plain
from evalbot.gate.rules import Allowance, Limit, Rule, with_defaults
from evalbot.gate.spread import flaky
from evalbot.records import Alarm, Case, Finding, Metric, Run, SuiteResult, Variant, Verdict, worst

NO_SCORE = "No scorer gave any score. Check that they apply to these cases."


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
    skipped: Sequence[tuple[str, str | None]] = ()
    """The cells, by metric and category, that a tier or a filter leaves out. No rule applies to them."""


@dataclass(frozen=True, slots=True)
class Gate:
    rules: Sequence[Rule] = ()
    max_errors: Allowance = field(default_factory=Allowance)
    confirm: bool = True


class Comparison:
    """The rules laid over the planned run. Give `confirmation` the re-runs that it wants, then take the `result`."""

    def __init__(
        self, evidence: Evidence, gate: Gate, keys: BreachKeys | None = None, few_batches: bool = False
    ) -> None:
        self._evidence, self._gate, self._keys = evidence, gate, keys or BreachKeys()
        head, base = evidence.head, evidence.base
        own = {variant.label for variant in evidence.variants}
        self._removed = dict.fromkeys(row.variant for row in (base.rows if base else ()) if row.variant not in own)
        self._scored = any(row.scores for row in head.rows)
        # With no score at all there is nothing to tabulate: zeros would read as a measurement.
        variants, scored = [*evidence.variants, *map(Variant, self._removed)], head if self._scored else Run()
        self._table = columns(variants, evidence.metrics, scored, base, evidence.baseline)
        ordinary = [case for case in evidence.cases if not case.at_most]
        self._scopes = [scopes(column, ordinary) for column in self._table]
        skipped = set(evidence.skipped)
        self.checks = [
            check
            for rule in with_defaults(gate.rules, evidence.metrics)
            for column_scopes in self._scopes
            if column_scopes[0].column.variant.label in own and ordinary
            for check in checks(rule, column_scopes)
            if check.scope.measured or (check.scope.column.metric.name, check.scope.category) not in skipped
        ]
        self._failed = rows.errors(head, base)
        self._errors = rows.too_many_errors(self._failed, head, base, gate.max_errors)
        self._standing = {check: self._eased(check) for check in self.checks}
        self._confirming = gate.confirm and not self._errors
        self.confirmation = Confirmation(
            list(self._standing.values()) if self._confirming else [],
            repeats=len({row.repeat for row in head.rows}) or 1,
            against_baseline=bool(base and base.blessed),
            few_batches=few_batches,
        )

    def result(
        self, name: str, decisions: Mapping[Check, Decision] | None = None, alarms: Sequence[Alarm] = ()
    ) -> SuiteResult:
        """`decisions` take the place of the confirmation's."""
        evidence, errors = self._evidence, self._errors
        head, base, decisions = evidence.head, evidence.base, self._decisions() if decisions is None else decisions
        if not self._scored:
            found = [errors or Finding("unmeasured", NO_SCORE)]
        else:
            found = with_accepted(self._findings(decisions, alarms), self._keys.waivers)
            if errors:  # what only the errors explain is the same cause
                found = [errors, *(f for f in found if not (f.cases and set(f.cases) <= set(errors.cases)))]
        uncompared, notes = _gaps(self._table, head, base)
        allowed = () if errors else rows.allowed_errors(self._failed)
        table = cells(chain.from_iterable(self._scopes), self.checks, decisions, set(self._removed))
        again = self.confirmation.rows
        varied = again[0] or any(row.repeat for row in head.rows)
        return SuiteResult(
            name=name,
            uncompared=uncompared,
            verdict=verdict_of(found),
            cells=with_skipped(table, evidence.variants, evidence.skipped if self._scored else ()),
            findings=found,
            notes=[*allowed, *notes, *_floor_notes(self._table, evidence)],
            changes=changes(self._table, head.rows, found),
            metrics=list(evidence.metrics),
            cases=list(evidence.cases),
            head=head,
            base=base,
            reruns=len(again[0]),
            flaky=flaky([head.rows + again[0], (base.rows if base else []) + again[1]], evidence.metrics)
            if varied
            else [],
            unsettled=[findings.drop_breach(*each, self._keys) for each in self.confirmation.implicated().items()],
        )

    def _eased(self, check: Check) -> Check:
        """An accepted drop is held to its accepted size."""
        waivers = self._keys.waivers
        waiver = waivers.get(findings.drop_breach(check, 0, self._keys).key) if waivers else None
        return replace(check, accepted=waiver.size) if waiver else check

    def _decisions(self) -> dict[Check, Decision]:
        decided = self.confirmation.decisions() if self._confirming else plain(self._standing.values())
        decisions = {}
        for check, eased in self._standing.items():
            decision = decided.get(eased)
            if eased.accepted is not None and check.broken and not (decision and decision.status == "regressed"):
                decision = Decision("regressed", eased.accepted)
            if decision:
                decisions[check] = decision
        return decisions

    def _findings(self, decisions: Mapping[Check, Decision], alarms: Sequence[Alarm]) -> Iterator[Finding]:
        evidence, keys = self._evidence, self._keys
        blessed = bool(evidence.base and evidence.base.blessed)
        confirmed = {check: decision for check, decision in decisions.items() if decision.status == "regressed"}
        yield from raised(alarms, confirmed, keys)
        confirmed = {check: decision for check, decision in confirmed.items() if not explained(check, alarms)}
        yield from findings.regressions(confirmed, " in the baseline" if blessed else "", keys)
        broken = (c for c in self.checks if c.bound and not (isinstance(c.rule, Limit) and explained(c, alarms)))
        yield from findings.bounds(broken, "baseline" if blessed else "base", keys)
        if finding := rows.must_pass(evidence.cases, evidence.metrics, evidence.head, evidence.base, keys):
            yield finding
        if finding := rows.hard_negatives(evidence.cases, evidence.head, keys):
            yield finding
        yield from findings.blind(c for c in self.checks if c.blind and not self._errors and not explained(c, alarms))
        known = {metric.name for metric in evidence.metrics} | {metric for metric, _ in evidence.skipped}
        for rule in self._gate.rules:
            for name in rule.metric:
                if name not in known:
                    yield findings.unchecked(f"`{name}`", rule.blocking, suggest(name, known))
            if not any(map(rule.covers_metric, evidence.metrics)) and not rule.metric:
                yield findings.unchecked("a metric with a closed range", rule.blocking)


def verdict_of(found: Sequence[Finding]) -> Verdict:
    return worst("error" if finding.kind == "unmeasured" else "fail" for finding in found if finding.counts)


def amended(result: SuiteResult, found: Sequence[Finding] = (), notes: Sequence[str] = ()) -> SuiteResult:
    """The result with more findings and notes, which go first."""
    everything = [*found, *result.findings]
    return replace(result, findings=everything, verdict=verdict_of(everything), notes=[*notes, *result.notes])


def _gaps(table: Sequence[Column], head: Run, base: Run | None) -> tuple[int, list[str]]:
    """How many cases have a score on one side only, and why."""
    crashed = rows.unanswered(base)
    new = dict.fromkeys(row.case for row in crashed)
    gone = dict.fromkeys(
        case for c in table for case in c.base.values if case in c.head.answered and case not in c.head.values
    )
    notes = []
    if new:
        notes.append(
            f"Left out of the deltas as new, since the base has no answer: {listing(new)}. {gist(crashed[0].error)}"
        )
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
