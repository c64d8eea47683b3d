"""Pairs two runs that were scored elsewhere, such as another tool's, so that like is compared with like."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

from evalbot.errors import counted, listing
from evalbot.files.values import digest
from evalbot.gate.acceptance import BreachKeys
from evalbot.gate.confirmation import Key
from evalbot.importers.base import scorer_of, with_ranges
from evalbot.pipeline.model_swap import Swap, find_swap
from evalbot.records import PASS, ROW_METRICS, Case, Finding, Metric, Row


@dataclass(frozen=True)
class ScoredRun:
    cases: Sequence[Case]
    metrics: Sequence[Metric]
    rows: Sequence[Row]
    models: Collection[str] = ()
    """Those that the run is known to have used."""

    def renamed(self, ids: Mapping[str, str], labels: Mapping[str | None, str | None]) -> Self:
        """With other names for some of its cases and variants."""
        if not (ids or labels):
            return self
        cases = [replace(case, id=ids[case.id]) if case.id in ids else case for case in self.cases]
        rows = [
            replace(row, case=ids.get(row.case, row.case), variant=labels.get(row.variant, row.variant))
            for row in self.rows
        ]
        return replace(self, cases=cases, rows=rows)

    @cached_property
    def scorers(self) -> dict[str, str]:
        """By metric, the fingerprint of its scorer."""
        return dict(map(scorer_of, self.metrics))


@dataclass(frozen=True)
class Pairing:
    base: ScoredRun
    head: ScoredRun
    question: Callable[[Case], object]
    """What must be equal in two cases of one id for the runs to have asked the same."""

    @cached_property
    def metrics(self) -> list[Metric]:
        """The head's, less those of time and cost."""
        return [metric for metric in with_ranges(self.head.metrics, self.base.metrics) if metric not in ROW_METRICS]

    @cached_property
    def swap(self) -> Swap:
        return find_swap(self.base.cases, self.head.cases, self.base.models, self.head.models)

    def swapped(self, *, if_certain: bool = False) -> "Pairing":
        """With the head's ids for the base's tests that differ from them only in a model's name."""
        if if_certain and not self.swap.certain:
            return self
        return replace(self, base=self.base.renamed(self.swap.ids, {}))

    @cached_property
    def same_cases(self) -> set[str]:
        """The ids of the cases that both runs asked alike."""
        old, new = self._questions(self.base), self._questions(self.head)
        return {case for case in old.keys() & new.keys() if old[case] == new[case]}

    def comparable_rows(self) -> list[Row]:
        """The base's rows, less what was measured on other cases or by other scorers. Empty if no score is left."""
        same = {name for name, scorer in self.base.scorers.items() if self.head.scorers.get(name) == scorer}
        rows = [
            replace(row, scores={name: score for name, score in row.scores.items() if name in same})
            for row in self.base.rows
            if row.case in self.same_cases
        ]
        return rows if any(row.scores for row in rows) else []

    def shares_a_score(self) -> bool:
        return not _scores(self.comparable_rows()).isdisjoint(_scores(self.head.rows))

    def losses(self, keys: BreachKeys, blocking: bool = True) -> Iterator[Finding]:
        """What the base measures and the head does not, or not alike. Any of it could hide a drop."""
        for (verb, noun), lost in self._lost().items():
            if names := sorted(set(lost)):
                message = f"The head's results {verb} {counted(len(names), noun)} of the base's: {listing(names)}."
                breach = keys.breach(verb, noun, digest(names))
                yield Finding("yardstick", message, names if noun == "case" else [], blocking, breaches=[breach])

    def _lost(self) -> dict[tuple[str, str], Collection[str]]:
        """The words in its keys are part of the keys of accepted findings."""
        base, head = self.base, self.head
        labels = {row.variant for row in head.rows}
        answered = {(row.case, row.variant) for row in head.rows}
        stopped = self._stopped_tests()
        finished = [row for row in base.rows if (row.case, row.variant) not in stopped]
        metrics = {name for row in finished for name in row.scores}
        metrics -= {metric.name for metric in ROW_METRICS if not base.scorers.get(metric.name)}
        kept = metrics & head.scorers.keys()
        same = {name for name in kept if base.scorers.get(name) in (None, head.scorers[name])}
        both_cases = self._questions(base).keys() & self._questions(head).keys()
        return {
            ("lack or skip", "case"): [
                row.case for row in finished if row.variant in labels and (row.case, row.variant) not in answered
            ],
            ("change the input, expected answer or category of", "case"): both_cases - self.same_cases,
            ("lack a score of", "case"): self._lacking_a_score(finished, same),
            ("lack", "metric"): metrics - kept,
            ("change the scorer of", "metric"): kept - same,
            ("lack", "variant"): [row.variant or "(unnamed)" for row in base.rows if row.variant not in labels],
        }

    def _lacking_a_score(self, base_rows: Sequence[Row], metrics: Collection[str]) -> list[str]:
        """The cases that the head answered without an error, and yet without a score that the base has."""
        last = {(row.case, row.variant): row for row in self.head.rows}
        without_error = {key for key, row in last.items() if not row.error}
        lacking = _scores(base_rows) - _scores(self.head.rows)
        return [case for case, variant, name in lacking if name in metrics and (case, variant) in without_error]

    def _stopped_tests(self) -> set[Key]:
        """The tests that crashed, or passed and now fail. That is judged itself, so a missing score is no loss."""
        tests = {case.id for case in self.head.cases if case.from_test}
        passed = {(row.case, row.variant) for row in self.base.rows if row.scores.get(PASS)}
        failed = [row for row in self.head.rows if row.case in tests and not row.scores.get(PASS)]
        return {(row.case, row.variant) for row in failed if row.error or (row.case, row.variant) in passed}

    def _questions(self, run: ScoredRun) -> dict[str, object]:
        ran = {row.case for row in run.rows}
        return {case.id: self.question(case) for case in run.cases if case.id in ran}


def _scores(rows: Sequence[Row]) -> set[tuple[str, str | None, str]]:
    return {(row.case, row.variant, name) for row in rows for name in row.scores}
