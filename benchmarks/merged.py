"""How soon a merged drop is reported, how often the right commit is named, and at what cost in fresh runs.

    python benchmarks/merged.py --worlds PATH [--trials 1000] [WORD...]

PATH is a Python file whose `Pull(suite, change, rng)` has the sides `base` and `head`, and can `draw` a run of each;
see docs/default-branch.md. With words, only the rows whose names have them all are run.
"""

import argparse
import importlib.util
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, median
from types import ModuleType

import numpy as np

from evalbot.records import Case, Metric, Scoresheet, Variant
from evalbot.tasks.monitor.bisection import Bisection, Conclusion, first_run
from evalbot.tasks.monitor.changepoint import find_drop, watched

BEFORE, WITHIN, STRETCH = 20, 30, 100
"""In recorded runs: those before the drop, those in which it must be reported, and those of an unchanged branch."""
SUITES = ("terminal-80", "judge-50", "crux-200", "flaky-50", "steady-50")


@dataclass(frozen=True)
class Row:
    suite: str
    drop: int = 0
    """In points."""
    provider: bool = False
    """The drop hits every commit from then on, the old ones too."""
    second: int = 0
    """Another such drop is merged so many runs later."""
    swing: int = 0
    """The standard deviation, in points, of noise that moves a whole run."""
    metrics: int = 1
    """They are independent, and only the first drops."""
    commits: float = 1
    """For each recorded run."""
    churn: bool = False
    """Every fifth run, the easiest case is removed and a hard one added."""

    def __str__(self) -> str:
        options = {key: value for key, value in vars(self).items() if value != getattr(Row, key, self.suite)}
        words = [key if value is True else f"{key}={value}" for key, value in options.items()]
        return " ".join([self.suite, *([] if self.drop else ["unchanged"]), *words])


ROWS = [
    *(Row(suite) for suite in SUITES),
    *(Row("terminal-80", **more) for more in ({"swing": 3}, {"metrics": 4}, {"churn": True})),
    *(Row(suite, 5) for suite in SUITES),
    Row("judge-50", 2),
    Row("flaky-50", 10),
    *(Row("terminal-80", 5, **more) for more in ({"swing": 3}, {"metrics": 4}, {"churn": True})),
    *(Row("terminal-80", 5, commits=commits) for commits in (5, 0.2)),
    *(Row("terminal-80", 5, second=later) for later in (3, 20)),
    Row("terminal-80", 5, provider=True),
]


class Branch:
    """A default branch, whose commits are numbers."""

    def __init__(self, worlds: ModuleType, row: Row, seed: int) -> None:
        self.row, self.rng = row, np.random.default_rng(seed)
        self.pull = worlds.Pull(row.suite, f"drop{row.drop}" if row.drop else "none", self.rng)
        self.sides = [self.pull.base, self.pull.head, *([worlds.lowered(self.pull.head, row.drop / 100)] * row.second)]
        first = self.commit(BEFORE) - int(self.rng.integers(max(row.commits, 1)))
        self.culprits = [first, *([self.commit(BEFORE + row.second)] if row.second else [])] if row.drop else []
        self.cases = [str(number) for number in np.argsort(worlds.mean(self.pull.base))]
        self.ids = [str(number) for number in range(len(self.cases))]
        self.metrics = [Metric(f"m{number}") for number in range(row.metrics)]

    def commit(self, run: int) -> int:
        return int(run * self.row.commits)

    def run(self, commit: int, now: int) -> Scoresheet:
        drops = sum((self.commit(now) if self.row.provider else commit) >= each for each in self.culprits)
        edits = now // 5 if self.row.churn else 0
        absent = [*self.cases[: (25 - edits) * self.row.churn], *self.cases[len(self.cases) - edits :]]
        sheet = {}
        for number, metric in enumerate(self.metrics):
            scores = self.pull.draw(self.sides[0 if number else drops], slice(None))
            scores = scores + self.rng.normal(0, self.row.swing / 100)
            sheet[None, metric.name] = by_case = dict(zip(self.ids, scores.tolist(), strict=True))
            for case in absent:
                del by_case[case]
        return sheet

    def alerts(self, runs: int) -> Iterator[tuple[int, Conclusion, int]]:
        """As the action does after each run: the run that rings, what the search concludes, and its fresh runs."""
        suite = watched([], self.metrics, [Variant()], [Case(case) for case in self.ids])
        history, recorded, start = [], [], 0
        for now in range(runs):
            history.append(self.run(self.commit(now), now))
            recorded.append(str(self.commit(now)))
            if now >= BEFORE and (change := find_drop(history, suite, start)):
                line = range(int(recorded[first_run(change)]), self.commit(now) + 1)
                search = Bisection(change, [*map(str, line)], recorded)
                while commit := search.wanted():
                    search.add(commit, change.series.scores(self.run(int(commit), now)))
                start = search.resume_at()
                yield now, search.conclusion(), search.runs


def measure(worlds: ModuleType, row: Row, trials: int) -> str:
    branches = [Branch(worlds, row, seed) for seed in range(trials)]
    if not row.drop:
        alerts = [[found for _, found, _ in branch.alerts(BEFORE + STRETCH)] for branch in branches]
        named = fmean(any(found.cause == "commit" for found in each) for each in alerts)
        return f"alert {fmean(map(bool, alerts)):.1%}, a commit named {named:.1%}"
    reports = []
    for branch in branches:
        culprits = [] if row.provider else branch.culprits
        if alerts := [each for each in branch.alerts(BEFORE + row.second + WITHIN) if each[1].cause != "gone"]:
            named = {int(found.bad) for _, found, _ in alerts if found.cause == "commit"}
            now, found, runs = alerts[0]
            held = found.cause == "unknown" and any(int(found.good) < each <= int(found.bad) for each in culprits)
            right = named.intersection(culprits)
            facts = (bool(right), len(right) == 2, bool(named - right), found.cause == "outside", held)
            reports.append((now - BEFORE + 1, runs, *facts))
    if not reports:
        return "never reported"
    delays, runs, *shares = zip(*reports, strict=True)
    names = ("right commit", "both commits", "wrong commit", "no commit", "only a range that holds it")
    told = ", ".join(f"{name} {fmean(share):.1%}" for name, share in zip(names, shares, strict=True) if any(share))
    return f"reported {len(reports) / trials:.1%} (median run {median(delays):g}); {told}; {fmean(runs):.1f} fresh runs"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=Path, required=True)
    parser.add_argument("--trials", type=int, default=1000)
    parser.add_argument("words", nargs="*")
    args = parser.parse_args()
    spec = importlib.util.spec_from_file_location("worlds", args.worlds)
    if not (spec and spec.loader and args.worlds.is_file()):
        parser.error(f"{args.worlds} is not a Python file.")
    spec.loader.exec_module(worlds := importlib.util.module_from_spec(spec))
    for row in ROWS:
        if set(args.words) <= set(str(row).split()):
            print(f"{row!s:34} {measure(worlds, row, args.trials)}", flush=True)


if __name__ == "__main__":
    main()
