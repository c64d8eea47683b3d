"""Scores held against labels, overall and by dimension, and the bounds that make that a gate."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import floor
from typing import Any, Literal, Self

from evalbot.errors import Invalid, suggest
from evalbot.gate.rules import Rule
from evalbot.gate.verdict import verdict_of
from evalbot.gate.wording import apart
from evalbot.records import Finding, Metric, Usage, Verdict
from evalbot.tasks.calibrate.agreement import STATISTICS, Agreement, Confusion, Tally, agreement, confusion, exact

_GRADES = 12
_DECIMALS = 9  # so that a computed 3.0000000000000004 is the grade 3
_RANGES = {"mae": (0, None), "kappa": (-1, 1), "quadratic_kappa": (-1, 1), "spearman": (-1, 1)}


@dataclass(frozen=True, slots=True)
class Pair:
    """A label, and the score that is held against it."""

    case: str
    dimension: str
    label: float
    score: float
    explanation: str | None = None
    count: int = 1

    def rounded(self) -> Self:
        """With whole grades; a half goes up."""
        return replace(self, label=floor(self.label + 0.5), score=floor(self.score + 0.5))


@dataclass(frozen=True, slots=True)
class Bound:
    kind: Literal["min", "max"]
    statistic: str
    limit: float
    dimension: str | None = None

    def check(self, dimensions: Collection[str]) -> None:
        """Raise `Invalid` if it names nothing, or its limit is off the statistic's scale."""
        if self.statistic not in STATISTICS:
            raise Invalid(f"--{self.kind}: there is no `{self.statistic}`. {suggest(self.statistic, STATISTICS)}")
        if self.dimension is not None and self.dimension not in dimensions:
            hint = suggest(self.dimension, dimensions)
            raise Invalid(f"--{self.kind}: no label is on the dimension `{self.dimension}`. {hint}")
        low, high = _RANGES.get(self.statistic, (0, 1))
        if self.limit < low or (high is not None and self.limit > high):
            scale = f"from {low} to {high}" if high else f"{low} or more"
            raise Invalid(f"--{self.kind}: `{self.statistic}` is {scale}, so {self.limit:g} is no bound. Correct it.")


@dataclass(slots=True)
class DimensionResult:
    """All pairs, or those of one dimension."""

    statistics: Agreement
    confusion: Confusion | None = None


@dataclass(slots=True, kw_only=True)
class Calibration:
    """As JSON, this is `calibration.json`."""

    format: Literal[1] = 1
    name: str
    verdict: Verdict
    overall: DimensionResult = field(default_factory=lambda: DimensionResult(Agreement(0)))
    dimensions: dict[str, DimensionResult] = field(default_factory=dict)
    disagreements: list[Pair] = field(default_factory=list)
    """Each pair whose label and score differ, the worst first."""
    findings: list[Finding] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spent: Usage = field(default_factory=Usage)
    items: list[dict[str, Any]] = field(default_factory=list)
    """Each labelled span with the judge's ruling. These are the lines of `calibration.jsonl`."""


def calibration(
    name: str, pairs: Iterable[Pair], metrics: Mapping[str, Metric], bounds: Sequence[Bound] = ()
) -> Calibration:
    """`metrics` gives each dimension's scale and pass mark. Overall, a case passes if all its dimensions do."""
    given = [replace(p, label=round(p.label, _DECIMALS), score=round(p.score, _DECIMALS)) for p in pairs if p.count]
    groups = _grouped(given, lambda pair: pair.dimension)
    dimensions = {key: _result(groups.get(key, []), metrics) for key in metrics}
    notes = []
    if len({(metric.low, metric.high) for metric in metrics.values()}) > 1:
        total = sum(pair.count for pair in given)
        overall = DimensionResult(Agreement(total, pass_agreement=exact(_passes(given, metrics))))
        notes.append("The dimensions have different scales, so only pass agreement is given overall.")
    else:
        overall = _result(given, metrics)
    if any(result.statistics.n and not result.confusion for result in dimensions.values()):
        notes.append(f"There is no confusion matrix for over {_GRADES} grades. `--round` makes them whole.")
    findings = [
        finding
        for bound in bounds
        if (finding := _broken(bound, overall if bound.dimension is None else dimensions[bound.dimension]))
    ]
    return Calibration(
        name=name,
        verdict=verdict_of(findings),
        overall=overall,
        dimensions=dimensions,
        disagreements=sorted(
            (pair for pair in given if pair.label != pair.score),
            key=lambda pair: (-abs(pair.label - pair.score) / (metrics[pair.dimension].span or 1), -pair.count),
        ),
        findings=findings,
        notes=notes,
    )


def _result(pairs: Sequence[Pair], metrics: Mapping[str, Metric]) -> DimensionResult:
    tally = Counter[tuple[float, float]]()
    for pair in pairs:
        tally[pair.label, pair.score] += pair.count
    return DimensionResult(agreement(tally, _passes(pairs, metrics)), confusion(tally, _GRADES))


def _passes(pairs: Sequence[Pair], metrics: Mapping[str, Metric]) -> Tally:
    marked = {name for name, metric in metrics.items() if metric.pass_at is not None or metric.span}
    tally = Counter[tuple[float, float]]()
    for case in _grouped((pair for pair in pairs if pair.dimension in marked), lambda pair: pair.case).values():
        by_label = all(metrics[pair.dimension].passes(pair.label) for pair in case)
        by_score = all(metrics[pair.dimension].passes(pair.score) for pair in case)
        tally[by_label, by_score] += case[0].count
    return tally


def _broken(bound: Bound, result: DimensionResult) -> Finding | None:
    subject = f"`{bound.statistic}`" + ("" if bound.dimension is None else f" on `{bound.dimension}`")
    value = getattr(result.statistics, bound.statistic)
    if value is None:
        return Finding("bound", f"{subject} is not defined for these labels and scores, so its bound cannot hold.")
    if not Rule.model_validate({bound.kind: bound.limit}).broken_bound(value):
        return None
    side = "under the minimum" if bound.kind == "min" else "over the maximum"
    return Finding("bound", f"{subject} is {apart(value, bound.limit)[0]}, {side} of {bound.limit:g}.")


def _grouped(pairs: Iterable[Pair], key: Callable[[Pair], Hashable]) -> dict[Hashable, list[Pair]]:
    groups = defaultdict(list)
    for pair in pairs:
        groups[key(pair)].append(pair)
    return groups
