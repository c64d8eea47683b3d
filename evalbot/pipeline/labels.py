"""Where the cases expect a few labels: each label's result, and what the head answers instead."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from evalbot.calls import Answer, Call
from evalbot.errors import EvalbotError
from evalbot.files.values import MISSING, SCALARS, as_text
from evalbot.gate.evidence import Evidence
from evalbot.gate.guards import labels_of
from evalbot.records import Case, LabelResult, Metric, Row, Run, Variant
from evalbot.running.yardstick import Yardstick
from evalbot.scorers.base import Score, Scorer

LONGEST_LABEL = 60
"""A longer text is an answer of its own, and no label."""
MOST_CONFUSIONS = 3


def label_results(yardstick: Yardstick, evidence: Evidence | None) -> list[LabelResult]:
    """For each metric that passes or fails an answer. A graded score has no count of passes to show."""
    if not evidence:
        return []
    results: list[LabelResult] = []
    for metric in evidence.metrics:
        if not metric.span or metric.relative:
            continue
        reader = _Reader(yardstick, metric, evidence.ordinary_cases)
        if reader.labels and _passes_or_fails(metric, evidence.head):
            results += _results(reader, evidence.head, evidence.base)
    return results


@dataclass
class _Reader:
    """Reads expected labels and outputs as one metric's scorer does. Another tool's scores have no scorer here."""

    yardstick: Yardstick
    metric: Metric
    cases: Sequence[Case]
    labels: dict[str, list[Case]] = field(init=False)
    _named: dict[str, str | None] = field(default_factory=dict)

    def __post_init__(self) -> None:
        grader = self.yardstick.grader
        scorers = self.yardstick.suite.spec.scorers
        self._scorer = next((s for s in scorers if grader and self.metric.name in grader.metrics[s.label]), None)
        self.labels = self._labels()

    def answer(self, row: Row, case: Case) -> str | None:
        """The label that an output gives, or else its text. None if that is too long to be meant as a label."""
        output, scorer, grader = row.output, self._scorer, self.yardstick.grader
        if scorer and grader:
            output = grader.item(scorer, Call(case, Variant(), 0), Answer(output)).output
        if output is MISSING or output is None:
            return None
        text = as_text(output).strip()
        if text not in self._named:
            short = text if 0 < len(text) <= LONGEST_LABEL else None
            self._named[text] = self._accepted_as(output) or short
        return self._named[text]

    def _labels(self) -> dict[str, list[Case]]:
        scorer = self._scorer
        expected = {}
        for case in filter(scorer.applies, self.cases) if scorer else self.cases:
            value = case.expected
            if scorer and (scorer.against or (scorer.field and value is not None)):
                value = scorer.expectation(case)
            if isinstance(value, SCALARS) and len(text := as_text(value).strip()) <= LONGEST_LABEL:
                expected[case.id] = text
        if 2 * len(expected) <= len(self.cases) and not (scorer and scorer.categories):
            return {}
        if len(set(expected.values())) == len(expected):
            return {}
        by_id = {case.id: case for case in self.cases}
        groups = labels_of([Case(case, expected=text) for case, text in expected.items()])
        return {expected[ids[0]]: [by_id[case] for case in ids] for ids in groups.values()}

    def _accepted_as(self, output: Any) -> str | None:
        """The only label for which the scorer would pass the output, where asking it costs nothing."""
        scorer = self._scorer
        if not scorer or scorer.judged or scorer.calls_out or type(scorer).score is Scorer.score:
            return None
        accepted = [label for label, cases in self.labels.items() if self._passes(scorer, output, cases[0])]
        return accepted[0] if len(accepted) == 1 else None

    def _passes(self, scorer: Scorer, output: Any, case: Case) -> bool:
        try:
            scores = scorer.score(output, case)
        except EvalbotError:
            return False
        score = scores.get(self.metric.name) if isinstance(scores, Mapping) else scores
        return score is not None and self.metric.passes(score.value if isinstance(score, Score) else score)


def _passes_or_fails(metric: Metric, run: Run) -> bool:
    scores = {row.scores.get(metric.name) for row in run.rows}
    return metric.pass_at is not None or scores <= {metric.worst, metric.best, None}


def _results(reader: _Reader, head: Run, base: Run | None) -> Iterator[LabelResult]:
    """Where there is a base, only the answers that both sides have a score for are counted."""
    metric = reader.metric
    label_of = {case.id: (label, case) for label, cases in reader.labels.items() for case in cases}
    new, old = _outcomes(head, metric), _outcomes(base or Run(), metric)
    if old and not _passes_or_fails(metric, base or Run()):
        return
    compared = {variant for _, variant, _ in old}
    groups: defaultdict[tuple[str | None, str], list[Row]] = defaultdict(list)
    for row in head.rows:
        if row.case in label_of and row.key in new and (row.key in old or row.variant not in compared):
            groups[row.variant, label_of[row.case][0]].append(row)
    for (variant, label), rows in groups.items():
        wrong = [row for row in rows if not new[row.key] and row.error is None]
        answers = (reader.answer(row, label_of[row.case][1]) for row in wrong)
        instead = Counter(answer for answer in answers if answer and answer != label)
        yield LabelResult(
            variant=variant,
            metric=metric.name,
            label=label,
            cases=list(dict.fromkeys(row.case for row in rows)),
            answers=len(rows),
            head=sum(new[row.key] for row in rows),
            base=sum(old[row.key] for row in rows) if variant in compared else None,
            instead=instead.most_common(MOST_CONFUSIONS),
        )


def _outcomes(run: Run, metric: Metric) -> dict[tuple[str, str | None, int], bool]:
    """Whether each answer passes. One whose error lost the metric does not."""
    name = metric.name
    scored = (row for row in run.rows if name in row.scores or name in row.lost)
    return {row.key: name in row.scores and metric.passes(row.scores[name]) for row in scored}
