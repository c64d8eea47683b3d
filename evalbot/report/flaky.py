"""The flaky cases of the default branch's recorded runs, as text."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from evalbot.errors import counted
from evalbot.gate.spread import MIN_FLAKY_SPREAD
from evalbot.records import EPSILON, Metric
from evalbot.report.escape import line
from evalbot.report.numbers import score
from evalbot.store.recorded_run import RecordedRun

_SHOWN = 30

Draw = tuple[str, float]
"""A commit, and a case's score in one run of it."""


def flaky(title: str, runs: Sequence[RecordedRun], metrics: Sequence[Metric]) -> Iterator[str]:
    """The most unsteady come first."""
    days = sorted(run.at[:10] for run in runs)
    yield line(f"{title}: {counted(len(runs), 'run')}, {days[0]} to {days[-1]}")
    found = list(_unsteady(runs, metrics))
    count = len({case for _, case, _ in found})
    yield f"  {counted(count, 'flaky case')}:" if found else "  No case is flaky."
    for _, case, words in sorted(found)[:_SHOWN]:
        yield f"    {line(case)}  {line(words)}"
    if len(found) > _SHOWN:
        yield f"    and {counted(len(found) - _SHOWN, 'steadier score')}"


def _unsteady(runs: Sequence[RecordedRun], metrics: Sequence[Metric]) -> Iterator[tuple[float, str, str]]:
    """For each flaky score: a key that sorts the most unsteady first, its case, and what to say of it."""
    by_name = {metric.name: metric for metric in metrics}
    for variant, name in dict.fromkeys(key for run in runs for key in run.scores):
        draws: defaultdict[str, list[Draw]] = defaultdict(list)
        for run in runs:
            for case, value in run.scores.get((variant, name), {}).items():
                draws[case].append((run.commit, value))
        what = name if variant is None else f"{name} for {variant}"
        for case, some in draws.items():
            if swings := _swings(some, by_name[name]):
                yield -swings / len(some), case, f"{what}  {_rate([value for _, value in some], by_name[name])}"


def _swings(draws: Sequence[Draw], metric: Metric) -> int:
    """How often a score changed. It is 0 where commits explain that: the case broke, or broke and was later mended."""
    if len({value for _, value in draws}) == 1:
        return 0
    steps = [_step(old, new, metric) for (_, old), (_, new) in pairwise(draws)]
    at_one_commit = any(step and old == new for step, ((old, _), (new, _)) in zip(steps, pairwise(draws), strict=True))
    straight_back = any(first * second < 0 for first, second in pairwise(steps))
    turns = sum(first != second for first, second in pairwise(filter(None, steps)))
    return sum(map(abs, steps)) if at_one_commit or straight_back or turns > 1 else 0


def _step(old: float, new: float, metric: Metric) -> int:
    far = metric.span and abs(new - old) >= MIN_FLAKY_SPREAD * metric.span - EPSILON
    if not far and metric.passes(old) == metric.passes(new):
        return 0
    return 1 if new > old else -1


def _rate(values: Sequence[float], metric: Metric) -> str:
    passed, runs = sum(map(metric.passes, values)), counted(len(values), "run")
    if 0 < passed < len(values):
        return f"passed {passed} of {runs} ({passed / len(values):.0%})"
    return f"scored {score(min(values), metric=metric.name)} to {score(max(values), metric=metric.name)} in {runs}"
