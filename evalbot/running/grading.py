"""Runs a suite's scorers over answers."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from evalbot.calls import Answer, Answered, Call, Grade
from evalbot.conversation.scoring import score_all, seen_by
from evalbot.errors import Unjudged, Unmeasured, Unscorable
from evalbot.files import limits
from evalbot.files.values import MISSING, canonical, dig
from evalbot.records import EPSILON, LATENCY, Metric, Usage
from evalbot.running.app import App
from evalbot.running.scorer_tools import ScorerTools
from evalbot.scorers.base import Item, Score, Scorer, Scores
from evalbot.suite.model import Suite


class _Output(NamedTuple):
    """An answer that is being scored."""

    call: Call
    answer: Answer
    base: Answer | None
    grade: Grade


class Grader:
    def __init__(self, suite: Suite, app: App) -> None:
        """The scorers' own code runs in `app`."""
        self.tools = ScorerTools(suite, app)
        self.metrics = {
            scorer.label: {metric.name: suite.metric(scorer, metric.name) for metric in scorer.metrics()}
            for scorer in suite.spec.scorers
        }
        """By scorer and name: those that it declares, or has given so far."""
        self.replayed: dict[str, set[str]] = {}
        """By metric, the cases with a ruling that came from the cache."""
        self._suite = suite

    def check_keys(self) -> None:
        embedders = [model for scorer in self._suite.spec.scorers if (model := scorer.embedder())]
        for model in (*self._suite.judges, *embedders):
            self.tools.app.gateway.check(model)

    async def grade(self, answered: Answered, reference: Answered = ()) -> list[Grade]:
        """Answers that share case, sample, output and context are scored once, whichever side gave them.

        A relative scorer sees each beside the answer that the `reference` has to the same call.
        """
        scorers = self._suite.spec.scorers
        bases = {}
        if any(scorer.relative for scorer in scorers):
            bases = {call.key: answer for call, answer in reference if answer.error is None}
        distinct: dict[object, _Output] = {}
        grades = []
        for call, answer in answered:
            if answer.error is not None:
                grades.append(self._failed(call, answer))
                continue
            base = bases.get(call.key) if bases else None
            key = (call.case.id, call.sample, _content(answer), base and (_content(base),))
            if (output := distinct.get(key)) is None:
                output = distinct[key] = _Output(call, answer, base, Grade())
            grades.append(output.grade)
        for scorer in scorers:
            await self._apply(scorer, [each for each in distinct.values() if scorer.applies(each.call.case)])
        return grades

    def learn(self, names: Iterable[tuple[str, str]]) -> None:
        """Take on the metrics that the scorers gave elsewhere, each as a scorer's label and a name."""
        scorers = {scorer.label: scorer for scorer in self._suite.spec.scorers}
        for label, name in names:
            if label in scorers:
                self._metric(scorers[label], name)

    def item(self, scorer: Scorer, call: Call, answer: Answer) -> Item:
        part = dig(answer.output, scorer.field) if scorer.field else answer.output
        passed = self._suite.target.passed(call.case) if scorer.judged else None
        item = Item(part, call.case, answer.output, call.draw, context=answer.context, passed=passed)
        item.fresh = call.uncached
        item.rerun = call.fresh and call.is_rerun
        return seen_by(scorer, item) if self._suite.spec.conversation else item

    def _failed(self, call: Call, answer: Answer) -> Grade:
        """The side's own error counts against each scorer that applies. A provider's fault counts against none."""
        scorers = [] if answer.fault else self._suite.spec.scorers
        unscored = [scorer.label for scorer in scorers if scorer.applies(call.case)]
        return Grade(error=answer.error, fault=answer.fault, unscored=unscored)

    async def _apply(self, scorer: Scorer, outputs: Sequence[_Output]) -> None:
        items = [self.item(scorer, output.call, output.answer) for output in outputs]
        if scorer.relative:
            for output, item in zip(outputs, items, strict=True):
                item.base = self._base_item(scorer, output)
        present = [item for item in items if item.output is not MISSING]
        results = iter(await self._scores(scorer, present) if present else ())
        absent = Unscorable(f"The output has no `{scorer.field}`")
        for output, item in zip(outputs, items, strict=True):
            grade = output.grade
            if item.judging:
                grade.judging = (grade.judging or Usage()) + item.judging
            if item.replayed:
                for metric in self.metrics[scorer.label]:
                    self.replayed.setdefault(metric, set()).add(item.case.id)
            try:
                self._record(scorer, absent if item.output is MISSING else next(results), grade)
            except Unscorable as error:
                _record_error(scorer, error, grade)

    def _base_item(self, scorer: Scorer, output: _Output) -> Item | None:
        base = self.item(scorer, output.call, output.base) if output.base else None
        return base if base and base.output is not MISSING else None

    async def _scores(self, scorer: Scorer, items: Sequence[Item]) -> Sequence[Scores | Unscorable]:
        """Once more if its own client refused the proxy's certificate, and so lost a call."""
        metering = self.tools.app.metering
        refusals = metering.refusals
        with metering.checked():
            scores = await score_all(scorer, items, self.tools)
        return await self._scores(scorer, items) if metering.refusals > refusals else scores

    def _record(self, scorer: Scorer, result: Scores | Unscorable, grade: Grade) -> None:
        if isinstance(result, Unscorable):
            raise result.with_traceback(None)
        if type(result) is float:  # the most common by far
            name = scorer.label
            grade.scores[name] = self._checked(scorer, name, result)
            return
        named = {scorer.label: result} if isinstance(result, int | float | Score) else result
        scores = {name: score if isinstance(score, Score) else Score(score) for name, score in named.items()}
        grade.scores |= {name: self._checked(scorer, name, score.value) for name, score in scores.items()}
        for name, score in scores.items():
            if score.note:
                grade.notes = {**(grade.notes or {}), name: score.note}
            if score.weight != 1:
                grade.weights = {**(grade.weights or {}), name: score.weight}
            if score.detail is not None:
                grade.details = {**(grade.details or {}), name: score.detail}

    def _checked(self, scorer: Scorer, name: str, value: float) -> float:
        metric = self.metrics[scorer.label].get(name) or self._metric(scorer, name)
        too_low = metric.low is not None and value < metric.low - EPSILON
        if too_low or (metric.high is not None and value > metric.high + EPSILON) or not abs(value) < limits.SCORE:
            raise Unscorable(f"`{name}` is {value}, outside its `range` of {metric.low} to {metric.high}")
        return float(value)

    def _metric(self, scorer: Scorer, name: str) -> Metric:
        own = self.metrics[scorer.label]
        if name not in own:
            if any(name in some for some in self.metrics.values()) or name == LATENCY:
                raise Unmeasured(f"`{scorer.label}` gives a score called `{name}`, as another does. Rename one.")
            own[name] = self._suite.metric(scorer, name)
        return own[name]


def _record_error(scorer: Scorer, error: Unscorable, grade: Grade) -> None:
    """A judge that gave no ruling is a fault. Any other failure to score is the answer's own."""
    fault = isinstance(error, Unjudged)
    if fault:
        what = "got no ruling from the judge" if scorer.judged else "got nothing usable from its model"
    else:
        what = "could not score the output"
        grade.unscored = [*grade.unscored, scorer.label]
    if grade.error is None:
        grade.error = f"`{scorer.label}` {what}. {error}"
        grade.fault = fault


def _content(answer: Answer) -> object:
    plain = isinstance(answer.output, str) and answer.context is None
    return answer.output if plain else (canonical([answer.output, answer.context]),)
