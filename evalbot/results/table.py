"""Rows with a column for each score: Ragas's results, and a plain table."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from evalbot.errors import listing
from evalbot.files.cells import plain_number, structure
from evalbot.files.source import Place, Source
from evalbot.files.tables import read_table
from evalbot.files.values import as_text
from evalbot.records import Case, Row
from evalbot.results.answers import Answer, Reading, grader_failed, inferred, number, usage

_FIELDS = {
    "id": ("id", "case", "case_id"),
    "input": ("input", "user_input", "question"),
    "expected": ("expected", "reference", "ground_truth", "ground_truths"),
    "output": ("output", "response", "answer"),
    "context": ("context", "retrieved_contexts", "contexts"),
    "seconds": ("seconds", "latency"),
    **{name: (name,) for name in ("category", "variant", "repeat", "error", "skipped", "cost")},
}
_FIELD_OF = {column: name for name, columns in _FIELDS.items() for column in columns}
_RAGAS = {"user_input", "retrieved_contexts", "contexts", "ground_truth", "ground_truths"}
_INDEX = re.compile(r"index|unnamed:_\d+|")
_WORDS = dict.fromkeys(["true", "yes", "pass", "passed"], 1.0) | dict.fromkeys(["false", "no", "fail", "failed"], 0.0)
_BLANK = ("", "nan", "n/a", "na", "none", "null", "-")


def read_file(source: Source) -> Reading | None:
    return read(read_table(source, _FIELD_OF, verbatim=(*_FIELDS["input"], *_FIELDS["output"])))


def read(records: Iterable[tuple[Place, dict[str, Any]]]) -> Reading | None:
    """None if no column identifies a case."""
    entries = [(place, _named(record)) for place, record in records]
    columns = dict.fromkeys(name for _, entry in entries for name in entry)
    fields = {_FIELD_OF.get(name) for name in columns}
    if entries and not fields & {"id", "input"}:
        return None
    ragas = bool(_RAGAS & columns.keys())
    others = [name for name in columns if name not in _FIELD_OF and not _INDEX.fullmatch(name)]
    scored = [name for name in others if any(_number(entry.get(name)) is not None for _, entry in entries)]
    reading = Reading("Ragas" if ragas else "table")
    if unread := [name for name in others if name not in scored]:
        reading.notes.append(f"These columns hold no scores, and are left out: {listing(unread)}.")
    values = defaultdict(list)
    for place, entry in entries:
        given = {
            _FIELD_OF[name]: value for name, value in entry.items() if name in _FIELD_OF and value not in (None, "")
        }
        if "id" not in given and "input" not in given:
            raise place.error("this row has no `id` or `input`, so it cannot be paired. Give it one.")
        answer = _answer(given)
        if _number(given.get("skipped")):
            reading.skipped.append(answer.case.id or as_text(answer.case.input))
            continue
        for name in scored if answer.row.error is None else ():
            cell = entry.get(name)
            if (score := _number(cell)) is not None:
                answer.row.scores[name] = score
                values[name].append(score)
            elif as_text(cell).strip().lower() not in _BLANK:
                raise place.error(f"`{name}` is `{as_text(cell)[:40]}`, which is no score. Write a number, or nothing.")
            elif ragas or as_text(cell).strip().lower() == "nan":
                grader_failed(answer.row, name, "it has no value")
        reading.answers.append(answer)
    for name, scores in values.items():
        # Ragas's similarities are cosines, which can fall a little below zero.
        if ragas and all(-1 <= score <= 1.001 for score in scores):
            reading.metrics[name] = replace(inferred(name, scores), low=0.0, high=1.0)
    return reading


def _named(record: dict[str, Any]) -> dict[str, Any]:
    return {"_".join(name.lower().split()): value for name, value in record.items()}


def _answer(given: dict[str, Any]) -> Answer:
    text = {name: as_text(given[name]).strip() for name in ("id", "category", "variant", "error") if name in given}
    case = Case(text.get("id", ""), given.get("input"), given.get("expected"), text.get("category") or None)
    row = Row("", text.get("variant"), output=given.get("output"), context=structure(given.get("context")))
    row.seconds, row.usage = _number(given.get("seconds")) or 0.0, usage(0, 0, _number(given.get("cost")))
    if text.get("error", "").lower() not in (*_BLANK, "false", "no", "0"):
        row.error = text["error"]
    return Answer(case, row)


def _number(cell: Any) -> float | None:
    if not isinstance(cell, str):
        return number(cell)
    text = plain_number(cell).strip().lower()
    try:
        return number(float(plain_number(text.removesuffix("%"))) / (100 if text.endswith("%") else 1))
    except ValueError:
        return _WORDS.get(text)
