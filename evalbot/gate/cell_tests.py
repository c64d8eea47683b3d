"""Sets up the test of each cell's mean in one column, and tells how sensitive the overall one is."""

from functools import cached_property
from math import inf, sqrt

from evalbot.gate.against_base import HISTORY_TOO_HIGH_Z, CellTest
from evalbot.gate.against_baseline import BaselineCellTest
from evalbot.gate.checks import Check, Scope
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.draws import variance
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
DETECTABLE_WITH_HISTORY = 1.8
DETECTABLE_WITHOUT_HISTORY = 3.2
"""The drop that is caught with a power of 80%, in standard errors of one run, as measured in simulations."""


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

    def detectable_drop(self) -> float | None:
        """The least drop of the overall mean that this run would have caught four times in five."""
        draws = self._column.draws
        checks = [check for check in self._column.overall_checks if check.rule.blocking]
        if not checks:
            return None
        strictest = min(checks, key=lambda check: check.limit or 0.0)
        tolerance = strictest.limit or 0.0
        if draws.steady and not draws.history:
            return tolerance
        test = self.of(strictest)
        if not isinstance(test, CellTest):
            return None
        stderr = test.run_stderr * sqrt(self._history_design_effect) / strictest.scope.measure.weight
        effect_size = DETECTABLE_WITH_HISTORY if test.has_history else DETECTABLE_WITHOUT_HISTORY
        return max(effect_size * stderr, tolerance + stderr)

    def base_drift(self) -> float | None:
        """By how much the base's mean is under its own history, if that is too far for chance. Negative for over."""
        checks = self._column.overall_checks
        if not checks or not self._column.draws.history:
            return None
        test = self.of(checks[0])
        if not isinstance(test, CellTest):
            return None
        drift = test.drift.drop / self._column.overall.measure.weight
        significant = abs(test.drift.z) > HISTORY_TOO_HIGH_Z * sqrt(self._history_design_effect)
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

    @cached_property
    def _history_design_effect(self) -> float:
        """By what factor whole runs of the default branch vary more than they would if cases were independent."""
        draws = self._column.draws
        if not draws.history:
            return 1.0
        cases = draws.paired(self._column.overall.cases)
        complete = [case.past for case in cases if len(case.past) == len(draws.history)]
        if_independent = sum(map(variance, complete))
        if not if_independent:
            return 1.0
        totals = [sum(run) for run in zip(*complete, strict=True)]
        return max(1.0, variance(totals) / if_independent)
