"""Each rule laid over each cell that it covers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from math import inf
from typing import Literal

from evalbot.gate.columns import Column, Measure
from evalbot.gate.rules import Rule
from evalbot.records import EPSILON, Case

Bound = tuple[Literal["min", "max"], float]


@dataclass(frozen=True, slots=True, eq=False)
class Scope:
    """One metric and variant over all cases, a category, a label or a single case."""

    column: Column
    category: str | None
    case: str | None
    cases: Sequence[str]
    measure: Measure
    label: str | None = None
    """What all of its cases expect."""

    @property
    def name(self) -> tuple[str | None, ...]:
        name = self.column.variant.label, self.column.metric.name, self.category, self.case
        return name if self.label is None else (*name, self.label)

    @property
    def drop(self) -> float:
        """The change for the worse; negative for an improvement."""
        return -self.column.metric.sign * (self.measure.delta or 0.0)

    @property
    def measured(self) -> bool:
        return self.measure.head is not None


@dataclass(frozen=True, slots=True, eq=False)
class Check:
    rule: Rule
    scope: Scope
    accepted: float | None = None
    """A drop that someone has agreed to."""
    accepted_drift: float = 0.0
    """How much of the base's drift was agreed to before it was merged."""

    @property
    def bound(self) -> Bound | None:
        """The bound that the head breaks in the planned run."""
        head = self.scope.measure.head
        return None if head is None else self.rule.broken_bound(head)

    @property
    def soft_bounds(self) -> list[Bound]:
        """Those that noise could make look met or broken. One that the user did not write as a rule is strict.

        So is one at the end of the range, which any bad score breaks.
        """
        rule, metric = self.rule, self.scope.column.metric
        low, high = -inf if metric.low is None else metric.low, inf if metric.high is None else metric.high
        bounds: dict[Literal["min", "max"], float | None] = {"min": rule.min, "max": rule.max}
        given = ((kind, value) for kind, value in bounds.items() if value is not None)
        return [] if rule.origin() else [(kind, value) for kind, value in given if low < value < high]

    @property
    def limit(self) -> float | None:
        """The largest drop that is allowed. The base's drift uses up tolerance, though it alone blames nobody."""
        tolerance = self.rule.tolerance
        if tolerance is None:
            return None
        drift = max(0.0, self.scope.measure.drift - self.accepted_drift)
        return max(0.0, tolerance - drift) if self.accepted is None else self.accepted + tolerance

    @property
    def broken(self) -> bool:
        """By the planned run."""
        return self.exceeded_by(self.scope.drop)

    def exceeded_by(self, drop: float) -> bool:
        return (limit := self.limit) is not None and drop > limit + EPSILON

    @property
    def blind(self) -> bool:
        """The rule asks something of a value that nothing measured."""
        rule, scope = self.rule, self.scope
        asks = any(bound is not None for bound in (rule.min, rule.max, rule.tolerance))
        whole = scope.category is None and scope.case is None
        named = scope.case is None and bool(rule.category and rule.metric)
        return asks and not scope.measured and (whole or named or scope.measure.base is not None)


def scopes(column: Column, cases: Sequence[Case]) -> list[Scope]:
    """The overall scope, then one a category."""
    groups: defaultdict[str | None, list[str]] = defaultdict(list, {None: [case.id for case in cases]})
    for case in cases:
        if case.category is not None:
            groups[case.category].append(case.id)
    return [Scope(column, category, None, ids, column.measure(ids)) for category, ids in groups.items()]


def checks(rule: Rule, column_scopes: Sequence[Scope]) -> Iterator[Check]:
    overall, *categories = column_scopes
    column = overall.column
    if not (rule.covers_metric(column.metric) and rule.covers_variant(column.variant)):
        return
    selected = [scope for scope in categories if not rule.category or scope.category in rule.category]
    whole = selected if rule.category else [overall]
    chosen = (whole if "overall" in rule.per else []) + (selected or whole if "category" in rule.per else [])
    if "case" in rule.per:
        chosen += [scope for scope in whole if not scope.measured]
        chosen += [Scope(column, None, case, [case], column.measure([case])) for s in whole for case in s.cases]
    for scope in dict.fromkeys(chosen):
        yield Check(rule, scope)
