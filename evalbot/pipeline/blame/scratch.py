"""Runs the base with some of a change's hunks, each time in a new checkout."""

import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice

from evalbot.calls import Answer, Call
from evalbot.errors import EvalbotError, Invalid, NotCached, Unmeasured
from evalbot.gate.evidence import Evidence
from evalbot.llm.base import OverBudget
from evalbot.pipeline.base import Base
from evalbot.pipeline.blame import hunks
from evalbot.pipeline.blame.trials import OutOfRuns
from evalbot.pipeline.blame.witnesses import Witness
from evalbot.pipeline.other_commit import rows_of, side_of
from evalbot.pipeline.plan import Plan
from evalbot.pipeline.planning import against_base
from evalbot.pipeline.request import Request
from evalbot.records import Row, Usage
from evalbot.running import files
from evalbot.running.layout.tree import lay_out
from evalbot.running.progress import Silent
from evalbot.running.sides import ToolSide

MOST_HUNKS = 1_000
MOST_MINUTES = 15
"""For one suite, so that the search does not run into a job's time limit and cost it its verdict."""


class Scratch:
    def __init__(self, request: Request, plan: Plan, evidence: Evidence) -> None:
        assert plan.head.app and plan.gateway and evidence.base and evidence.base.commit
        self._request, self._plan, self._evidence = replace(request, progress=Silent()), plan, evidence
        self._gateway, self._charged = plan.gateway, plan.gateway.charged
        self._commit, self._began = evidence.base.commit, time.monotonic()
        self.head = plan.head.app.checkout
        self.base = self._new_base()
        """It is never run, so its files stay those of the commit."""
        head, base = self.head, self.base.checkout(self.base.root)
        # A project that moves as a whole stays in its old place, so its files are not deleted there.
        edited = {new: old for new, old in files.edited(head, base).items() if head.own(old, base) == new}
        renames = {head.top / new: head.own(base.top / old, base) for old, new in self.base.moves.renames}
        self.hunks = list(islice(hunks.hunks_in(edited, renames, base.top), MOST_HUNKS + 1))
        if not self.hunks:
            raise Unmeasured("The change edits no file.")
        if len(self.hunks) > MOST_HUNKS:
            raise Unmeasured(f"The change has over {MOST_HUNKS:,} hunks, which is the most that are searched.")

    async def ask(self, applied: Iterable[hunks.Hunk], wanted: Mapping[Witness, int]) -> Sequence[Row] | None:
        if time.monotonic() - self._began > MOST_MINUTES * 60:
            raise OutOfRuns(f"The search may take {MOST_MINUTES} minutes, which were not enough.")
        base, gateway = self._new_base(), None
        try:
            hunks.apply(applied, base.layout.top)
            # A new plan has new processes and a new gateway, so that no run takes an answer from another.
            suite = self._plan.suite.whole or self._plan.suite
            plan = against_base(self._request, suite.but(paths=[]), base)
            if gateway := plan.gateway:
                gateway.carry(Usage(), self._charged, 0, ())
                gateway.room(self._cost(wanted))  # part of a run would be paid for in vain
            return await self._rows(plan, wanted)
        except (OverBudget, NotCached):
            raise
        except (EvalbotError, OSError):
            return None
        finally:
            if gateway:
                self._charged = gateway.charged
                self._gateway.carry(gateway.spent, Usage(), 0, ())
            base.remove()

    async def _rows(self, plan: Plan, wanted: Mapping[Witness, int]) -> list[Row]:
        side, evidence = side_of(plan), self._evidence
        assert side.app and evidence.base
        if plan.suite.tool:
            side = ToolSide(side.app, evidence.head.rows, evidence.cases, {})
            side.selectors = self._plan.head.selectors if isinstance(self._plan.head, ToolSide) else {}
            plan = replace(plan, base=side, yardstick=self._plan.yardstick)
        cases, variants = {case.id: case for case in evidence.cases}, {each.label: each for each in side.variants}
        if not variants.keys() >= {witness.variant for witness in wanted}:
            raise Invalid("It lacks a variant.")
        calls = [
            Call.rerun(cases[witness.case], variants[witness.variant], 0, number)
            for witness, runs in wanted.items()
            for number in range(runs)
        ]
        before = {(row.case, row.variant): row for row in evidence.base.rows if row.error is None}
        against = [(call, Answer.stored(before[call.key[:2]])) for call in calls if call.key[:2] in before]
        return await rows_of(plan, calls, against)

    def _cost(self, wanted: Mapping[Witness, int]) -> Usage:
        """Going by the head's planned run."""
        rows = {(row.case, row.variant): row for row in self._evidence.head.rows}
        each = ((rows[witness.case, witness.variant], runs) for witness, runs in wanted.items())
        return sum((used.times(runs) for row, runs in each for used in (row.usage, row.judging) if used), Usage())

    def _new_base(self) -> Base:
        return Base(self.head, self._commit, lay_out(self.head.top, self._commit, self.head.temporary("blame")))
