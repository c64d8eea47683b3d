"""Gives rows their scores."""

from collections.abc import Mapping, Sequence
from typing import Any

from evalbot.errors import Unmeasured, Unscorable
from evalbot.files.values import MISSING, canonical, dig
from evalbot.process.pool import Pool
from evalbot.records import EPSILON, LATENCY, Case, Metric, Row
from evalbot.running.side import Side
from evalbot.scorers.base import Score, Scorer, Scores
from evalbot.suite.model import ROW_METRICS, Suite


class Scoring:
    """Scores rows by one side's scorers, and is the outside world to them."""

    def __init__(self, side: Side) -> None:
        self._side = side
        self._suite: Suite = side.suite
        self._cases = {case.id: case for case in self._suite.cases}
        self._metrics = {
            scorer.label: {metric.name: self._suite.metric(scorer, metric.name) for metric in scorer.metrics()}
            for scorer in self._suite.spec.scorers
        }

    @property
    def metrics(self) -> list[Metric]:
        """Those that scorers declare or have given so far."""
        return [metric for some in self._metrics.values() for metric in some.values()] + self._suite.row_metrics()

    async def function(self, reference: str) -> Pool:
        return await self._side.function(reference)

    async def score(self, rows: Sequence[Row]) -> None:
        """Fill in the rows' scores. Rows that share case, repeat and output are scored once."""
        alike: dict[tuple[str, int, object], list[Row]] = {}
        crashed = [row for row in rows if row.error is not None]
        for row in rows:
            if row.error is None:
                key = row.output if isinstance(row.output, str) else (canonical(row.output),)
                alike.setdefault((row.case, row.repeat, key), []).append(row)
        for scorer in self._suite.spec.scorers:
            groups = [group for group in alike.values() if scorer.applies(self._cases[group[0].case])]
            failed = await self._apply(scorer, groups)
            self._lose(scorer, [row for row in crashed if scorer.applies(self._cases[row.case])] + failed, rows)
        if self._suite.row_metrics() and any(row.scores for row in rows):
            for row in rows:
                row.scores[LATENCY] = row.seconds

    async def _apply(self, scorer: Scorer, groups: Sequence[list[Row]]) -> list[Row]:
        """Returns the rows that it could not score."""
        items: list[tuple[Any, Case]] = [
            (dig(row.output, scorer.field) if scorer.field else row.output, self._cases[row.case]) for row, *_ in groups
        ]
        present = [item for item in items if item[0] is not MISSING]
        results = iter(await scorer.score_all(present, self) if present else ())
        absent = Unscorable(f"The output has no `{scorer.field}`")
        failed = []
        for group, (output, _) in zip(groups, items, strict=True):
            try:
                self._record(scorer, absent if output is MISSING else next(results), group)
            except Unscorable as error:
                failed += group
                for row in group:
                    row.error = row.error or f"`{scorer.label}` could not score the output. {error}"
        return failed

    def _record(self, scorer: Scorer, result: Scores | Unscorable, rows: Sequence[Row]) -> None:
        if isinstance(result, Unscorable):
            raise result.with_traceback(None)
        named = {scorer.label: result} if isinstance(result, int | float | Score) else result
        values = {name: self._checked(scorer, name, score) for name, score in named.items()}
        for row in rows:
            row.scores |= values
            for name, score in named.items():
                if isinstance(score, Score) and score.note:
                    row.notes = {**(row.notes or {}), name: score.note}
                if isinstance(score, Score) and score.weight != 1:
                    row.weights = {**(row.weights or {}), name: score.weight}

    def _checked(self, scorer: Scorer, name: str, score: float | Score) -> float:
        own = self._metrics[scorer.label]
        if name not in own:
            if any(metric.name == name for metric in (*self.metrics, *ROW_METRICS)):
                raise Unmeasured(f"`{scorer.label}` gives a score called `{name}`, as another does. Rename one.")
            own[name] = self._suite.metric(scorer, name)
        metric, value = own[name], score.value if isinstance(score, Score) else score
        too_low = metric.low is not None and value < metric.low - EPSILON
        if too_low or (metric.high is not None and value > metric.high + EPSILON) or not abs(value) < 1e100:
            raise Unscorable(f"`{name}` is {value}, outside its `range` of {metric.low} to {metric.high}")
        return float(value)

    def _lose(self, scorer: Scorer, failed: Sequence[Row], rows: Sequence[Row]) -> None:
        """Mark the metrics that each failed row would have had: those of the case's other rows, else all."""
        own = self._metrics[scorer.label]
        cases = {row.case for row in failed}
        seen: Mapping[str, set[str]] = {case: set() for case in cases}
        for row in rows if cases else ():
            if row.case in cases:
                seen[row.case].update(own.keys() & row.scores.keys())
        for row in failed:
            row.lost += tuple(name for name in own if name in seen[row.case] or not seen[row.case])
