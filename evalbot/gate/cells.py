"""The cells of the table that reports show, each with its status."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product

from evalbot.gate.checks import Bound, Check, Scope
from evalbot.gate.columns import Column
from evalbot.gate.drops import ColumnDrops
from evalbot.gate.rates import upper_bound
from evalbot.gate.results import CheckResults
from evalbot.gate.rules import Guard
from evalbot.gate.screening import Screening
from evalbot.gate.sensitivity import detectable_drop
from evalbot.gate.spread import interval
from evalbot.records import Cell, Status, Variant


def cells(screening: Screening, results: CheckResults, drops: Mapping[Column, ColumnDrops]) -> list[Cell]:
    """`drops` is empty where there were no re-runs."""
    table, evidence = screening.table, screening.evidence
    scopes = table.scopes()
    checks = _checks_by_scope(scopes, screening.checks, results)
    built = []
    for scope in scopes:
        if scope.category is None or scope.measured or scope.measure.base is not None:
            removed = scope.column.variant.label in table.removed_variants
            cell = _cell(scope, checks[scope], results, drops.get(scope.column), removed)
            if scope.category is None and scope.column in drops:
                cell.detectable = detectable_drop(drops[scope.column], evidence)
            built.append(cell)
    built += [_skipped_cell(column.variant.label, None, column.metric.name) for column in table.baseless]
    return _with_skipped(built, evidence.variants, evidence.skipped if table.has_scores else ())


def _checks_by_scope(
    scopes: Iterable[Scope], checks: Iterable[Check], results: CheckResults
) -> defaultdict[Scope, list[Check]]:
    """A guard has no cell of its own, so one that has regressed marks the overall cell."""
    overall = {scope.column: scope for scope in scopes if scope.category is None}
    regressed = results.with_status("regressed")
    by_scope = defaultdict(list)
    for check in checks:
        by_scope[check.scope].append(check)
        if check in regressed and isinstance(check.rule, Guard):
            by_scope[overall[check.scope.column]].append(check)
    return by_scope


def _cell(
    scope: Scope, checks: Sequence[Check], results: CheckResults, drops: ColumnDrops | None, removed: bool
) -> Cell:
    column, measure = scope.column, scope.measure
    bound = _broken_bound(checks, results)
    status: Status
    if scope.measured:
        status = _status_by_rules(checks, results, bound) or _status_by_delta(scope, drops)
    else:
        status = "removed" if removed else "unmeasured"
    cell = Cell(
        variant=column.variant.label,
        category=scope.category,
        metric=column.metric.name,
        n=measure.n,
        head=measure.head,
        base=measure.base,
        delta=measure.delta,
        status=status,
        bound=bound if status == "out_of_bounds" else None,
    )
    if scope.category is None:
        cell.interval = interval(scope)
    if column.metric.rate and measure.head is not None:
        cell.denominator = column.head.weight([case for case in scope.cases if case in column.head.values])
        cell.numerator = round(measure.head * cell.denominator, 6)
        if any(check.rule.max is not None for check in checks):
            cell.upper = upper_bound(cell.numerator, cell.denominator)
    return cell


def _broken_bound(checks: Iterable[Check], results: CheckResults) -> Bound | None:
    for check in checks:
        if check in results.out_of_bounds:
            return check.rule.broken_bound(results.out_of_bounds[check].value)
    return None


def _status_by_rules(checks: Sequence[Check], results: CheckResults, bound: Bound | None) -> Status | None:
    """The cell's status by its checks. None if no rule looked broken, in the planned run or in the re-runs."""
    decided = {results.decisions[check].status for check in checks if check in results.decisions}
    if "regressed" in decided:
        return "regressed"
    if bound:
        return "out_of_bounds"
    if decided & {"inconclusive", "unconfirmed"}:
        return "inconclusive"
    if "traded" in decided:
        return "tolerated"
    if "noise" in decided or any(check.broken_bound for check in checks):
        return "noise"
    return None


def _status_by_delta(scope: Scope, drops: ColumnDrops | None) -> Status:
    if scope.measure.delta is None:
        return "new"
    if scope.drop < 0:
        return "improved" if drops is None or drops.really_rose(scope) else "noise"
    return "tolerated" if scope.drop > 0 else "same"


def _with_skipped(
    built: Sequence[Cell], variants: Sequence[Variant], skipped: Iterable[tuple[str, str | None]]
) -> list[Cell]:
    placed = {(cell.variant, cell.metric, cell.category): cell for cell in built}
    for (metric, category), variant in product(skipped, variants):
        key = (variant.label, metric, category)
        if key not in placed or placed[key].head is None:
            placed[key] = _skipped_cell(variant.label, category, metric)
    return list(placed.values())


def _skipped_cell(variant: str | None, category: str | None, metric: str) -> Cell:
    return Cell(variant, category, metric, n=0, head=None, base=None, delta=None, status="skipped")
