"""`results.csv`: one line an answer, with both sides. Built by column, which is much quicker than `csv.writer`."""

from collections.abc import Iterable, Sequence

from evalbot.records import SuiteResult
from evalbot.report.answers import CHARS, Shown, as_json
from evalbot.report.escape import clip

_FORMULA_STARTS = frozenset("=+-@\uff1d\uff0b\uff0d\uff20")  # Excel takes the full-width forms too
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
        field = dict(zip(Shown._fields, zip(*answers, strict=True), strict=True))
        columns = [
            _texts([suite.name]) * len(answers),
            *(_texts(field[name]) for name in _NAMES),
            _numbers(field["repeat"]),
            *(_numbers([each.get(metric) for each in field[f"{side}_scores"]]) for side, metric in scores),
            *(_texts(field[name]) for name in _TEXTS),
            *(_texts([notes and _notes(notes) for notes in field[name]]) for name in _NOTES),
        ]
        lines += map(",".join, zip(*columns, strict=True))
    text = "\r\n".join([*lines, ""]).replace("\0", "\\x00")
    return text.encode("utf-8-sig", errors="replace")  # without the mark, Excel assumes the system's code page


def _texts(column: Iterable[str | None]) -> list[str]:
    """Quoted, with an apostrophe before each text that a spreadsheet would run."""
    return [
        ("\"'" if text.lstrip()[:1] in _FORMULA_STARTS else '"') + text.replace('"', '""') + '"' if text else ""
        for text in column
    ]


def _numbers(column: Sequence[float | None]) -> list[str]:
    return as_json(column)[1:-1].decode().replace("null", "").split(",")


def _notes(notes: dict[str, str]) -> str:
    return clip("\n".join(f"{metric}: {note}" for metric, note in notes.items()), CHARS)
