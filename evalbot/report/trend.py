"""A history as text: each metric's trend, and the commits at which it moved."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from evalbot.errors import counted
from evalbot.records import EPSILON
from evalbot.report.escape import line
from evalbot.report.numbers import apart, delta, score
from evalbot.store.history import Entry, Mean

_BARS = "▁▂▃▄▅▆▇█"
_POINTS, _MOVES = 40, 5

Point = tuple[Entry, Mean]


def series(entries: Sequence[Entry]) -> dict[tuple[str | None, str], list[Point]]:
    """By variant and metric, oldest first."""
    points = defaultdict(list)
    for entry in entries:
        for mean in entry.means:
            points[mean.variant, mean.metric].append((entry, mean))
    return points


def trend(title: str, entries: Sequence[Entry]) -> Iterator[str]:
    yield line(f"{title}: {counted(len(entries), 'run')}, {entries[0].at[:10]} to {entries[-1].at[:10]}")
    for (variant, metric), points in series(entries).items():
        values = [mean.value for _, mean in points]
        name = metric if variant is None else f"{metric} for {variant}"
        yield f"  {line(name)}  {_sparkline(values[-_POINTS:])}  {score(values[-1], metric=metric)}"
        moves = [(old, new) for old, new in pairwise(points) if abs(new[1].value - old[1].value) > EPSILON]
        largest = sorted(range(len(moves)), key=lambda n: -abs(moves[n][1][1].value - moves[n][0][1].value))
        for index in sorted(largest[:_MOVES]):
            yield f"    {line(_move(*moves[index]))}"
        if len(moves) > _MOVES:
            yield f"    and {counted(len(moves) - _MOVES, 'smaller move')}"


def _sparkline(values: Sequence[float]) -> str:
    low, span = min(values), max(values) - min(values)
    return "".join(_BARS[round((value - low) / span * (len(_BARS) - 1)) if span else 3] for value in values)


def _move(old: Point, new: Point) -> str:
    (earlier, before), (entry, after) = old, new
    change = after.value - before.value
    if earlier.cases != entry.cases or before.scorer != after.scorer:
        meaning = "the cases changed" if earlier.cases != entry.cases else "the scorer changed"
    elif entry.commit and entry.commit == earlier.commit and not (entry.dirty or earlier.dirty):
        meaning = "the same commit again"
    else:
        meaning = "better" if (change > 0) == (after.direction == "higher") else "worse"
    commits = "..".join(dict.fromkeys(map(_commit, (earlier, entry))))  # not every commit has a run
    move = " → ".join(apart(before.value, after.value, after.metric))
    return f"{entry.at[:10]}  {commits}  {move} ({delta(change, after.metric)}, {meaning})"


def _commit(entry: Entry) -> str:
    return (entry.commit[:7] if entry.commit else "no commit") + ("+edits" if entry.dirty else "")
