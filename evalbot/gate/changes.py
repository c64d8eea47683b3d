"""The cases that are worth opening, in the order that reports show them."""

from collections.abc import Collection, Sequence

from evalbot.gate.columns import Column
from evalbot.gate.confirmation import Key
from evalbot.records import ROW_METRICS, Change, Finding, Row


def changes(columns: Sequence[Column], rows: Sequence[Row], findings: Sequence[Finding]) -> list[Change]:
    """Errors come first, then the cases that got worse. Within each, cases in findings lead, then large moves."""
    named = {case for finding in findings for case in finding.cases}
    errored = {(row.case, row.variant) for row in rows if row.error}
    drops: dict[Key, list[float]] = {key: [] for key in errored} | _drops(columns)
    for key in _named_without_a_drop(named, drops, columns, rows):
        drops.setdefault(key, [])

    def is_worse(key: Key) -> bool:
        return key in errored or not drops[key] or max(drops[key]) > 0

    def rank(key: Key) -> tuple[object, ...]:
        case, variant = key
        return key not in errored, not is_worse(key), case not in named, -abs(sum(drops[key])), case, variant or ""

    return [Change(*key, _scores(key, columns), is_worse(key)) for key in sorted(drops, key=rank)]


def _drops(columns: Sequence[Column]) -> dict[Key, list[float]]:
    """For each case that moved, its drop in each metric as a share of the range. In an open range, any move is 1."""
    drops: dict[Key, list[float]] = {}
    for column in columns:
        if column.metric in ROW_METRICS or not column.base.values:
            continue
        for case in column.head.values:
            if drop := column.drop(case):
                drops.setdefault((case, column.variant.label), []).append(drop / (column.metric.span or abs(drop)))
    return drops


def _named_without_a_drop(
    named: set[str], drops: dict[Key, list[float]], columns: Sequence[Column], rows: Sequence[Row]
) -> list[Key]:
    """A bound or `must_pass` can name a failing case that did not move, and a hard negative one that scored well."""
    fallen = {case for (case, _), sizes in drops.items() if max(sizes, default=0) > 0}
    failing = _failing(named - fallen, columns)
    unlisted = named - {case for case, _ in (*drops, *failing)}
    return failing + [(row.case, row.variant) for row in rows if row.case in unlisted]


def _failing(cases: Collection[str], columns: Sequence[Column]) -> list[Key]:
    return [
        (case, column.variant.label)
        for column in columns
        for case in cases
        if not column.metric.passes(column.head.values.get(case, column.metric.best or 0))
    ]


def _scores(key: Key, columns: Sequence[Column]) -> dict[str, tuple[float | None, float | None]]:
    case, variant = key
    return {
        column.metric.name: (column.base.values.get(case), column.head.values.get(case))
        for column in columns
        if column.variant.label == variant and (case in column.head.values or case in column.base.values)
    }
