"""Labelled spans, which the judge of the `spans` scorer is held against."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass
from typing import Annotated, Any

from pydantic import Field, StrictBool

from evalbot.audit.calibration import Pair
from evalbot.files.documents import holds_lines, read_document, read_lines
from evalbot.files.source import Place, Source
from evalbot.files.validation import validated
from evalbot.options import Label, Options
from evalbot.records import Case, Metric
from evalbot.scorers.judging import Grade
from evalbot.scorers.locations import Span
from evalbot.scorers.spans import TIGHT

METRICS = (Metric("entailed"), Metric("tightness_score", 1, 5, pass_at=TIGHT))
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


@dataclass(frozen=True)
class LabelledSpan:
    id: str
    fact: str
    document: str
    span: Span
    labels: dict[str, int]

    @property
    def case(self) -> Case:
        return Case(self.id, {"document": self.document, "facts": [{"id": _FACT, "text": self.fact}]})

    @property
    def output(self) -> Any:
        return {"facts": [{"id": _FACT, "locations": [asdict(self.span)]}]}

    def pairs(self, ruling: Mapping[str, Any]) -> Iterator[Pair]:
        for name, label in self.labels.items():
            yield Pair(self.id, name, float(label), float(ruling[name]), ruling["explanation"])

    def line(self, ruling: Mapping[str, Any]) -> dict[str, Any]:
        judge = {name: ruling[name] for name in (*self.labels, "explanation")}
        about = {"id": self.id, "fact": self.fact, "context": ruling["context"]}
        return {"format": 1, **about, "label": self.labels, "judge": judge}


def is_list(source: Source) -> bool:
    """Other labels are a mapping."""
    return holds_lines(source) or isinstance(read_document(source), list)


def read_labelled(source: Source) -> list[LabelledSpan]:
    if holds_lines(source):
        entries = list(read_lines(source))
    else:
        data = read_document(source)
        entries = [(Place(source, (n,)), entry) for n, entry in enumerate(data if isinstance(data, list) else ())]
    if not entries:
        shape = "{id, fact, document, located_text, entailed, tightness_score}"
        raise Place(source, line=1).error(f"there are no labelled spans. Write a list of `{shape}`.")
    items: dict[str, LabelledSpan] = {}
    for place, entry in entries:
        item = _labelled(place, entry)
        if items.setdefault(item.id, item) is not item:
            raise place.error(f"the id `{item.id}` is used twice. Give each span its own.")
    return list(items.values())


def _labelled(place: Place, entry: Any) -> LabelledSpan:
    written = validated(_Written, entry, place)
    document, text, start = written.document, written.located_text, written.start
    if start is None:
        start = document.find(text)
        if start != document.rfind(text):
            raise place.at("located_text").error("the `document` has this text more than once. Give its `start`.")
    if start < 0 or not document.startswith(text, start):
        where = "" if written.start is None else f" at {start}"
        raise place.at("located_text").error(f"the `document` does not have this text{where}. Correct it.")
    labels = {metric.name: getattr(written, metric.name) for metric in METRICS}
    return LabelledSpan(written.id, written.fact, document, Span(_FACT, start, start + len(text), text), labels)
