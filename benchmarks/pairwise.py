"""How often the gate is red on `pairwise`, for sides that are equally good and for a head that is worse.

python benchmarks/pairwise.py [TRIALS]
"""

import sys
from random import Random

from evalbot.gate.comparison import Comparison
from evalbot.gate.evidence import Evidence
from evalbot.gate.reruns import RerunLimits
from evalbot.gate.rules import Gate
from evalbot.records import Case, Metric, Row, Run, Variant

METRIC = Metric("pairwise", pass_at=0, relative=True)
# The cases, those whose answers vary, and the chances that one of those is a win and a loss.
WORLDS = [
    (20, 20, 0.5, 0.5),
    (50, 50, 0.35, 0.35),
    (200, 200, 0.35, 0.35),
    (20, 2, 0.5, 0.5),
    (50, 50, 0.25, 0.45),
    (50, 50, 0.15, 0.55),
]


def trial(rng: Random, count: int, noisy: int, win: float, loss: float) -> tuple[bool, float]:
    """Whether it is red, and its cost in runs of one side."""

    def head(ids: list[str]) -> list[Row]:
        scores = (rng.choices((1, 0, 0.5), (win, loss, 1 - win - loss))[0] if int(c) < noisy else 0.5 for c in ids)
        return [Row(case, scores={METRIC.name: score}) for case, score in zip(ids, scores, strict=True)]

    def base(ids: list[str]) -> list[Row]:
        return [Row(case, scores={METRIC.name: 0.5}) for case in ids]

    cases = [Case(str(n), category=str(n % 4)) for n in range(count)]
    ids = [case.id for case in cases]
    evidence = Evidence(cases, [METRIC], [Variant()], Run(rows=head(ids)), Run(rows=base(ids)))
    comparison = Comparison(evidence, Gate(), limits=RerunLimits(stateful=True))
    while wanted := comparison.reruns.round:
        new, old = ([case for case, _ in side] for side in wanted.listed())
        comparison.reruns.add(head(new), base(old))
    return comparison.judgement().verdict == "fail", 2 + sum(map(len, comparison.reruns.rows)) / count


def main(trials: int) -> None:
    print("| Cases | With answers that vary | Wins | Losses | Red | Runs |\n|--:|--:|--:|--:|--:|--:|")
    for world in WORLDS:
        rng = Random(str(world))
        red, runs = (sum(each) / trials for each in zip(*(trial(rng, *world) for _ in range(trials)), strict=True))
        print("| {} | {} | {:.0%} | {:.0%} |".format(*world), f"{red:.1%} | {runs:.1f} |", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 1000)
