"""What the default rule checks besides its cells, since a mean can hide it: labels, and single broken cases."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evalbot.gate.checks import Check, Scope
from evalbot.gate.columns import Column
from evalbot.gate.gaps import FEWEST_ALIKE
from evalbot.gate.movers import NOTABLE
from evalbot.gate.rules import (
    DEFAULT_TOLERANCE,
    BrokenCaseRule,
    DefaultRule,
    LabelRule,
    OneReplyRule,
    Rule,
    has_tolerance,
)
from evalbot.records import EPSILON, Case, Row, Run

STEEP = 0.5
"""A fall by this share of the range."""
MOST_LABELS = 50
LABELLED_SHARE = 2 / 3
"""Of the cases that expect anything. Answers that only now and then coincide, as sums do, are no labels."""


def labels_of(cases: Sequence[Case]) -> dict[str, list[str]]:
    """By label, the cases that expect it. A label is one of a few answers that most cases share with others."""
    groups = defaultdict(list)
    for case in cases:
        if case.expected is not None:
            groups[_name_of(case.expected)].append(case.id)
    commonest = sorted(groups, key=lambda name: -len(groups[name]))[:MOST_LABELS]
    labels = {name: groups[name] for name in commonest if len(groups[name]) > 1}
    labelled, expecting = (sum(map(len, each.values())) for each in (labels, groups))
    return labels if len(groups) > 1 and labelled >= LABELLED_SHARE * expecting else {}


def with_one_reply(head: Run, base: Run | None) -> set[str | None]:
    """The variants in which the head gives one output to every case, and the base does not."""
    return _with_one_reply(head.rows) - _with_one_reply(base.rows if base else ())


def guards(
    whole: Scope, checks: Sequence[Check], rules: Sequence[Rule], labels: Mapping[str, list[str]], one_reply: bool
) -> Iterator[Check]:
    """For one column. `whole` is its overall scope, and `checks` are those that the suite's `rules` lay over it."""
    column, metric = whole.column, whole.column.metric
    if has_tolerance(rules, metric) or whole.measure.delta is None:
        return
    cells = {check: set(check.scope.cases) for check in checks if isinstance(check.rule, DefaultRule)}
    if metric.span and not cells:  # its own limit leaves a tolerance nothing to decide
        return
    if metric.span:
        rule = LabelRule(tolerance=DEFAULT_TOLERANCE * metric.span)
        for name, ids in labels.items():
            measure = column.measure(ids)
            if measure.delta is not None and set(ids) not in cells.values():
                yield Check(rule, Scope(column, None, None, ids, measure, name))
    fallen = [case for case in whole.cases if column.drop(case) > 0]
    if one_reply:
        broken = [case for case in fallen if _is_broken(column, case) or _fell(column, case, NOTABLE)]
    else:
        broken = [case for case in fallen if _is_broken(column, case) and not _breaks_a_cell(case, cells)]
    single = OneReplyRule(tolerance=0) if one_reply else BrokenCaseRule(tolerance=0)
    for case in broken:
        yield Check(single, Scope(column, None, case, [case], column.measure([case])))


def _breaks_a_cell(case: str, cells: Mapping[Check, set[str]]) -> bool:
    """Whether one of its cells is so small that half of the case's fall exceeds the tolerance.

    Gains that offset more than that would make it a trade.
    """
    for check, cases in cells.items():
        column = check.scope.column
        half = column.drop(case) * column.base.weights.get(case, 1.0) / 2
        if case in cases and check.scope.measure.weight and check.exceeded_by(half / check.scope.measure.weight):
            return True
    return False


def _name_of(expected: object) -> str:
    text = expected if isinstance(expected, str) else json.dumps(expected, ensure_ascii=False, default=str)
    return " ".join(text.casefold().split())


def _is_broken(column: Column, case: str) -> bool:
    """Whether it went from passing to failing.

    With no `pass_at`, only the best score passes. A slight dip from that is no failure, and a steep fall from any is.
    """
    metric = column.metric
    crossed = metric.passes(column.base.values[case]) and not metric.passes(column.head.values[case])
    if metric.pass_at is not None:
        return crossed
    return _fell(column, case, NOTABLE if crossed else STEEP)


def _fell(column: Column, case: str, share: float) -> bool:
    span = column.metric.span
    return span is not None and column.drop(case) >= share * span - EPSILON


def _with_one_reply(rows: Sequence[Row]) -> set[str | None]:
    firsts: dict[str | None, object] = {}
    cases: defaultdict[str | None, set[str]] = defaultdict(set)
    varied = set()
    for row in rows:
        if row.error is None and row.variant not in varied:
            cases[row.variant].add(row.case)
            if row.output is None or firsts.setdefault(row.variant, row.output) != row.output:
                varied.add(row.variant)
    return {variant for variant, ids in cases.items() if variant not in varied and len(ids) >= FEWEST_ALIKE}
