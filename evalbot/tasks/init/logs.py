"""First cases from an export of logs, which repeats questions and has no ids."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from evalbot.errors import Invalid, counted, listing
from evalbot.files.cells import structure
from evalbot.files.source import Source
from evalbot.files.values import as_text
from evalbot.messages.message import user_messages
from evalbot.redaction import redacted
from evalbot.suite.entries import read_entries
from evalbot.suite.spec import CASE_FIELDS, CaseFiles
from evalbot.tasks.init.project import mapping

MOST_CASES = 200
_COLUMNS = {
    "input": (*CASE_FIELDS["input"], "user_input", "user_message", "message", "messages", "inputs", "request", "text"),
    "expected": (*CASE_FIELDS["expected"], "label", "output", "outputs", "response", "completion", "reply"),
    "category": CASE_FIELDS["category"],
    "tags": CASE_FIELDS["tags"],
}


@dataclass(frozen=True)
class Export:
    cases: list[dict[str, Any]]
    """Each question once, the most asked first. Either all of them have `expected`, or none has."""
    notes: list[str]


def read_export(file: str) -> Export:
    source = Source(Path(file), file)
    known = [name for names in _COLUMNS.values() for name in names]
    entries = read_entries(source, "", CaseFiles(), known)
    rows = [entry.data if isinstance(entry.data, dict) else {"input": entry.data} for entry in entries]
    written = {key.strip().lower().replace(" ", "_"): key for row in rows for key in row}
    columns = {field: next((written[n] for n in names if n in written), "") for field, names in _COLUMNS.items()}
    asked = _by_question(rows, columns)
    if not asked:
        has = f" It has {listing(written.values())}." if written else ""
        raise Invalid(f"{file}: no row has a question.{has} Name the column that holds them `input`.")

    cases = [_merged(same) for same in sorted(asked.values(), key=len, reverse=True)]
    answered = [case for case in cases if "expected" in case]
    kept = (answered or cases)[:MOST_CASES]
    notes = [f"{file} has {counted(len(rows), 'row')} and {counted(len(cases), 'different question')}."]
    notes += _notes_on_choice(len(cases), len(answered), columns["expected"])
    if unused := [column for column in written.values() if column not in columns.values()]:
        notes.append(f"Did not use {listing(unused)}.")
    return Export(redacted(kept), notes + source.encoding_notes())


def _by_question(rows: list[dict[str, Any]], columns: dict[str, str]) -> dict[str, list[dict[str, Any]]]:
    """The rows as cases, grouped by their question whatever its case and spaces. `columns` is by field."""
    asked: dict[str, list[dict[str, Any]]] = {}
    for row in rows:
        case = {field: row[column] for field, column in columns.items() if as_text(row.get(column, "")).strip()}
        case = {field: value for field, value in case.items() if value is not None}
        if "input" in case:
            case["input"] = _question(case["input"])
            asked.setdefault(" ".join(as_text(case["input"]).casefold().split()), []).append(case)
    return asked


def _notes_on_choice(questions: int, answered: int, column: str) -> list[str]:
    """Which questions were kept. `column` is the one with their answers."""
    notes = []
    if answered:
        notes.append(f"Each case expects its commonest `{column}`. Check that those are right.")
    if 0 < answered < questions:
        notes.append(f"Left out {counted(questions - answered, 'question')} with no `{column}`.")
    if (answered or questions) > MOST_CASES:
        notes.append(f"Kept the {MOST_CASES} that were asked most.")
    return notes


def _question(value: Any) -> Any:
    """A request to a chat model that has one user turn stands for that turn."""
    value = structure(value)
    users = user_messages(mapping(value).get("messages", value))
    value = users[0].get("content", value) if len(users) == 1 else value
    return value.strip() if isinstance(value, str) else value


def _merged(same: list[dict[str, Any]]) -> dict[str, Any]:
    answers = Counter(as_text(case["expected"]) for case in same if "expected" in case)
    usual = max(same, key=lambda case: answers[as_text(case["expected"])] if "expected" in case else 0)
    return same[0] | usual | {"input": same[0]["input"]}
