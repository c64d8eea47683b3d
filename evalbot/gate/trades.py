"""Tells a trade, in which a change breaks some cases and mends others, from a regression."""

from collections.abc import Collection, Mapping, Sequence
from math import cosh, fsum, log

from evalbot.gate.checks import Check, Scope
from evalbot.gate.column_checks import ColumnChecks
from evalbot.gate.decisions import Decision
from evalbot.gate.draws import CaseDraws, mean
from evalbot.gate.rules import BrokenCaseRule, DefaultRule, LabelRule
from evalbot.records import EPSILON

SHUFFLE_ALPHA = 0.05
"""The significance level of `shuffle_explains`, split among the cells. Its null hypothesis is a fair shuffle: each move
is as likely up as down, and as likely in any case. The true error rate is several times lower."""
_CHERNOFF_SLOPES = tuple(1.3**power / 20 for power in range(24))
"""Chernoff's bound holds for any slope, so the tightest of these is taken."""


def is_trade(drops: Sequence[float], rises: Sequence[float]) -> bool:
    """Whether the cases that got better, all together, make up for at least half of one that got worse.

    A rise is a negative drop.
    """
    return bool(drops and rises) and -2 * fsum(rises) >= fsum(drops) / len(drops)


def are_traded(broke: Sequence[CaseDraws], gained: Sequence[CaseDraws]) -> bool:
    """`is_trade` on the draws so far. A planned rise may have been luck, so it counts only until there is a re-run."""
    rises = [mean(case.fresh_drops or [case.drop]) for case in gained]
    return is_trade([case.mean_drop for case in broke], rises)


def may_trade(check: Check) -> bool:
    """Only the default rule lets a trade pass, and never for the overall mean."""
    if isinstance(check.rule, LabelRule | BrokenCaseRule):
        return True
    return isinstance(check.rule, DefaultRule) and check.scope.category is not None


def allowing_trade(
    column: ColumnChecks, check: Check, regression: Decision, moves: Mapping[str, float], traded: bool
) -> Decision:
    """Excuse a proven drop as `traded`, unless its cell lost half of its score or more than a shuffle explains.

    `moves` has each case's drop, over the whole column. `traded` says that gains are proven, so that a drop which
    stays a regression must say why they do not count.
    """
    if not may_trade(check):
        return regression
    if _lost_half(column, check.scope, moves):
        return regression._replace(no_trade="halved" if traded else None)
    cells = column.family_size(check.scope) + 1
    scopes = [check.scope, column.overall] if check.scope.case is None else [column.overall]
    if all(shuffle_explains(moves, len(column.overall.cases), scope.cases, cells) for scope in scopes):
        return Decision("traded", regression.drop)
    return regression._replace(no_trade="lopsided" if traded else None)


def shuffle_explains(moves: Mapping[str, float], case_count: int, cell: Collection[str], cells: int) -> bool:
    """A permutation test: might the `cell` fall as far if the `moves` were dealt to `case_count` cases, with any sign?

    The p-value is Chernoff's bound, which holds for dealing without replacement too (Hoeffding, 1963, theorem 4).
    `cells` is how many share the significance level.
    """
    fall = fsum(moves.get(case, 0.0) for case in cell)
    if fall <= 0:
        return True
    largest = max(map(abs, moves.values()))

    def log_p_value(slope: float) -> float:
        growth = fsum(cosh(slope * move / largest) - 1 for move in moves.values())
        return len(cell) * log(1 + growth / case_count) - slope * fall / largest

    return min(map(log_p_value, _CHERNOFF_SLOPES)) > log(SHUFFLE_ALPHA / cells)


def _lost_half(column: ColumnChecks, scope: Scope, moves: Mapping[str, float]) -> bool:
    """Whether the scope lost half of the base's score, in two cases or more."""
    metric, planned = scope.column.metric, scope.measure.base
    if planned is None or metric.worst is None:
        return False
    # The base's planned scores may have been lucky ones.
    luck = sum(case.base.scores[0] - mean(case.base.scores) for case in column.draws.paired(scope.cases))
    base_score = metric.sign * (planned - metric.worst) * scope.measure.weight - luck
    drops = [moves[case] for case in scope.cases if case in moves]
    return sum(drop > EPSILON for drop in drops) > 1 and 2 * fsum(drops) >= base_score - EPSILON
