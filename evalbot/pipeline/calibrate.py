"""Holds a suite's judge against its labels, or two columns of a file against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.audit import spans
from evalbot.audit.calibration import Bound, Calibration, Pair, calibration
from evalbot.audit.columns import Columns, read_pairs
from evalbot.audit.labels import labelled
from evalbot.errors import EvalbotError, Invalid, Unmeasured, counted
from evalbot.files.source import Source
from evalbot.files.spellings import spelling_notes, spellings
from evalbot.pipeline.grading import grade
from evalbot.pipeline.request import Request
from evalbot.records import Finding, Metric, Row
from evalbot.redaction import redacted
from evalbot.scorers.hints import hint_warning
from evalbot.scorers.spans import Spans
from evalbot.suite.model import Suite


@dataclass(frozen=True)
class Terms:
    """How to read the pairs, and what to ask of them."""

    bounds: Sequence[Bound] = ()
    pass_at: float | None = None
    """In place of each metric's own."""
    rounded: bool = False

    def check(self, metrics: Sequence[Metric]) -> None:
        for bound in self.bounds:
            bound.check([metric.name for metric in metrics])

    def apply(self, name: str, pairs: Sequence[Pair], metrics: Sequence[Metric]) -> Calibration:
        marked = {m.name: m if self.pass_at is None else replace(m, pass_at=self.pass_at) for m in metrics}
        return calibration(name, map(Pair.rounded, pairs) if self.rounded else pairs, marked, self.bounds)


def of_columns(path: Path, columns: Columns, terms: Terms) -> Calibration:
    source = Source(path, str(path))
    pairs = list(read_pairs(source, columns))
    meant = spellings(pair.dimension for pair in pairs)
    pairs = [replace(pair, dimension=meant.get(pair.dimension, pair.dimension)) for pair in pairs]
    metrics = [Metric(name, None, None) for name in dict.fromkeys(pair.dimension for pair in pairs)]
    terms.check(metrics)
    result = terms.apply(f"{columns.score} against {columns.label}", pairs, metrics)
    result.notes += [*source.encoding_notes(), *spelling_notes(meant)]
    return redacted(result)


def of_suite(request: Request, suite: Suite, terms: Terms, labels: Path | None = None) -> Calibration:
    """Only the labelled outputs are scored, and only by the scorers that labels name. The target is not called."""
    suite.refuse_tool("`evalbot calibrate`")
    source = Source(labels, str(labels)) if labels else None
    locator = next((scorer for scorer in suite.spec.scorers if isinstance(scorer, Spans)), None)
    if locator and source and (len(suite.spec.scorers) == 1 or spans.is_list(source)):
        return _of_spans(request, suite, locator, terms, source)
    items = labelled(suite, source)
    if not items and locator:
        raise Invalid(f"The judge of `{suite.name}` is held against labelled spans. Name a file of them with --labels.")
    if not items:
        raise Invalid(f"No case of `{suite.name}` has `labels`. Add some, or name a file of them with --labels.")
    named = {name for item in items for name in item.labels}
    scorers = [scorer for scorer in suite.spec.scorers if any(metric.name in named for metric in scorer.metrics())]
    metrics = [metric for scorer in scorers for metric in scorer.metrics() if metric.name in named]
    terms.check(metrics)
    graded = [Row(item.case.id, suite.variants[0].label, output=item.output) for item in items]
    spent = grade(request, suite.but(scorers=scorers), graded)
    rows = [(row, item.labels) for row, item in zip(graded, items, strict=True)]
    if failed := [row for row, wanted in rows if row.error or wanted.keys() - row.scores.keys()]:
        result = _unscored(suite.name, failed, counted(len(rows), "labelled output"))
    else:
        pairs = [
            Pair(row.case, name, label, row.scores[name], (row.notes or {}).get(name))
            for row, wanted in rows
            for name, label in wanted.items()
        ]
        result = terms.apply(suite.name, pairs, metrics)
    result.notes += [*suite.notes, *(source.encoding_notes() if source else ())]
    if rest := len(suite.cases) - len(items):
        result.notes.append(f"Left out, with no `labels`: {counted(rest, 'case')} of {len(suite.cases):,}.")
    if warning := hint_warning(item.case for item in items):
        result.notes.append(warning)
    return redacted(replace(result, spent=spent))


def _of_spans(request: Request, suite: Suite, scorer: Spans, terms: Terms, labels: Source) -> Calibration:
    """Each labelled span is scored as an output of its own, so the judge is asked just as in a run."""
    items = spans.read_labelled(labels)
    terms.check(spans.METRICS)
    scorer = scorer.model_copy(update={"judge": True, "field": None, "categories": None})
    graded = [Row(item.id, suite.variants[0].label, output=item.output) for item in items]
    spent = grade(request, replace(suite.but(scorers=[scorer]), cases=[item.case for item in items]), graded)
    if failed := [row for row in graded if row.error]:
        result = _unscored(suite.name, failed, counted(len(items), "labelled span"))
    else:
        ruled = [(item, scorer.spans_of(row)[0]) for item, row in zip(items, graded, strict=True)]
        result = terms.apply(suite.name, [pair for item, ruling in ruled for pair in item.pairs(ruling)], spans.METRICS)
        result.items = [item.line(ruling) for item, ruling in ruled]
    return redacted(replace(result, spent=spent))


def _unscored(name: str, failed: Sequence[Row], total: str) -> Calibration:
    lead = f"{len(failed):,} of {total} could not be scored, so there are no figures. On `{failed[0].case}`:"
    error = Unmeasured.of(failed[0].error or "A labelled metric got no score", lead)
    return not_measured(name, error, [row.case for row in failed])


def not_measured(name: str, error: EvalbotError, cases: Sequence[str] = ()) -> Calibration:
    finding = Finding.unmeasured(error, cases=cases)
    return redacted(Calibration(name=name, verdict="error", findings=[finding]))
