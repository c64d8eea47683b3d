"""`baseline.json`: the last blessed run, one line a case so that it reads well in a diff."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from evalbot.files.source import Source
from evalbot.files.stored import read_stored
from evalbot.files.values import digest
from evalbot.gate.columns import columns
from evalbot.options import Number
from evalbot.records import LATENCY, Case, Metric, Row, Run, SuiteResult, Variant
from evalbot.suite.model import Suite

FORMAT = 1
_DECIMALS = 10  # finer than the gate's epsilon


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

    def run(self, cases: Sequence[Case], metrics: Sequence[Metric]) -> Run | None:
        """The scores that are like today's: same case, same scorer. None if there are none."""
        same = {metric.name for metric in metrics if self.scorers.get(metric.name) == metric.fingerprint}
        hashes = {case.id: case_hash(case) for case in cases}
        rows = [
            Row(
                old.id,
                old.variant,
                scores={m: s for m, s in old.scores.items() if m in same},
                weights=old.weights,
            )
            for old in self.cases
            if hashes.get(old.id) == old.hash
        ]
        return Run(self.commit, rows, blessed=True) if any(row.scores for row in rows) else None


def case_hash(case: Case) -> str:
    return digest(case.content(), 8)


def read_baseline(suite: Suite) -> Baseline | None:
    if not suite.baseline_path.exists():
        return None
    return read_stored(Source.under(suite.root, suite.baseline_path), Baseline, "an evalbot baseline", FORMAT)


def baseline_text(result: SuiteResult) -> str:
    """The file for a run. Rows with an error are left out, and so is latency, which is the machine's."""
    metrics = sorted((metric for metric in result.metrics if metric.name != LATENCY), key=lambda m: m.name)
    run = Run(rows=[row for row in result.head.rows if row.error is None])
    hashes = {case.id: case_hash(case) for case in result.cases}
    variants = [Variant(label) for label in dict.fromkeys(row.variant for row in run.rows)]
    lines: dict[tuple[str, str], dict[str, Any]] = {}
    means = []
    for column in columns(variants, metrics, run, None, None):
        label, name, scores = column.variant.label, column.metric.name, column.head
        variant = {} if label is None else {"variant": label}
        if (mean := scores.mean(list(scores.values))) is not None:
            means.append({**variant, "metric": name, "mean": round(mean, 4)})
        for case, value in scores.values.items():
            line = lines.setdefault((case, label or ""), {"id": case, **variant, "hash": hashes[case], "scores": {}})
            line["scores"][name] = round(value, _DECIMALS)
            if case in scores.weights:
                line.setdefault("weights", {})[name] = scores.weights[case]
    parts = {
        "format": _json(FORMAT),
        "commit": _json(result.head.commit),
        "scorers": _json({metric.name: metric.fingerprint for metric in metrics}),
        "means": _one_a_line(means),
        "cases": _one_a_line([lines[key] for key in sorted(lines)]),
    }
    return "{\n" + ",\n".join(f' "{key}": {text}' for key, text in parts.items()) + "\n}\n"


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _one_a_line(items: Sequence[Any]) -> str:
    return "[\n" + ",\n".join(f"  {_json(item)}" for item in items) + "\n ]"
