"""The spreadsheet in which a person labels answers.

Each row carries its answer and the judge's rulings in a packed `key`. So the sheet needs no other file, and nothing
that a spreadsheet does to the readable cells changes what a label is about.
"""

import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

from pydantic_core import to_json

from evalbot.errors import Invalid, counted, listing
from evalbot.files import limits
from evalbot.files.source import Place, Source
from evalbot.files.stored import write_bytes
from evalbot.files.tables import read_table
from evalbot.files.validation import adapter
from evalbot.files.values import as_text
from evalbot.records import Metric
from evalbot.store.last import recall
from evalbot.suite.model import Suite
from evalbot.tasks.calibrate.grid import CELL, as_csv, as_workbook, grid, joined
from evalbot.tasks.calibrate.labels import read_labels
from evalbot.tasks.calibrate.questions import questions, shown
from evalbot.tasks.calibrate.sample import JudgedAnswer, judged_answers, sample

_READ = (".xlsx", ".csv", ".tsv", ".txt")
_UNREAD = (".xls", ".ods", ".numbers")
_LABEL = "labels."
_MARK = "k"
"""It starts each cell of a key, which so never looks like a number."""


class LabelledAnswer(NamedTuple):
    answer: JudgedAnswer
    labels: Mapping[str, float]


def is_sheet(path: Path) -> bool:
    return path.suffix.lower() in (*_READ, *_UNREAD)


def write_sheet(suite: Suite, path: Path, size: int) -> tuple[int, int]:
    """Gives the number of answers that it wrote, and of those that it chose from."""
    suite.refuse_tool("`evalbot calibrate`")
    if path.suffix.lower() not in (".xlsx", ".csv"):
        raise Invalid(f"{path}: a sheet is written as .xlsx or .csv. Give the name one of those endings.")
    if path.exists():
        raise Invalid(f"{path}: exists, and may hold labels. To read it, leave out --sample. Or name a new file.")
    if not (asked := questions(suite)):
        raise Invalid(f"`{suite.name}` has no rubric and no `facts` scorer, so there is nothing to label. Add one.")
    metrics = [question.metric for question in asked]
    answers = _last_answers(suite, metrics)
    chosen = sample(answers, metrics, size)
    texts = [shown(suite, answer, asked) for answer in chosen]
    prose = [name for name in texts[0] if any(text[name] for text in texts)]
    blank = {_LABEL + m.name: "" for m in metrics if any(m.name in answer.rulings for answer in chosen)}
    cells = grid(
        [
            {"id": answer.id, **{name: text[name] for name in prose}, **blank, "comment": "", "key": _packed(answer)}
            for answer, text in zip(chosen, texts, strict=True)
        ]
    )
    write_bytes(path, as_csv(cells) if path.suffix.lower() == ".csv" else as_workbook(cells, prose))
    return len(chosen), len({answer.id for answer in answers})


def _last_answers(suite: Suite, metrics: list[Metric]) -> list[JudgedAnswer]:
    last = (result for result in recall(suite.root).suites if result.name == suite.name)
    if not (answers := [answer for result in last for answer in judged_answers(result, metrics)]):
        raise Invalid(f"The last run has no judged answer of `{suite.name}`. Use `evalbot run {suite.name}` first.")
    return answers


def read_sheet(suite: Suite, source: Source) -> tuple[list[LabelledAnswer], list[str]]:
    """The answers that have a label, and notes on what was left out."""
    if source.path.suffix.lower() in _UNREAD:
        raise Invalid(f"{source.name}: this kind of file cannot be read. Save it as .xlsx or as CSV.")
    scorers = {metric.name: scorer for scorer in suite.spec.scorers for metric in scorer.metrics()}
    columns = [_LABEL + name for name in scorers]
    own = ("id", "input", "context", "expected", "answer", "criteria", "comment", "key")
    found: dict[str, LabelledAnswer] = {}
    unused: dict[str, None] = {}
    rows = 0
    for place, row in read_table(source, [*own, *columns]):
        rows += 1
        filled = {name: value for name, value in row.items() if as_text(value).strip()}
        written = {name[len(_LABEL) :]: value for name, value in filled.items() if name.lower().startswith(_LABEL)}
        unused |= {n: None for n in filled if n.partition(" ")[0] not in own and not n.lower().startswith(_LABEL)}
        if not written:
            continue
        answer = _answer(row, place)
        if answer.id in found:
            raise place.error(f"the answer `{answer.id}` is labelled in two rows. Keep one.")
        try:
            labels = read_labels(written, place, answer.case, scorers)
        except Invalid as error:  # a line of a CSV file is not a row of the spreadsheet
            raise Invalid(f"{error} The row's `id` is `{answer.id}`.") from None
        found[answer.id] = LabelledAnswer(answer, labels)
    if not found:
        wanted = listing([_LABEL + question.metric.name for question in questions(suite)] or columns or [_LABEL])
        raise Invalid(f"{source.name}: no row has a label. Fill in some cells under {wanted}, and save the file.")
    labelled = list(found.values())
    return labelled, _left_out(labelled, rows, list(unused))


def _left_out(labelled: list[LabelledAnswer], rows: int, unused_columns: list[str]) -> list[str]:
    notes = []
    if unlabelled := rows - len(labelled):
        notes.append(f"Left out, with no label: {counted(unlabelled, 'row')} of {rows:,}.")
    if blanks := sum(len(answer.rulings.keys() - labels.keys()) for answer, labels in labelled):
        notes.append(f"Left out of the labelled rows: {counted(blanks, 'blank label')}.")
    if unused_columns:
        notes.append(f"Columns that were not read: {listing(unused_columns)}.")
    return notes


def _packed(answer: JudgedAnswer) -> str:
    text = zlib.compress(to_json(answer, inf_nan_mode="null")).hex()
    return "".join(_MARK + text[at : at + CELL - 1] for at in range(0, len(text), CELL - 1))


def _answer(row: Mapping[str, Any], place: Place) -> JudgedAnswer:
    name = as_text(row.get("id", "")).strip()
    if not (key := joined(row, "key")):
        fix = "Copy it from the sheet that `--sample` wrote, or remove the row."
        raise place.error(f"this row has a label, but no `key` to say which answer it is about. {fix}")
    try:
        unpacker = zlib.decompressobj()
        data = unpacker.decompress(bytes.fromhex(key.replace(_MARK, "")), limits.FILE_BYTES)
        answer: JudgedAnswer = adapter(JudgedAnswer).validate_json(data if unpacker.eof else b"")
    except (ValueError, zlib.error):
        fix = "Copy it from the sheet that `--sample` wrote, or clear the row's labels."
        raise place.error(f"the `key` of `{name or 'this row'}` was changed or cut short. {fix}") from None
    if name and name != answer.id:
        raise place.error(f"the `key` of `{name}` is that of `{answer.id}`. Undo the sort, and sort whole rows.")
    return answer
