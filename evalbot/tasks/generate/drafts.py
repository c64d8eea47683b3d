"""What a model is asked for one generated document, and how its quotes become locations."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pydantic import BaseModel

from evalbot.errors import listing
from evalbot.llm.base import Prompt
from evalbot.scorers.judging import TEXT, read_reply, record
from evalbot.tasks.generate.recipe import Brief

_INSTRUCTIONS = (
    "Write one realistic document in Markdown, as the request's `description` says. It must state each of the "
    "`facts` explicitly, in wording natural to the document, among other plausible content that contradicts none. "
    "Do not mark the facts or name their ids. This is one sample of many: follow `style` as far as the description "
    "allows, and make the details your own. Agree with the `earlier_documents` of this sample, if there are any. "
    "Then, for each fact, copy from your document, character for character, the `sentence` that states it, and as "
    "`quote` the shortest part of that sentence that gives the fact. "
    "Reply with one JSON object and nothing else, in this schema: "
)
# Their lengths share no factor, so every combination comes up before one repeats.
_VARIATIONS = (
    ("Formal", "Friendly", "Terse"),
    ("about 120 words", "about 200 words", "about 300 words", "about 450 words"),
    (
        "in running prose",
        "under headings",
        "with a list",
        "with a table",
        "with the facts late, in reverse order",
    ),
)

Span = tuple[int, int]


@dataclass(frozen=True)
class Draft:
    brief: Brief
    text: str
    spans: dict[str, list[Span]]
    """By fact id: at least one for each fact of the brief."""


class _Cited(BaseModel):
    sentence: str
    quote: str


class _Reply(BaseModel):
    document: str
    facts: dict[str, _Cited]


def prompt(brief: Brief, sample: int, earlier: Sequence[Draft]) -> Prompt:
    style = ", ".join(choices[(sample - 1) % len(choices)] for choices in _VARIATIONS)
    request = {
        "sample": sample,
        "description": brief.description,
        "style": style,
        "facts": {fact.id: fact.text for fact in brief.facts},
        "earlier_documents": [draft.text for draft in earlier],
    }
    cited = record({"sentence": TEXT, "quote": TEXT})
    schema = record({"document": TEXT, "facts": record({fact.id: cited for fact in brief.facts})})
    return Prompt(json.dumps(request, ensure_ascii=False, indent=1), _INSTRUCTIONS + json.dumps(schema), schema)


def read_draft(brief: Brief, reply: str) -> Draft:
    """Raises `ValueError` unless every fact has a place in the document."""
    said = read_reply(reply, _Reply)
    text = said.document.lstrip("\ufeff")  # readers disagree on whether a byte order mark counts
    if re.search("[\0\ud800-\udfff]", text):
        raise ValueError("The document holds a broken character.")
    if missing := [fact.id for fact in brief.facts if fact.id not in said.facts]:
        raise ValueError(f"The reply has no quote for {listing(missing)}.")
    spans = {}
    for fact in brief.facts:
        try:
            spans[fact.id] = locate(text, said.facts[fact.id].quote, said.facts[fact.id].sentence)
        except ValueError as error:
            raise ValueError(f"The quote for `{fact.id}` {error}.") from None
    return Draft(brief, text, spans)


def locate(text: str, quote: str, sentence: str) -> list[Span]:
    """Where `quote` is. If it is in several places, only those in `sentence` are known to state the fact."""
    found = _occurrences(text, quote)
    if not found:
        raise ValueError("is not in the document")
    if len(found) == 1:
        return found
    inside = [[span for span in found if a <= span[0] and span[1] <= b] for a, b in _occurrences(text, sentence)]
    if not inside or any(len(spans) != 1 for spans in inside):
        raise ValueError(f"is in the document {len(found):,} times, and its sentence does not tell which is meant")
    return [spans[0] for spans in inside]


def _occurrences(text: str, quote: str) -> list[Span]:
    """Any white space matches any other, since models rewrap lines. `900` is not found in `1900`."""
    if not (words := quote.split()):
        return []
    before, after = (end.isascii() and end.isalnum() for end in (words[0][0], words[-1][-1]))
    pattern = r"\s+".join(map(re.escape, words))
    if before:
        pattern = f"(?<![A-Za-z0-9]){pattern}"
    if after:
        pattern += "(?![A-Za-z0-9])"
    return [match.span() for match in re.finditer(pattern, text)]
