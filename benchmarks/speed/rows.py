"""Who does which work, and the targets that evalbot is held to."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from benchmarks.speed import tools
from benchmarks.speed.tools import Job, Work

RUN, COMPARE, HELP, SDK = "evalbot run", "evalbot compare", "evalbot --help", "bare script"
FASTEST_PEER = "the fastest peer"


@dataclass(frozen=True)
class Entry:
    name: str
    tool: str
    prepare: Callable[[Path, Work], Job]
    work: Work


@dataclass(frozen=True)
class Target:
    """An entry's figure is at most `limit` times that of `against`, or with no such entry, at most `limit`."""

    words: str
    entry: str
    figure: Literal["wall", "megabytes"]
    limit: float
    against: str | None = FASTEST_PEER


@dataclass(frozen=True)
class Row:
    title: str
    entries: list[Entry]
    targets: list[Target]


def rows(scale: float = 1) -> dict[str, Row]:
    echo, judged = Work(max(2, round(10_000 * scale))), Work(max(2, round(500 * scale)), judged=True)
    cached = replace(judged, cached=True)
    return {
        "echo": Row(
            f"{echo.cases:,} cases, an echo target, two text scorers, results written",
            _evalbot(echo) + _peers(echo),
            [
                _faster(RUN, 5),
                Target(f"`{RUN}` in no more memory", RUN, "megabytes", 1),
                _faster(COMPARE, 3),
            ],
        ),
        "judge": Row(
            f"{judged.cases:,} cases, one judge call each, {tools.AT_ONCE} at a time",
            [Entry(RUN, "evalbot", tools.evalbot_run, judged), Entry(SDK, "sdk", tools.sdk, judged), *_peers(judged)],
            [_faster(RUN, 1.5), Target(f"`{RUN}` within 10% of the bare script", RUN, "wall", 1.1, SDK)],
        ),
        "cached": Row(
            f"{cached.cases:,} judged cases again, cached, with no call",
            [Entry(RUN, "evalbot", tools.evalbot_run, cached), *_peers(cached)],
            [_faster(RUN, 8)],
        ),
        "help": Row(
            "Start-up",
            [
                Entry(HELP, "evalbot", tools.evalbot_help, Work(0)),
                Entry("import pydantic_evals", "pydantic-evals", tools.pydantic_evals_import, Work(0)),
            ],
            [_faster(HELP, 5)],
        ),
        "growth": _growth(echo),
    }


def _faster(entry: str, times: float) -> Target:
    return Target(f"`{entry}` {times} times faster", entry, "wall", 1 / times)


def _evalbot(work: Work, suffix: str = "") -> list[Entry]:
    commands = {RUN: tools.evalbot_run, COMPARE: tools.evalbot_compare}
    return [Entry(name + suffix, "evalbot", prepare, work) for name, prepare in commands.items()]


def _peers(work: Work) -> list[Entry]:
    peers = [
        Entry("pydantic-evals", "pydantic-evals", tools.pydantic_evals, work),
        Entry("promptfoo", "promptfoo", tools.promptfoo, work),
        Entry("Inspect AI", "inspect", tools.inspect, work),
    ]
    return [peer for peer in peers if not (work.cached and peer.tool == "pydantic-evals")]


def _growth(few: Work) -> Row:
    many = Work(few.cases * 10)
    small, large = f", {few.cases:,} cases", f", {many.cases:,} cases"
    targets = [
        Target(f"`{name}` grows at most 12 times in {what}", name + large, figure, 12, name + small)
        for name in (RUN, COMPARE)
        for what, figure in (("time", "wall"), ("memory", "megabytes"))
    ]
    targets.append(Target(f"`{COMPARE}` stays under 1 GB", COMPARE + large, "megabytes", 1000, None))
    return Row(f"From {few.cases:,} to {many.cases:,} cases", _evalbot(few, small) + _evalbot(many, large), targets)
