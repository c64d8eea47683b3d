"""Holds a suite's judge against its labels, or two columns of a file against each other."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from evalbot.audit.calibration import Bound, Calibration, Pair, calibration
from evalbot.audit.columns import Columns, read_pairs
from evalbot.audit.labels import labelled
from evalbot.errors import EvalbotError, Invalid, Unmeasured, counted
from evalbot.files.source import Source
from evalbot.pipeline.grading import grade
from evalbot.pipeline.request import Request
from evalbot.records import Finding, Metric, Row
from evalbot.redaction import redacted, secrets
from evalbot.scorers.hints import hint_warning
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
    pairs = list(read_pairs(Source(path, str(path)), columns))
    metrics = [Metric(name, None, None) for name in dict.fromkeys(pair.dimension for pair in pairs)]
    terms.check(metrics)
    return redacted(terms.apply(f"{columns.score} against {columns.label}", pairs, metrics), secrets())


def of_suite(request: Request, suite: Suite, terms: Terms, labels: Path | None = None) -> Calibration:
    """Only the labelled outputs are scored, and only by the scorers that labels name. The target is not called."""
    items = labelled(suite, Source(labels, str(labels)) if labels else None)
    if not items:
        raise Invalid(f"No case of `{suite.name}` has `labels`. Add some, or name a file of them with --labels.")
    named = {name for item in items for name in item.labels}
    scorers = [scorer for scorer in suite.spec.scorers if any(metric.name in named for metric in scorer.metrics())]
    metrics = [metric for scorer in scorers for metric in scorer.metrics() if metric.name in named]
    terms.check(metrics)
    graded = grade(
        request,
        replace(suite, spec=suite.spec.model_copy(update={"scorers": scorers})),
        [Row(item.case.id, suite.variants[0].label, output=item.output) for item in items],
    )
    rows = [(graded_row, item.labels) for graded_row, item in zip(graded.rows, items, strict=True)]
    if failed := [row for row, wanted in rows if row.error or wanted.keys() - row.scores.keys()]:
        summary, _, detail = (failed[0].error or "A labelled metric got no score").partition("\n")
        message = (
            f"{len(failed):,} of {counted(len(rows), 'labelled output')} could not be scored, so there are no "
            f"figures. On `{failed[0].case}`: {summary.rstrip('.')}."
        )
        result = not_measured(suite.name, Unmeasured(message, detail or None), [row.case for row in failed])
    else:
        pairs = [
            Pair(row.case, name, label, row.scores[name], (row.notes or {}).get(name))
            for row, wanted in rows
            for name, label in wanted.items()
        ]
        result = terms.apply(suite.name, pairs, metrics)
    if rest := len(suite.cases) - len(items):
        result.notes.append(f"Left out, with no `labels`: {counted(rest, 'case')} of {len(suite.cases):,}.")
    if warning := hint_warning(item.case for item in items):
        result.notes.append(warning)
    return redacted(replace(result, spent=graded.spent), secrets(suite.spec.requires))


def not_measured(name: str, error: EvalbotError, cases: Sequence[str] = ()) -> Calibration:
    finding = Finding("unmeasured", error.message, list(cases), detail=error.detail)
    return redacted(Calibration(name=name, verdict="error", findings=[finding]), secrets())
