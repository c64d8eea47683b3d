"""Inspect AI's logs: one task and one model in each."""

from typing import Any

from evalbot.files.values import as_text
from evalbot.importers.samples import Sample, Samples, add_totals, category, grader_failed, number, usage
from evalbot.records import Case, Row

_GRADES = {"c": 1.0, "p": 0.5, "i": 0.0, "n": 0.0, "yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}


def matches(data: dict[str, Any]) -> bool:
    return isinstance(data.get("eval"), dict) and "task" in data["eval"]


def read(data: dict[str, Any]) -> Samples:
    """`samples` may be any iterable, so that an archive's are unpacked one at a time."""
    spec = data["eval"]
    results = data.get("results") or {}
    task = spec["task"]
    model = spec.get("model")
    reading = Samples(
        "Inspect AI", subject=as_text([task, model, spec.get("task_args")]), created=spec.get("created", "")
    )
    reading.tested = as_text([model, data.get("plan")])
    epochs = [(record.get("epoch", 1), _sample(record, task, model)) for record in data.get("samples") or ()]
    reading.samples = [sample for _, sample in sorted(epochs, key=lambda pair: pair[0])]
    reading.incomplete = _why_incomplete(task, data.get("status", "started"), results, len(epochs))
    if not epochs and results.get("scores"):
        add_totals(reading, task, model, _figures(results["scores"]), results.get("total_samples") or 0)
    if not any(sample.row.scores for sample in reading.samples):
        for row in (sample.row for sample in reading.samples if sample.row.error and not sample.row.fault):
            row.lost = row.lost or tuple(scorer["name"] for scorer in spec.get("scorers") or ())
    return reading


def _why_incomplete(task: str, status: str, results: dict[str, Any], logged: int) -> str | None:
    total = results.get("total_samples") or 0
    if status != "success":
        return f"Inspect's run of `{task}` did not finish: its status is `{status}`."
    if 0 < logged < total and not results.get("early_stopping"):
        return f"Inspect's log of `{task}` has {logged:,} of its {total:,} samples."
    if not logged and results.get("completed_samples", total) < total:
        return f"Some samples of `{task}` did not complete, and Inspect's totals leave them out."
    return None


def _figures(scores: list[dict[str, Any]]) -> dict[str, Any]:
    """A task's published totals by name, less the measures of their spread."""
    figures = {}
    for score in scores:
        for kind, metric in score["metrics"].items():
            if kind not in ("stderr", "std", "var"):
                name = score["name"] if kind in ("accuracy", "mean") else f"{score['name']}.{kind}"
                figures[name] = metric["value"]
    return figures


def _case(record: dict[str, Any], task: str, attachments: dict[str, str]) -> Case:
    given = record["input"]
    if isinstance(given, list):
        # Messages carry generated ids, and a system message is the prompt under test.
        given = [
            {"role": m["role"], "content": _text(m["content"], attachments)} for m in given if m["role"] != "system"
        ]
    return Case(
        "" if isinstance(record["id"], int) else as_text(record["id"]),
        _text(given, attachments) if isinstance(given, str) else given,
        record.get("target"),
        category(record.get("metadata")) or task,
        extra={"choices": record["choices"]} if record.get("choices") else {},
    )


def _sample(record: dict[str, Any], task: str, model: str | None) -> Sample:
    attachments = record.get("attachments") or {}
    case = _case(record, task, attachments)
    output = record.get("output") or {}
    said = output.get("completion") or next((c["message"]["content"] for c in output.get("choices") or ()), None)
    row = Row("", model, output=said and _text(said, attachments), seconds=record.get("total_time") or 0.0)
    for user, used in (record.get("model_usage") or {}).items():
        if spent := usage(used.get("input_tokens"), used.get("output_tokens"), used.get("total_cost")):
            if user == model:
                row.usage = spent
            else:
                row.judging = row.judging + spent if row.judging else spent
    if error := record.get("error"):
        row.error = as_text(error.get("message") or "The sample failed.")
        row.fault = _while_scoring(record)
    if row.error is None or row.fault:
        for scorer, score in (record.get("scores") or {}).items():
            _score(row, scorer, score)
    return Sample(case, row, f"{task}/", selector=f"{task}:{as_text(record['id'])}")


def _score(row: Row, scorer: str, score: dict[str, Any]) -> None:
    value = score.get("value")
    parts = {f"{scorer}.{k}": v for k, v in value.items()} if isinstance(value, dict) else {scorer: value}
    for name, part in parts.items():
        if (read := _value(part)) is None:
            grader_failed(row, name, f"its value is {as_text(part)}")
        else:
            row.scores[name] = read
            if score.get("explanation"):
                row.notes = (row.notes or {}) | {name: as_text(score["explanation"])}


def _value(value: Any) -> float | None:
    if not isinstance(value, str):
        return number(value)
    try:
        return number(float(value))
    except ValueError:
        return _GRADES.get(value.lower())


def _while_scoring(record: dict[str, Any]) -> bool:
    """Whether a scorer had started when the first error came."""
    for event in record.get("events") or ():
        if event.get("event") == "error":
            return False
        if event.get("event") in ("span_begin", "step") and event.get("type") == "scorer":
            return True
    return False


def _text(content: Any, attachments: dict[str, str]) -> str:
    if isinstance(content, list):
        shown = [part for part in content if part.get("type") != "reasoning"]
        return "\n".join(_text(part.get("text", f"[{part.get('type')}]"), attachments) for part in shown)
    text = as_text(content)
    return attachments.get(text.removeprefix("attachment://"), text)
