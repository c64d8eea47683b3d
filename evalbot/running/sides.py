"""What answers calls: a checkout's target, another eval tool, or a stored run."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import cycle, islice
from typing import Protocol

from evalbot.calls import Answer, Answered, Call
from evalbot.errors import NotCached, Unmeasured, listing
from evalbot.llm.base import OverBudget
from evalbot.records import Case, Row, Run, Variant
from evalbot.running.app import App

MOST_RERUNS = 20
"""Of another tool's command, on each side."""
_UNFILTERED = "The command did not give the wanted cases when it was asked for only those, so it ran all of them."


class Side(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def app(self) -> App | None:
        """The code that must run for an answer, if any."""

    @property
    def variants(self) -> Sequence[Variant]: ...

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        """Those of the planned run."""

    async def ask(self, calls: Sequence[Call]) -> Answered:
        """An answer to each call, and perhaps to others that came with them."""

    def as_run(self, rows: list[Row]) -> Run:
        """Its scored rows, with where they come from."""


@dataclass(frozen=True, eq=False)
class LiveSide:
    """The suite's target, in one checkout."""

    app: App
    variants: Sequence[Variant]

    @property
    def name(self) -> str:
        return self.app.name

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        return [Call(case, variant, n) for variant in self.variants for case in cases for n in range(repeats)]

    async def ask(self, calls: Sequence[Call]) -> Answered:
        return list(zip(calls, await self.app.ask(calls), strict=True))

    def as_run(self, rows: list[Row]) -> Run:
        return self.app.as_run(rows)


class StoredSide:
    """A run that is over, and scored. It can answer only what it was asked then."""

    app: App | None = None

    def __init__(self, name: str, run: Run, known: Sequence[Variant] = ()) -> None:
        """`known` has the settings of its variants, of which a row keeps only the label."""
        self.name, self._run = name, run
        labels, settings = dict.fromkeys(row.variant for row in run.rows), {each.label: each for each in known}
        self.variants = [settings.get(label) or Variant(label) for label in labels]

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        by_id, variants = {case.id: case for case in cases}, {variant.label: variant for variant in self.variants}
        return [Call(by_id[r.case], variants[r.variant], r.repeat) for r in self._run.rows if r.case in by_id]

    async def ask(self, calls: Sequence[Call]) -> Answered:
        return self.stored(calls)

    def stored(self, calls: Sequence[Call]) -> Answered:
        rows = {(row.case, row.variant, row.repeat): row for row in self._run.rows}
        return [(call, Answer.stored(rows[call.key])) for call in calls]

    def as_run(self, rows: list[Row]) -> Run:
        return replace(self._run, rows=rows)


class ToolSide(StoredSide):
    """Another eval tool. Its first run is stored, and a re-run starts its command again."""

    app: App

    def __init__(
        self,
        app: App,
        first: Sequence[Row],
        cases: Sequence[Case],
        labels: Mapping[str | None, str | None],
        ids: Mapping[str, str] | None = None,
    ):
        """`labels` and `ids` have the variants and cases that go by another name, to be compared with the head's."""
        self._ids = ids or {}
        self.app, self._cases, self._labels = app, {case.id: case for case in cases}, labels
        self._repeats = len({row.repeat for row in first})
        self._drawn: Counter[tuple[str, str | None, int]] = Counter()
        self._reruns = 0
        self.selectors: Mapping[str, str] = {}
        """By case, the tool's own name for it, where the id does not tell that."""
        self._filtering = True
        super().__init__(app.name, Run(rows=self._renamed(first)))

    async def ask(self, calls: Sequence[Call]) -> Answered:
        """A command that runs all of its cases, whichever are wanted, answers later calls too."""
        if calls and calls[0].renewed:
            return await self._renewed(calls)
        answers: list[tuple[Call, Answer]] = []
        for call in reversed(calls):  # they may have been asked before, in a turn that did not count
            self._drawn[call.case.id, call.variant.label, call.series] = call.number
        while lacking := dict.fromkeys((call.case.id, call.variant.label) for call in calls if self._lacks(call)):
            if self._reruns == MOST_RERUNS:
                raise Unmeasured(f"The command was run again {MOST_RERUNS} times, which is the most.")
            self._reruns += 1
            for rows in await self._rerun(lacking):  # as many rows as the planned run had
                known = (row for row in islice(cycle(rows), self._repeats) if row.case in self._cases)
                answers += [(self._next_call(row, calls[0].series), Answer.stored(row)) for row in known]
        return answers

    def stored(self, calls: Sequence[Call]) -> Answered:
        return self._of_latest_run(super().stored(calls))

    def as_run(self, rows: list[Row]) -> Run:
        return self.app.as_run(rows)

    async def _renewed(self, calls: Sequence[Call]) -> Answered:
        given = await self._rerun(dict.fromkeys((call.case.id, call.variant.label) for call in calls))
        rows = {row.key: row for some in given for row in some}
        return self._of_latest_run([(call, Answer.stored(rows[call.key])) for call in calls if call.key in rows])

    def _of_latest_run(self, answered: Answered) -> Answered:
        return [(call, answer._replace(provenance=self.app.metering.latest)) for call, answer in answered]

    async def _rerun(self, keys: Collection[tuple[str, str | None]]) -> Collection[list[Row]]:
        """The rows of each case and variant. Once a filter has missed a wanted one, every run is a whole run."""
        from evalbot.running.filters import EVERYTHING, filters
        from evalbot.running.tool import run_tool

        own = {paired: case for case, paired in self._ids.items()}
        wanted = list(dict.fromkeys(own.get(case, case) for case, _ in keys))
        part = self._filtering and len(wanted) < len(self._cases)
        try:
            asked = (
                (wanted, filters(wanted, self.selectors))
                if part
                else ([own.get(case, case) for case in self._cases], EVERYTHING)
            )
            given = defaultdict(list)
            for row in self._renamed((await run_tool(self.app, *asked)).rows):
                given[row.case, row.variant].append(row)
            if absent := [key[0] for key in keys if key not in given]:
                raise Unmeasured(f"A re-run of the command left out {listing(absent)}.")
        except Unmeasured as error:
            if not part or isinstance(error, OverBudget | NotCached):
                raise
            self._filtering = False
            rows = await self._rerun(keys)
            self.app.gateway.warn(_UNFILTERED)
            return rows
        return given.values()

    def _lacks(self, call: Call) -> bool:
        return call.number >= self._drawn[call.case.id, call.variant.label, call.series]

    def _next_call(self, row: Row, series: int) -> Call:
        self._drawn[key := (row.case, row.variant, series)] += 1
        return Call.rerun(self._cases[row.case], Variant(row.variant), series, self._drawn[key] - 1)

    def _renamed(self, rows: Sequence[Row]) -> list[Row]:
        return [
            replace(row, case=self._ids.get(row.case, row.case), variant=self._labels.get(row.variant, row.variant))
            for row in rows
        ]
