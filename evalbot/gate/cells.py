"""The table: a cell for each scope, and the cases that changed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import product
from typing import NamedTuple

from evalbot.gate.bounds import Level
from evalbot.gate.checks import Check, Scope
from evalbot.gate.columns import Column
from evalbot.gate.drops import Decision, Drops
from evalbot.gate.rates import upper_bound
from evalbot.gate.rules import Guard
from evalbot.gate.spread import interval
from evalbot.records import ROW_METRICS, Cell, Change, Finding, Row, Status, Variant


class Outcomes(NamedTuple):
    """What the gate has found out, beyond the planned run's values."""

    decisions: Mapping[Check, Decision]
    out_of_bounds: Mapping[Check, Level]
    columns: Mapping[Column, Drops]
    """Empty where nothing is confirmed."""


def cells(scopes: Iterable[Scope], checks: Iterable[Check], found: Outcomes, removed: set[str | None]) -> list[Cell]:
    scopes, by_scope = list(scopes), defaultdict(list)
    overall = {scope.column: scope for scope in scopes if scope.category is None}
    for check in checks:
        by_scope[check.scope].append(check)
        regressed = check in found.decisions and found.decisions[check].status == "regressed"
        if regressed and isinstance(check.rule, Guard):  # it has no cell of its own
            by_scope[overall[check.scope.column]].append(check)
    return [
        _cell(scope, by_scope[scope], found, scope.column.variant.label in removed)
        for scope in scopes
        if scope.category is None or scope.measured or scope.measure.base is not None
    ]


def with_skipped(
    table: Sequence[Cell], variants: Sequence[Variant], skipped: Iterable[tuple[str, str | None]]
) -> list[Cell]:
    placed = {(cell.variant, cell.metric, cell.category): cell for cell in table}
    for (metric, category), variant in product(skipped, variants):
        key = (variant.label, metric, category)
        if key not in placed or placed[key].head is None:
            placed[key] = skipped_cell(variant.label, category, metric)
    return list(placed.values())


def skipped_cell(variant: str | None, category: str | None, metric: str) -> Cell:
    return Cell(variant, category, metric, 0, None, None, None, "skipped")


def _cell(scope: Scope, checks: Sequence[Check], found: Outcomes, removed: bool) -> Cell:
    measure, drops = scope.measure, found.columns.get(scope.column)
    bounds = (
        check.rule.broken_bound(found.out_of_bounds[check].value) for check in checks if check in found.out_of_bounds
    )
    bound = next(bounds, None)
    decided = {found.decisions[check].status for check in checks if check in found.decisions}
    status: Status
    if not scope.measured:
        status = "removed" if removed else "unmeasured"
    elif "regressed" in decided:
        status, bound = "regressed", None
    elif bound:
        status = "out_of_bounds"
    elif decided - {"noise", "traded"}:
        status = "inconclusive"
    elif decided or any(check.bound for check in checks):
        status = "tolerated" if "traded" in decided else "noise"
    elif measure.delta is None:
        status = "new"
    elif scope.drop < 0:
        status = "improved" if not drops or drops.really_rose(scope) else "noise"
    else:
        status = "tolerated" if scope.drop > 0 else "same"
    count = total = upper = None
    if scope.column.metric.rate and measure.head is not None:
        head = scope.column.head
        total = head.weight([case for case in scope.cases if case in head.values])
        count = round(measure.head * total, 6)
        if any(check.rule.max is not None for check in checks):
            upper = upper_bound(count, total)
    return Cell(
        variant=scope.column.variant.label,
        category=scope.category,
        metric=scope.column.metric.name,
        n=measure.n,
        head=measure.head,
        base=measure.base,
        delta=measure.delta,
        status=status,
        bound=bound,
        interval=interval(scope) if scope.category is None else None,
        numerator=count,
        denominator=total,
        upper=upper,
        detectable=drops.detectable() if drops and scope.category is None else None,
    )


def changes(columns: Sequence[Column], rows: Sequence[Row], findings: Sequence[Finding]) -> list[Change]:
    """The cases worth opening: errors, then those that findings name, then the rest, each by size of drop."""
    named = {case for finding in findings for case in finding.cases}
    errored = {(row.case, row.variant) for row in rows if row.error}
    drops: dict[tuple[str, str | None], list[float]] = {key: [] for key in errored}
    for column in columns:
        metric = column.metric
        for case in column.head.values if metric not in ROW_METRICS else ():
            if drop := column.drop(case):
                drops.setdefault((case, column.variant.label), []).append(drop / (metric.span or abs(drop)))
    worse = {case for (case, _), sizes in drops.items() if any(size > 0 for size in sizes)}
    for column in columns:  # a bound or `must_pass` can name a case that did not move
        for case in named - worse:
            if not column.metric.passes(column.head.values.get(case, column.metric.best or 0)):
                drops.setdefault((case, column.variant.label), [])
    listed = {case for case, _ in drops}
    for row in rows:  # and a hard negative one that scored well
        if row.case in named and row.case not in listed:
            drops.setdefault((row.case, row.variant), [])

    def rank(key: tuple[str, str | None]) -> tuple[object, ...]:
        sizes = drops[key]
        return (
            key not in errored,
            not is_worse(key),
            key[0] not in named,
            -abs(sum(sizes)),
            key[0],
            key[1] or "",
        )

    def is_worse(key: tuple[str, str | None]) -> bool:
        return key in errored or max(drops[key], default=1) > 0

    return [
        Change(
            case,
            variant,
            {
                column.metric.name: (column.base.values.get(case), column.head.values.get(case))
                for column in columns
                if column.variant.label == variant and (case in column.head.values or case in column.base.values)
            },
            is_worse((case, variant)),
        )
        for case, variant in sorted(drops, key=rank)
    ]
