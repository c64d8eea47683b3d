"""Decides by the tolerances alone, where there are no re-runs."""

from collections.abc import Iterable

from evalbot.gate.checks import Check
from evalbot.gate.columns import Column
from evalbot.gate.decisions import Decision
from evalbot.gate.rules import BrokenCaseRule
from evalbot.gate.trades import is_trade


def by_threshold(checks: Iterable[Check]) -> dict[Check, Decision]:
    """Every check that the planned run breaks has regressed, except for single broken cases in a trade."""
    broken = [check for check in checks if check.broken]
    with_broken_cases = {check.scope.column for check in broken if isinstance(check.rule, BrokenCaseRule)}
    traded = set(filter(_is_traded, with_broken_cases))
    return {
        check: Decision("regressed", check.scope.drop)
        for check in broken
        if not (isinstance(check.rule, BrokenCaseRule) and check.scope.column in traded)
    }


def _is_traded(column: Column) -> bool:
    moves = [column.drop(case) for case in column.head.values]
    return is_trade([move for move in moves if move > 0], [move for move in moves if move < 0])
