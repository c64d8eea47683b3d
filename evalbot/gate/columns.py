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
    """The weights that are not 1."""
    answered: set[str] = field(default_factory=set)
    """The cases with a row that has no error, whether or not this metric applies to them."""

    def put(self, case: str, value: float, weight: float) -> None:
        self.values[case] = value
        if weight != 1:
            self.weights[case] = weight

    def knows(self, case: str) -> bool:
        """Whether this side has a score for the case, or an answer that the metric does not apply to."""
        return case in self.values or case in self.answered

    def weight(self, cases: Sequence[str]) -> float:
        return fsum(self.weights.get(case, 1.0) for case in cases) if self.weights else len(cases)

    def mean(self, cases: Sequence[str]) -> float | None:
        if not (weight := self.weight(cases)):
            return None
        return fsum(self.values[case] * self.weights.get(case, 1.0) for case in cases) / weight


class Measure(NamedTuple):
    """One metric's means over some cases. `n` counts the head's scores, and `delta` covers cases on both sides."""

    n: int
    head: float | None
    base: float | None
    delta: float | None
    drift: float
    """How much worse the base already is than the baseline; 0 if it is not."""
    weight: float = 1.0
    """The summed weight of the cases that `delta` covers."""


@dataclass(slots=True, eq=False)
class Column:
    """One metric of one variant, on each side."""

    variant: Variant
    metric: Metric
    head: Scores
    base: Scores
    baseline: Scores
    floor: float | None = None
    """The score that an error counts as."""

    def measure(self, cases: Sequence[str]) -> Measure:
        head, base = self.head, self.base
        scored = [case for case in cases if case in head.values]
        value = head.mean(scored)
        if not base.values:
            return Measure(len(scored), value, None, None, 0.0)
        paired = [case for case in scored if base.knows(case)]
        on_base = [case for case in cases if case in base.values and (not scored or head.knows(case))]
        before = base.mean(on_base)
        after = value if len(paired) == len(scored) else head.mean(paired)
        if before is None or after is None:
            return Measure(len(scored), value, before, None, 0.0)
        delta = after - before if abs(after - before) > EPSILON else 0.0
        return Measure(len(scored), value, before, delta, self._drift(on_base), base.weight(on_base))

    def _drift(self, cases: Sequence[str]) -> float:
        stored = [case for case in cases if case in self.baseline.values]
        then, now = self.baseline.mean(stored), self.base.mean(stored)
        if then is None or now is None:
            return 0.0
        return max(0.0, self.metric.sign * (then - now)) * self.base.weight(stored) / self.base.weight(cases)

    def drop(self, case: str) -> float:
        """How much worse one case got: negative if it got better, and 0 if a side has no score for it."""
        before, after = self.base.values.get(case), self.head.values.get(case)
        if before is None or after is None or abs(before - after) <= EPSILON:
            return 0.0
        return self.metric.sign * (before - after)

    def newly_fails(self, case: str) -> bool:
        """Whether one case passes on the base and fails on the head."""
        before, after = self.base.values.get(case), self.head.values.get(case)
        if before is None or after is None:
            return False
        return self.metric.passes(before) and not self.metric.passes(after)


def columns(
    variants: Sequence[Variant], metrics: Sequence[Metric], head: Run, base: Run | None, baseline: Run | None
) -> list[Column]:
    head_rows, base_rows, baseline_rows = map(_by_variant, (head, base, baseline))
    built = []
    for variant in variants:
        new, old, stored = head_rows[variant.label], base_rows[variant.label], baseline_rows[variant.label]
        for metric in metrics:
            floor = worst_score(metric, new + old)
            head_scores = tally(new, metric.name, floor)
            base_scores = tally(old, metric.name, floor, unanswered_is_new=True)
            baseline_scores = tally(stored, metric.name, floor, unanswered_is_new=True)
            built.append(Column(variant, metric, head_scores, base_scores, baseline_scores, floor))
    return built


def worst_score(metric: Metric, rows: Iterable[Row]) -> float | None:
    """What an error counts as: the end of the range, or the worst score seen where the range is open."""
    if metric.worst is not None:
        return metric.worst
    seen = [row.scores[metric.name] for row in rows if metric.name in row.scores]
    return min(seen, key=lambda score: metric.sign * score, default=None)


def tally(rows: Sequence[Row], metric: str, floor: float | None, *, unanswered_is_new: bool = False) -> Scores:
    """Each case's weighted mean over its rows. A score that was lost to an error counts as `floor`.

    With `unanswered_is_new`, a case whose rows are all errors gets no score, since that side cannot do it yet.
    """
    scores = Scores(answered={row.case for row in rows if row.error is None})
    # A list for every case would double the gate's time on a large suite, where most cases have one row.
    later_repeats: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for row in rows:
        value = row.scores.get(metric)
        if value is None and metric in row.lost and (row.case in scores.answered or not unanswered_is_new):
            value = floor
        if value is None:
            continue
        weight = row.weights.get(metric, 1.0) if row.weights else 1.0
        if row.case in scores.values:
            later_repeats[row.case].append((value, weight))
        else:
            scores.put(row.case, value, weight)
    for case, later in later_repeats.items():
        first = scores.values[case], scores.weights.pop(case, 1.0)
        scores.put(case, *_averaged([first, *later]))
    return scores


def _averaged(pairs: Sequence[tuple[float, float]]) -> tuple[float, float]:
    """From each repeat's score and weight, their weighted mean and their mean weight."""
    total = fsum(weight for _, weight in pairs)
    if not total:
        return pairs[0]
    return fsum(value * weight for value, weight in pairs) / total, total / len(pairs)


def _by_variant(run: Run | None) -> defaultdict[str | None, list[Row]]:
    rows: defaultdict[str | None, list[Row]] = defaultdict(list)
    if run:
        for row in run.rows:
            rows[row.variant].append(row)
    return rows
