"""What a sweep found, and the point that it recommends."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalbot.records import Cell, Finding, Metric, Usage, Verdict

_PLACES = 9
"""Means that agree this far are a tie."""


@dataclass(frozen=True, slots=True)
class Point:
    index: int
    settings: dict[str, Any]
    verdict: Verdict
    cells: list[Cell]
    """The overall ones."""
    findings: list[Finding]

    def cell(self, metric: str) -> Cell | None:
        return next((cell for cell in self.cells if cell.metric == metric), None)

    def value(self, metric: str) -> float | None:
        return cell.head if (cell := self.cell(metric)) else None


@dataclass(frozen=True, slots=True)
class FailedCheck:
    """One check, with the points that it rules out."""

    example: Finding
    """As the first of them has it."""
    points: list[int]


@dataclass(frozen=True, kw_only=True)
class Sweep:
    suite: str
    verdict: Verdict
    maximize: str
    recommended: int | None = None
    command: str | None = None
    """The shell line that runs the suite at the recommended point."""
    metrics: list[Metric] = field(default_factory=list)
    points: list[Point] = field(default_factory=list)
    causes: list[FailedCheck] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    spent: Usage = field(default_factory=Usage)


def concluded(suite: str, points: list[Point], metrics: list[Metric], maximize: str) -> Sweep:
    best = recommend(points, metrics, maximize)
    measured = any(point.verdict != "error" for point in points)
    without_best: Verdict = "fail" if measured else "error"
    return Sweep(
        suite=suite,
        verdict="pass" if best else without_best,
        maximize=maximize,
        recommended=best.index if best else None,
        metrics=metrics,
        points=points,
        causes=causes(points, {metric.name for metric in metrics}),
    )


def recommend(points: Sequence[Point], metrics: Sequence[Metric], maximize: str) -> Point | None:
    """The best of those that pass. Ties go to the other metrics in their order, then to the lower index."""
    order = sorted(metrics, key=lambda metric: metric.name != maximize)

    def rank(point: Point) -> list[tuple[bool, float]]:
        values = ((metric.sign, point.value(metric.name)) for metric in order)
        return [(value is not None, round(sign * (value or 0), _PLACES)) for sign, value in values]

    eligible = (point for point in points if point.verdict == "pass" and point.value(maximize) is not None)
    return max(eligible, key=rank, default=None)


def causes(points: Sequence[Point], metrics: Collection[str]) -> list[FailedCheck]:
    """The commonest first."""
    found: dict[object, FailedCheck] = {}
    for point in points:
        for finding in (finding for finding in point.findings if finding.counts):
            cause = found.setdefault((finding.kind, _gist(finding.message, metrics)), FailedCheck(finding, []))
            if cause.points[-1:] != [point.index]:
                cause.points.append(point.index)
    return sorted(found.values(), key=lambda cause: -len(cause.points))


def funnel(found: Sequence[FailedCheck]) -> Iterator[tuple[int, int]]:
    """The few causes that account for every failure: each one's position, and the further points that it rules out."""
    out: set[int] = set()
    while counts := Counter(at for at, cause in enumerate(found) for index in cause.points if index not in out):
        [(at, count)] = counts.most_common(1)
        out.update(found[at].points)
        yield at, count


def _gist(message: str, metrics: Collection[str]) -> tuple[str, ...]:
    """A finding's opening, less what differs from point to point: figures, plurals, and names other than metrics'."""
    bare = re.sub(r"`([^`]*)`", lambda name: name[0] if name[1] in metrics else "", message).removeprefix("For : ")
    opening = re.split(r"[.:;] |, (?:as it is|and) ", bare)[0]
    words = (word.removesuffix("s") for word in re.findall(r"`[^`]*`|[^\W\d]+", opening))
    return tuple(word for word in words if word.startswith("`") or len(word) > 4)
