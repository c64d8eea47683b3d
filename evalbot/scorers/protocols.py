"""What a scorer may do besides scoring. It takes part by having the methods, and inherits nothing from here."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, ClassVar, Literal, NamedTuple, Protocol, Self, runtime_checkable

from evalbot.errors import Invalid
from evalbot.files.source import Source
from evalbot.files.values import MISSING
from evalbot.llm.spec import ModelSpec
from evalbot.records import Alarm, Case, Metric, Row
from evalbot.scorers.base import Item, Scorer

Shape = Literal["value", "ranking", "calls", "code"]


class VariantRun(NamedTuple):
    """All that the head answered in one variant."""

    variant: str | None
    rows: Sequence[Row]
    reruns: Sequence[Row]
    cases: Mapping[str, Case]
    skipped: Sequence[Case]
    """The cases that a tier leaves out."""


class Labelled(NamedTuple):
    case: Case
    output: Any
    labels: Mapping[str, float]
    """By metric."""


@runtime_checkable
class AsksJudge(Protocol):
    def instructions(self) -> str:
        """What it tells the judge. Scores that were given under other words are not compared."""


@runtime_checkable
class Embeds(Protocol):
    def embedder(self) -> ModelSpec:
        """The model that it asks for embeddings."""


@runtime_checkable
class PartlyJudged(Protocol):
    def without_judge(self) -> Self:
        """What is left of it where there is no judge."""


@runtime_checkable
class ShowsMaterial(Protocol):
    def material(self, item: Item) -> dict[str, Any]:
        """What the judge sees of an output. Its notes are the judge's explanations, which the audit examines."""


@runtime_checkable
class RunsCode(Protocol):
    def sources(self) -> list[str]:
        """The files, relative to the checkout, whose content decides the scores."""


@runtime_checkable
class VariesByCase(Protocol):
    def due(self, case: Case) -> dict[str, float]:
        """The metrics that it gives to this case, each with the weight that an error there has."""


@runtime_checkable
class ByCategory(Protocol):
    @property
    def populations(self) -> list[str]:
        """The categories that it measures. A case's category says what is expected of it."""


@runtime_checkable
class FitsSuite(Protocol):
    def in_suite(self, *, names_judge: bool) -> Self:
        """Itself, with the defaults that depend on whether the suite has a `judge` key."""


@runtime_checkable
class SpansTurns(Protocol):
    def within_turn(self) -> Self:
        """Itself, less the rules that only a whole conversation can be held to."""


@runtime_checkable
class DerivesCases(Protocol):
    def derive(self, case: Case, passed: Sequence[str] | None) -> Sequence[Case]:
        """More cases, made from a written one. `passed` is the target's `with`, or None if there is no target."""


@runtime_checkable
class Reviews(Protocol):
    def review(self, rows: Sequence[Row], cases: Mapping[str, Case]) -> Iterable[str]:
        """Notes on the head's whole run."""


@runtime_checkable
class Inspects(Protocol):
    def inspect(self, run: VariantRun) -> Iterable[Alarm | str]:
        """Its own checks, which are absolute, and notes on them."""


@runtime_checkable
class HasStages(Protocol):
    stages: ClassVar[Mapping[str, Sequence[str]]]
    """Those that a bad output's `fails` may name, each with the narrower ones that satisfy it too."""

    def failed_stages(self, row: Row) -> list[str]: ...


@runtime_checkable
class ReadsShape(Protocol):
    reads: ClassVar[Shape]
    """What an output holds, which decides how near misses of it are made."""


@runtime_checkable
class ReadsPart(Protocol):
    def answer_field(self, case: Case) -> str | None:
        """The path to the part of an output that can be wrong: empty for all of it, and None for no part."""


@runtime_checkable
class KnowsIdeal(Protocol):
    def ideal(self, case: Case) -> Any:
        """An output that should pass, or MISSING if the case spells out none. By default it is what is expected."""


@runtime_checkable
class OwnLabels(Protocol):
    """Its judge is calibrated on a file of a form of its own, and not on the suite's cases."""

    labelled_noun: ClassVar[str]

    def takes_labels(self, source: Source) -> bool: ...

    def read_labels(self, source: Source) -> tuple[Scorer, Sequence[Metric], list[Labelled]]:
        """The scorer to grade the outputs with, what the labels measure, and the outputs."""

    def compared(self, item: Labelled, row: Row) -> dict[str, Any]:
        """A line for the report. Under `judge` it has the score for each label, and an `explanation`."""


def without_judge(scorers: Iterable[Scorer]) -> list[Scorer]:
    left = (scorer.without_judge() if isinstance(scorer, PartlyJudged) else scorer for scorer in scorers)
    return [scorer for scorer in left if not scorer.judged]


def gates(scorer: Scorer) -> list[str]:
    """What a bad output's `fails` may name."""
    stages = scorer.stages if isinstance(scorer, HasStages) else ()
    return list(dict.fromkeys([scorer.label, *(metric.name for metric in scorer.metrics()), *stages]))


def expectation(scorer: Scorer, case: Case) -> Any:
    """What the case expects, or MISSING."""
    try:
        return scorer.expected(case)
    except Invalid:
        return MISSING
