"""What the re-runs of another eval tool cost a pull request that changes nothing, with a filter and without.

    python benchmarks/wrapped.py [--data FOLDER] [--pulls 300]

The gate is the real one, and the tool is simulated on the recorded noise that benchmarks/gate.py uses.
"""

import argparse
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from gate import Noise, reranker, tau_bench

from evalbot.gate.comparison import Comparison
from evalbot.gate.confirmation import Key
from evalbot.gate.evidence import Evidence
from evalbot.gate.reruns import RerunLimits
from evalbot.gate.rules import Gate
from evalbot.records import Case, Metric, Row, Run, Variant
from evalbot.running.sides.tool import MOST_RERUNS

CAPS = (2, 5, 10)


def mostly_steady() -> Noise:
    """50 tests, of which 5 fail one time in five."""
    return Noise("5 flaky tests in 50", [[1, 1, 1, 1, 0]] * 5 + [[1]] * 45, [str(n % 4) for n in range(50)])


def simulate(noise: Noise, rng: random.Random) -> tuple[float, float]:
    """The whole runs that the re-runs cost each side, without a filter and with one."""
    cases = [Case(str(n), category=category) for n, category in enumerate(noise.categories)]

    def rows(wanted: Sequence[Key]) -> list[Row]:
        return [Row(case, scores={"x": rng.choice(noise.scores[int(case)])}) for case, _ in wanted]

    head, base = (Run(rows=rows([(case.id, None) for case in cases])) for _ in range(2))
    evidence = Evidence(cases, [Metric("x")], [Variant()], head, base)
    reruns = Comparison(evidence, Gate(), limits=RerunLimits(True, max_draws=MOST_RERUNS - 2, filtered=True)).reruns
    drawn = Counter[tuple[int, int, Key]]()
    while asked := reruns.round:
        drawn.update((side, asked.series, key) for side, keys in enumerate(asked.listed()) for key in keys)
        reruns.add(*map(rows, asked.listed()))
    # A whole run serves every case, so the case that is drawn most often sets their number.
    whole: dict[tuple[int, int], int] = {}
    for (side, series, _), count in drawn.items():
        whole[side, series] = max(whole.get((side, series), 0), count)
    return sum(whole.values()) / 2, drawn.total() / len(cases) / 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--pulls", type=int, default=300, help="simulated pull requests a row")
    args = parser.parse_args()
    print(f"| Suite | Filter | Whole runs | {' | '.join(f'Over {cap}' for cap in CAPS)} |")
    print("|---|---|" + "--:|" * (1 + len(CAPS)))
    for noise in [mostly_steady(), *([tau_bench(args.data), reranker(args.data)] if args.data else [])]:
        rng = random.Random(noise.name)
        both = zip(*(simulate(noise, rng) for _ in range(args.pulls)), strict=True)
        for name, costs in zip(("no", "yes"), both, strict=True):
            over = " | ".join(f"{fmean(cost > cap for cost in costs):.0%}" for cap in CAPS)
            print(f"| {noise.name} | {name} | {fmean(costs):.1f} | {over} |", flush=True)


if __name__ == "__main__":
    main()
