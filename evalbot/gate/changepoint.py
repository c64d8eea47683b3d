"""Finds where the default branch's recorded runs got worse. That starts a search, and blames no commit.

The test is the Mann-Whitney change-point chart (Hawkins and Deng 2010, "A nonparametric change-point control chart").
It uses only which of two runs was better, so its false alarms do not depend on the shape of the noise. Unlike there,
two runs are compared on the cases that they share, as in Gehan's (1965) form of the test.
"""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise, product
from math import exp, fsum, sqrt
from statistics import NormalDist, fmean, quantiles

from evalbot.gate.rules import Rule, with_defaults
from evalbot.records import EPSILON, Case, Metric, Scoresheet, Variant

Scores = Mapping[str, float]
"""One run's, by case."""

WINDOW = 50
"""The latest runs that are looked at. Over more, the branch has seldom kept one level."""
FALSE_ALARMS = 0.045
"""The share of stretches of 100 runs in which an unchanged suite may ring. Its watched means share it."""
LOOKS = 210
"""100 runs try thousands of splits, which overlap so much that they ring like this many separate tests.

It was simulated on ranks in random order, so it holds for any noise that is independent from run to run.
"""
LEAST_NOISE = 1 / 3
"""As a share of the drop. Runs that never varied may yet do so, and with this no single run settles anything."""
RECENT = 10
"""The latest runs, which tell whether a drop is still there."""
MENDED = 0.75
"""The share of a drop that must be made good. Halfway would be reached by chance, sooner or later."""
_FENCE = 1.5
"""Tukey's, in interquartile ranges."""


@dataclass(frozen=True)
class Series:
    """One mean that a blocking rule does not let fall."""

    variant: str | None
    metric: Metric
    category: str | None
    cases: frozenset[str]
    tolerance: float
    accepted: tuple[float, ...] = ()
    """For each run in the history, how far the mean was allowed to fall after it. The run counts as so much worse."""

    def scores(self, sheet: Scoresheet) -> Scores:
        scores = sheet.get((self.variant, self.metric.name), {})
        return scores if scores.keys() <= self.cases else {case: scores[case] for case in self.cases & scores.keys()}


@dataclass(frozen=True)
class ChangePoint:
    """A step in a series. Its levels are turned so that more is better."""

    series: Series
    index: int
    """In the history, of the first run after the step."""
    usual: Scores
    """Each case's mean before the step, for the cases that were scored on both sides of it."""
    levels: Mapping[int, float]
    """Of each run that was looked at, by its index."""
    before: float
    after: float
    noise: float
    """The standard deviation of one run's level."""

    @property
    def size(self) -> float:
        return self.before - self.after

    def chances(self, splits: Iterable[int]) -> list[float]:
        """For each of these indices, how likely it is that the step came just before it, if the noise is normal."""
        middle, slope = (self.before + self.after) / 2, self.size / self.noise**2
        return normalised([slope * fsum(x - middle for i, x in self.levels.items() if i < split) for split in splits])


def watched(
    rules: Sequence[Rule], metrics: Sequence[Metric], variants: Sequence[Variant], cases: Sequence[Case]
) -> list[Series]:
    """The overall means, and the categories that a rule names. To watch every category would blunt the test."""
    strictest: dict[tuple[str | None, Metric, str | None], float] = {}
    for rule, metric, variant in product(with_defaults(rules, metrics), metrics, variants):
        if rule.blocking and rule.tolerance is not None and rule.covers_metric(metric) and rule.covers_variant(variant):
            for category in rule.category or (None,):
                key = variant.label, metric, category
                strictest[key] = min(rule.tolerance, strictest.get(key, rule.tolerance))
    ordinary = [case for case in cases if not case.at_most]
    return [
        Series(label, metric, category, frozenset(c.id for c in ordinary if category in (None, c.category)), tolerance)
        for (label, metric, category), tolerance in strictest.items()
    ]


def find_drop(history: Sequence[Scoresheet], suite: Sequence[Series], start: int = 0) -> ChangePoint | None:
    """The clearest drop that is past its tolerance and still there. The runs before `start` are dealt with."""
    drops = []
    for series in suite:
        runs = _runs(history, series, start)
        for step in _steps(runs, series, _bar(len(suite))):
            own = {index: runs[index] for index in step.levels}
            if step.size > series.tolerance + EPSILON and not _is_back(own, series, step.index, step.size):
                drops.append(step)
    return max(drops, key=lambda drop: drop.size / drop.noise, default=None)


def is_mended(history: Sequence[Scoresheet], series: Series, before: range, size: float) -> bool:
    """Whether a drop of `size` has been made good. The runs `before` it may have left the history."""
    index, runs = before.stop, _runs(history, series, before.start)
    rises = (-step.size for step in _steps(_runs(history, series, index), series, _bar(1)))
    enough = len(history) - index >= RECENT
    return sum(rises) >= MENDED * size or (enough and _is_back(runs, series, index, size))


