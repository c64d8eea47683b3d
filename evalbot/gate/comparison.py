"""The gate from end to end."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from evalbot.errors import gist, listing, suggest
from evalbot.gate import findings, rows
from evalbot.gate.acceptance import BreachKeys, with_accepted
from evalbot.gate.alarms import explained, raised
from evalbot.gate.bounds import Level, out_of_bounds
from evalbot.gate.cells import Outcomes, cells, changes, skipped_cell, with_skipped
from evalbot.gate.checks import Check, checks, scopes
from evalbot.gate.columns import columns
from evalbot.gate.confirmation import Questions, plain
from evalbot.gate.drops import Decision
from evalbot.gate.evidence import Evidence
from evalbot.gate.gaps import Gaps, at_the_floor, could_break, stock_reply, stopped_tests
from evalbot.gate.guards import guards, labels_of, with_one_reply
from evalbot.gate.merged import allowing_for
from evalbot.gate.required import how_often, invariants, must_pass, required, unsettled
from evalbot.gate.reruns import RerunLimits, Reruns
from evalbot.gate.rules import Gate, Guard, Limit, with_defaults
from evalbot.gate.spread import flaky, passing_every_time
from evalbot.gate.verdict import Judgement, Remark
from evalbot.records import (
    EPSILON,
    Alarm,
    Case,
    Finding,
    Run,
    Variant,
)

NO_SCORE = "No scorer gave any score. Check that they apply to these cases."
_STANDING = ("regressed", "unconfirmed")


class Comparison:
    """The rules laid over the planned run. Answer the rounds of `reruns`, then take the `judgement`."""

    def __init__(
        self, evidence: Evidence, gate: Gate, keys: BreachKeys | None = None, limits: RerunLimits | None = None
    ) -> None:
        self.evidence, self._gate, self._keys = evidence, gate, keys or BreachKeys()
        head, base = evidence.head, evidence.base
        own = {variant.label for variant in evidence.variants}
        self._removed = dict.fromkeys(row.variant for row in (base.rows if base else ()) if row.variant not in own)
        self._scored = any(row.scores for row in head.rows)
        # With no score at all there is nothing to tabulate: zeros would read as a measurement.
        variants, scored = [*evidence.variants, *map(Variant, self._removed)], head if self._scored else Run()
        table = columns(variants, evidence.metrics, scored, base, evidence.baseline)
        live = {row.variant for row in base.rows} if base and not base.blessed else set()
        self._baseless = [column for column in table if column.metric.relative and column.variant.label not in live]
        self._table = [column for column in table if column not in self._baseless]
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
        self.checks += self._guards(ordinary)
        self.checks, self._keys = allowing_for(evidence.merged, self.checks, self._keys, bool(base and base.blessed))
        self._failed = rows.errors(head, base)
        self._errors = rows.too_many_errors(self._failed, head, base, gate.max_errors)
        self._standing = {check: self._eased(check) for check in self.checks}
        self._confirming = gate.confirm and self._scored and not self._errors
        due = evidence.due if evidence.due is not None or not base or base.blessed else {c.id for c in ordinary}
        self._due = {case.id for case in ordinary if case.id in due} if base and due else set()
        self._gaps = Gaps(self._table, head, base, self._due, stopped_tests(ordinary, self.checks))
        self._must_pass = required(evidence.cases, evidence.metrics, _scorable(evidence), base)
        questions = Questions(
            [each[0] for each in self._scopes if each[0].column.variant.label in own],
            list(self._standing.values()),
            [*self._must_pass, *invariants(self.checks, head, base)],
            evidence.history,
        )
        self.reruns = Reruns(
            questions if self._confirming else Questions(),
            head,
            base,
            limits or RerunLimits(),
            # A few of its crashes are let pass, but not if they are the start of an outage.
            check_base=self._confirming and bool(self._gaps.hiding(self.checks)),
        )

    def _guards(self, cases: Sequence[Case]) -> list[Check]:
        evidence, found = self.evidence, list[Check]()
        if not evidence.base:
            return found
        labels, stock = labels_of(cases), with_one_reply(evidence.head, evidence.base)
        for whole, *_ in self._scopes:
            own = [check for check in self.checks if check.scope.column is whole.column]
            found += guards(whole, own, self._gate.rules, labels, whole.column.variant.label in stock)
        return found

    def judgement(self, remarks: Iterable[Remark] = ()) -> Judgement:
        evidence, errors, said = self.evidence, self._errors, list(remarks)
        head, base, decided = evidence.head, evidence.base, self._decisions()
        spoken_for = self._spoken_for(decided)
        decisions = {check: decision for check, decision in decided.items() if check not in spoken_for}
        alarms = [each for each in said if isinstance(each, Alarm)]
        confirmation = self.reruns.confirmation
        broken = self._out_of_bounds()
        if not self._scored:
            found = with_accepted([errors or self._no_score()], self._keys.waivers)
        else:
            found = with_accepted(self._findings(decisions, broken, alarms), self._keys.waivers)
            if errors:  # what only the errors explain is the same cause
                failed = set(errors.cases)
                found = [errors, *(f for f in found if not (f.cases and failed.issuperset(f.cases)))]
        uncompared, notes = self._gaps.described()
        allowed = () if errors else rows.allowed_errors(self._failed)
        outcomes = Outcomes(decisions, broken, confirmation.columns)
        table = cells(chain.from_iterable(self._scopes), self.checks, outcomes, set(self._removed))
        table += [skipped_cell(column.variant.label, None, column.metric.name) for column in self._baseless]
        again = self.reruns.rows
        sides = [head.rows + again[0], (base.rows if base else []) + again[1]]
        varied = flaky(sides, evidence.metrics) if any(again) or any(row.repeat for row in head.rows) else []
        trade = confirmation.trade()
        named = {case for finding in found for case in finding.cases}.union(
            *((trade.broke, trade.mended) if trade else ())
        )
        return Judgement(
            findings=[*with_accepted((each for each in said if isinstance(each, Finding)), self._keys.waivers), *found],
            notes=[*(each for each in said if isinstance(each, str)), *allowed, *notes, *self._notes(found)],
            evidence=evidence,
            cells=with_skipped(table, evidence.variants, evidence.skipped if self._scored else ()),
            changes=changes(self._table, head.rows, found),
            uncompared=uncompared,
            reruns=again[0],
            base_reruns=again[1],
            flaky=[case for case in varied if case not in named],
            trade=trade,
            unsettled=[
                findings.drop_breach(check, drop, self._keys)
                for check, drop in (spoken_for | confirmation.implicated()).items()
            ],
        )

    def better_base_could_fail(self) -> bool:
        """Whether a rule would break if the base's true scores were better than those that it got."""
        return any(could_break(check, self._due, base_unsure=True) for check in self.checks if check.rule.blocking)

    def _unmeasured(self, decisions: Mapping[Check, Decision]) -> Iterator[Finding]:
        if self._errors:  # that says it all
            return
        if not self.reruns.confirmation.regressed():
            open_ = {check: decision for check, decision in decisions.items() if decision.status == "unconfirmed"}
            yield from findings.unconfirmed(open_, self.reruns.stopped or "", self._keys)
            yield from findings.unclear(self._unclear(), self.reruns.stopped or "", self._keys)
        forgiving = not self.reruns.stopped or self.reruns.confirmation.regressed()
        if finding := self._gaps.finding(self.checks, self._keys, forgiving):
            yield finding
        ranged = {c.metric for c in self._table if c.metric.span and (c.head.values or c.base.values)}
        if not self._due or not (base := self.evidence.base):
            return
        if ranged and ranged <= set(at_the_floor(self._table)):
            what = "Every case has the worst score on both sides, so nothing could have got worse."
        elif (reply := stock_reply(self._table, chain(self.evidence.head.rows, base.rows))) is not None:
            what = f"Both sides give one output to every case, and most cases fail: {listing([gist(reply)])}."
        else:
            return
        fix = "Check that the target has what it needs, such as its keys, and check the scorers."
        if self.evidence.picked:
            fix = "The filters left only these cases. Work on them with `evalbot run`, or compare more."
        yield Finding("unmeasured", f"{what} {fix}", breaches=[self._keys.breach("all worst")])

    def _no_score(self) -> Finding:
        """A new suite of relative scorers has no base yet, which can be accepted."""
        if not self._baseless:
            return Finding("unmeasured", NO_SCORE)
        names = listing(dict.fromkeys(column.metric.name for column in self._baseless))
        message = (
            f"Nothing was scored, since {names} needs the base's answers and there are none. "
            "Use `evalbot compare` once the base has this suite, or add a scorer that needs no base."
        )
        return Finding("unmeasured", message, breaches=[self._keys.breach("no score")])

    def _why_baseless(self) -> str | None:
        names = listing(dict.fromkeys(column.metric.name for column in self._baseless))
        labels = dict.fromkeys(column.variant.label for column in self._baseless if column.variant.label)
        where = f" for {listing(labels)}" if labels and len(labels) < len(self.evidence.variants) else ""
        why = f"There is no answer of the base's to compare with{where}, so {names} is skipped, not passed."
        return why if names else None

    def _notes(self, found: Sequence[Finding]) -> Iterator[str]:
        if self._scored and (why := self._why_baseless()):
            yield why
        yield from passing_every_time(
            self.evidence.cases, self.evidence.metrics, self.evidence.head, self.evidence.base
        )
        if self.reruns.stopped and not any(self.reruns.stopped in finding.message for finding in found):
            yield f"The re-runs stopped early. {self.reruns.stopped}"
        if self.reruns.together_only:
            yield "The drop shows in whole runs, and not where its cases run alone, so one case affects another."
        for drops in self.reruns.confirmation.columns.values():
            if drift := drops.drift():
                yield findings.drifted(drops.whole, drift, len(drops.draws.history))
        for metric in () if self.evidence.picked else at_the_floor(self._table):
            yield f"Every case has the worst `{metric.name}`, so it cannot get worse. Check the scorer and `expected`."

    def _unclear(self) -> list[Check]:
        unclear = self.reruns.confirmation.unclear() if self.reruns.stopped else ()
        return [check for check, eased in self._standing.items() if eased in unclear]

    def _out_of_bounds(self) -> dict[Check, Level]:
        levels, unclear = self.reruns.confirmation.levels(), set(self._unclear())
        found = {check: levels[eased] for check, eased in self._standing.items() if eased in levels}
        return out_of_bounds((check for check in self.checks if check not in unclear), found)

    def _eased(self, check: Check) -> Check:
        """An accepted drop is held to its accepted size."""
        waivers = self._keys.waivers
        waiver = waivers.get(findings.drop_breach(check, 0, self._keys).key) if waivers else None
        return replace(check, accepted=waiver.size) if waiver else check

    def _decisions(self) -> dict[Check, Decision]:
        decided = self.reruns.decisions() if self._confirming else plain(self._standing.values())
        decisions = {}
        for check, eased in self._standing.items():
            decision = decided.get(eased)
            if eased.accepted is not None and check.broken and not (decision and decision.status in _STANDING):
                decision = Decision("regressed", eased.accepted)
            if decision:
                decisions[check] = decision
        return decisions

    def _spoken_for(self, decisions: Mapping[Check, Decision]) -> dict[Check, float]:
        """The guards' drops in each column where a cell has regressed, which already tells of them.

        A drop that has grown since it was accepted does not count, so that one more broken case is reported.
        """
        regressed = {check: decision.drop for check, decision in decisions.items() if decision.status == "regressed"}
        told = set()
        for check, drop in regressed.items():
            grew = drop == self._standing[check].accepted and check.scope.drop > drop + EPSILON
            if not (grew or isinstance(check.rule, Guard)):
                told.add(check.scope.column)
        return {c: drop for c, drop in regressed.items() if isinstance(c.rule, Guard) and c.scope.column in told}

    def _findings(
        self, decisions: Mapping[Check, Decision], levels: Mapping[Check, Level], alarms: Sequence[Alarm]
    ) -> Iterator[Finding]:
        evidence, keys = self.evidence, self._keys
        blessed = bool(evidence.base and evidence.base.blessed)
        confirmed = {check: decision for check, decision in decisions.items() if decision.status == "regressed"}
        against, counts = "baseline" if blessed else "base", self.reruns.confirmation.required or self._must_pass
        own, strict = counts[: len(self._must_pass)], counts[len(self._must_pass) :]
        for alarm in raised(alarms, confirmed, keys):
            yield replace(alarm, message=alarm.message + how_often(strict, alarm.cases, against))
        confirmed = {check: decision for check, decision in confirmed.items() if not explained(check, alarms)}
        yield from findings.regressions(confirmed, " in the baseline" if blessed else "", keys)
        broken = {c: level for c, level in levels.items() if not (isinstance(c.rule, Limit) and explained(c, alarms))}
        yield from findings.bounds(broken, against, keys)
        if stopped := self.reruns.stopped:
            yield from unsettled(own, stopped, keys)
            own = [each for each in own if not each.open]
        yield from must_pass(own, evidence.cases, evidence.head, keys, against)
        yield from self._unmeasured(decisions)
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


def _scorable(evidence: Evidence) -> Run:
    """The head, less the rows that have no score because a relative metric had no answer of the base's for them."""
    head, base = evidence.head, evidence.base
    if not any(metric.relative for metric in evidence.metrics):
        return head
    live = base.rows if base and not base.blessed else ()
    answered = {row.key for row in live if row.error is None}
    return replace(head, rows=[r for r in head.rows if r.scores or r.error or r.key in answered])
