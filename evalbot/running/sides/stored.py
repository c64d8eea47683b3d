"""A side made of a finished, scored run, which can answer only the calls that it was asked then."""

from collections.abc import Sequence
from dataclasses import replace

from evalbot.calls import Answer, Answered, Call
from evalbot.records import Case, Row, Run, Variant
from evalbot.running.sides.side import Side
from evalbot.suite.model import Suite


class StoredSide(Side):
    def __init__(self, suite: Suite, run: Run) -> None:
        self.suite = suite
        self._run = run
        known = {variant.label: variant for variant in suite.variants}  # a row keeps only its variant's label
        labels = dict.fromkeys(row.variant for row in run.rows)
        self.variants = [known.get(label) or Variant(label) for label in labels]

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        by_id = {case.id: case for case in cases}
        variants = {variant.label: variant for variant in self.variants}
        return [Call(by_id[row.case], variants[row.variant], row.repeat) for row in self._run.rows if row.case in by_id]

    async def ask(self, calls: Sequence[Call]) -> Answered:
        return self.answers(calls)

    def answers(self, calls: Sequence[Call]) -> Answered:
        rows = {row.key: row for row in self._run.rows}
        return [(call, Answer.stored(rows[call.key])) for call in calls]

    def as_run(self, rows: list[Row]) -> Run:
        return replace(self._run, rows=rows)
