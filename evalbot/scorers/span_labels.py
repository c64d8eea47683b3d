"""Labelled spans, which the judge of the `spans` scorer is held against."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import Field, StrictBool

from evalbot.files.documents import holds_lines, read_document, read_lines
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.options import Label, Options
from evalbot.records import Case
from evalbot.scorers.base import Labelled
from evalbot.scorers.judging import Grade
from evalbot.scorers.locations import Span

_FACT = "fact"
_Words = Annotated[Label, Field(min_length=1, pattern=r"\S")]


class _Written(Options):
    id: _Words
    fact: _Words
    document: _Words
    located_text: _Words
    start: Annotated[int, Field(strict=True, ge=0)] | None = None
    entailed: StrictBool
    tightness_score: Grade


def is_list(source: Source) -> bool:
    """Other labels are a mapping."""
    return holds_lines(source) or isinstance(read_document(source), list)


def read_labelled(source: Source) -> list[Labelled]:
    if holds_lines(source):
        entries = list(read_lines(source))
    else:
        data = read_document(source)
        entries = [(Place(source, (n,)), entry) for n, entry in enumerate(data if isinstance(data, list) else ())]
    if not entries:
        shape = "{id, fact, document, located_text, entailed, tightness_score}"
        raise Place(source, line=1).error(f"there are no labelled spans. Write a list of `{shape}`.")
    items: dict[str, Labelled] = {}
    for place, entry in entries:
        item = _labelled(place, entry)
        if items.setdefault(item.case.id, item) is not item:
            raise place.error(f"the id `{item.case.id}` is used twice. Give each span its own.")
    return list(items.values())


def _labelled(place: Place, entry: Any) -> Labelled:
    written = validated(_Written, entry, place)
    document = written.document
    text = written.located_text
    start = written.start
    if start is None:
        start = document.find(text)
        if start != document.rfind(text):
            raise place.at("located_text").error("the `document` has this text more than once. Give its `start`.")
    if start < 0 or not document.startswith(text, start):
        where = "" if written.start is None else f" at {start}"
        raise place.at("located_text").error(f"the `document` does not have this text{where}. Correct it.")
    case = Case(written.id, {"document": document, "facts": [{"id": _FACT, "text": written.fact}]})
    output = {"facts": [{"id": _FACT, "locations": [asdict(Span(_FACT, start, start + len(text), text))]}]}
    return Labelled(case, output, {"entailed": written.entailed, "tightness_score": written.tightness_score})
