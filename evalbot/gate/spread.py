"""How far scores vary: between cases, and between the draws of one."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from math import fsum, inf, sqrt

from evalbot.gate.checks import Scope
from evalbot.records import Metric, Row

FLAKY = 0.1
"""The share of a metric's range by which a flaky case's scores vary."""


def interval(scope: Scope) -> tuple[float, float] | None:
    """The paired t interval of the delta. Its unit is the case, however many rows that has."""
    delta, head, base = scope.measure.delta, scope.column.head, scope.column.base
    if delta is None or head.values == base.values:
        return None
    if len(cases := [case for case in scope.cases if case in head.values and case in base.values]) < 2:
        return None
    pulls = []
    for side in (head, base):  # linearised, since the weights may differ between the sides
        mean, weight = side.mean(cases) or 0.0, side.weight(cases) or 1.0
        pulls.append([side.weights.get(case, 1.0) * (side.values[case] - mean) / weight for case in cases])
    n = len(cases)
    half = _t(n - 1) * sqrt(fsum((new - old) ** 2 for new, old in zip(*pulls, strict=True)) * n / (n - 1))
    widest = scope.column.metric.span or inf
    return (max(delta - half, -widest), min(delta + half, widest)) if half or delta else None


def _t(freedom: int) -> float:
    """Student's 97.5% quantile: from a table, then by Fisher's expansion (Abramowitz and Stegun 26.7.5)."""
    if freedom <= 4:
        return (12.7062, 4.3027, 3.1824, 2.7764)[freedom - 1]
    return fsum(term / freedom**power for power, term in enumerate((1.959964, 2.372271, 2.822499, 2.555850, 1.589534)))


def flaky(sides: Iterable[Sequence[Row]], metrics: Sequence[Metric]) -> list[str]:
    spans = {metric.name: metric.span for metric in metrics if metric.span}
    widths: dict[str, float] = {}
    for rows in sides:
        draws = defaultdict(list)
        for row in rows:
            draws[row.case, row.variant].append(row)
        for (case, _), some in draws.items():
            for name, span in spans.items() if len(some) > 1 else ():
                scores = [row.scores[name] for row in some if name in row.scores] or [0.0]
                widths[case] = max(widths.get(case, 0.0), (max(scores) - min(scores)) / span)
    return sorted((case for case, width in widths.items() if width >= FLAKY), key=lambda case: (-widths[case], case))
