"""Narrows a change point to one commit, or to none, by fresh runs of old commits.

Probabilistic bisection (Horstein 1963) keeps a chance for each commit, and runs the one about whose score the
likely explanations disagree most (Box and Hill 1967). The history only sets the first chances. What ends the search
is a sequential probability ratio test (Wald 1945) on differences between fresh runs.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import fsum, log
from statistics import fmean
from typing import Literal

from evalbot.gate.changepoint import ChangePoint, Scores, level_of, normalised

MOST_RUNS = 60
"""Of one search. A drop that the history only just shows takes about half of them."""
ODDS = 20
"""The likelihood ratio that ends the search. On normal noise, a harmless commit reaches it at most once in 20."""
DOUBT = 0.05
"""The chance that the history misleads, which is spread evenly over the commits."""
NO_COMMIT = 0.25
"""The first chance that no commit explains the drop."""
TOO_EARLY = 1e-6
"""The search starts at a run that is this unlikely to come after the drop. Older commits often no longer run."""
SMALLER = 0.8
"""The share of the recorded drop that is looked for. A drop is first noticed when chance has made it look larger."""
SURE = 0.98
"""The chance that a commit needs too, since the search tries several and one of them may be unlucky."""
COVERAGE = 0.9
"""The chance that the range of an unfinished search holds the commit."""

Cause = Literal["commit", "outside", "gone", "unknown"]
"""`outside` is a change that no commit explains, and `gone` a drop that fresh runs do not show."""


@dataclass(frozen=True)
class Conclusion:
    cause: Cause
    good: str
    bad: str
    """The drop came after `good`, and no later than `bad`. Where no commit explains it, they span the search."""


def first_run(change: ChangePoint) -> int:
    """The index of the recorded run whose commit the search starts from."""
    runs = list(change.levels)
    passed = accumulate(change.chances(runs[1:]))
    return min(next(run for run, chance in zip(runs, passed, strict=False) if chance > TOO_EARLY), change.index - 1)


class Bisection:
    """Run each commit that `wanted` gives, and `add` its scores or `skip` it. Then take the `conclusion`."""

    def __init__(
        self,
        change: ChangePoint,
        line: Sequence[str],
        recorded: Sequence[str],
        accepted: Mapping[str, float] | None = None,
    ) -> None:
        """`line` has the commits to search, oldest first, and `recorded` the commit of each run in the history.

        `accepted` gives, for a commit, how far the mean was allowed to fall after it.
        """
        self._accepted = accepted or {}
        self.levels: defaultdict[str, list[float]] = defaultdict(list)
        """Of the fresh runs, by commit."""
        self.runs = 0
        """Also those that failed."""
        self._change, self._line, self._whole = change, list(line), list(line)
        self._gap = SMALLER * change.size
        place = {commit: number for number, commit in enumerate(line)}
        runs = [(place[commit], index) for index, commit in enumerate(recorded) if commit in place]
        splits = [next((i for at, i in runs if at >= number), len(recorded)) for number in range(1, len(line))]
        self._splits = dict(zip(line[1:], splits, strict=True))
        chances = change.chances(splits) if splits else []
        self._prior = [NO_COMMIT, *((1 - NO_COMMIT) * ((1 - DOUBT) * each + DOUBT / len(splits)) for each in chances)]
        """For each commit, that it is the first bad one. For the oldest, that means that they all score alike."""

    def add(self, commit: str, scores: Scores) -> None:
        level = level_of(scores, self._change.usual, self._change.series.metric)
        assert level is not None
        self.levels[commit].append(level - self._accepted.get(commit, 0.0))
        self.runs += 1

    def skip(self, commit: str) -> None:
        """It cannot be run, so it cannot be told from the next."""
        number = self._line.index(commit)
        del self._line[number]
        self.runs += 1
        chance = self._prior.pop(number)
        if number < len(self._prior):
            self._prior[number] += chance

    def wanted(self) -> str | None:
        if not self._line or self.runs >= MOST_RUNS or self._settled():
            return None
        line, chances = self._line, self._chances()
        if len(line) == 1:
            return line[0]
        top, count = chances.index(max(chances[1:]), 1), len(self._fresh())
        if not count or chances[top] > 1 / 2:
            return min(line[top - 1 : top + 1], key=lambda commit: len(self.levels[commit]))
        # Under each explanation, by how much a bad commit is expected to score less than the mean of the fresh runs.
        below = [self._gap * good / count for good in accumulate((len(self.levels[c]) for c in line), initial=0)]

        def disagreement(number: int) -> float:
            expected = [self._gap * (number < first) - below[first] for first in range(len(line))]
            mean = fsum(chance * each for chance, each in zip(chances, expected, strict=True))
            return fsum(chance * (each - mean) ** 2 for chance, each in zip(chances, expected, strict=True))

        return line[max(range(len(line)), key=disagreement)]

    def conclusion(self) -> Conclusion:
        if settled := self._settled():
            return settled
        line, whole, chances = self._line, self._whole, self._chances() if self._line else []
        if len(line) < 2 or chances[0] > 1 / 2:
            return Conclusion("unknown", whole[0], whole[-1])
        passed = list(accumulate(chances[1:]))
        first, last = (
            next(number for number, chance in enumerate(passed, 1) if chance >= share * passed[-1])
            for share in ((1 - COVERAGE) / 2, (1 + COVERAGE) / 2)
        )
        return Conclusion("unknown", line[first - 1], line[last])

    def resume_at(self) -> int:
        """The index of the first recorded run after the drop, from which the next one is looked for."""
        found = self._settled()
        named = self._splits[found.bad] if found and found.cause == "commit" else 0
        return min(max(self._change.index, named), max(self._change.levels))

    def _settled(self) -> Conclusion | None:
        change, line, whole, variance = self._change, self._line, self._whole, self._variance()
        for (good, bad), chance in zip(pairwise(line), self._chances()[1:] if line else [], strict=True):
            if chance >= SURE and self._evidence(self.levels[good], self.levels[bad], variance) >= log(ODDS):
                return Conclusion("commit", good, bad)
        if not (fresh := self._fresh()) or any(each > -log(ODDS) for each in self._evidences()[1:]):
            return None
        as_after = change.size * fsum((change.before + change.after) / 2 - level for level in fresh) / variance
        if abs(as_after) < log(ODDS):
            return None
        # Far below every recorded run, it may be the checkouts that lack something.
        if (line[0], line[-1]) != (whole[0], whole[-1]) or fmean(fresh) < change.after - change.size:
            return Conclusion("unknown", whole[0], whole[-1])
        return Conclusion("outside" if as_after > 0 else "gone", whole[0], whole[-1])

    def _fresh(self) -> list[float]:
        return [level for commit in self._line for level in self.levels[commit]]

    def _chances(self) -> list[float]:
        return normalised([log(prior) + each for prior, each in zip(self._prior, self._evidences(), strict=True)])

    def _evidences(self) -> list[float]:
        """For each commit, that it is the first bad one."""
        levels, variance = self._fresh(), self._variance()
        splits = accumulate((len(self.levels[commit]) for commit in self._line[:-1]), initial=0)
        return [self._evidence(levels[:split], levels[split:], variance) for split in splits]

    def _evidence(self, good: Sequence[float], bad: Sequence[float], variance: float) -> float:
        """The log likelihood ratio of a gap between these runs to none, whatever level they are at."""
        if not (good and bad):
            return 0.0
        return self._gap * (fmean(good) - fmean(bad) - self._gap / 2) / (variance * (1 / len(good) + 1 / len(bad)))

    def _variance(self) -> float:
        """Of one run: the history's, unless the fresh runs of the same commits vary more."""
        groups = [(levels, fmean(levels)) for levels in self.levels.values() if levels]
        squares = fsum((level - mean) ** 2 for levels, mean in groups for level in levels)
        return max(self._change.noise**2, squares / max(sum(len(levels) - 1 for levels, _ in groups), 1))
