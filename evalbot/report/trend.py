"""A history as text: each metric's trend, and the commits at which it moved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from evalbot.errors import counted
from evalbot.records import EPSILON
from evalbot.report.escape import line
from evalbot.report.numbers import apart, delta, score
from evalbot.store.recorded_run import RecordedMean, RecordedRun

_BARS = "▁▂▃▄▅▆▇█"
_POINTS, _MOVES = 40, 5

Point = tuple[RecordedRun, RecordedMean]


def series(runs: Sequence[RecordedRun]) -> dict[tuple[str | None, str], list[Point]]:
    """By variant and metric, oldest first."""
    points = defaultdict(list)
    for run in runs:
        for mean in run.means:
            points[mean.variant, mean.metric].append((run, mean))
    return points


def trend(title: str, runs: Sequence[RecordedRun]) -> Iterator[str]:
    yield line(f"{title}: {counted(len(runs), 'run')}, {runs[0].at[:10]} to {runs[-1].at[:10]}")
    for (variant, metric), points in series(runs).items():
        values = [mean.value for _, mean in points]
        name = metric if variant is None else f"{metric} for {variant}"
        yield f"  {line(name)}  {_sparkline(values[-_POINTS:])}  {score(values[-1], metric=metric)}"
        moves = [(old, new) for old, new in pairwise(points) if _size(old, new) > EPSILON]
        largest = sorted(range(len(moves)), key=lambda index: -_size(*moves[index]))
        for index in sorted(largest[:_MOVES]):
            yield f"    {line(_move(*moves[index]))}"
        if len(moves) > _MOVES:
            yield f"    and {counted(len(moves) - _MOVES, 'smaller move')}"


def _sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1)) if span else 3] for value in values)


def _size(old: Point, new: Point) -> float:
    return abs(new[1].value - old[1].value)


def _move(old: Point, new: Point) -> str:
    (earlier, before), (run, after) = old, new
    change = after.value - before.value
    if earlier.cases_hash != run.cases_hash:
        meaning = "the cases changed"
    elif before.scorer != after.scorer:
        meaning = "the scorer changed"
    elif run.commit and run.commit == earlier.commit and not (run.dirty or earlier.dirty):
        meaning = "the same commit again"
    else:
        meaning = "better" if (change > 0) == (after.direction == "higher") else "worse"
    commits = "..".join(dict.fromkeys(map(_commit, (earlier, run))))  # not every commit has a run
    move = " → ".join(apart(before.value, after.value, after.metric))
    return f"{run.at[:10]}  {commits}  {move} ({delta(change, after.metric)}, {meaning})"


def _commit(run: RecordedRun) -> str:
    commit = run.commit[:7] or "no commit"
    return f"{commit}+edits" if run.dirty else commit
