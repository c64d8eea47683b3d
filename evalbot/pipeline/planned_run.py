"""One matchup's rows of the planned run. Where an earlier run's reply could decide the verdict, it is replaced."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from operator import attrgetter

from evalbot.calls import Answer, Answered, BothSides, Call
from evalbot.gate.rows import alike_cases, paired
from evalbot.gate.verdict import Judgement
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.replays import Replays, worse_cases
from evalbot.pipeline.reruns import check_reference
from evalbot.records import Row
from evalbot.running.progress import task

_SPOT_CHECK = 200
"""The series of the re-runs that look for a hidden drop, which is none of the gate's."""


class PlannedRun:
    def __init__(self, plan: Plan, matchup: Matchup) -> None:
        self.rows: BothSides[Row] = BothSides([], [])
        self.answers: BothSides[tuple[Call, Answer]] = BothSides([], [])
        self._plan = plan
        self._matchup = matchup
        self._calls = matchup.calls()
        self._confirmed = matchup.yardstick.suite.spec.confirm

    async def score(self) -> None:
        await self._read_answers()
        self.rows = await self._plan.score(self._matchup, self.answers)

    async def settle(self) -> None:
        """Ask what else the gate needs to know of the scored rows. That may restart the sides."""
        if self._may_spare_cases() and self._leads_to_paid_answers():
            await self._attribute()
        if (replays := self._replays).cases:
            touched = replays.touched if await self._may_hide_drop() else replays.must_pass
            await self._renew(touched | replays.crashed(self.rows))

    async def renew_for(self, judgement: Judgement) -> bool:
        """Replace the replays that the judgement may fail by. Returns whether that changed a score."""
        grader = self._matchup.yardstick.grader
        return await self._renew(self._replays.behind(judgement, grader.replayed if grader else {}, self._confirmed))

    def _may_spare_cases(self) -> bool:
        """Whether the change alters only some requests, and nothing tells which cases send them."""
        if self._plan.suite.tool or not (self._plan.experiment.gateway.sharing and self.rows.reference):
            return False
        head, base = (set(side.requests_sent or ()) for side in self._matchup.sides)
        if head == base or head.isdisjoint(base):
            return False
        unattributed = [row for row in self.rows.candidate if row.requests is None]
        return bool(alike_cases(self.rows.reference, unattributed, attrgetter("output")))

    def _leads_to_paid_answers(self) -> bool:
        moved = any(old.scores != new.scores for old, new in paired(self.rows.reference, self.rows.candidate))
        in_doubt = self._replays.must_pass | self._replays.could_hide_drop(self.rows, self._matchup.yardstick.metrics)
        return self._confirmed and (moved or bool(in_doubt))

    async def _attribute(self) -> None:
        experiment = self._plan.experiment
        with task(experiment.progress, f"{self._plan.suite.name}: finding the touched cases"):
            await experiment.attribute(self._calls)
        self._check_reference()
        await self._read_answers()
        self.rows = BothSides(*map(_with_requests, self.rows, self.answers))

    async def _may_hide_drop(self) -> bool:
        """Where few cases could, one new pair of answers to each costs less than renewing all the touched."""
        replays, metrics = self._replays, self._matchup.yardstick.metrics
        if replays.uneven and not self._confirmed:
            return True
        suspects = replays.could_hide_drop(self.rows, metrics)
        to_renew = 2 * len(replays.touched) - len(replays.uneven)  # of an uneven case, one side is mostly new already
        if not suspects or 2 * len(suspects) >= to_renew:
            return bool(suspects)
        first = await self._spot_check(suspects, 0)
        if any(row.fault for row in (*first.candidate, *first.reference)):
            return True
        worse = worse_cases(first.candidate, first.reference, metrics)
        if not worse:
            return False
        # A flaky case is often worse once. A broken one stays so, whatever luck the base has the second time.
        second = await self._spot_check(worse, 1)
        return bool(worse_cases(second.candidate, first.reference, metrics))

    async def _spot_check(self, cases: Collection[str], repeat: int) -> BothSides[Row]:
        """A new pair of answers to each of these cases."""
        calls = {
            side: [_spot_check(call, repeat) for call in calls if call.case.id in cases]
            for side, calls in self._calls.items()
        }
        rows = await self._plan.rows(self._matchup, calls)
        self._check_reference()
        return rows

    async def _renew(self, cases: Collection[str]) -> bool:
        if not cases:
            return False
        sides = self._matchup.sides if self.rows.reference else [self._matchup.candidate]
        calls = {
            side: [call._replace(renewed=True) for call in self._calls[side] if call.case.id in cases] for side in sides
        }
        await self._plan.experiment.answers.renew(calls)
        self._check_reference()
        old, new = self.rows, await self._plan.rows(self._matchup, calls)
        self.rows = BothSides(_replaced(old.candidate, new.candidate), _replaced(old.reference, new.reference))
        await self._read_answers()
        return _outcomes(old) != _outcomes(self.rows)

    async def _read_answers(self) -> None:
        self.answers = await self._plan.answers(self._matchup, self._calls)
        self._replays = Replays.among(self.answers)

    def _check_reference(self) -> None:
        if self.rows.reference:
            check_reference(self._matchup)


def _spot_check(call: Call, repeat: int) -> Call:
    return Call.rerun(call.case, call.variant, _SPOT_CHECK, repeat).of(call.yardstick)


def _with_requests(rows: Sequence[Row], answered: Answered) -> list[Row]:
    return [replace(row, requests=answer.requests) for row, (_, answer) in zip(rows, answered, strict=True)]


def _replaced(rows: Sequence[Row], renewed: Sequence[Row]) -> list[Row]:
    """A renewed answer whose calls have no label keeps the old one's requests, which show where the sides part."""
    by_key = {row.key: row for row in renewed}
    pairs = ((row, by_key.get(row.key, row)) for row in rows)
    return [replace(new, requests=old.requests) if new.requests is None else new for old, new in pairs]


def _outcomes(rows: BothSides[Row]) -> list[object]:
    return [(row.scores, row.error) for row in (*rows.candidate, *rows.reference)]
