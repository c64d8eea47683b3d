"""A sweep for a terminal, and as the files that it writes."""

from collections.abc import Iterator
from dataclasses import fields, replace
from pathlib import Path

from pydantic_core import to_json

from evalbot.errors import counted, joined
from evalbot.files.stored import write_bytes, write_text
from evalbot.files.values import as_text
from evalbot.report.escape import clip, line
from evalbot.report.numbers import look, score
from evalbot.report.plain import aligned, label, more, paid, paragraphs
from evalbot.tasks.sweep.chart import chart
from evalbot.tasks.sweep.points import Point, Sweep, funnel

FILE, CHART = "sweep.json", "sweep.svg"
_ROWS, _CHARS = 100, 600
_VERDICTS = {"pass": "pass", "fail": "fail", "error": "not measured"}


def write(sweep: Sweep, folder: Path) -> None:
    data = {"format": 1} | {field.name: getattr(sweep, field.name) for field in fields(sweep)}
    write_bytes(folder / FILE, to_json(data, indent=1) + b"\n")
    if sweep.points:
        write_text(folder / CHART, chart(sweep, _headline(sweep)))
    else:
        (folder / CHART).unlink(missing_ok=True)


def text(sweep: Sweep, folder: Path) -> str:
    passing = sum(point.verdict == "pass" for point in sweep.points)
    top = [f"{sweep.suite}: the gate passes at {passing} of {counted(len(sweep.points), 'point')}{paid(sweep.spent)}"]
    path = folder / CHART
    end = [*sweep.notes, f"Chart: {path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path}"]
    return paragraphs(map(line, block) for block in (top, _table(sweep), _causes(sweep), _advice(sweep), end))


def _table(sweep: Sweep) -> Iterator[str]:
    def row(point: Point) -> list[str]:
        causes = ", ".join(_letter(at) for at, cause in enumerate(sweep.causes) if point.index in cause.points)
        remark = "recommended" if point.index == sweep.recommended else causes
        verdict = ": ".join(filter(None, (_VERDICTS[point.verdict], remark)))
        figures = (_figure(point, metric.name) for metric in sweep.metrics)
        return [str(point.index), *(label(as_text(value)) for value in point.settings.values()), *figures, verdict]

    shown = [point for point in sweep.points if point.index < _ROWS or point.index == sweep.recommended]
    names = [*sweep.points[0].settings, *(metric.name for metric in sweep.metrics)]
    grid = [["point", *map(label, names), "gate"], *map(row, shown)]
    yield from (f"{left}  {cells[-1]}" for left, cells in zip(aligned([c[:-1] for c in grid]), grid, strict=True))
    yield from more(len(sweep.points) - len(shown), "point", f", in {FILE}")


def _figure(point: Point, metric: str) -> str:
    cell = point.cell(metric)
    return look(replace(cell, status="same", upper=None)) if cell else score(None)


def _causes(sweep: Sweep) -> Iterator[str]:
    for at, cause in enumerate(sweep.causes):
        where = f"{counted(len(cause.points), 'point')}. At point {cause.points[0]}"
        yield f"{_letter(at)}, {where}: {clip(cause.example.message, _CHARS)}"


def _headline(sweep: Sweep) -> str:
    if sweep.recommended is None:
        return "No point is recommended"
    point = sweep.points[sweep.recommended]
    settings = ", ".join(f"{label(key)}={label(as_text(value))}" for key, value in point.settings.items())
    return f"Recommended: point {point.index} ({settings})"


def _advice(sweep: Sweep) -> Iterator[str]:
    metric = f"`{sweep.maximize}`"
    if sweep.recommended is not None:
        figure = score(sweep.points[sweep.recommended].value(sweep.maximize), metric=sweep.maximize)
        yield f"{_headline(sweep)}. No point that passes has a better {metric} than its {figure}."
        cells = sweep.points[sweep.recommended].cells
        if bounds := [f"`{cell.metric}` up to {score(cell.upper)}" for cell in cells if cell.upper is not None]:
            yield f"At 95% confidence, its counts still allow {joined(bounds)}."
        yield "To keep it, write these values in the suite. To try it first:"
        yield f"  {sweep.command}"
        return
    yield f"{_headline(sweep)}."
    left = len(sweep.points)
    for at, count in funnel(sweep.causes):
        other = "" if left == len(sweep.points) else "other "
        some = "all" if count == left else f"{count} of"
        which = f"{some} the {other}{left} points" if left > 1 else f"the {other}point"
        yield f"- {_letter(at)} rules out {which}."
        left -= count
    if all(point.value(sweep.maximize) is None for point in sweep.points):
        others = [f"`{m.name}`" for m in sweep.metrics if any(p.value(m.name) is not None for p in sweep.points)]
        yield f"- Nothing measured {metric}." + (f" There are values for {joined(others)}." if others else "")
    elif left:
        yield f"- Nothing measured {metric} where the gate passes."


def _letter(at: int) -> str:
    return chr(ord("A") + at % 26) + (str(at // 26) if at >= 26 else "")
