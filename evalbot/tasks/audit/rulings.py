"""The judge's rulings on the outputs that a suite holds itself, for the checks that look at the judge."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from random import Random
from typing import Any, TypeVar

from evalbot.files.values import canonical
from evalbot.llm.base import OverBudget
from evalbot.records import Case, Row
from evalbot.scorers.base import Scorer
from evalbot.tasks.audit.bench import Bench
from evalbot.tasks.audit.verdict import Gap

T = TypeVar("T")
R = TypeVar("R")

MOST_OUTPUTS = 30
"""Besides the fixtures, which are judged anyway."""
NOTHING = "No fixture or recorded output is scored by a rubric."


@dataclass(frozen=True, slots=True)
class JudgedOutput:
    scorer: Scorer
    metric: str
    row: Row
    label: str
    """Which of the case's outputs it is about."""


async def at_hand(bench: Bench) -> tuple[list[JudgedOutput], bool]:
    """Also whether the budget allowed them all. Asking twice costs nothing, since the gateway keeps its replies."""
    scorers = [scorer for scorer in bench.suite.spec.scorers if scorer.explains]
    if not scorers:
        return [], True
    others = _recorded(bench, scorers)
    rows, whole = await affordable(bench.grade, sample(others, MOST_OUTPUTS))
    labelled = [("output", row) for row in rows]
    try:
        labelled = [(fixture.label, row) for fixture, row in (await bench.scored()).items()] + labelled
    except OverBudget:
        whole = False
    return [
        JudgedOutput(scorer, metric.name, row, label)
        for label, row in labelled
        for scorer in scorers
        for metric in scorer.metrics()
        if metric.name in (row.notes or ()) or metric.name in (row.details or ())
    ], whole


def _recorded(bench: Bench, scorers: Sequence[Scorer]) -> list[tuple[Case, Any]]:
    """Labelled outputs and hard negatives are among them."""
    cases = {case.id: case for case in bench.suite.cases if any(scorer.applies(case) for scorer in scorers)}
    outputs = [(name, output) for (name, _), (_, output) in bench.suite.outputs.items()]
    outputs += [(name, case.extra["output"]) for name, case in cases.items() if "output" in case.extra]
    distinct = {(name, canonical(output)): (cases[name], output) for name, output in outputs if name in cases}
    for fixture in bench.fixtures:
        distinct.pop((fixture.case.id, canonical(fixture.output)), None)
    return list(distinct.values())


def sample(items: Sequence[T], most: int) -> list[T]:
    """The same ones each time, so that their replies are cached; in their order."""
    return [items[at] for at in sorted(Random(0).sample(range(len(items)), min(most, len(items))))]


async def affordable(work: Callable[[list[T]], Awaitable[list[R]]], items: list[T]) -> tuple[list[R], bool]:
    """The results that the budget allows, and whether those are all."""
    try:
        return await work(items), True
    except OverBudget:
        results: list[R] = []
        for item in items:
            with suppress(OverBudget):
                results += await work([item])
        return results, False


def over_budget() -> Gap:
    return Gap("low", "The `budget` ran out before this check was done.", "Raise the `budget`, and audit again.")
