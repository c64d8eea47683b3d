"""What one suite is to be measured on: a list of matchups, and what is known before any side is asked."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Self

from evalbot.calls import Answer, Answered, BothSides, Call
from evalbot.errors import EvalbotError
from evalbot.gate.acceptance import Waivers
from evalbot.gate.reruns import RerunLimits
from evalbot.records import Finding, Row, Variant
from evalbot.running.answers import Wanted
from evalbot.running.experiment import Experiment
from evalbot.running.revision import Tree
from evalbot.running.sides.side import Side
from evalbot.running.yardstick import Yardstick
from evalbot.store.baseline import Baseline
from evalbot.suite.differences import Difference
from evalbot.suite.model import Suite

if TYPE_CHECKING:
    from evalbot.change.coverage.change import CutChange
    from evalbot.store.runs import History


class EditedFiles(NamedTuple):
    """The files of the suite's `yardstick` that a change edits, adds or deletes."""

    names: list[str]
    finding: Finding
    """It asks for consent, unless the base's copies can be run."""


@dataclass(frozen=True)
class Matchup:
    """One question for the gate: by this yardstick, is the candidate worse than the reference?"""

    yardstick: Yardstick
    candidate: Side
    reference: Side | None = None
    only_variants: Sequence[Variant] | None = None
    """Of the candidate's, where a sweep judges each by itself."""

    @property
    def sides(self) -> list[Side]:
        return [self.candidate, self.reference] if self.reference else [self.candidate]

    @property
    def variants(self) -> Sequence[Variant]:
        return self.only_variants or self.candidate.variants

    @property
    def rerun_limits(self) -> RerunLimits | None:
        """The stricter of the sides' limits. None where they cannot answer again."""
        limits = [side.rerun_limits for side in self.sides if side.rerun_limits]
        if not limits:
            return None
        stateful = any(each.stateful for each in limits)
        return replace(limits[0], stateful=stateful, slow_start=any(each.slow_start for each in limits))

    @property
    def max_reruns(self) -> float:
        """The higher of the sides', so that a pull request cannot lower it to leave a drop unexamined."""
        return max(side.suite.spec.max_reruns or inf for side in self.sides)

    def calls(self) -> dict[Side, list[Call]]:
        """The planned run: the yardstick's cases, in each side's own variants."""
        yardstick = self.yardstick
        wanted = {}
        for side in self.sides:
            calls = side.calls(yardstick.cases, yardstick.suite.spec.repeats)
            if self.only_variants:
                labels = {variant.label for variant in self.only_variants}
                calls = [call for call in calls if call.variant.label in labels]
            wanted[side] = [call.of(yardstick.name) for call in calls]
        return wanted

    def paired(self, answered: Mapping[Side, Answered]) -> BothSides[tuple[Call, Answer]]:
        """A reference that did not answer is left empty."""
        reference = answered.get(self.reference, ()) if self.reference else ()
        return BothSides(list(answered[self.candidate]), list(reference))


@dataclass(frozen=True)
class Plan:
    experiment: Experiment
    matchups: Sequence[Matchup]
    """The first has the head's yardstick. A second has the base's, which applies if the first could hide something."""
    base: Tree | None = None
    """The base's files, where it is compared."""
    change: "CutChange | None" = None
    """Its hunks, unless the suite does not ask which of them the cases reach."""
    files_to_blame: Collection[Path] = ()
    """The edited files, as listed before anything ran. What `setup` or the app then writes is no part of the change."""
    baseline: Baseline | None = None
    """It takes the place of a reference that is absent, or gives no score."""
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
    findings: Sequence[Finding] = ()
    notes: Sequence[str] = ()
    """With `findings`, what is known without asking any side."""
    judge: str | None = None
    """In words, where it is not the suite's, as for a stored run."""
    blessing: bool = False
    """The run may become the baseline."""
    recorded: bool = False
    """It is a run of the default branch, whose history is kept."""
    last_scores: str | None = None
    """A hash of the scores of a run that has been dealt with. A replay that gives the same goes no further."""
    secretless: bool = False
    """The run gets no secrets, as a fork's does not, so a missing one may be accepted."""

    @property
    def own(self) -> Matchup:
        """The head against the base, by the head's yardstick."""
        return self.matchups[0]

    @property
    def by_base(self) -> Matchup | None:
        """The same by the base's yardstick, where the base has the suite."""
        return self.matchups[1] if len(self.matchups) > 1 else None

    @property
    def suite(self) -> Suite:
        return self.own.yardstick.suite

    @property
    def suites(self) -> list[Suite]:
        """The head's, and the base's if there is one."""
        return [matchup.yardstick.suite for matchup in self.matchups]

    @property
    def blocking(self) -> bool:
        return any(suite.spec.blocking for suite in self.suites)

    @property
    def requires_coverage(self) -> bool:
        """Either side's suite may ask for it, so that a pull request cannot switch it off for itself."""
        return any(suite.spec.coverage == "required" for suite in self.suites)

    @property
    def warnings(self) -> list[str]:
        """What the sides and the models have had to say so far."""
        own = [warning for side in self.own.sides for warning in side.warnings]
        return [*dict.fromkeys(own), *self.experiment.gateway.warnings]

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=(*self.notes, *notes))

    def with_yardsticks(self, change: Callable[[Yardstick], Yardstick]) -> Self:
        return replace(self, matchups=[replace(each, yardstick=change(each.yardstick)) for each in self.matchups])

    def needs_base_yardstick(self, differences: Sequence[Difference]) -> bool:
        """Whether the head's yardstick, with these differences, could hide what the base's would find."""
        by_base = self.by_base
        if not by_base or not by_base.reference or by_base.yardstick.suite.is_empty:
            return False
        if by_base.yardstick.suite.only_waits:
            return False
        return any(difference.weakens for difference in differences)

    async def ready(self) -> "Plan":
        """Check the keys before anything runs. Then get the answers that must be had at the start."""
        self.experiment.begin(self.change)
        self.own.yardstick.check()
        if self.by_base and self.needs_base_yardstick(self.differences) and not self.by_base.yardstick.failure:
            # One start of each side answers the cases of both yardsticks, since one case may affect another.
            own, by_base = self.own.calls(), self.by_base.calls()
            await self.experiment.answers.get({side: own[side] + by_base[side] for side in own})
        return self

    async def answers(self, matchup: Matchup, wanted: Wanted) -> BothSides[tuple[Call, Answer]]:
        return matchup.paired(await self.experiment.answers.get(wanted))

    async def score(self, matchup: Matchup, answers: BothSides[tuple[Call, Answer]]) -> BothSides[Row]:
        rows = await matchup.yardstick.score(*answers)
        self.experiment.check_scorers(matchup.yardstick)
        return rows

    async def rows(self, matchup: Matchup, wanted: Wanted) -> BothSides[Row]:
        """The answers to these calls, scored by the matchup's yardstick."""
        return await self.score(matchup, await self.answers(matchup, wanted))
