"""`results.csv`: one line an answer, with both sides. Built by column, which is much quicker than `csv.writer`."""

from collections.abc import Iterable, Sequence
from typing import Any

from evalbot.records import Row, SuiteResult
from evalbot.report.answers import CHARS, Shown, as_json
from evalbot.report.escape import clip, is_formula

_ABSENT = Row("")
_SIDES = ("base", "head")
_NAMES = ("case", "category", "variant", "status")
_TEXTS = ("input", "expected", "base_output", "head_output", "base_error", "head_error")
_NOTES = ("base_notes", "head_notes")


def spreadsheet(suites: Sequence[tuple[SuiteResult, list[Shown]]]) -> bytes:
    metrics = {metric.name: None for suite, _ in suites for metric in suite.metrics}
    scores = [(side, metric) for metric in metrics for side in _SIDES]
    lines = [",".join(_texts(["suite", *_NAMES, "repeat", *map(":".join, scores), *_TEXTS, *_NOTES]))]
    for suite, answers in suites:
        if not answers:
            continue
        cases, variants, repeats, statuses, *both = zip(*answers, strict=True)
        rows = {side: [row or _ABSENT for row in own] for side, own in zip(_SIDES, both, strict=True)}
        columns = [
            _texts([suite.name]) * len(answers),
            *map(_texts, ([case.id for case in cases], [case.category for case in cases], variants, statuses)),
            _numbers(repeats),
            *(_numbers([row.scores.get(metric) for row in rows[side]]) for side, metric in scores),
            _values([case.input for case in cases]),
            _values([case.expected for case in cases]),
            *(_values([row.output for row in own]) for own in rows.values()),
            *(_values([row.error for row in own]) for own in rows.values()),
            *(_texts([_notes(row.notes) if row.notes else None for row in own]) for own in rows.values()),
        ]
        lines += map(",".join, zip(*columns, strict=True))
    text = "\r\n".join([*lines, ""]).replace("\0", "\\x00")
    return text.encode("utf-8-sig", errors="replace")  # without the mark, Excel assumes the system's code page


def _values(column: Iterable[Any]) -> list[str]:
    texts = [value if value is None or isinstance(value, str) else as_json(value).decode() for value in column]
    return _texts([clip(text, CHARS) if text and len(text) > CHARS else text for text in texts])


def _texts(column: Iterable[str | None]) -> list[str]:
    """Quoted, with an apostrophe before each text that a spreadsheet would run."""
    return [("\"'" if is_formula(text) else '"') + text.replace('"', '""') + '"' if text else "" for text in column]


def _numbers(column: Sequence[float | None]) -> list[str]:
    return as_json(column)[1:-1].decode().replace("null", "").split(",")


def _notes(notes: dict[str, str]) -> str:
    return clip("\n".join(f"{metric}: {note}" for metric, note in notes.items()), CHARS)
