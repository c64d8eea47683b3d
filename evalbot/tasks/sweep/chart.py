"""A sweep as an SVG: a panel for each metric, over the grid's points."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from itertools import groupby

from evalbot.files.values import as_text
from evalbot.records import Metric
from evalbot.report.escape import clip, line
from evalbot.tasks.sweep.points import Point, Sweep
from evalbot.templating import environment

_PANELS, _CHARS, _TITLE = 8, 28, 120
_CHAR, _PLOT, _LEAST_WIDTH, _LEAST_STEP = 7, 72, 560, 30
"""In pixels."""


@dataclass(frozen=True, slots=True)
class _Dot:
    point: Point
    value: float
    x: int
    y: int


@dataclass(frozen=True, slots=True)
class _Panel:
    metric: Metric
    low: float
    high: float
    curves: list[list[_Dot]]
    """A curve follows the last key, while the others stay as they are."""


def chart(sweep: Sweep, headline: str) -> str:
    points = sweep.points
    rows = [(_short(key), [_short(as_text(point.settings[key])) for point in points]) for key in points[0].settings]
    rows.append(("point", [str(point.index) for point in points]))
    longest = max(len(text) for _, texts in rows for text in texts)
    step = max(_LEAST_STEP, longest * _CHAR + 12, _LEAST_WIDTH // len(points))
    left = max(8, *(len(name) for name, _ in rows)) * _CHAR + 28
    metrics = sorted(sweep.metrics, key=lambda metric: metric.name != sweep.maximize)[:_PANELS]
    title = clip(f"{sweep.suite}. {headline}", _TITLE)
    template = environment({"xml": lambda text: escape(line(text))}).get_template("sweep.svg.j2")
    return template.render(
        sweep=sweep,
        title=title,
        panels=[_panel(metric, points, step) for metric in metrics],
        rows=rows,
        left=left,
        step=step,
        plot=_PLOT,
        width=max(left + step * len(points), len(title) * (_CHAR + 2)) + 20,
    )


def _panel(metric: Metric, points: Sequence[Point], step: int) -> _Panel:
    values = {point.index: value for point in points if (value := point.value(metric.name)) is not None}
    ends = [*values.values(), *(end for end in (metric.low, metric.high) if end is not None)]
    low = min(ends, default=0)
    high = max(ends, default=1)
    high = high if high > low else low + max(abs(low), 1)

    def dot(point: Point) -> _Dot:
        value = values[point.index]
        return _Dot(point, value, point.index * step + step // 2, round(_PLOT * (high - value) / (high - low)))

    runs = groupby(points, lambda point: (point.index in values, list(point.settings.values())[:-1]))
    return _Panel(metric, low, high, [list(map(dot, run)) for (measured, _), run in runs if measured])


def _short(text: str) -> str:
    return clip(line(text), _CHARS)
