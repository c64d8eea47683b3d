"""Documents, their facts, and the spans that claim to state them: all that can be told with no judge."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any
from unicodedata import normalize

from evalbot.errors import Invalid, Unscorable
from evalbot.files.values import canonical, composed, parsed, quoted
from evalbot.options import label

SHAPE = "`{facts: [{id, locations: [{start, end, located_text}]}]}`"
_AROUND, _INSIDE = 30, 60
"""The characters that an excerpt shows on each side of a span, and of the span itself."""


@dataclass(frozen=True, slots=True)
class Span:
    fact: str
    start: int
    end: int
    located_text: str


@dataclass(frozen=True, slots=True)
class Malformed:
    """Something that stands where a span should."""

    fact: str | None
    written: str


@dataclass(frozen=True, slots=True)
class Document:
    text: str
    facts: dict[str, str]
    """By id."""

    def flaw(self, span: Span | Malformed) -> str | None:
        """Why a span fails before any judge sees it."""
        if isinstance(span, Malformed):
            return f"malformed: {quoted(span.written)}"
        if span.fact not in self.facts:
            return "the document has no such fact"
        inside = 0 <= span.start < span.end <= len(self.text)
        if inside and composed(self.text[span.start : span.end]) == composed(span.located_text):
            return None
        why = f"it claims {quoted(span.located_text)}"
        if span.located_text and (place := self._nearest(span)):
            why += f", which is at {place[0]}-{place[1]}"
        return f"not grounded: {why}" + ("" if inside else f", and this is no range in {len(self.text):,} characters")

    def window(self, span: Span, size: int) -> tuple[str, str, str]:
        """What comes before the span, the text at its offsets, and what comes after."""
        start = max(span.start, 0)
        end = max(span.end, start)
        return self.text[max(start - size, 0) : start], self.text[start:end], self.text[end : end + size]

    def excerpt(self, span: Span) -> str:
        """The span between ⟦ and ⟧ in its surroundings, on one line."""
        before, inside, after = self.window(span, _AROUND + 1)
        before = before if len(before) <= _AROUND else f"…{before[1:]}"
        after = after if len(after) <= _AROUND else f"{after[:-1]}…"
        inside = inside if len(inside) <= _INSIDE else f"{inside[: _INSIDE // 2]}…{inside[-_INSIDE // 2 :]}"
        return " ".join(f"{before}⟦{inside}⟧{after}".split()).replace("`", "'")

    def _nearest(self, span: Span) -> tuple[int, int] | None:
        start = max(span.start, 0)
        places = [
            (at, at + len(text))
            for text in (span.located_text, composed(span.located_text), normalize("NFD", span.located_text))
            for at in (self.text.find(text, start), self.text.rfind(text, 0, start + len(text)))
            if at >= 0
        ]
        return min(places, key=lambda place: abs(place[0] - start), default=None)


def read_document(value: Any) -> Document:
    """A case's input. Raises `Invalid`."""
    given = parsed(value)
    if not isinstance(given, dict) or not isinstance(given.get("document"), str):
        raise Invalid("its `input` must be `{document: TEXT, facts: [{id, text}]}`.")
    if not isinstance(given.get("facts"), list):
        raise Invalid("its `input` has no list of `facts`. Add it, as `[{id, text}]`.")
    facts: dict[str, str] = {}
    for fact in given["facts"]:
        name, text = (label(fact.get(key)) if isinstance(fact, dict) else None for key in ("id", "text"))
        if not (isinstance(name, str) and name and isinstance(text, str) and text.strip()):
            raise Invalid(f"each fact needs an `id` and a `text`, unlike {quoted(fact)}.")
        if (name := composed(name)) in facts:
            raise Invalid(f"two facts have the id {quoted(name)}. Give each its own.")
        facts[name] = text
    return Document(given["document"], facts)


def read_spans(output: Any) -> list[Span | Malformed]:
    """Each distinct span of an output, which may be the bare list of facts. Raises `Unscorable`."""
    given = parsed(output)
    entries = given.get("facts") if isinstance(given, dict) else given
    if not isinstance(entries, list):
        raise Unscorable(f"It must be {SHAPE}")
    return list(dict.fromkeys(span for entry in entries for span in _spans(entry)))


def _spans(entry: Any) -> Iterator[Span | Malformed]:
    fact = composed(label(entry.get("id"))) if isinstance(entry, dict) else None
    if not isinstance(fact, str):
        yield Malformed(None, canonical(entry))
    elif isinstance(locations := entry.get("locations", entry), list):
        yield from (_span(fact, location) for location in locations)
    elif locations is not None:
        yield Malformed(fact, canonical(locations))


def _span(fact: str, location: Any) -> Span | Malformed:
    if isinstance(location, dict):
        start = location.get("start")
        end = location.get("end")
        text = label(location.get("located_text"))
        if type(start) is int and type(end) is int and isinstance(text, str):
            return Span(fact, start, end, text)
    return Malformed(fact, canonical(location))
