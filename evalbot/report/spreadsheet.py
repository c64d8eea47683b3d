"""`results.csv`: one line an answer, with both sides. Built by column, which is much quicker than `csv.writer`."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from evalbot.records import Row, SuiteResult
from evalbot.report.answers import CHARS, AnswerPair, as_json
from evalbot.report.escape import clip, is_formula

_ABSENT = Row("")
_SIDES = ("base", "head")
_NAMES = ("case", "category", "variant", "status")
_TEXTS = ("input", "expected", "base_output", "head_output", "base_error", "head_error")
_NOTES = ("base_notes", "head_notes")


def spreadsheet(suites: Sequence[tuple[SuiteResult, list[AnswerPair]]]) -> bytes:
    metrics = {metric.name: None for suite, _ in suites for metric in suite.metrics}
    scores = [(side, metric) for metric in metrics for side in _SIDES]
    lines = [",".join(_texts(["suite", *_NAMES, "repeat", *map(":".join, scores), *_TEXTS, *_NOTES]))]
    for suite, answers in suites:
        if answers:
            lines += map(",".join, zip(*_columns(suite, answers, scores), strict=True))
    text = "\r\n".join([*lines, ""]).replace("\0", "\\x00")
    return text.encode("utf-8-sig", errors="replace")  # without the mark, Excel assumes the system's code page


def _columns(
    suite: SuiteResult, answers: Sequence[AnswerPair], scores: Sequence[tuple[str, str]]
) -> Iterator[list[str]]:
    """In the order of the header. `scores` has a side and a metric for each column of scores."""
    cases, variants, repeats, statuses, base, head = zip(*answers, strict=True)
    rows = {"base": [row or _ABSENT for row in base], "head": [row or _ABSENT for row in head]}
    yield _texts([suite.name]) * len(answers)
    yield _texts(case.id for case in cases)
    yield _texts(case.category for case in cases)
    yield _texts(variants)
    yield _texts(statuses)
    yield _numbers(repeats)
    for side, metric in scores:
        yield _numbers([row.scores.get(metric) for row in rows[side]])
    yield _values(case.input for case in cases)
    yield _values(case.expected for case in cases)
    yield from _row_columns(rows["base"], rows["head"])


def _row_columns(*sides: Sequence[Row]) -> Iterator[list[str]]:
    for rows in sides:
        yield _values(row.output for row in rows)
    for rows in sides:
        yield _values(row.error for row in rows)
    for rows in sides:
        yield _texts(_notes(row.notes) if row.notes else None for row in rows)


def _values(column: Iterable[Any]) -> list[str]:
    texts = [value if value is None or isinstance(value, str) else as_json(value).decode() for value in column]
    return _texts([clip(text, CHARS) if text and len(text) > CHARS else text for text in texts])


def _texts(column: Iterable[str | None]) -> list[str]:
    return [_quoted(text) if text else "" for text in column]


def _quoted(text: str) -> str:
    """With an apostrophe before a text that a spreadsheet would run."""
    if text[0].isalnum() and '"' not in text:  # the most common by far
        return f'"{text}"'
    opening = "\"'" if is_formula(text) else '"'
    return opening + text.replace('"', '""') + '"'


def _numbers(column: Sequence[float | None]) -> list[str]:
    return as_json(column)[1:-1].decode().replace("null", "").split(",")


def _notes(notes: dict[str, str]) -> str:
    return clip("\n".join(f"{metric}: {note}" for metric, note in notes.items()), CHARS)
