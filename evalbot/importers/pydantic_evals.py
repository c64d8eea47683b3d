"""pydantic-evals' reports. `failures` are the cases whose task raised, and they are not in `cases`."""

import re
from typing import Any

from evalbot.files.values import as_text
from evalbot.importers.samples import Sample, Samples, category, grader_failed, number, usage
from evalbot.records import Case, Row

_POSITION = re.compile(r"Case \d+")


def matches(data: dict[str, Any]) -> bool:
    return isinstance(data.get("cases"), list) and ("failures" in data or any("assertions" in c for c in data["cases"]))


def read(data: dict[str, Any]) -> Samples:
    reading = Samples("pydantic-evals")
    for entry in data["cases"]:
        counts = entry.get("metrics") or {}
        row = Row("", output=entry.get("output"), seconds=entry.get("task_duration") or 0.0)
        row.usage = usage(counts.get("input_tokens"), counts.get("output_tokens"), counts.get("cost"))
        reading.directions |= dict.fromkeys(entry["assertions"], "higher")
        for name, result in (entry["assertions"] | (entry.get("scores") or {})).items():
            if (score := number(result["value"])) is None:
                grader_failed(row, name, f"its value is {result['value']}")
            else:
                row.scores[name] = score
            if result.get("reason"):
                row.notes = (row.notes or {}) | {name: as_text(result["reason"])}
        for failure in entry.get("evaluator_failures") or ():
            grader_failed(row, failure["name"], failure.get("error_message"))
        reading.samples.append(Sample(_case(entry), row))
    for entry in data.get("failures") or ():
        reading.samples.append(Sample(_case(entry), Row("", error=as_text(entry["error_message"]))))
    return reading


def _case(entry: dict[str, Any]) -> Case:
    name = entry.get("source_case_name") or entry.get("name") or ""
    name = "" if _POSITION.fullmatch(name) else name
    return Case(name, entry.get("inputs"), entry.get("expected_output"), category(entry.get("metadata")))
