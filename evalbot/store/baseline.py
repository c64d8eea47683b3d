"""`baseline.json`: the last blessed run, one line a case so that it reads well in a diff."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, Self

from evalbot.files.source import Source
from evalbot.files.stored import read_stored
from evalbot.files.values import digest
from evalbot.gate.columns import Column, columns
from evalbot.options import Number
from evalbot.records import Case, Metric, Row, Run, SuiteResult, Variant
from evalbot.suite.folders import is_archon
from evalbot.suite.model import Suite

FORMAT = 1
DECIMALS = 10  # finer than the gate's epsilon


@dataclass(slots=True)
class Blessed:
    id: str
    hash: str
    scores: dict[str, Number]
    variant: str | None = None
    weights: dict[str, Number] | None = None


@dataclass(slots=True)
class Baseline:
    scorers: dict[str, str]
    """By metric, its scorer's fingerprint."""
    cases: list[Blessed] = field(default_factory=list)
    commit: str | None = None

    @classmethod
    def of(cls, result: SuiteResult) -> Self:
        """Errors and hard negatives are left out, and so are the metrics of no scorer, such as latency."""
        metrics = sorted((metric for metric in result.metrics if metric.fingerprint), key=lambda metric: metric.name)
        hashes = {case.id: case_hash(case) for case in result.cases if not case.at_most}
        lines: dict[tuple[str, str], Blessed] = {}
        for column in _columns([row for row in result.head.rows if row.error is None and row.case in hashes], metrics):
            label, name = column.variant.label, column.metric.name
            for case, value in column.head.values.items():
                line = lines.setdefault((case, label or ""), Blessed(case, hashes[case], {}, label))
                line.scores[name] = round(value, DECIMALS)
                if case in column.head.weights:
                    line.weights = {**(line.weights or {}), name: column.head.weights[case]}
        scorers = {metric.name: metric.fingerprint for metric in metrics}
        return cls(scorers, [lines[key] for key in sorted(lines)], result.head.commit)

    def text(self) -> str:
        """The file. Its `means` are for the reader of a diff alone."""
        rows = [Row(old.id, old.variant, scores=old.scores, weights=old.weights) for old in self.cases]
        means = [
            {"variant": column.variant.label, "metric": column.metric.name, "mean": round(mean, 4)}
            for column in _columns(rows, [Metric(name) for name in self.scorers])
            if (mean := column.head.mean(list(column.head.values))) is not None
        ]
        cases = [
            {"id": old.id, "variant": old.variant, "hash": old.hash, "scores": old.scores, "weights": old.weights}
            for old in self.cases
        ]
        parts = {
            "format": _json(FORMAT),
            "commit": _json(self.commit),
            "scorers": _json(self.scorers),
            "means": _one_a_line(means),
            "cases": _one_a_line(cases),
        }
        return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in parts.items()) + "\n}\n"

    def run(self, cases: Sequence[Case], metrics: Sequence[Metric]) -> Run | None:
        """The scores that are like today's: same case, same scorer. None if there are none."""
        hashes = {case.id: case_hash(case) for case in cases}
        same = {metric.name for metric in metrics if self.scorers.get(metric.name) == metric.fingerprint}
        rows = []
        for old in self.cases:
            if hashes.get(old.id) == old.hash:
                scores = {name: score for name, score in old.scores.items() if name in same}
                rows.append(Row(old.id, old.variant, scores=scores, weights=old.weights))
        return Run(self.commit, rows, blessed=True) if any(row.scores for row in rows) else None


def case_hash(case: Case) -> str:
    return digest(case.content(), 8)


def read_baseline(suite: Suite) -> Baseline | None:
    """Archon's holds no case's scores, and has become rules."""
    if is_archon(suite.folder) or not suite.baseline_path.exists():
        return None
    return read_stored(Source.under(suite.root, suite.baseline_path), Baseline, "an evalbot baseline", FORMAT)


def _columns(rows: list[Row], metrics: Sequence[Metric]) -> list[Column]:
    variants = [Variant(label) for label in dict.fromkeys(row.variant for row in rows)]
    return columns(variants, metrics, Run(rows=rows), None, None)


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _one_a_line(items: Sequence[dict[str, Any]]) -> str:
    lines = (_json({key: value for key, value in item.items() if value is not None}) for item in items)
    return "[\n" + ",\n".join(f"  {line}" for line in lines) + "\n ]"
