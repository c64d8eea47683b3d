"""What every scorer shares. A new one subclasses `Scorer`, adds its options and writes `score`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Protocol

from evalbot.errors import Invalid, Unscorable, suggest
from evalbot.files.values import MISSING, dig
from evalbot.options import Label, Many, Number, Options
from evalbot.records import Case, Metric

if TYPE_CHECKING:
    from evalbot.process.pool import Pool


@dataclass(frozen=True, slots=True)
class Score:
    """A score that has a weight, or a reason that is worth showing beside the case."""

    value: float
    note: str | None = None
    weight: float = 1.0


Scores = float | Score | Mapping[str, float | Score]
"""The score of the metric that is named after the scorer, or scores by metric."""


class Tools(Protocol):
    """The outside world, for scorers that need more than the output and the case."""

    async def function(self, reference: str) -> "Pool":
        """Workers that call `FILE:FUNCTION` in the checkout that the scorer comes from."""


class Scorer(Options):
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

    def metrics(self) -> list[Metric]:
        """The metrics that are known before anything runs."""
        return [self.metric(self.label)]

    def metric(self, name: str) -> Metric:
        return Metric(name, pass_at=self.pass_at)

    def applies(self, case: Case) -> bool:
        return self.categories is None or case.category in self.categories

    def sources(self) -> list[str]:
        """The files, relative to the checkout, whose content decides the scores."""
        return []

    def check(self, case: Case) -> None:
        """Raise `Invalid` if no output could be scored for this case. Called before anything runs."""

    def score(self, output: Any, case: Case) -> Scores:
        """Score one output, already cut down to `field`. Raise `Unscorable` if that cannot be done."""
        raise TypeError(f"{type(self).__name__} must define `score` or `score_all`")

    async def score_all(self, items: Sequence[tuple[Any, Case]], tools: Tools) -> list[Scores | Unscorable]:
        """Score many outputs. A scorer that waits on a process or a model overrides this instead."""
        results: list[Scores | Unscorable] = []
        for output, case in items:
            try:
                results.append(self.score(output, case))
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
            raise Invalid(f"it has no `{path}`. Add it.{hint if case.extra else ''}")
        return value
