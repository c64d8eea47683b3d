"""One yardstick's rows of the planned run. Where an earlier run's reply could decide the verdict, it is replaced."""

from collections.abc import Collection, Mapping, Sequence

from evalbot.calls import BASE, Call
from evalbot.errors import Unmeasured
from evalbot.gate.verdict import Judgement
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.replays import Replays, any_worse
from evalbot.records import Row
from evalbot.running.answers import Answers
from evalbot.running.sides import Side
from evalbot.running.yardstick import Yardstick

_SPOT_CHECK = 200
"""Its series of re-runs, which is none of the gate's."""


async def scored(yardstick: Yardstick, answers: Answers, calls: Mapping[Side, Sequence[Call]]) -> dict[str, list[Row]]:
    rows = await yardstick.score(await answers.get(calls))
    answers.check_scorers(yardstick.name)
    return rows


class PlannedRun:
    def __init__(self, plan: Plan, yardstick: Yardstick, answers: Answers) -> None:
        self.rows: dict[str, list[Row]] = {}
        """By side."""
        self._plan, self._yardstick, self._answers = plan, yardstick, answers
        self._calls = plan.calls(yardstick)
        self._confirmed = yardstick.suite.spec.confirm

    async def measure(self) -> None:
        answered = await self._answers.get(self._calls)
        self.rows = await self._yardstick.score(answered)
        self._answers.check_scorers(self._yardstick.name)
        self._replays = replays = Replays.among(answered)
        if replays.cases:
            touched = replays.touched if await self._may_hide_drop() else replays.must_pass
            await self._renew(touched | replays.crashed(self.rows))

    async def renew_for(self, judgement: Judgement) -> bool:
        """Replace the replays that it may fail by. Returns whether that changed a score."""
        grader = self._yardstick.grader
        return await self._renew(self._replays.behind(judgement, grader.replayed if grader else {}, self._confirmed))

    async def _may_hide_drop(self) -> bool:
        """Where few cases could, one new pair of answers to each costs less than renewing all the touched."""
        replays, metrics = self._replays, self._yardstick.metrics
        if replays.uneven and not self._confirmed:
            return True
        suspects = replays.could_hide_drop(self.rows, metrics)
        to_renew = 2 * len(replays.touched) - len(replays.uneven)  # of an uneven case, one side is mostly new already
        if not suspects or 2 * len(suspects) >= to_renew:
            return bool(suspects)
        pairs = {
            side: [
                Call.rerun(call.case, call.variant, _SPOT_CHECK, 0)._replace(yardstick=call.yardstick)
                for call in calls
                if call.case.id in suspects
            ]
            for side, calls in self._calls.items()
        }
        rows = await scored(self._yardstick, self._answers, pairs)
        self._check_base()
        return any_worse(rows, metrics) or any(row.fault for some in rows.values() for row in some)

    async def _renew(self, cases: Collection[str]) -> bool:
        if not cases:
            return False
        calls = {
            side: [call._replace(renewed=True) for call in calls if call.case.id in cases]
            for side, calls in self._calls.items()
            if side.name in self.rows
        }
        await self._answers.renew(calls)
        self._check_base()
        changed = False
        for side, rows in (await scored(self._yardstick, self._answers, calls)).items():
            new = {row.key: row for row in rows}
            old, self.rows[side] = self.rows[side], [new.get(row.key, row) for row in self.rows[side]]
            changed |= any(
                (a.scores, a.error) != (b.scores, b.error) for a, b in zip(old, self.rows[side], strict=True)
            )
        self._replays = Replays.among(await self._answers.get(self._calls))
        return changed

    def _check_base(self) -> None:
        if BASE in self.rows and BASE in self._answers.failures:
            raise Unmeasured(f"The base could not be run again: {self._answers.failures[BASE].message}")
