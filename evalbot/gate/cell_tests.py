"""Sets up the test of each cell's mean in one column, and holds the base against its history."""

from collections.abc import Iterable
from math import inf, sqrt

from evalbot.gate.against_base import HISTORY_TOO_HIGH_Z, CellTest
from evalbot.gate.against_baseline import BaselineCellTest
from evalbot.gate.checks import Check, Scope
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.draws import CaseDraws, variance
from evalbot.gate.rules import DefaultRule
from evalbot.gate.sequential import Criterion, SequentialTest, critical_z

OVERALL_ALPHA = 0.004
CATEGORY_ALPHA = 0.001
"""The significance levels for the overall mean, and for all categories or all labels. Each is split among columns."""
OVERALL_EFFECT_SIZE = 2.0
CATEGORY_EFFECT_SIZE = 4.0
"""The drops that are looked for, in standard errors of one run. There are many categories, so each gets less effort."""
MARGIN_Z = 2.0
"""By how many standard errors a drop must pass a tolerance that a user wrote, or a drop that they accepted."""


class CellTests:
    """The tests of one column's cell means, made on first use. Checks with the same scope and limit share a test."""

    def __init__(self, column: ColumnChecks) -> None:
        self._column = column
        self._tests: dict[tuple[Scope, float | None, float], SequentialTest] = {}

    def of(self, check: Check) -> SequentialTest:
        is_default = isinstance(check.rule, DefaultRule) and check.accepted is None
        margin_z = -inf if is_default else MARGIN_Z
        key = check.scope, check.limit, margin_z
        if key not in self._tests:
            self._tests[key] = self._new_test(check, margin_z)
        return self._tests[key]

    def base_drift(self) -> float | None:
        """By how much the base's mean is under its own history, if that is too far for chance. Negative for over."""
        checks = self._column.overall_checks
        if not checks or not self._column.draws.history:
            return None
        test = self.of(checks[0])
        if not isinstance(test, CellTest):
            return None
        drift = test.drift.drop / self._column.overall.measure.weight
        design_effect = history_design_effect(test.cases, len(self._column.draws.history))
        significant = abs(test.drift.z) > HISTORY_TOO_HIGH_Z * sqrt(design_effect)
        return drift if significant and checks[0].exceeded_by(abs(drift)) else None

    def _new_test(self, check: Check, margin_z: float) -> SequentialTest:
        column, scope = self._column, check.scope
        design = column.design
        if scope is column.overall:
            alpha, effect_size = OVERALL_ALPHA, OVERALL_EFFECT_SIZE
        else:
            alpha, effect_size = CATEGORY_ALPHA, CATEGORY_EFFECT_SIZE
        criterion = Criterion(
            critical_z(alpha / design.columns / column.family_size(scope)),
            tolerance=(check.limit or 0.0) * scope.measure.weight,
            margin_z=margin_z,
        )
        cases = column.draws.paired(scope.cases)
        if design.paired:
            return CellTest(cases, criterion, design, effect_size)
        return BaselineCellTest(cases, criterion, design)


def history_design_effect(cases: Iterable[CaseDraws], runs: int) -> float:
    """By what factor whole runs of the default branch vary more than they would if cases were independent."""
    complete = [case.past for case in cases if len(case.past) == runs]
    if_independent = sum(map(variance, complete))
    if not if_independent:
        return 1.0
    totals = [sum(run) for run in zip(*complete, strict=True)]
    return max(1.0, variance(totals) / if_independent)
