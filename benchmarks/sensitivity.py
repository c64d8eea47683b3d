"""Holds the smallest drop that a green run states against the audit's, and against what the gate really catches.

    python benchmarks/sensitivity.py [--cases 20 50] [--suites few-flaky] [--pulls 40] [--no-audit]

Each row has the median of the stated drops, the share of them that are under half of the audit's, and the share of
pull requests that are red when each is as much worse as one of those runs stated. The audit knows no history.
"""

import argparse
from collections.abc import Callable, Iterator, Sequence
from itertools import product
from random import Random
from statistics import fmean, median
from typing import NamedTuple

from evalbot.gate.comparison import Comparison
from evalbot.gate.evidence import Evidence
from evalbot.gate.rules import Gate
from evalbot.gate.verdict import Judgement
from evalbot.records import Case, Metric, Row, Run, Variant
from evalbot.tasks.audit.noise.assessment import assess

HISTORY, AUDITED_RUNS = 20, 5
METRICS = [Metric("m", pass_at=0.5)]
SUITES: dict[str, Callable[[int, Random], float]] = {
    "steady": lambda case, rng: float(case % 10 > 0),
    "steady-graded": lambda case, rng: 0.55 + case % 10 / 30,
    "seldom": lambda case, rng: float(rng.random() > 0.02),
    "all-flaky": lambda case, rng: float(rng.random() > 0.1),
    "few-flaky": lambda case, rng: float(case % 10 > 0 or rng.random() > 0.5),
    "graded": lambda case, rng: min(1.0, rng.gauss(0.55 + case % 10 / 30, 0.1)),
    "few-graded": lambda case, rng: 0.75 if case % 10 else rng.randrange(5) / 4,
}
"""By name, a fresh score for the case with a number."""
SETTINGS = [(0, 0.0), (0, 0.4), (0, 1.0), (HISTORY, 0.0), (HISTORY, 1.0)]
"""The runs of history, and the share of the cases in which both sides get one reply."""


class World(NamedTuple):
    suite: str
    size: int
    history: int = 0
    shared: float = 0.0

    @property
    def steady(self) -> bool:
        return self.suite.startswith("steady")

    @property
    def cases(self) -> list[Case]:
        return [Case(str(number)) for number in range(self.size)]

    def rows(self, rng: Random, cases: Sequence[str] | None = None) -> list[Row]:
        """A noisy system words each answer anew."""
        ids = map(str, range(self.size)) if cases is None else cases
        score = SUITES[self.suite]
        return [Row(c, output=c if self.steady else rng.random(), scores={"m": score(int(c), rng)}) for c in ids]


def judged(world: World, rng: Random, drop: float = 0.0) -> Judgement:
    """One pull request. One that makes the system worse changes its requests, and so shares no reply."""
    mean = fmean(row.scores["m"] for _ in range(1 + 1000 // world.size) for row in world.rows(rng)) if drop else 1.0
    broken: set[str] = set()
    if world.steady and drop:
        broken = _cases_worth(drop * world.size, world.rows(rng))

    def head_rows(cases: Sequence[str] | None = None) -> list[Row]:
        rows = world.rows(rng, cases)
        for row in rows:
            if row.case in broken or (not world.steady and rng.random() < drop / mean):
                row.scores = {"m": 0.0}
        return rows

    head, base = head_rows(), world.rows(rng)
    shared = [] if drop else rng.sample(range(world.size), round(world.shared * world.size))
    for number in shared:
        base[number].requests = "the same"
        head[number] = base[number]
    past = [{(None, "m"): {row.case: row.scores["m"] for row in world.rows(rng)}} for _ in range(world.history)]
    evidence = Evidence(world.cases, METRICS, [Variant()], Run(rows=head), Run(rows=base), history=past)
    comparison = Comparison(evidence, Gate())
    while asked := comparison.reruns.round:
        new, old = ([case for case, _ in side] for side in asked.listed())
        comparison.reruns.add(head_rows(new), world.rows(rng, old))
    return comparison.judgement()


def _cases_worth(total: float, rows: Sequence[Row]) -> set[str]:
    """The first cases whose scores add up to `total`."""
    cases = set()
    for row in rows:
        if total > 1e-9:
            cases.add(row.case)
            total -= row.scores["m"]
    return cases


def stated(world: World, pulls: int) -> list[float]:
    """The figures of pull requests that change nothing. Some give none."""
    drops = (judged(world, Random(seed)).cells[0].detectable for seed in range(pulls))
    return [drop for drop in drops if drop is not None]


def power(world: World, drops: Sequence[float]) -> float:
    return fmean(judged(world, Random(-seed), drop).verdict == "fail" for seed, drop in enumerate(drops, 1000))


def audited(world: World) -> float | None:
    """None for a steady suite, of which the audit says that any drop past the tolerance is caught."""
    rng = Random(0)
    runs = [Run(rows=world.rows(rng)) for _ in range(AUDITED_RUNS)]
    return assess("", Evidence(world.cases, METRICS, [Variant()], runs[0]), runs, Gate()).spreads[0].drop


def table(suites: Sequence[str], sizes: Sequence[int], pulls: int, audit: bool) -> Iterator[str]:
    yield "| Suite | Cases | History | Shared | Audit | Stated | Under half | Caught |\n|---|" + "--:|" * 7
    for size, suite in product(sizes, suites):
        of_audit = audited(World(suite, size)) if audit else None
        for history, shared in SETTINGS:
            world = World(suite, size, history, shared)
            cells = [suite, size, history, f"{shared:.0%}", f"{of_audit:.3f}" if of_audit else ""]
            if drops := stated(world, pulls):
                hopeful = f"{fmean(2 * drop < of_audit for drop in drops):.0%}" if of_audit else ""
                cells += [f"{median(drops):.3f}", hopeful, f"{power(world, drops):.0%}"]
            else:
                cells += ["none", "", ""]
            yield f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--suites", nargs="+", choices=SUITES, default=list(SUITES))
    parser.add_argument("--cases", nargs="+", type=int, default=[20, 50, 200, 1000])
    parser.add_argument("--pulls", type=int, default=40, help="simulated pull requests a row")
    parser.add_argument("--no-audit", action="store_true")
    args = parser.parse_args()
    for line in table(args.suites, args.cases, args.pulls, not args.no_audit):
        print(line, flush=True)


if __name__ == "__main__":
    main()