def level_of(scores: Scores, usual: Scores, metric: Metric) -> float | None:
    """A run's mean over the `usual` cases. Each is compared with itself, so one that is missing moves nothing."""
    moves = [scores[case] - usual[case] for case in scores.keys() & usual.keys()]
    return metric.sign * (fmean(usual.values()) + fmean(moves)) if moves else None


def worsened(scores: Scores, by: float, metric: Metric) -> Scores:
    return {case: score - metric.sign * by for case, score in scores.items()}


def normalised(logs: Sequence[float]) -> list[float]:
    """Chances that add up to 1, from their logarithms."""
    top = max(logs)
    total = fsum(weights := [exp(each - top) for each in logs])
    return [weight / total for weight in weights]


def _runs(history: Sequence[Scoresheet], series: Series, start: int) -> dict[int, Scores]:
    indices = range(max(start, len(history) - WINDOW), len(history))
    runs = {index: scores for index in indices if (scores := series.scores(history[index]))}
    if not series.accepted:
        return runs
    return {index: worsened(run, series.accepted[index], series.metric) for index, run in runs.items()}


def _bar(series: int) -> float:
    return -NormalDist().inv_cdf(FALSE_ALARMS / LOOKS / series)


def _steps(runs: Mapping[int, Scores], series: Series, bar: float) -> Iterator[ChangePoint]:
    """The clearest step, and then those after it, since a rise would hide a later drop (binary segmentation)."""
    count, indices = len(runs), list(runs)
    wins = accumulate(_wins(list(runs.values()))[:-1])
    z = [abs(won) / sqrt(n * (count - n) * (count + 1) / 3) for n, won in enumerate(wins, 1)]
    if z and max(z) > bar:
        index = indices[z.index(max(z)) + 1]
        if (rough := _step(runs, series, index)) and (step := _step(runs, series, index := _placed(runs, rough))):
            yield step
        yield from _steps({i: run for i, run in runs.items() if i >= index}, series, bar)


def _placed(runs: Mapping[int, Scores], step: ChangePoint) -> int:
    """Ranks tell only roughly where a step is. This is where its two levels fit best, with no run counting for much."""
    middle, most = (step.before + step.after) / 2, abs(step.size)
    levels = (level_of(runs[index], step.usual, step.series.metric) or 0.0 for index in step.levels)
    fits = accumulate(step.size * min(max(level - middle, -most), most) for level in levels)
    return max(zip(fits, list(step.levels)[1:], strict=False))[1]


def _wins(runs: Sequence[Scores]) -> list[int]:
    """For each run, how many others it is above, less how many it is below."""
    alike, wins = defaultdict(list), [0] * len(runs)
    for number, run in enumerate(runs):
        alike[frozenset(run)].append(number)
    for ours, theirs in product(alike, repeat=2):
        shared = ours & theirs
        sums = {n: fsum(map(runs[n].__getitem__, shared)) for n in {*alike[ours], *alike[theirs]}}
        others = sorted(sums[n] for n in alike[theirs])
        for n in alike[ours]:
            wins[n] += bisect_left(others, sums[n] - EPSILON) + bisect_right(others, sums[n] + EPSILON) - len(others)
    return wins


def _step(runs: Mapping[int, Scores], series: Series, index: int) -> ChangePoint | None:
    """None if no case was scored on both sides of `index`."""
    earlier = [run for i, run in runs.items() if i < index]
    cases = set[str]().union(*earlier) & set[str]().union(*(run for i, run in runs.items() if i >= index))
    if not cases:
        return None
    usual = {case: fmean([run[case] for run in earlier if case in run]) for case in cases}
    raw = {i: level for i, run in runs.items() if (level := level_of(run, usual, series.metric)) is not None}
    old, new = (_winsorised([x for i, x in raw.items() if (i >= index) == side]) for side in (False, True))
    before, after = fmean(old), fmean(new)
    # From successive differences (von Neumann 1941), which another step hardly touches. Worse runs may vary more.
    squares = [[(a - b) ** 2 / 2 for a, b in pairwise(side)] for side in (old, new)]
    variance = max(fmean(some or [0]) for some in (squares[0] + squares[1], squares[1]))
    noise = max(sqrt(variance), LEAST_NOISE * abs(before - after), EPSILON)
    return ChangePoint(series, index, usual, dict(zip(raw, old + new, strict=True)), before, after, noise)


def _winsorised(levels: list[float]) -> list[float]:
    """One run in an outage must not set the size of a drop."""
    if len(levels) < 2:
        return levels
    low, _, high = quantiles(levels, method="inclusive")
    return [min(max(level, low - _FENCE * (high - low)), high + _FENCE * (high - low)) for level in levels]


def _is_back(runs: Mapping[int, Scores], series: Series, index: int, size: float) -> bool:
    """Whether the latest runs score much as those before `index` did."""
    recent = [i for i in runs if i >= index][-RECENT:]
    left = _step({i: run for i, run in runs.items() if i < index or i in recent}, series, index)
    return left is not None and left.size <= (1 - MENDED) * size
