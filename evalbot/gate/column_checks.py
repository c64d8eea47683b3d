"""One column's tolerances together with its draws, which is what every test of a drop starts from."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property

from evalbot.gate.checks import Check, Scope
from evalbot.gate.draws import CaseDraws, Draws
from evalbot.gate.sequential import Design, DropEstimate


class ColumnChecks:
    def __init__(self, draws: Draws, overall: Scope, checks: Sequence[Check], design: Design) -> None:
        """`overall` is the scope of all the column's cases. Each of the `checks` has a tolerance."""
        self.draws = draws
        self.overall = overall
        self.checks = checks
        self.design = design
        self.moved = draws.moved(overall.cases)
        """The cases whose scores differ between the sides in the planned run."""

    @property
    def overall_checks(self) -> list[Check]:
        return [check for check in self.checks if check.scope is self.overall]

    def worse(self, check: Check) -> list[CaseDraws]:
        """The check's cases that fell in the planned run."""
        return [case for case in self.draws.moved(check.scope.cases) if case.drop > 0]

    def planned_drop(self, scope: Scope) -> DropEstimate:
        return DropEstimate.of(case.drop for case in self.draws.moved(scope.cases))

    def broken_by(self, drops: Iterable[tuple[CaseDraws, float]]) -> list[Check]:
        """The checks that would break if these cases fell by these amounts, and no other case moved."""
        totals: defaultdict[Check, float] = defaultdict(float)
        for case, drop in drops:
            for check in self._checks_by_case.get(case.case, ()):
                totals[check] += drop
        return [check for check, total in totals.items() if check.exceeded_by(total / check.scope.measure.weight)]

    def family_size(self, scope: Scope) -> int:
        """How many checks share a significance level with one on this scope.

        The families are the overall checks, those on categories, and those on labels.
        """
        if scope is self.overall:
            return len(self.overall_checks)
        parts = [check.scope for check in self.checks if check.scope.case is None and check.scope is not self.overall]
        return sum((part.label is None) == (scope.label is None) for part in parts)

    @cached_property
    def _checks_by_case(self) -> dict[str, list[Check]]:
        by_case = defaultdict(list)
        if self.moved:
            for check in self.checks:
                for case in check.scope.cases:
                    by_case[case].append(check)
        return by_case
