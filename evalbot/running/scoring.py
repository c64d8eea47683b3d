"""Gives rows their scores."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from math import inf
from typing import TypeVar, cast

from evalbot.errors import Unjudged, Unmeasured, Unscorable, foremost
from evalbot.files import limits
from evalbot.files.values import MISSING, canonical, dig
from evalbot.llm.base import Question
from evalbot.llm.spec import Judge
from evalbot.process.child import Environment
from evalbot.process.pool import Pool
from evalbot.process.tasks import map_limited
from evalbot.records import EPSILON, LATENCY, Metric, Row, Usage
from evalbot.redaction import redacted
from evalbot.running.progress import task
from evalbot.running.side import Side
from evalbot.scorers.base import Inquiry, Item, Score, Scorer, Scores, Vote
from evalbot.suite.model import ROW_METRICS, Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY

T = TypeVar("T")

_ATTEMPTS = 3
_LEAST_SECONDS = 60.0
"""A `timeout` that is tight for the target must not cut off the judge."""


def add_row_metrics(rows: Sequence[Row], metrics: Sequence[Metric]) -> None:
    for metric in metrics:
        for row in rows:
            value = row.seconds if metric.name == LATENCY else row.usage.usd if row.usage else None
            if value is not None and not (row.fault and not row.scores):
                row.scores[metric.name] = value


class Scoring:
    """Scores rows by one side's scorers, and is the outside world to them."""

    def __init__(self, side: Side, suite: Suite | None = None) -> None:
        """`suite` has the scorers, where they are not the side's own."""
        self._side = side
        self._suite = suite or side.suite
        self._cases = {case.id: case for case in self._suite.cases}
        self._metrics = {
            scorer.label: {metric.name: self._suite.metric(scorer, metric.name) for metric in scorer.metrics()}
            for scorer in self._suite.spec.scorers
        }

    @property
    def metrics(self) -> list[Metric]:
        """Those that scorers declare or have given so far."""
        return [metric for some in self._metrics.values() for metric in some.values()] + self._suite.row_metrics()

    @property
    def names(self) -> dict[str, list[str]]:
        """By scorer, the names of its metrics so far."""
        return {label: list(some) for label, some in self._metrics.items()}

    def learn(self, names: Sequence[tuple[str, str]]) -> None:
        """Take on the metrics that the scorers gave elsewhere, each as a scorer's label and a name."""
        for scorer in self._suite.spec.scorers:
            for label, name in names:
                if label == scorer.label and name not in self._metrics[label]:
                    self._add(scorer, name)

    def _add(self, scorer: Scorer, name: str) -> None:
        if any(metric.name == name for metric in (*self.metrics, *ROW_METRICS)):
            raise Unmeasured(f"`{scorer.label}` gives a score called `{name}`, as another does. Rename one.")
        self._metrics[scorer.label][name] = self._suite.metric(scorer, name)

    def rejections(self, row: Row) -> list[str]:
        """The scorers, metrics and stages that a scored row does not pass. To be unscorable is to be rejected."""
        names: list[str] = []
        for scorer in self._suite.spec.scorers:
            own = self._metrics[scorer.label].values()
            failed = [m.name for m in own if m.name in row.lost or not m.passes(row.scores.get(m.name, m.sign * inf))]
            names += [scorer.label, *failed, *scorer.failed_stages(row)] if failed else []
        return list(dict.fromkeys(names))

    @property
    def concurrency(self) -> int:
        return self._suite.spec.concurrency or DEFAULT_CONCURRENCY

    async def environment(self) -> Environment:
        where, secret = await self._side.installed(), {*self._suite.spec.requires, *self._side.suite.spec.requires}
        return replace(where, variables={name: value for name, value in where.variables.items() if name not in secret})

    async def function(self, reference: str) -> Pool:
        return await self._side.function(reference)

    @property
    def panel(self) -> bool:
        return len(self._suite.spec.judge) > 1

    async def judge(self, inquiries: Sequence[Inquiry[T]]) -> list[list[Vote[T]] | Unscorable]:
        from evalbot.scorers.judging import without_answer

        side = self._side

        async def vote(ballot: tuple[Inquiry[T], Judge, int]) -> Vote[T] | Unscorable:
            inquiry, judge, number = ballot
            item = inquiry.item
            prompt = replace(inquiry.prompt, text=redacted(inquiry.prompt.text))
            control = partial(without_answer, prompt, item)
            question = Question(prompt, inquiry.read, (item.repeat, number), _ATTEMPTS, control)
            answer = await side.gateway.ask(judge, question, side, max(side.timeout, _LEAST_SECONDS))
            item.judging = (item.judging or Usage()) + answer.usage
            if answer.error is None:
                return Vote(judge.name, cast(T, answer.value))
            error = f"`{judge.name}`: {answer.error}" if self.panel else answer.error
            return Unscorable(f"The judge cannot take it. {error}") if answer.rejected else Unjudged(error)

        seats = [(judge, number) for judge in self._suite.spec.judge for number in range(judge.votes)]
        ballots = [(inquiry, *seat) for inquiry in inquiries for seat in seats]
        with task(side.progress, f"{self._suite.name}: judge", len(ballots)) as advance:
            votes = await map_limited(vote, self._suite.spec.concurrency or DEFAULT_CONCURRENCY, ballots, advance)
        return [_all_cast(votes[at : at + len(seats)]) for at in range(0, len(votes), len(seats))]

    def review(self, rows: Sequence[Row]) -> list[str]:
        """The scorers' own notes on a scored run."""
        return list(dict.fromkeys(note for s in self._suite.spec.scorers for note in s.review(rows, self._cases)))

    async def score(self, rows: Sequence[Row]) -> None:
        """Fill in the rows' scores. Rows that share case, repeat, output and context are scored once."""
        self.settle(rows, await self.grade(rows))

    async def grade(self, rows: Sequence[Row]) -> dict[str, list[Row]]:
        """The part of scoring that needs no other case. Returns, by scorer, the rows that it has no score for."""
        unscored = {}
        alike: dict[tuple[str, int, object], list[Row]] = {}
        crashed = [row for row in rows if row.error is not None and not row.fault]
        for row in rows:
            if row.error is None:
                plain = isinstance(row.output, str) and row.context is None
                key = row.output if plain else (canonical([row.output, row.context]),)
                alike.setdefault((row.case, row.repeat, key), []).append(row)
        for scorer in self._suite.spec.scorers:
            groups = [group for group in alike.values() if scorer.applies(self._cases[group[0].case])]
            failed = await self._apply(scorer, groups)
            unscored[scorer.label] = [row for row in crashed if scorer.applies(self._cases[row.case])] + failed
        return unscored

    def settle(self, rows: Sequence[Row], unscored: Mapping[str, Sequence[Row]]) -> None:
        """The part that needs all the graded rows."""
        for scorer in self._suite.spec.scorers:
            self._lose(scorer, unscored.get(scorer.label, ()), rows)
        if any(row.scores for row in rows):
            add_row_metrics(rows, self._suite.row_metrics())

    async def _apply(self, scorer: Scorer, groups: Sequence[list[Row]]) -> list[Row]:
        """Returns the rows that lose their scores, since their output cannot be scored."""
        items = [self.item(scorer, group[0]) for group in groups]
        present = [item for item in items if item.output is not MISSING]
        results = iter(await scorer.score_all(present, self) if present else ())
        absent = Unscorable(f"The output has no `{scorer.field}`")
        failed = []
        for group, item in zip(groups, items, strict=True):
            if item.judging:
                for row in group:
                    row.judging = (row.judging or Usage()) + item.judging
            try:
                self._record(scorer, absent if item.output is MISSING else next(results), group)
            except Unscorable as error:
                fault = isinstance(error, Unjudged)
                what = "got no ruling from the judge" if fault else "could not score the output"
                failed += [] if fault else group
                for row in (row for row in group if row.error is None):
                    row.error, row.fault = f"`{scorer.label}` {what}. {error}", fault
        return failed

    def item(self, scorer: Scorer, row: Row) -> Item:
        case, part = self._cases[row.case], dig(row.output, scorer.field) if scorer.field else row.output
        passed = self._suite.target.passed(case) if scorer.judged else None
        return Item(part, case, row.output, row.repeat, context=row.context, passed=passed)

    def _record(self, scorer: Scorer, result: Scores | Unscorable, rows: Sequence[Row]) -> None:
        if isinstance(result, Unscorable):
            raise result.with_traceback(None)
        if type(result) is float:  # the most common by far
            value = self._checked(scorer, scorer.label, result)
            for row in rows:
                row.scores[scorer.label] = value
            return
        named = {scorer.label: result} if isinstance(result, int | float | Score) else result
        values = {name: self._checked(scorer, name, score) for name, score in named.items()}
        for row in rows:
            row.scores |= values
            for name, score in named.items():
                if isinstance(score, Score) and score.note:
                    row.notes = {**(row.notes or {}), name: score.note}
                if isinstance(score, Score) and score.weight != 1:
                    row.weights = {**(row.weights or {}), name: score.weight}
                if isinstance(score, Score) and score.detail is not None:
                    row.details = {**(row.details or {}), name: score.detail}

    def _checked(self, scorer: Scorer, name: str, score: float | Score) -> float:
        own = self._metrics[scorer.label]
        if name not in own:
            self._add(scorer, name)
        metric, value = own[name], score.value if isinstance(score, Score) else score
        too_low = metric.low is not None and value < metric.low - EPSILON
        if too_low or (metric.high is not None and value > metric.high + EPSILON) or not abs(value) < limits.SCORE:
            raise Unscorable(f"`{name}` is {value}, outside its `range` of {metric.low} to {metric.high}")
        return float(value)

    def _lose(self, scorer: Scorer, failed: Sequence[Row], rows: Sequence[Row]) -> None:
        """Mark what each failed row would have had: the metrics of the case's other rows, else all that are due."""
        own = self._metrics[scorer.label]
        cases = {row.case for row in failed}
        seen: Mapping[str, set[str]] = {case: set() for case in cases}
        for row in rows if cases else ():
            if row.case in cases:
                seen[row.case].update(own.keys() & row.scores.keys())
        for row in failed:
            due = seen[row.case] or (scorer.metrics_for(self._cases[row.case]) if scorer.metrics() else own)
            row.lost += tuple(name for name in own if name in due)
            row.weights = (row.weights or {}) | scorer.lost_weights(self._cases[row.case]) or None


def _all_cast(votes: Sequence[Vote[T] | Unscorable]) -> list[Vote[T]] | Unscorable:
    """A median of the votes that happened to arrive would be another measure."""
    return foremost([vote for vote in votes if isinstance(vote, Unscorable)]) or cast(list[Vote[T]], list(votes))
