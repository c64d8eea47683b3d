"""What one suite is to be measured on: its sides, its yardsticks and its baseline."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf
from typing import TYPE_CHECKING, NamedTuple

from evalbot.calls import Call
from evalbot.errors import EvalbotError
from evalbot.gate.acceptance import Waivers
from evalbot.llm.gateway import Gateway
from evalbot.records import Finding
from evalbot.running.answers import Answers
from evalbot.running.sides import Side
from evalbot.running.yardstick import Yardstick
from evalbot.store.baseline import Baseline
from evalbot.suite.differences import Difference
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.store.runs import History


class EditedFiles(NamedTuple):
    """The files of the suite's `yardstick` that a change edits, adds or deletes."""

    names: list[str]
    finding: Finding
    """It asks for consent, unless the base's copies can be run."""


@dataclass(frozen=True)
class Plan:
    head: Side
    yardstick: Yardstick
    base: Side | None = None
    base_yardstick: Yardstick | None = None
    """It applies too, if the head's could hide what it would find."""
    baseline: Baseline | None = None
    accepted_since: Callable[[str, str], Waivers] | None = None
    """As in the request."""
    history: "History | None" = None
    """The default branch's recorded runs, up to the base or else the head."""
    base_failure: EvalbotError | None = None
    """Why there is no base, though the base's commit has the suite."""
    skipped: str | None = None
    """Why there is no need to measure."""
    differences: Sequence[Difference] = ()
    """How the head's suite measures differently from the base's."""
    scoring_files: Sequence[str] = ()
    """The edited files that the scorers are known to use before they run."""
    edited: bool = False
    """The change adds the suite, or edits how it measures."""
    edited_files: EditedFiles | None = None
    with_base_copies: "tuple[Plan, Answers] | None" = None
    """What the base's yardstick judges, where another tool has run the base's copies of those files on the head."""
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    """With `findings`, what is known without asking any side."""
    judge: str | None = None
    """In words, where it is not the suite's, as for a stored run."""
    blessing: bool = False
    """The run may become the baseline."""
    secretless: bool = False
    """The run gets no secrets, as a fork's does not, so a missing one may be accepted."""

    @property
    def suite(self) -> Suite:
        return self.yardstick.suite

    @property
    def sides(self) -> list[Side]:
        return [self.head, self.base] if self.base else [self.head]

    @property
    def yardsticks(self) -> list[Yardstick]:
        return [self.yardstick, self.base_yardstick] if self.base_yardstick else [self.yardstick]

    @property
    def blocking(self) -> bool:
        return any(each.suite.spec.blocking for each in self.yardsticks)

    @property
    def gateway(self) -> Gateway | None:
        return self.head.app.gateway if self.head.app else None

    @property
    def warnings(self) -> list[str]:
        """What the apps and the models have had to say so far."""
        own = [warning for side in self.sides if side.app for warning in side.app.warnings]
        return [*dict.fromkeys(own), *(self.gateway.warnings if self.gateway else ())]

    @property
    def max_reruns(self) -> float:
        """The higher of the sides', so that a pull request cannot lower it to leave a drop unexamined."""
        return max(suite.spec.max_reruns or inf for suite in (self.suite, *(s.app.suite for s in self.sides if s.app)))

    def with_yardsticks(self, change: Callable[[Yardstick], Yardstick]) -> "Plan":
        own, *base = map(change, self.yardsticks)
        return replace(self, yardstick=own, base_yardstick=next(iter(base), None))

    def calls(self, *yardsticks: Yardstick) -> dict[Side, list[Call]]:
        """The planned run of these yardsticks: their cases, in each side's own variants."""
        return {
            side: [
                call if call.yardstick == each.name else call._replace(yardstick=each.name)
                for each in yardsticks
                for call in side.calls(each.cases, each.suite.spec.repeats)
            ]
            for side in self.sides
        }
