"""lm-evaluation-harness: `results_TIME.json`, with the `samples_TASK_TIME.jsonl` beside it."""

import math
import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import jiter

from evalbot.files.documents import lines_of
from evalbot.files.source import Source
from evalbot.files.values import digest
from evalbot.importers.samples import Sample, Samples, add_totals, inferred, number, scores_of
from evalbot.records import Case, Metric, Row

_SAMPLES = re.compile(r"samples_.+_(\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl")
_HIGHEST = {"bleu": 100.0, "chrf": 100.0} | dict.fromkeys(
    ["ter", "mae", "mse", "rmse", "perplexity", "word_perplexity", "byte_perplexity", "bits_per_byte"]
)


def matches(data: dict[str, Any]) -> bool:
    return isinstance(data.get("results"), dict) and ("configs" in data or "versions" in data)


def results_beside(path: Path) -> Path | None:
    """The results file that a samples file belongs to."""
    found = _SAMPLES.fullmatch(path.name)
    return path.with_name(f"results_{found[1]}.json") if found else None


def read(source: Source, data: dict[str, Any]) -> Samples:
    model = data.get("model_name")
    time = source.path.stem.rpartition("results_")[2]
    reading = Samples("lm-evaluation-harness", subject=digest([model, sorted(data["results"])]), created=time)
    names: dict[str, None] = {}
    for task, published in data["results"].items():
        if (data.get("group_subtasks") or {}).get(task):
            continue
        figures = {key.removesuffix(",none"): v for key, v in published.items() if "," in key and "_stderr," not in key}
        count = (data.get("n-samples") or {}).get(task, {}).get("effective")
        file = source.path.with_name(f"samples_{task}_{time}.jsonl")
        samples = _samples(Source(file, file.name), task, model, figures) if file.is_file() else []
        if rest := _add_samples(reading, samples, figures, count):
            add_totals(reading, task, model, rest, count)
        names |= dict.fromkeys(figures)
        for name in figures:
            higher = (data.get("higher_is_better") or {}).get(task, {}).get(name.partition(",")[0])
            if higher is not None:
                reading.directions[name] = "higher" if higher else "lower"
    reading.metrics = {name: _metric(name, scores_of(reading.samples, name)) for name in names}
    return reading


def _add_samples(reading: Samples, samples: list[Sample], figures: dict[str, Any], count: Any) -> dict[str, Any]:
    """Add a task's samples with the scores that stand for its figures, and return the other figures."""
    # Samples stand for a figure only if they are all there, and it is their mean: BLEU's is not.
    whole = {name for name in figures if count in (None, len(samples)) and _is_mean(figures[name], name, samples)}
    if whole:
        for sample in samples:
            sample.row.scores = {name: score for name, score in sample.row.scores.items() if name in whole}
        reading.samples += samples
    return {name: figure for name, figure in figures.items() if name not in whole}


def _samples(source: Source, task: str, model: str | None, figures: dict[str, Any]) -> list[Sample]:
    """A document has a line for each filter."""
    samples: dict[int, Sample] = {}
    for _, line in lines_of(source):
        record = jiter.from_json(line.encode())
        if record["doc_id"] not in samples:
            name = record.get("doc_hash", "")[:12]
            case = Case(name, record.get("doc"), record.get("target"), task)
            samples[record["doc_id"]] = Sample(case, Row("", model, output=record.get("filtered_resps")), f"{task}/")
        for name in figures:
            metric, _, kind = name.partition(",")
            if record.get("filter", "none") == (kind or "none") and (score := number(record.get(metric))) is not None:
                samples[record["doc_id"]].row.scores[name] = score
    return list(samples.values())


def _is_mean(figure: Any, name: str, samples: list[Sample]) -> bool:
    scores = scores_of(samples, name)
    if not scores or number(figure) is None:
        return False
    return math.isclose(math.fsum(scores) / len(scores), figure, rel_tol=1e-6, abs_tol=1e-9)


def _metric(name: str, values: list[float]) -> Metric:
    metric = inferred(name, values)
    kind = name.partition(",")[0]
    if kind in _HIGHEST:
        metric = replace(metric, low=0.0, high=_HIGHEST[kind])
    elif kind == "mcc":
        metric = replace(metric, low=-1.0, high=1.0)
    return metric
