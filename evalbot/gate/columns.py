"""Rows rearranged for comparing: each case's score, by variant and metric, on each side."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from math import fsum
from typing import NamedTuple

from evalbot.records import EPSILON, Metric, Row, Run, Variant


@dataclass(slots=True)
class Scores:
    """One side's scores on one metric and variant. A case's repeats are averaged first."""

    values: dict[str, float] = field(default_factory=dict)
    weights: dict[str, float] = field(default_factory=dict)
    """Where they are not 1."""
    answered: set[str] = field(default_factory=set)
    """The cases with a row that has no error, whether or not this metric applies to them."""

    def knows(self, case: str) -> bool:
        return case in self.values or case in self.answered

    def weight(self, cases: Sequence[str]) -> float:
        return fsum(self.weights.get(case, 1.0) for case in cases) if self.weights else len(cases)

    def mean(self, cases: Sequence[str]) -> float | None:
        if not (weight := self.weight(cases)):
            return None
        return fsum(self.values[case] * self.weights.get(case, 1.0) for case in cases) / weight


class Measure(NamedTuple):
    """One metric over some cases."""

    n: int
    head: float | None
    base: float | None
    delta: float | None
    drift: float
    """How much worse the base already is than the baseline; 0 if it is not."""
    weight: float = 1.0
    """Of the cases that `delta` covers."""


@dataclass(slots=True, eq=False)
class Column:
    variant: Variant
    metric: Metric
    head: Scores
    base: Scores
    baseline: Scores
    floor: float | None = None
    """What an error counts as."""

    def measure(self, cases: Sequence[str]) -> Measure:
        head, base = self.head, self.base
        scored = [case for case in cases if case in head.values]
        value = head.mean(scored)
        if not base.values:
            return Measure(len(scored), value, None, None, 0.0)
        paired = [case for case in scored if base.knows(case)]
        based = [case for case in cases if case in base.values and (not scored or head.knows(case))]
        before, after = base.mean(based), value if len(paired) == len(scored) else head.mean(paired)
        if before is None or after is None:
            return Measure(len(scored), value, before, None, 0.0)
        delta = after - before if abs(after - before) > EPSILON else 0.0
        return Measure(len(scored), value, before, delta, self._drift(based), base.weight(based))

    def _drift(self, cases: Sequence[str]) -> float:
        blessed = [case for case in cases if case in self.baseline.values]
        then, now = self.baseline.mean(blessed), self.base.mean(blessed)
        if then is None or now is None:
            return 0.0
        return max(0.0, self.metric.sign * (then - now)) * self.base.weight(blessed) / self.base.weight(cases)

    def drop(self, case: str) -> float:
        """How much worse one case got: negative if it got better, and 0 if a side has no score for it."""
        before, after = self.base.values.get(case), self.head.values.get(case)
        if before is None or after is None or abs(before - after) <= EPSILON:
            return 0.0
        return self.metric.sign * (before - after)


def columns(
    variants: Sequence[Variant], metrics: Sequence[Metric], head: Run, base: Run | None, baseline: Run | None
) -> list[Column]:
    sides = [_by_variant(run) for run in (head, base, baseline)]
    built = []
    for variant in variants:
        rows = [side.get(variant.label, []) for side in sides]
        answered = [{row.case for row in side if row.error is None} for side in rows]
        # A case that the base never answered is new. One that it sometimes did loses as the head's does.
        losing = [None, answered[1], answered[2]]
        for metric in metrics:
            floor = worst_score(metric, rows[0] + rows[1])
            scores = [tally(*side, metric.name, floor) for side in zip(rows, answered, losing, strict=True)]
            built.append(Column(variant, metric, scores[0], scores[1], scores[2], floor))
    return built


def worst_score(metric: Metric, rows: Iterable[Row]) -> float | None:
    """What an error counts as: the end of the range, or the worst score seen where the range is open."""
    if metric.worst is not None:
        return metric.worst
    seen = [row.scores[metric.name] for row in rows if metric.name in row.scores]
    return min(seen, key=lambda score: metric.sign * score, default=None)


def tally(rows: Iterable[Row], answered: set[str], losing: set[str] | None, metric: str, floor: float | None) -> Scores:
    """`losing` names the cases whose errors count as `floor`; None means all."""
    scores = Scores(answered=answered)
    draws: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    values = scores.values
    for row in rows:
        value = row.scores.get(metric)
        if value is None and metric in row.lost and (losing is None or row.case in losing):
            value = floor
        if value is None:
            continue
        if row.case not in values and not row.weights:  # the most common by far
            values[row.case] = value
            continue
        if row.case in values and row.case not in draws:
            draws[row.case].append((values[row.case], 1.0))
        values[row.case] = value
        draws[row.case].append((value, row.weights.get(metric, 1.0) if row.weights else 1.0))
    for case, pairs in draws.items():
        value, weight = pairs[0]
        if len(pairs) > 1 and (total := fsum(weight for _, weight in pairs)):
            value, weight = fsum(value * weight for value, weight in pairs) / total, total / len(pairs)
        scores.values[case] = value
        if weight != 1:
            scores.weights[case] = weight
    return scores


def _by_variant(run: Run | None) -> dict[str | None, list[Row]]:
    rows = defaultdict(list)
    for row in run.rows if run else ():
        rows[row.variant].append(row)
    return rows
