"""A row's figures and targets, as Markdown."""

from collections.abc import Iterable, Mapping

from benchmarks.speed.install import PEERS
from benchmarks.speed.measure import Cost
from benchmarks.speed.rows import FASTEST_PEER, Entry, Row, Target

MISSED = "**missed**"


def figures(costs: Mapping[Entry, Cost]) -> str:
    first, unit = next(iter(costs.items()))
    header = ["Tool", "Wall time", "CPU time", "Peak memory", f"Wall, CPU and memory as ratios to {first.name}"]
    lines = []
    for entry, cost in costs.items():
        ratios = ", ".join(f"{own / other:.2f}" if other else "-" for own, other in zip(cost, unit, strict=True))
        lines.append([entry.name, f"{cost.wall:.2f} s", f"{cost.cpu:.2f} s", f"{cost.megabytes:.0f} MB", ratios])
    return _table(header, lines)


def outcomes(row: Row, costs: Mapping[Entry, Cost]) -> list[tuple[str, str, str]]:
    """For each target: its words, what was measured, and whether it holds."""
    named = {entry.name: (entry.name, cost) for entry, cost in costs.items()}
    if peers := [entry for entry in costs if entry.tool in PEERS]:
        named[FASTEST_PEER] = named[min(peers, key=lambda peer: costs[peer].wall).name]
    return [(target.words, *_outcome(target, named)) for target in row.targets]


def _outcome(target: Target, named: Mapping[str, tuple[str, Cost]]) -> tuple[str, str]:
    if target.entry not in named or (target.against and target.against not in named):
        return "-", "not measured"
    value = getattr(named[target.entry][1], target.figure)
    if target.against:
        name, cost = named[target.against]
        value /= getattr(cost, target.figure)
        words = f"{1 / value:.2f} times as fast as" if target.limit < 1 else f"{value:.2f} times that of"
        measured = f"{words} {name}"
    else:
        measured = f"{value:.0f} MB"
    return measured, "holds" if value <= target.limit else MISSED


def targets(results: Iterable[Iterable[str]]) -> str:
    return _table(["Target", "Measured", "Result"], results)


def _table(header: list[str], lines: Iterable[Iterable[str]]) -> str:
    return "\n".join(f"| {' | '.join(line)} |" for line in [header, ["---"] * len(header), *lines])
