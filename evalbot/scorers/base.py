"""What every scorer shares. A new one subclasses `Scorer`, adds its options and writes `score`.

What else a scorer may do is in `protocols.py`.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.values import MISSING, dig
from evalbot.options import Label, Many, Number, Options
from evalbot.records import Case, Metric, Usage

if TYPE_CHECKING:
    from evalbot.llm.base import Prompt, Response
    from evalbot.llm.spec import ModelSpec
    from evalbot.process.child import Environment
    from evalbot.process.pool import Pool

T = TypeVar("T")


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
    fresh: bool = False
    """The judge's replies on it must not come from the cache."""
    base: "Item | None" = None
    """For a scorer with a `relative` metric: the base's output to the same call, if it gave one."""
    conversation: bool = False
    """`whole` is the output of a conversation, and `output` its last reply or its messages."""
    replayed: bool = False
    """A ruling of the judge's on it came from the cache."""


class Inquiry(NamedTuple, Generic[T]):
    """A question for the judge, about one item."""

    item: Item
    prompt: "Prompt"
    read: Callable[[str], T]
    """Raises `ValueError` for a reply that is no whole ruling."""


class Vote(NamedTuple, Generic[T]):
    model: str
    ruling: T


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

    async def embed(self, model: "ModelSpec", texts: Sequence[str]) -> "Mapping[str, Response[Sequence[float]]]":
        """By text, its embedding or why there is none."""


class Scorer(Options):
    short: ClassVar[str | None] = None
    """The option that `{TYPE: VALUE}` sets."""
    unscoring: ClassVar[set[str]] = {"name", "pass_at"}
    """The options that change no score, and so outdate no baseline."""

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

    @property
    def relative(self) -> bool:
        """Whether it needs the base's answer beside each one."""
        return any(metric.relative for metric in self.metrics())

    def metrics(self) -> list[Metric]:
        """The metrics that are known before anything runs."""
        return [self.metric(self.label)]

    def metric(self, name: str) -> Metric:
        return Metric(name, pass_at=self.pass_at)

    def applies(self, case: Case) -> bool:
        if case.derived_by is not None:
            return case.derived_by == self.label
        return self.categories is None or case.category in self.categories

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
