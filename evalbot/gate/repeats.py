"""The gate for stored runs. Nothing can be run again, so their later repeats stand in for re-runs."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from evalbot.errors import counted
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.checks import Check
from evalbot.gate.comparison import Comparison
from evalbot.gate.confirmation import plain
from evalbot.gate.drops import Decision
from evalbot.gate.evidence import Evidence
from evalbot.gate.reruns import RerunLimits
from evalbot.gate.rows import paired
from evalbot.gate.rules import Gate
from evalbot.gate.sequential import STRIKING, Estimate
from evalbot.records import Finding, Row, Run

_ENOUGH = 8
"""With fewer repeats, hardly any drop could be proven, so failing to prove one says nothing."""


def comparison_of(evidence: Evidence, gate: Gate, keys: BreachKeys, limits: RerunLimits | None) -> Comparison:
    """With no `limits`, there are no fresh answers to be had."""
    return Comparison(evidence, gate, keys, limits) if limits else _Stored(evidence, gate, keys)


class _Stored(Comparison):
    def __init__(self, evidence: Evidence, gate: Gate, keys: BreachKeys) -> None:
        super().__init__(evidence, replace(gate, confirm=False), keys)
        self._decided, self._caveats = _by_repeats(self, gate)

    def _decisions(self) -> dict[Check, Decision]:
        return self._decided

    def _notes(self, found: Sequence[Finding]) -> Iterator[str]:
        yield from (*self._caveats, *super()._notes(found))


def _by_repeats(whole: Comparison, gate: Gate) -> tuple[dict[Check, Decision], list[str]]:
    """The decisions, and a note if they are not proven."""
    evidence, decisions = whole.evidence, plain(whole.checks)
    head, base = evidence.head, evidence.base
    if base is None or not gate.confirm:
        return decisions, []
    repeats = min(len({row.repeat for row in run.rows}) for run in (head, base))
    if repeats > 1:
        first = Comparison(replace(evidence, head=_first(head), base=_first(base)), gate)
        both, confirmation = paired(base.rows, head.rows), first.reruns.confirmation
        for repeat in dict.fromkeys(new.repeat for _, new in both if new.repeat):
            olds, news = zip(*(pair for pair in both if pair[1].repeat == repeat), strict=True)
            confirmation.add(news, olds)
        pending = confirmation.undecided()
        confirmation.close()
        decided = confirmation.decisions()
        twins = {_key(check): check for check in first.checks}
        pairs = defaultdict(list)
        for old, new in both:
            pairs[new.case, new.variant].append((old, new))
        for check in whole.checks:
            twin = twins.get(_key(check))
            if twin and (decision := decided.get(twin)) and _proven(decision):
                decisions[check] = decision
            elif twin and check in decisions:
                later = (repeats * check.scope.drop - twin.scope.drop) / (repeats - 1)
                if not check.exceeded_by(later) and twin not in pending:
                    decisions[check] = Decision("noise", later)
                elif repeats >= _ENOUGH and not _stands_out(check, pairs):
                    decisions[check] = Decision("inconclusive", later)
    unproven = any(decision.status == "regressed" and not _proven(decision) for decision in decisions.values())
    why = f", and {counted(repeats, 'repeat')} do not settle it" if repeats > 1 else ""
    note = f"Stored results cannot be run again{why}, so a drop is judged by the plain threshold. It may be noise."
    return decisions, [note] if unproven else []


def _stands_out(check: Check, pairs: Mapping[tuple[str, str | None], Sequence[tuple[Row, Row]]]) -> bool:
    """Whether the drop, over all repeats, is more than their scatter would often give."""
    column = check.scope.column
    name, floor = column.metric.name, column.floor or 0.0
    drops = [
        column.metric.sign * (old.scores[name] - new.scores.get(name, floor))
        for case in check.scope.cases
        for old, new in pairs.get((case, column.variant.label), ())
        if name in old.scores
    ]
    return Estimate.of(drops).z >= STRIKING


def _proven(decision: Decision) -> bool:
    return bool(decision.held or decision.rounds) or decision.status == "traded"


def _first(run: Run) -> Run:
    return replace(run, rows=[row for row in run.rows if not row.repeat])


def _key(check: Check) -> object:
    return check.scope.name, check.rule.tolerance
