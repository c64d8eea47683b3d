"""Calls a target, and makes cases that expect what it answers today."""

import json
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalbot.errors import Unmeasured
from evalbot.files.state import state_folder
from evalbot.files.values import as_text
from evalbot.pipeline import flow
from evalbot.pipeline.request import Request
from evalbot.tasks.init.draft import NewSuite, cases_file

SECONDS = 30
REPEATS = 2
_MOST_FIELDS = 4


@dataclass(frozen=True)
class FirstAnswers:
    expected: dict[str, Any]
    """By case, for those that were answered."""
    scorers: list[Any]
    notes: list[str]


def record(root: Path, target: Mapping[str, Any], inputs: Mapping[str, Any]) -> FirstAnswers:
    """Raises `Unmeasured` if no input gets an answer."""
    outputs = _outputs(root, target, inputs)
    first = {case: each[0] for case, each in outputs.items()}
    notes = [f"Left out `{case}`, which got no answer." for case in inputs if case not in outputs]
    if len(first) > 1 and len({json.dumps(output) for output in first.values()}) == 1:
        notes.append("Every input got the same answer, so these cases cover little. Add some from your own users.")
    if all(len({json.dumps(output, sort_keys=True) for output in each}) == 1 for each in outputs.values()):
        return FirstAnswers(first, ["equals"], notes)
    if fields := _steady_fields(list(outputs.values())):
        expected = {case: {field: output[field] for field in fields} for case, output in first.items()}
        notes.append("Some fields vary from call to call, so only steady ones are scored.")
        return FirstAnswers(expected, [{"type": "equals", "name": field, "field": field} for field in fields], notes)
    notes.append("The answers vary from call to call, so `f1` scores the words that they share with today's.")
    return FirstAnswers({case: as_text(output) for case, output in first.items()}, ["f1"], notes)


def _outputs(root: Path, target: Mapping[str, Any], inputs: Mapping[str, Any]) -> dict[str, list[Any]]:
    """From a throwaway suite, so that the target is called just as it will be later."""
    scorer = {"type": "regex", "value": "."}
    keys = {"target": dict(target), "scorers": [scorer], "timeout": SECONDS, "repeats": REPEATS, "max_errors": "100%"}
    cases = cases_file("", [{"id": case, "input": value} for case, value in inputs.items()])
    with tempfile.TemporaryDirectory(dir=state_folder(root)) as folder:
        for name, text in {"suite.yaml": NewSuite("", keys).suite(), **cases}.items():
            Path(folder, name).write_text(text, encoding="utf-8")
        [result] = flow.run(Request(root, (folder,))).suites
    outputs: dict[str, list[Any]] = {}
    for row in result.head.rows:
        if not row.error and row.output is not None and as_text(row.output).strip():
            outputs.setdefault(row.case, []).append(row.output)
    if not outputs:
        reasons = [row.error or "Its output is empty." for row in result.head.rows]
        reasons += [f"{finding.message}\n{finding.detail or ''}" for finding in result.findings]
        raise Unmeasured(next(iter(reasons), "It gave no output.").strip())
    return outputs


def _steady_fields(outputs: list[list[Any]]) -> list[str]:
    """The keys that every output has and no repeat changes. One that is the same for every case says nothing."""
    if not all(isinstance(output, dict) for each in outputs for output in each):
        return []
    return [
        key
        for key in outputs[0][0]
        if key.isidentifier()
        and key not in ("usage", "latency", "cost")
        and all(output.get(key) is not None and output[key] == each[0][key] for each in outputs for output in each)
        and (len(outputs) == 1 or any(each[0][key] != outputs[0][0][key] for each in outputs))
    ][:_MOST_FIELDS]
