"""Guards: the default rule's checks on labels and on single broken cases, whose drops a cell's mean can hide."""

import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

from evalbot.gate.case_tests import NOTABLE_MOVE
from evalbot.gate.checks import Check, Scope, case_scope
from evalbot.gate.columns import Column
from evalbot.gate.gaps import MIN_CASES_WITH_ONE_REPLY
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

STEEP_FALL = 0.5
"""A case that falls by this share of the range is broken, whether or not it passed before."""
MAX_LABELS = 50
MIN_LABELLED_SHARE = 2 / 3
"""The share of the expected answers that must be labels. Answers that only now and then coincide, as sums do,
are no labels."""


def labels_of(cases: Sequence[Case]) -> dict[str, list[str]]:
    """By label, the cases that expect it. A label is one of a few answers that most cases share with others."""
    groups = defaultdict(list)
    for case in cases:
        if case.expected is not None:
            groups[_name_of(case.expected)].append(case.id)
    commonest = sorted(groups, key=lambda name: -len(groups[name]))[:MAX_LABELS]
    labels = {name: groups[name] for name in commonest if len(groups[name]) > 1}
    labelled = sum(map(len, labels.values()))
    expecting = sum(map(len, groups.values()))
    return labels if len(groups) > 1 and labelled >= MIN_LABELLED_SHARE * expecting else {}


def with_one_reply(head: Run, base: Run | None) -> set[str | None]:
    """The variants in which the head gives one output to every case, and the base does not."""
    return _with_one_reply(head.rows) - _with_one_reply(base.rows if base else ())


def guards(
    overall: Scope, checks: Sequence[Check], rules: Sequence[Rule], labels: Mapping[str, list[str]], one_reply: bool
) -> Iterator[Check]:
    """The guards of one column. `checks` are those that the suite's `rules` already lay over its cells."""
    column, metric = overall.column, overall.column.metric
    if has_tolerance(rules, metric) or overall.measure.delta is None:
        return
    cells = {check: set(check.scope.cases) for check in checks if isinstance(check.rule, DefaultRule)}
    if metric.span and not cells:  # its own limit leaves a tolerance nothing to decide
        return
    if metric.span:
        yield from _label_guards(column, labels, cells, LabelRule(tolerance=DEFAULT_TOLERANCE * metric.span))
    fallen = [case for case in overall.cases if column.drop(case) > 0]
    yield from _one_reply_guards(column, fallen) if one_reply else _broken_case_guards(column, fallen, cells)


def _label_guards(
    column: Column, labels: Mapping[str, list[str]], cells: Mapping[Check, set[str]], rule: LabelRule
) -> Iterator[Check]:
    """A label with the same cases as a category is checked already."""
    for label, cases in labels.items():
        measure = column.measure(cases)
        if measure.delta is not None and set(cases) not in cells.values():
            yield Check(rule, Scope(column, None, None, cases, measure, label))


def _one_reply_guards(column: Column, fallen: Sequence[str]) -> Iterator[Check]:
    rule = OneReplyRule(tolerance=0)
    for case in fallen:
        if _is_broken(column, case) or _fell(column, case, NOTABLE_MOVE):
            yield Check(rule, case_scope(column, case))


def _broken_case_guards(column: Column, fallen: Sequence[str], cells: Mapping[Check, set[str]]) -> Iterator[Check]:
    rule = BrokenCaseRule(tolerance=0)
    for case in fallen:
        if _is_broken(column, case) and not _breaks_a_cell(case, cells):
            yield Check(rule, case_scope(column, case))


def _breaks_a_cell(case: str, cells: Mapping[Check, set[str]]) -> bool:
    """Whether the case is in a cell so small that half of its fall exceeds the tolerance, so it needs no guard.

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
    """Whether the case went from passing to failing.

    With no `pass_at`, only the best score passes. A slight dip from that is no failure, and a steep fall from any is.
    """
    crossed = column.newly_fails(case)
    if column.metric.pass_at is not None:
        return crossed
    return _fell(column, case, NOTABLE_MOVE if crossed else STEEP_FALL)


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
    return {variant for variant, ids in cases.items() if variant not in varied and len(ids) >= MIN_CASES_WITH_ONE_REPLY}
