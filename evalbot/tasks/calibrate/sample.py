"""Chooses answers of the last run for a person to label."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from evalbot.files.values import digest
from evalbot.records import Case, Metric, SuiteResult

_STEPS = 4
"""A scale is cut into five grades, which are this many steps apart."""


@dataclass(frozen=True, slots=True)
class JudgedScore:
    score: float
    explanation: str | None
    fingerprint: str
    """That of the scorer and the judge that gave it."""


@dataclass(frozen=True, slots=True)
class JudgedAnswer:
    """All that it takes to hold the judge against a label of this answer, whatever later runs say."""

    case: Case
    repeat: int
    output: Any
    context: Any
    rulings: dict[str, JudgedScore]
    """By metric."""

    @property
    def id(self) -> str:
        """It starts with a word, so that no spreadsheet takes it for a number or a date."""
        return f"id-{digest([self.case.id, self.output, self.context], 10)}"


def judged_answers(result: SuiteResult, metrics: Sequence[Metric]) -> Iterator[JudgedAnswer]:
    cases = {case.id: case for case in result.cases}
    fingerprints = {metric.name: metric.fingerprint for metric in result.metrics}
    for row in result.head.rows:
        rulings = {
            name: JudgedScore(row.scores[name], (row.notes or {}).get(name), fingerprints.get(name, ""))
            for name in (metric.name for metric in metrics)
            if name in row.scores
        }
        if rulings and not row.error and row.case in cases:
            yield JudgedAnswer(cases[row.case], row.repeat, row.output, row.context, rulings)


def sample(answers: Sequence[JudgedAnswer], metrics: Sequence[Metric], size: int) -> list[JudgedAnswer]:
    """A stratified sample: each pick is from the grades and the category that have the fewest picks so far.

    The order is that of a hash, since the order of the picks would hint at the scores.
    """
    distinct = {answer.id: answer for answer in reversed(answers)}
    strata = defaultdict(list)
    for name in sorted(distinct, key=digest):
        answer = distinct[name]
        grades = [(m.name, _grade(answer.rulings[m.name].score, m)) for m in metrics if m.name in answer.rulings]
        strata[answer.case.category, *grades].append(name)
    taken = Counter[object]()
    picks: list[str] = []
    while strata and len(picks) < size:
        stratum = min(strata, key=lambda traits: sum(taken[trait] for trait in traits) / len(traits))
        taken.update(stratum)
        picks.append(strata[stratum].pop())
        if not strata[stratum]:
            del strata[stratum]
    return [distinct[name] for name in sorted(picks)]


def _grade(score: float, metric: Metric) -> int:
    return round(_STEPS * (score - (metric.low or 0)) / (metric.span or 1))
