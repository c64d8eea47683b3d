"""Tells which of the cases that moved are flaky anyway, so that their move needs no further runs to explain it.

This only ever spares runs. It proves no drop, so the history may have a say in it.
"""

from collections.abc import Mapping, Sequence

from evalbot.gate.checks import Check
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.columns import Column, columns, tally
from evalbot.gate.confirmation import Key
from evalbot.gate.draws import MIN_HISTORY_RUNS, CaseDraws, recorded_scores, sign, variance
from evalbot.gate.evidence import Evidence
from evalbot.gate.sequential import LARGE_Z, DropEstimate
from evalbot.records import Row, Scoresheet


class Flakes:
    """A case is flaky if it was low for a single recorded run, or is low in a draw that is `add`ed."""

    def __init__(self, checks: Mapping[Check, ColumnChecks], history: Sequence[Scoresheet]) -> None:
        self._fallen = {check: column.worse(check) for check, column in checks.items()}
        self._history = history
        self._flaky: set[CaseDraws] = set()
        for check, cases in self._fallen.items():
            self._flaky.update(case for case in cases if _dipped(check.scope.column, case.case, history))

    def unexplained(self) -> list[Check]:
        """The checks that are broken even without their flaky cases."""
        return [check for check in self._fallen if not self._explains(check)]

    def suspects(self) -> list[Key]:
        """The cases that fell in those checks, and are not known to be flaky."""
        keys = []
        for check in self.unexplained():
            keys += [(case.case, check.scope.column.variant.label) for case in self._not_flaky(check)]
        return list(dict.fromkeys(keys))

    def can_wait(self) -> bool:
        """Whether the suspects did well in the last recorded run, and as many cases fall by chance in most runs.

        One that fails only after others will then be low in the next recorded run too.
        """
        for check in self.unexplained():
            column, suspects = check.scope.column, self._not_flaky(check)
            sheets = recorded_scores(column, self._history)
            if len(sheets) < MIN_HISTORY_RUNS:
                return False
            last = sheets[-1]
            if any(each.case not in last or _is_low(column, each.case, last[each.case]) for each in suspects):
                return False
            noise = sum(variance([sheet[case] for sheet in sheets if case in sheet]) for case in last)
            if sum(column.drop(each.case) ** 2 for each in suspects) > noise:
                return False
        return True

    def add(self, draw: Sequence[Row]) -> None:
        """Take in the repeats of one case, which no other case can have spoilt. An error shows nothing."""
        if any(row.error for row in draw):
            return
        for check, cases in self._fallen.items():
            column = check.scope.column
            if column.variant.label == draw[0].variant:
                scores = tally(draw, column.metric.name, column.floor).values
                scored = [case for case in cases if case.case in scores]
                self._flaky.update(case for case in scored if _is_low(column, case.case, scores[case.case]))

    def _not_flaky(self, check: Check) -> list[CaseDraws]:
        return [case for case in self._fallen[check] if case not in self._flaky]

    def _explains(self, check: Check) -> bool:
        if self._flaky.isdisjoint(self._fallen[check]):
            return False
        drop = sum(case.drop for case in self._not_flaky(check))
        return not check.exceeded_by(drop / check.scope.measure.weight)


def risen_by_chance(evidence: Evidence) -> set[Key]:
    """The cases that beat the reference only where they are flaky, unless too many cases rose for chance."""
    flaky, others = set[Key](), set[Key]()
    for column in columns(evidence.variants, evidence.metrics, evidence.head, evidence.base, None):
        drops = {case: column.drop(case) for case in column.head.values}
        rose_far = DropEstimate.of(drops.values()).z <= -LARGE_Z
        for case in (case for case, drop in drops.items() if sign(drop)):
            by_chance = drops[case] < 0 and not rose_far and _dipped(column, case, evidence.history)
            (flaky if by_chance else others).add((case, column.variant.label))
    return flaky - others


def _dipped(column: Column, case: str, history: Sequence[Scoresheet]) -> bool:
    """A case that stayed low for longer may have been broken, and then mended."""
    low = [_is_low(column, case, scores[case]) for scores in recorded_scores(column, history) if case in scores]
    return (False, True, False) in zip(low, low[1:], low[2:], strict=False)


def _is_low(column: Column, case: str, score: float) -> bool:
    """Whether the score is nearer to the worse of the sides' scores in the planned run than to the better."""
    old, new = column.base.values.get(case), column.head.values.get(case)
    return old is not None and new is not None and column.metric.sign * (2 * score - old - new) < 0
