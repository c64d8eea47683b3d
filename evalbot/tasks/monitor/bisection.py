"""Narrows a change point to one commit, or to none, by fresh runs of old commits.

Probabilistic bisection (Horstein 1963) keeps a posterior over which commit is the first bad one. It runs the commit
about whose score the likely explanations disagree most (Box and Hill 1967). The history only sets the prior. What ends
the search is a sequential probability ratio test (Wald 1945) on differences between fresh runs.

A level is the mean score of one run, turned so that more is better.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from math import fsum, log
from statistics import fmean
from typing import Literal

from evalbot.tasks.monitor.changepoint import ChangePoint, Scores, level_of, probabilities_from_logs

MOST_RUNS = 60
"""The most fresh runs of one search. A drop that the history only just shows takes about half of them."""
STOPPING_ODDS = 20
"""The likelihood ratio that ends the search. On normal noise, a harmless commit reaches it at most once in 20."""
HISTORY_MISLEADS_PRIOR = 0.05
"""The prior chance that the history points at the wrong commits. It is spread evenly over all of them."""
NO_COMMIT_PRIOR = 0.25
"""The prior chance that no commit explains the drop."""
NEGLIGIBLE_CHANCE = 1e-6
"""The search starts at a run that is this unlikely to come after the drop. Older commits often no longer run."""
SOUGHT_SHARE = 0.8
"""The share of the recorded drop that is looked for. A drop is first noticed when chance has made it look larger."""
MIN_POSTERIOR = 0.98
"""A commit is named only at this posterior chance too, since the search tries several and one may be unlucky."""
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
    cumulative = accumulate(change.chances(runs[1:]))
    earliest = next(run for run, chance in zip(runs, cumulative, strict=False) if chance > NEGLIGIBLE_CHANCE)
    return min(earliest, change.index - 1)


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
        """The levels of the fresh runs, by commit."""
        self.runs = 0
        """How many fresh runs there have been, with those that failed."""
        self._change = change
        self._all_commits = list(line)
        self._commits = list(line)
        """The commits that are left, once those that cannot be run are skipped."""
        self._sought_drop = SOUGHT_SHARE * change.size
        self._first_runs = _first_runs(line, recorded)
        self._prior = _prior(change, list(self._first_runs.values()))
        """For each commit, the chance that it is the first bad one. For the oldest, that means that all score alike."""

    def add(self, commit: str, scores: Scores) -> None:
        level = level_of(scores, self._change.usual, self._change.series.metric)
        assert level is not None
        self.levels[commit].append(level - self._accepted.get(commit, 0.0))
        self.runs += 1

    def skip(self, commit: str) -> None:
        """Leave out a commit that cannot be run. Its chance passes to the next, which it cannot be told from."""
        number = self._commits.index(commit)
        del self._commits[number]
        self.runs += 1
        chance = self._prior.pop(number)
        if number < len(self._prior):
            self._prior[number] += chance

    def wanted(self) -> str | None:
        """The commit to run next, or None once the search has ended."""
        commits = self._commits
        if not commits or self.runs >= MOST_RUNS or self._settled():
            return None
        if len(commits) == 1:
            return commits[0]
        posterior = self._posterior()
        suspect = posterior.index(max(posterior[1:]), 1)
        if not self._fresh_levels() or posterior[suspect] > 1 / 2:
            # Only the suspect and the commit before it can prove it, so they take turns.
            return min(commits[suspect - 1 : suspect + 1], key=lambda commit: len(self.levels[commit]))
        return self._most_informative(posterior)

    def conclusion(self) -> Conclusion:
        return self._settled() or self._credible_range()

    def resume_at(self) -> int:
        """The index of the first recorded run after the drop, from which the next one is looked for."""
        found = self._settled()
        after_culprit = self._first_runs[found.bad] if found and found.cause == "commit" else 0
        return min(max(self._change.index, after_culprit), max(self._change.levels))

    def _most_informative(self, posterior: Sequence[float]) -> str:
        """The commit whose expected level varies most between the explanations."""
        count, drop = len(self._fresh_levels()), self._sought_drop
        places = range(len(self._commits))
        good_runs = accumulate((len(self.levels[commit]) for commit in self._commits), initial=0)
        # For each first bad commit, by how much a bad commit would score less than the mean of the fresh runs.
        below_mean = [drop * good / count for good in good_runs]

        def disagreement(place: int) -> float:
            expected = [(drop if place < first_bad else 0.0) - below_mean[first_bad] for first_bad in places]
            mean = fsum(chance * each for chance, each in zip(posterior, expected, strict=True))
            return fsum(chance * (each - mean) ** 2 for chance, each in zip(posterior, expected, strict=True))

        return self._commits[max(places, key=disagreement)]

    def _credible_range(self) -> Conclusion:
        """What an unfinished search can tell."""
        if len(self._commits) < 2:
            return self._spanning_all("unknown")
        posterior = self._posterior()
        if posterior[0] > 1 / 2:
            return self._spanning_all("unknown")
        cumulative = list(accumulate(posterior[1:]))

        def quantile(share: float) -> int:
            return next(place for place, chance in enumerate(cumulative, 1) if chance >= share * cumulative[-1])

        first, last = quantile((1 - COVERAGE) / 2), quantile((1 + COVERAGE) / 2)
        return Conclusion("unknown", self._commits[first - 1], self._commits[last])

    def _settled(self) -> Conclusion | None:
        if not self._fresh_levels():
            return None
        return self._proven_commit() or self._proven_no_commit()

    def _proven_commit(self) -> Conclusion | None:
        variance = self._variance()
        for (good, bad), chance in zip(pairwise(self._commits), self._posterior()[1:], strict=True):
            log_odds = self._log_likelihood_ratio(self.levels[good], self.levels[bad], variance)
            if chance >= MIN_POSTERIOR and log_odds >= log(STOPPING_ODDS):
                return Conclusion("commit", good, bad)
        return None

    def _proven_no_commit(self) -> Conclusion | None:
        """All commits score alike: either as the history does after the drop, or as it did before."""
        if any(ratio > -log(STOPPING_ODDS) for ratio in self._log_likelihood_ratios()[1:]):
            return None
        change, fresh = self._change, self._fresh_levels()
        log_odds_of_after = change.size * fsum(change.midpoint - level for level in fresh) / self._variance()
        if abs(log_odds_of_after) < log(STOPPING_ODDS):
            return None
        ends_were_run = (self._commits[0], self._commits[-1]) == (self._all_commits[0], self._all_commits[-1])
        # Far below every recorded run, it may be the checkouts that lack something.
        if not ends_were_run or fmean(fresh) < change.after - change.size:
            return self._spanning_all("unknown")
        return self._spanning_all("outside" if log_odds_of_after > 0 else "gone")

    def _spanning_all(self, cause: Cause) -> Conclusion:
        return Conclusion(cause, self._all_commits[0], self._all_commits[-1])

    def _fresh_levels(self) -> list[float]:
        return [level for commit in self._commits for level in self.levels[commit]]

    def _posterior(self) -> list[float]:
        pairs = zip(self._prior, self._log_likelihood_ratios(), strict=True)
        return probabilities_from_logs([log(prior) + ratio for prior, ratio in pairs])

    def _log_likelihood_ratios(self) -> list[float]:
        """For each commit, that of its being the first bad one against all commits scoring alike."""
        levels = self._fresh_levels()
        variance = self._variance()
        splits = accumulate((len(self.levels[commit]) for commit in self._commits[:-1]), initial=0)
        return [self._log_likelihood_ratio(levels[:split], levels[split:], variance) for split in splits]

    def _log_likelihood_ratio(self, good: Sequence[float], bad: Sequence[float], variance: float) -> float:
        """The log likelihood ratio of the sought drop between these runs to none, whatever level they are at."""
        if not (good and bad):
            return 0.0
        sought = self._sought_drop
        return sought * (fmean(good) - fmean(bad) - sought / 2) / (variance * (1 / len(good) + 1 / len(bad)))

    def _variance(self) -> float:
        """The variance of one run's level: the history's, unless the fresh runs of the same commits vary more."""
        groups = [(levels, fmean(levels)) for levels in self.levels.values() if levels]
        squares = fsum((level - mean) ** 2 for levels, mean in groups for level in levels)
        freedom = sum(len(levels) - 1 for levels, _ in groups)
        return max(self._change.noise**2, squares / max(freedom, 1))


def _first_runs(line: Sequence[str], recorded: Sequence[str]) -> dict[str, int]:
    """For each commit but the oldest, the index of the first recorded run that has it."""
    places = {commit: place for place, commit in enumerate(line)}
    runs = [(index, places[commit]) for index, commit in enumerate(recorded) if commit in places]
    return {
        commit: next((index for index, run_place in runs if run_place >= place), len(recorded))
        for place, commit in enumerate(line[1:], 1)
    }


def _prior(change: ChangePoint, first_runs: Sequence[int]) -> list[float]:
    by_history = change.chances(first_runs) if first_runs else []
    misleads = HISTORY_MISLEADS_PRIOR
    given_a_commit = [(1 - misleads) * chance + misleads / len(first_runs) for chance in by_history]
    return [NO_COMMIT_PRIOR, *((1 - NO_COMMIT_PRIOR) * chance for chance in given_a_commit)]
