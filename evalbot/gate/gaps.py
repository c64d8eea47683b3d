"""What was not compared, and whether a broken rule could hide in it."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from math import fsum

from evalbot.errors import counted, gist, listing
from evalbot.gate import rows
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.checks import Check
from evalbot.gate.columns import Column
from evalbot.records import EPSILON, Case, Finding, Metric, Row, Run

FEWEST_ALIKE = 3
"""So many cases with one output are no coincidence."""


def few(cases: int) -> int:
    """How many cases of a suite may go uncompared: 3 or, of a large one, 2%, but never over a third."""
    return max(min(3, cases // 3), cases // 50)


class Gaps:
    """The cases that lack a score on one side, though both should have one."""

    def __init__(
        self,
        table: Sequence[Column],
        head: Run,
        base: Run | None,
        due: Collection[str],
        stopped: Collection[tuple[str, str | None]],
    ) -> None:
        """`due` are the cases that the base is meant to answer. What a `stopped` test did not record is no gap."""
        self._table, self._head, self._base, self._due = table, head, base, due
        failed = {(row.case, row.variant) for run in (head, base) if run for row in run.rows if row.error}
        self._missing: dict[Column, set[str]] = {}
        for column in table if base else ():
            new, old, label = column.head.values, column.base.values, column.variant.label
            lacking = {case for case, variant in failed if variant == label and (case in new) != (case in old)}
            lacking |= {case for case, variant in failed if variant == label and not column.head.knows(case)}
            if column.metric.relative:  # an error on the base leaves both sides without a score
                lacking |= {case for case, variant in failed if variant == label and case not in new}
            lacking |= {case for case in old.keys() - new.keys() if new and (case, label) not in stopped}
            lacking |= new.keys() - old.keys() if base and base.blessed else set()
            self._missing[column] = {case for case in lacking if case in due}

    def hiding(self, checks: Iterable[Check]) -> list[Check]:
        """The blocking checks that would break, had each missing score been as bad for the head as it could be."""
        some = (check for check in checks if check.rule.blocking and self._missing.get(check.scope.column))
        return [check for check in some if could_break(check, self._missing[check.scope.column])]

    def finding(self, checks: Iterable[Check], keys: BreachKeys, forgiving: bool) -> Finding | None:
        """With `forgiving`, a few cases are let pass."""
        if not (hiding := self.hiding(checks)):
            return None
        missing = {case for check in hiding for case in self._missing[check.scope.column]}
        if forgiving and len(missing) <= few(len(self._due)):
            return None
        cases = list(dict.fromkeys(row.case for row in self._head.rows if row.case in missing))
        runs = (run for run in (self._base, self._head) if run)
        error = next((row.error for run in runs for row in run.rows if row.error and row.case in missing), None)
        why = f"On one of them: {gist(error)}" if error else "Only one side has a score for them."
        message = (
            f"{len(missing):,} of {counted(len(self._due), 'case')} could not be compared, which could hide a drop in "
            f"{listing(dict.fromkeys(check.scope.column.metric.name for check in hiding), 4)}. {why}"
        )
        return Finding("unmeasured", message, cases, breaches=[keys.breach("uncompared", size=len(missing))])

    def described(self) -> tuple[int, list[str]]:
        """How many cases have a score on one side only, and notes on why."""
        head, base, crashed = self._head, self._base, rows.unanswered(self._base)
        new = dict.fromkeys(row.case for row in crashed)
        gone = dict.fromkeys(
            case for c in self._table for case in c.base.values if case in c.head.answered and case not in c.head.values
        )
        notes = []
        if new:
            why = gist(crashed[0].error)
            notes.append(f"Left out of the deltas as new, since the base has no answer: {listing(new)}. {why}")
        if gone:
            notes.append(f"A scorer gave the base a score, and the head none, for {listing(gone)}.")
        faulted = {row.case for run in (head, base) if run and base for row in run.rows if row.fault}
        return len(faulted.union(new, gone)), notes


def stopped_tests(cases: Iterable[Case], checks: Iterable[Check]) -> set[tuple[str, str | None]]:
    """The tests that newly fail, and so may end before they record a score. A blocking check judges that failure."""
    tests = {case.id for case in cases if case.from_test}
    return {
        (case, column.variant.label)
        for check in (checks if tests else ())
        if check.rule.blocking and check.limit is not None
        for column in [check.scope.column]
        for case in check.scope.cases
        if case in tests and case in column.head.values and case in column.base.values
        if column.metric.passes(column.base.values[case]) and not column.metric.passes(column.head.values[case])
    }


def could_break(check: Check, unsure: Collection[str], *, base_unsure: bool = False) -> bool:
    """Whether the worst that the `unsure` cases could hold breaks the check.

    Their missing scores are taken at the end of the range. With `base_unsure`, so are those that the base has.
    """
    column, cases = check.scope.column, check.scope.cases
    metric, head, base = column.metric, column.head, column.base
    seen = [*head.values.values(), *base.values.values()] if not metric.span else []
    best = max(seen, key=lambda score: metric.sign * score, default=0) if metric.best is None else metric.best
    doubtful = {case for case in cases if case in unsure}
    weights = {
        case: head.weights.get(case, base.weights.get(case, 1.0))
        for case in cases
        if case in doubtful or (case in head.values and case in base.values)
    }
    if not doubtful or not (total := fsum(weights.values())):
        return False
    new = {case: head.values.get(case, column.floor or 0.0) for case in weights}
    old = {case: best if base_unsure and case in doubtful else base.values.get(case, best) for case in weights}
    drops = {case: metric.sign * weight * (old[case] - new[case]) / total for case, weight in weights.items()}
    if fsum(drops[case] for case in doubtful) > EPSILON and check.exceeded_by(fsum(drops.values())):
        return True
    lowest = fsum(new[case] * weight for case, weight in weights.items()) / total
    return bool(doubtful - head.values.keys() and not check.bound and check.rule.broken_bound(lowest))


def at_the_floor(table: Sequence[Column]) -> Iterator[Metric]:
    """The metrics on which every case has the worst score, on each side."""
    for metric in dict.fromkeys(column.metric for column in table):
        sides = [side.values for c in table if c.metric is metric for side in (c.head, c.base)]
        if any(sides) and all(value == metric.worst for side in sides for value in side.values()):
            yield metric


def stock_reply(table: Sequence[Column], both: Iterable[Row]) -> str | None:
    """The one output that every case got on both sides, if most of them fail by it. So an app hides an outage."""
    answered = [row for row in both if row.error is None]
    if len({row.case for row in answered}) < FEWEST_ALIKE or any(row.output != answered[0].output for row in answered):
        return None
    scores = ((c.metric, c.head.values.values()) for c in table if c.metric.span)
    failing = any(2 * sum(map(metric.passes, values)) < len(values) for metric, values in scores)
    return str(answered[0].output) if failing and answered[0].output is not None else None
