"""What a change is measured by: cases, scorers and rules."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import product
from math import inf
from typing import Any

from evalbot.calls import Answer, Answered, BothSides, Call, Grade, row_of
from evalbot.errors import Unmeasured
from evalbot.gate.acceptance import BreachKeys
from evalbot.records import COST, LATENCY, MODEL_CALLS, ROW_METRICS, TOKENS, Alarm, Case, Finding, Metric, Row, Variant
from evalbot.running.app import App
from evalbot.running.grading import Grader
from evalbot.scorers.base import VariantRun
from evalbot.suite.model import Suite


@dataclass(frozen=True)
class Yardstick:
    name: str
    """The role of the side whose suite it is."""
    suite: Suite
    cases: Sequence[Case]
    """The suite's, or those of a run that another tool made."""
    grader: Grader | None = None
    """None where the answers come scored."""
    stored_metrics: Sequence[Metric] = ()
    """Those of such answers."""
    keys: BreachKeys = field(default_factory=BreachKeys)
    timeout: float = inf
    """A candidate's answer that took longer is an error."""
    findings: Sequence[Finding] = ()
    """What is known to be wrong with it before anything is scored."""
    failure: Unmeasured | None = None
    """Why it cannot be applied at all."""

    @classmethod
    def of(cls, suite: Suite, app: App) -> "Yardstick":
        return cls(app.role, suite, suite.cases, Grader(suite, app))

    @property
    def metrics(self) -> list[Metric]:
        """Those that are known so far."""
        scored = [metric for own in self._by_scorer.values() for metric in own.values()]
        given = {metric.name: metric for metric in (*self.stored_metrics, *scored)}
        return [*given.values(), *(metric for metric in self.suite.row_metrics() if metric.name not in given)]

    @property
    def may_read_state(self) -> bool:
        """Whether a scorer may look at what an answer left behind, as in a database. A restart can wipe that."""
        return any(scorer.calls_out for scorer in self.suite.spec.scorers)

    def check(self) -> None:
        """Raise `Unmeasured` if it cannot be applied, as when a judge lacks its key."""
        if self.grader:
            self.grader.check_keys()
        if self.failure:
            raise self.failure

    async def score(self, candidate: Answered, reference: Answered = ()) -> BothSides[Row]:
        """A row for each answer."""
        grades = await self.grade(candidate, reference)
        graded = list(zip([*candidate, *reference], [*grades.candidate, *grades.reference], strict=True))
        seen = _scored_elsewhere([(call.case, grade) for (call, _), grade in graded])
        scored = any(grade.scores for _, grade in graded)
        measured = [metric for metric in self.metrics if scored and metric in ROW_METRICS]
        rows = []
        for (call, answer), grade in graded:
            if grade.unscored:
                grade = self._with_lost(call.case, grade, seen)
            if measured:
                grade = _with_measured(answer, grade, measured)
            rows.append(row_of(call, answer, grade))
        return BothSides(rows[: len(candidate)], rows[len(candidate) :])

    async def score_outputs(self, outputs: Iterable[tuple[Case, Any]]) -> list[Row]:
        """For outputs that no target gave, on the path that real ones take."""
        rows = await self.score([(Call(case, Variant(), 0), Answer(output)) for case, output in outputs])
        return rows.candidate

    async def grade(self, candidate: Answered, reference: Answered = ()) -> BothSides[Grade]:
        """The part of scoring that needs no other case, which a shard can do. The sides are graded together."""
        ungraded = [(call, self._in_time(answer)) for call, answer in candidate if self.name not in answer.grades]
        ungraded += [(call, answer) for call, answer in reference if self.name not in answer.grades]
        new = iter(await self.grader.grade(ungraded, reference) if self.grader else ())

        def grades_of(answered: Answered) -> list[Grade]:
            return [answer.grades.get(self.name) or next(new) for _, answer in answered]

        return BothSides(grades_of(candidate), grades_of(reference))

    def rejections(self, row: Row) -> list[str]:
        """The scorers, metrics and stages that a row does not pass. To be unscorable is to be rejected."""
        names: list[str] = []
        for scorer in self.suite.spec.scorers:
            own = self._by_scorer[scorer.label].values()
            scored_low = {m.name for m in own if m.name in row.scores and not m.passes(row.scores[m.name])}
            if failed := [m.name for m in own if m.name in row.lost or m.name in scored_low]:
                names += [scorer.label, *failed, *scorer.failed_stages(row)]
        return list(dict.fromkeys(names))

    def review(self, rows: Sequence[Row]) -> list[str]:
        """The scorers' own notes on the head's rows."""
        if not self.grader:
            return []
        cases = {case.id: case for case in self.cases}
        return list(dict.fromkeys(note for scorer in self.suite.spec.scorers for note in scorer.review(rows, cases)))

    def inspect(self, rows: Sequence[Row], reruns: Sequence[Row] = ()) -> Iterator[Alarm | str]:
        """The scorers' own checks on the head's rows, variant by variant, and their notes on them."""
        asked = {row.case for row in rows}
        cases = {case.id: case for case in self.suite.cases if case.id in asked}
        skipped = [case for case in (self.suite.whole or self.suite).cases if case.id not in asked]
        runs = []
        for variant in dict.fromkeys(row.variant for row in rows):
            own, again = ([r for r in some if r.variant == variant and r.case in cases] for some in (rows, reruns))
            runs.append(VariantRun(variant, own, again, cases, skipped))
        for scorer, run in product(self.suite.spec.scorers, runs):
            for said in scorer.inspect(run):
                yield f"For `{run.variant}`: {said}" if run.variant and isinstance(said, str) else said

    @property
    def _by_scorer(self) -> Mapping[str, Mapping[str, Metric]]:
        return self.grader.metrics if self.grader else {}

    def _in_time(self, answer: Answer) -> Answer:
        if answer.error is None and answer.seconds > self.timeout:
            return answer._replace(error=f"It took {answer.seconds:.2f} seconds, and `timeout` is {self.timeout:g}")
        return answer

    def _with_lost(self, case: Case, grade: Grade, seen: Mapping[str, set[str]]) -> Grade:
        """With the metrics that an error lost. Some scorers name theirs only as they score the case's other answers."""
        for scorer in self.suite.spec.scorers:
            if scorer.label not in grade.unscored:
                continue
            own = self._by_scorer[scorer.label]
            due = scorer.due(case) if scorer.varies_by_case else dict.fromkeys(own, 1.0)
            lost = [name for name in own if name in (seen[case.id].intersection(own) or due)]
            weights = (grade.weights or {}) | {name: weight for name, weight in due.items() if weight != 1}
            grade = replace(grade, lost=(*grade.lost, *lost), weights=weights or None)
        return grade


def _scored_elsewhere(grades: Sequence[tuple[Case, Grade]]) -> Mapping[str, set[str]]:
    """For each case that has an unscored answer, the metrics of its other answers."""
    seen: dict[str, set[str]] = {case.id: set() for case, grade in grades if grade.unscored}
    for case, grade in grades:
        if case.id in seen:
            seen[case.id].update(grade.scores)
    return seen


def _with_measured(answer: Answer, grade: Grade, metrics: Sequence[Metric]) -> Grade:
    """With the metrics of time and cost, which no scorer gives."""
    if grade.fault and not grade.scores:
        return grade
    taken = _taken(answer)
    values = {metric.name: value for metric in metrics if (value := taken.get(metric.name)) is not None}
    return replace(grade, scores={**grade.scores, **values})


def _taken(answer: Answer) -> dict[str, float | None]:
    if not (usage := answer.usage):
        return {LATENCY: answer.seconds}
    tokens = usage.input_tokens + usage.output_tokens
    return {LATENCY: answer.seconds, COST: usage.usd, TOKENS: float(tokens), MODEL_CALLS: float(usage.calls)}
