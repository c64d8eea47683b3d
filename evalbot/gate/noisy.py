"""Decides a column whose scores vary between draws.

A check can be proven broken in two ways: by single cases that are each proven worse, or by the test of its cell's mean.
"""

from functools import cached_property

from evalbot.gate.against_base import CellTest
from evalbot.gate.case_tests import CaseTests, total_fresh_drop
from evalbot.gate.cell_tests import CellTests
from evalbot.gate.checks import Check, Scope
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.decisions import ColumnState, Decision
from evalbot.gate.draws import CaseDraws, mean
from evalbot.gate.sequential import LARGE_Z, SequentialTest
from evalbot.gate.trades import allowing_trade, are_traded, may_trade

MAX_MENDED_SHARE = 0.4
"""Broken cases prove a cell worse only if its gains are at most this share of their loss. Else its mean is tested."""
TRADE_ROUNDS = 3
"""How many rounds of the whole suite the permutation test of a trade waits for, to know how far each case moved."""
USUALLY_BETTER = 0.75
"""Of a group that is proven better, the cases that rose in this share of their re-runs are named."""


class NoisyColumn:
    """Keeps the column's tests from round to round."""

    def __init__(self, column: ColumnChecks, cell_tests: CellTests) -> None:
        self._column = column
        self._cell_tests = cell_tests
        self._case_tests = CaseTests(column)

    def assess(self, last_round: bool) -> ColumnState:
        column, cases = self._column, self._case_tests
        cases.assess(self._some_cell_rose)
        state = ColumnState(
            broke=cases.broke, gained=cases.gained, undecided=set(cases.suspected), wanted_if_red=cases.wanted_if_red
        )
        if cases.gains_settled or last_round:
            for check in column.broken_by((case, total_fresh_drop([case])) for case in cases.broke):
                if decision := self._decided_by_cases(check):
                    state.decisions[check] = decision
        for check in column.checks:
            if check.scope.case is None and check not in state.decisions:
                self._test_cell(check, state, last_round)
        if cases.break_likely and not column.design.batched:
            state.wanted = []  # a broken case is the cheaper way to a verdict, so whole cells wait for it
        state.wanted = cases.wanted + state.wanted
        state.undecided -= state.decisions.keys()
        return state

    def really_rose(self, scope: Scope) -> bool:
        """Whether the re-runs bear out the scope's rise in the planned run."""
        cases, inside = self._case_tests, set(scope.cases)
        any_mended = any(case.case in inside for case in cases.mended)
        any_broke = any(case.case in inside for case in cases.broke)
        if any_mended and not any_broke:
            return True
        return bool(cases.gained) and self._column.planned_drop(scope).z <= -LARGE_Z

    def gains_to_name(self) -> list[CaseDraws]:
        """The cases that got better. A group that is proven better also holds cases that rose only by luck."""
        cases = self._case_tests
        shares = {case: mean([drop < 0 for drop in case.fresh_drops]) for case in cases.gained}
        enough = min(USUALLY_BETTER, max(shares.values()))
        return [case for case in cases.gained if shares[case] >= enough or case in cases.mended]

    @property
    def _traded(self) -> bool:
        return are_traded(self._case_tests.broke, self._case_tests.gained)

    @cached_property
    def _some_cell_rose(self) -> bool:
        column = self._column
        cells = {column.overall, *(check.scope for check in column.checks if check.scope.case is None)}
        return any(column.planned_drop(scope).z <= -LARGE_Z for scope in cells)

    def _decided_by_cases(self, check: Check) -> Decision | None:
        """What the proven cases alone decide of a check. None leaves the check to the test of its cell's mean."""
        cases, paired = self._case_tests, self._column.design.paired
        inside, weight = set(check.scope.cases), check.scope.measure.weight
        broke = [case for case in cases.broke if case.case in inside]
        lost = total_fresh_drop(broke)
        won = max(0.0, -total_fresh_drop(case for case in cases.gained if case.case in inside))
        if not check.exceeded_by((lost - won) / weight):
            return None
        if paired and won > MAX_MENDED_SHARE * lost:
            return None
        decision = Decision.blaming(broke, lost / weight)
        if self._traded:
            moves = {case.case: total_fresh_drop([case]) for case in cases.broke + cases.gained}
            decision = allowing_trade(self._column, check, decision, moves, traded=True)
        if paired and decision.status == "traded":
            return None
        return decision

    def _test_cell(self, check: Check, state: ColumnState, last_round: bool) -> None:
        """Look for a drop that is spread over many cases, or that mends offset in part. The outcome goes to `state`."""
        column, design = self._column, self._column.design
        test = self._advanced_test(check)
        if not test.proven:
            self._ask_next_round(check, test, state)
            return
        regression = _regression_of(test, check.scope)
        if not may_trade(check):
            state.decisions[check] = regression
            return
        # Whether the drop is part of a fair shuffle depends on how all the other cases moved.
        overall = self._advanced_test(column.overall_checks[0])
        if design.paired and overall.paired_rounds < TRADE_ROUNDS and not overall.proven and not last_round:
            state.wanted += overall.sizes_after(TRADE_ROUNDS if design.batched else overall.paired_rounds + 1)
            state.undecided.add(check)
        else:
            state.decisions[check] = allowing_trade(column, check, regression, overall.drops_by_case(), self._traded)

    def _ask_next_round(self, check: Check, test: SequentialTest, state: ColumnState) -> None:
        """Ask for the next round of a test that has no proof yet."""
        if isinstance(test, CellTest) and check.scope is self._column.overall:
            test.effect_expected = self._traded or self._column.planned_drop(check.scope).z >= LARGE_Z
        wanted = test.wanted()
        state.wanted += wanted
        if wanted and (check.broken or test.log_odds > 0):
            state.undecided.add(check)

    def _advanced_test(self, check: Check) -> SequentialTest:
        test = self._cell_tests.of(check)
        test.advance(known={*self._case_tests.broke, *self._case_tests.mended})
        return test


def _regression_of(test: SequentialTest, scope: Scope) -> Decision:
    drops = test.drops_by_case()
    worst_first = sorted((case for case in drops if drops[case] > 0), key=lambda case: -drops[case])
    return Decision("regressed", test.estimate().drop / scope.measure.weight, worst_first, rounds=test.head_rounds)
