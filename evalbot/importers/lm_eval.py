"""lm-evaluation-harness: `results_TIME.json`, with the `samples_TASK_TIME.jsonl` beside it."""

import math
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import Any

import jiter

from evalbot.files.documents import lines_of
from evalbot.files.source import Source
from evalbot.files.values import digest
from evalbot.importers.answers import Sample, Samples, inferred, number
from evalbot.importers.totals import add_totals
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
    model, time = data.get("model_name"), source.path.stem.rpartition("results_")[2]
    reading = Samples("lm-evaluation-harness", subject=digest([model, sorted(data["results"])]), created=time)
    values = defaultdict(list)
    directions: dict[str, bool | None] = {}
    for task, published in data["results"].items():
        if (data.get("group_subtasks") or {}).get(task):
            continue
        figures = {key.removesuffix(",none"): v for key, v in published.items() if "," in key and "_stderr," not in key}
        count = (data.get("n-samples") or {}).get(task, {}).get("effective")
        file = source.path.with_name(f"samples_{task}_{time}.jsonl")
        answers = _samples(Source(file, file.name), task, model, figures) if file.is_file() else []
        # Samples stand for a figure only if they are all there, and it is their mean: BLEU's is not.
        whole = {name for name in figures if count in (None, len(answers)) and _is_mean(figures[name], name, answers)}
        for answer in answers if whole else ():
            answer.row.scores = {name: score for name, score in answer.row.scores.items() if name in whole}
            reading.answers.append(answer)
        if rest := {name: figure for name, figure in figures.items() if name not in whole}:
            add_totals(reading, task, model, rest, count)
        for name in figures:
            directions[name] = (data.get("higher_is_better") or {}).get(task, {}).get(name.partition(",")[0])
    for answer in reading.answers:
        for name, score in answer.row.scores.items():
            values[name].append(score)
    reading.metrics = {name: _metric(name, values[name], higher) for name, higher in directions.items()}
    return reading


def _samples(source: Source, task: str, model: str | None, figures: dict[str, Any]) -> list[Sample]:
    """A document has a line for each filter."""
    answers: dict[int, Sample] = {}
    for _, line in lines_of(source):
        sample = jiter.from_json(line.encode())
        if sample["doc_id"] not in answers:
            name = sample.get("doc_hash", "")[:12]
            case = Case(name, sample.get("doc"), sample.get("target"), task)
            answers[sample["doc_id"]] = Sample(case, Row("", model, output=sample.get("filtered_resps")), f"{task}/")
        for name in figures:
            metric, _, kind = name.partition(",")
            if sample.get("filter", "none") == (kind or "none") and (score := number(sample.get(metric))) is not None:
                answers[sample["doc_id"]].row.scores[name] = score
    return list(answers.values())


def _is_mean(figure: Any, name: str, answers: list[Sample]) -> bool:
    scores = [answer.row.scores[name] for answer in answers if name in answer.row.scores]
    if not scores or number(figure) is None:
        return False
    return math.isclose(math.fsum(scores) / len(scores), figure, rel_tol=1e-6, abs_tol=1e-9)


def _metric(name: str, values: list[float], higher: bool | None) -> Metric:
    metric, kind = inferred(name, values), name.partition(",")[0]
    if kind in _HIGHEST:
        metric = replace(metric, low=0.0, high=_HIGHEST[kind])
    elif kind == "mcc":
        metric = replace(metric, low=-1.0, high=1.0)
    return metric if higher is None else replace(metric, direction="higher" if higher else "lower")
