"""The plan for a `results` target. It is completed by a first run of the tool on each side."""

from dataclasses import replace

from evalbot.errors import Unmeasured, counted, gist, listing
from evalbot.importers.base import Imported
from evalbot.pipeline.plan import Matchup, Plan
from evalbot.pipeline.tools.base_copies import BaseCopies
from evalbot.pipeline.tools.first_runs import FirstRuns, tool_side
from evalbot.records import Finding
from evalbot.suite.differences import Difference, of_cases


class ToolPlan(Plan):
    async def ready(self) -> Plan:
        """Run the tool on each side, and keep what it gave as that side's planned run."""
        self.experiment.begin(self.change)
        self.own.yardstick.check()
        plan, copies = self, None
        try:
            copies = self._lay_out_copies()  # before the head's run leaves anything in the working tree
        except Unmeasured as error:
            plan = self._asking_consent(error)
        own = self.own
        runs = await self.experiment.run({side: tool_side(side).run for side in own.sides})
        head_run = runs[own.candidate]
        base_run = runs.get(own.reference) if own.reference else None
        if copies and base_run:
            try:
                return await plan._with_copies(copies, head_run, base_run)
            except Unmeasured as error:
                plan = plan._asking_consent(error)
        first = FirstRuns(plan, own, head_run, base_run)
        matchups = [first.matchup()]
        if plan.by_base:
            matchups.append(replace(matchups[0], yardstick=first.over(plan.by_base.yardstick)))
        return replace(plan, matchups=matchups).noting(*first.notes())

    def _lay_out_copies(self) -> BaseCopies | None:
        """None unless the change edits the tool's tests, and nobody has accepted that."""
        edited, base = self.edited_files, self.own.reference
        if not (edited and base and self.base) or edited.finding.accepted:
            return None
        return BaseCopies(self.experiment, self.own.candidate, base, self.base, edited.names)

    async def _with_copies(self, copies: BaseCopies, head_run: Imported, base_run: Imported) -> Plan:
        """The base's yardstick judges the run with its own files, so the change may leave them behind."""
        assert self.edited_files and self.by_base
        names, consent = self.edited_files
        copies_run = await copies.first_run(head_run)
        doubt = await copies.undone_change(base_run, copies_run, head_run)
        by_base = FirstRuns(self, replace(self.by_base, candidate=copies.side), copies_run, base_run).matchup()
        first = FirstRuns(self, self.own, head_run, base_run, only_alike=True)
        own = first.matchup()
        if doubt:
            own = self._doubting(own, doubt)
        tested = Difference(
            f"It edits {counted(len(names), 'file')} of the suite's `yardstick`: {listing(names)}. "
            "So its code was also tested with those files as the base has them."
        )
        return replace(
            self,
            matchups=[own, by_base],
            differences=[*self.differences, tested, *of_cases(by_base.yardstick.cases, own.yardstick.cases)],
            findings=[finding for finding in self.findings if finding is not consent],
        ).noting(*first.notes())

    def _doubting(self, own: Matchup, doubt: str) -> Matchup:
        assert self.edited_files
        names, consent = self.edited_files
        message = (
            f"The base's copies of {listing(names)} may undo a change to the app, which is then not measured. "
            f"{doubt} Move prompts and code out of the `yardstick` files, or accept this if only tests changed."
        )
        breach = own.yardstick.keys.breach("undone", consent.breaches[0].key)  # which holds a hash of those files
        finding = Finding("unmeasured", message, blocking=consent.blocking, breaches=[breach])
        return replace(own, yardstick=replace(own.yardstick, findings=[*own.yardstick.findings, finding]))

    def _asking_consent(self, error: Unmeasured) -> "ToolPlan":
        assert self.edited_files
        consent = self.edited_files.finding
        message = f"{consent.message} Its code could not be tested with the base's copies. {gist(error)}"
        told = replace(consent, message=message, detail=error.detail)
        return replace(self, findings=[told if finding is consent else finding for finding in self.findings])
