"""What every scorer shares. A new one subclasses `Scorer`, adds its options and writes `score`."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.values import MISSING, dig
from evalbot.options import Label, Many, Number, Options
from evalbot.records import Alarm, Case, Metric, Row, Usage

if TYPE_CHECKING:
    from evalbot.llm.base import Prompt
    from evalbot.process.child import Environment
    from evalbot.process.pool import Pool

T = TypeVar("T")
Shape = Literal["value", "ranking", "calls", "code"]
"""What an output holds, which decides how the audit makes near misses of it."""


class Score(NamedTuple):
    """A score that has a weight, or a reason that is worth showing beside the case."""

    value: float
    note: str | None = None
    weight: float = 1.0
    detail: Any = None
    """A JSON value that is kept with the row, for `review` and for whoever reads the result."""


Scores = float | Score | Mapping[str, float | Score]
"""The score of the metric that is named after the scorer, or scores by metric."""


@dataclass(slots=True)
class Item:
    """One output to score."""

    output: Any
    """Cut down to the scorer's `field`."""
    case: Case
    whole: Any = None
    repeat: int = 0
    judging: Usage | None = None
    """What the judge has taken for it."""
    context: Any = None
    """The `context` that came beside `whole`."""
    passed: Mapping[str, Any] | None = None
    """The fields of the case that the target got besides its input."""


class Inquiry(NamedTuple, Generic[T]):
    """A question for the judge, about one item."""

    item: Item
    prompt: "Prompt"
    read: Callable[[str], T]
    """Raises `ValueError` for a reply that is no whole ruling."""


class Vote(NamedTuple, Generic[T]):
    model: str
    ruling: T


class VariantRun(NamedTuple):
    """All that the head answered in one variant."""

    variant: str | None
    rows: Sequence[Row]
    reruns: Sequence[Row]
    cases: Mapping[str, Case]
    skipped: Sequence[Case]
    """The cases that a tier leaves out."""


class Tools(Protocol):
    """The outside world, for scorers that need more than the output and the case."""

    @property
    def panel(self) -> bool:
        """Whether the judge is several models."""

    @property
    def concurrency(self) -> int:
        """How many outputs may be worked on at once."""

    async def environment(self) -> "Environment":
        """That of the checkout that the scorer comes from, after `setup`, less the variables in `requires`."""

    async def function(self, reference: str) -> "Pool":
        """Workers that call `FILE:FUNCTION` in the checkout that the scorer comes from."""

    async def judge(self, inquiries: Sequence[Inquiry[T]]) -> list[list[Vote[T]] | Unscorable]:
        """Every vote of the suite's judge on each inquiry."""


class Scorer(Options):
    short: ClassVar[str | None] = None
    """The option that `{TYPE: VALUE}` sets."""
    unscoring: ClassVar[set[str]] = {"name", "pass_at"}
    """The options that change no score, and so outdate no baseline."""
    runs_code: ClassVar[bool] = False
    """It starts a process for its scores."""
    suite_only: ClassVar[bool] = False
    """A case cannot bring it, since it runs files that the yardstick must know of, or weighs a whole run."""
    by_category: ClassVar[bool] = False
    """A case's category says what is expected of it."""
    reads: ClassVar[Shape] = "value"

    type: str
    name: Label | None = None
    field: Label | None = None
    """A dotted path to the part of the output to score."""
    against: Label | None = None
    """A dotted path to the part of the case that holds what is expected."""
    categories: Many[Label] | None = None
    """Score only the cases of these categories."""
    pass_at: Number | None = None

    @property
    def label(self) -> str:
        return self.name or self.type

    @property
    def judged(self) -> bool:
        """Whether it asks the judge."""
        return False

    def instructions(self) -> str:
        """What it tells the judge. Scores that were given under other words are not compared."""
        return ""

    def metrics(self) -> list[Metric]:
        """The metrics that are known before anything runs."""
        return [self.metric(self.label)]

    def metrics_for(self, case: Case) -> list[str]:
        """Those of them that it gives to a case that it applies to, and that an error there loses."""
        return [metric.name for metric in self.metrics()]

    def lost_weights(self, case: Case) -> dict[str, float]:
        """By metric, what an error on this case weighs, where that is not 1."""
        return {}

    def gates(self) -> list[str]:
        """What a bad output's `fails` may name."""
        return list(dict.fromkeys([self.label, *(metric.name for metric in self.metrics())]))

    def gates_within(self, gate: str) -> list[str]:
        """The narrower gates that also satisfy a bad output whose `fails` names this one."""
        return []

    def failed_stages(self, row: Row) -> list[str]:
        """For a scorer whose `gates` include stages of its own: those that rejected the row."""
        return []

    def without_judge(self) -> Self | None:
        """What is left of it where there is no judge."""
        return None if self.judged else self

    def metric(self, name: str) -> Metric:
        return Metric(name, pass_at=self.pass_at)

    def applies(self, case: Case) -> bool:
        if case.derived_by is not None:
            return case.derived_by == self.label
        return self.categories is None or case.category in self.categories

    def in_suite(self, *, names_judge: bool) -> Self:
        """Itself, with the defaults that depend on whether the suite has a `judge` key."""
        return self

    def derive(self, case: Case, passed: Sequence[str] | None) -> Sequence[Case]:
        """More cases, made from a written one. `passed` is the target's `with`, or None if there is no target."""
        return ()

    def sources(self) -> list[str]:
        """The files, relative to the checkout, whose content decides the scores."""
        return []

    def check(self, case: Case) -> None:
        """Raise `Invalid` if no output could be scored for this case. Called before anything runs."""

    def score(self, output: Any, case: Case) -> Scores:
        """Score one output, already cut down to `field`. Raise `Unscorable` if that cannot be done."""
        raise TypeError(f"{type(self).__name__} must define `score` or `score_all`")

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        """Score many outputs. A scorer that waits on a process or a model overrides this instead."""
        results: list[Scores | Unscorable] = []
        for item in items:
            try:
                results.append(self.score(item.output, item.case))
            except Unscorable as error:
                results.append(error)
        return results

    def review(self, rows: Sequence[Row], cases: Mapping[str, Case]) -> Iterable[str]:
        """Notes on the head's whole run."""
        return ()

    def inspect(self, run: VariantRun) -> Iterable[Alarm | str]:
        """Its own checks, which are absolute, and notes on them."""
        return ()

    def answer_field(self, case: Case) -> str | None:
        """The path to the part of an output that can be wrong: empty for all of it, and None for no part."""
        return self.field or ""

    def ideal(self, case: Case) -> Any:
        """A value of that part which should pass, or MISSING if the case spells out none."""
        try:
            return self.expected(case)
        except Invalid:
            return MISSING

    def expected(self, case: Case) -> Any:
        """What the case expects: the part that `against` names, else `expected` or its part at `field`."""
        if self.against is None and case.expected is not None:
            if self.field and isinstance(case.expected, dict):
                part = dig(case.expected, self.field)
                return case.expected if part is MISSING else part
            return case.expected
        path = self.against or "expected"
        value = dig(case.as_dict(), path)
        if value is MISSING or value is None:
            hint = f" If another field holds it, name that in `against`. {suggest(path, case.extra)}"
            if "scorers" in case.extra:
                hint = " Or, if the case's own checks are enough, remove this scorer from the suite."
            raise Invalid(f"it has no `{path}`. Add it.{hint if case.extra else ''}")
        return value
