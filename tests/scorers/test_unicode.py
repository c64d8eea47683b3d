"""Text is the same whether its accents are composed or decomposed."""

import asyncio
import json
from unicodedata import normalize

import pytest

from evalbot.files.values import dig
from evalbot.records import Case
from evalbot.scorers.base import Item
from evalbot.scorers.locations import Span, read_document, read_spans
from tests.scorers.support import score, scorer

ONE = "Málaga 서울"
TWO = normalize("NFD", ONE)
pytestmark = pytest.mark.parametrize(("said", "wanted"), [(ONE, TWO), (TWO, ONE)])


def test_text(said, wanted):
    for kind in ("equals", "contains", "regex"):
        assert (score(kind, said, wanted), score(kind, said, wanted, negate=True)) == (1, 0)
        assert score(kind, said.upper(), wanted, ignore_case=True) == 1
    assert score("f1", said, wanted) == score("f1", [said], [wanted]) == 1
    assert score("contains", said, "Ma") == score("equals", said, "Malaga 서울") == 0
    assert score("regex", said, r"^\w{6} ..$") == 1
    assert score("regex", said, "[\uf900-\ufaff]") == 0


def test_values(said, wanted):
    assert score("equals", json.dumps({said: [said]}), {wanted: [wanted]}) == 1
    assert score("json_schema", {said: said}, value={"required": [wanted], "additionalProperties": {"const": wanted}})
    assert dig({"a": {said: 1}}, f"a.{wanted}") == 1
    made, expected = ([{"name": text, "arguments": {text: text}}] for text in (said, wanted))
    assert score("tool_calls", made, expected) == score("tool_calls", made, expected, arguments="subset") == 1


def test_retrieval(said, wanted):
    assert score("mrr", [said], [wanted]) == score("mrr", [{"id": said}], {wanted: 2}) == 1
    assert score("mrr", [{"text": f"To {said}.", "doc": f"{said}.md"}], [{"text": wanted, "doc": wanted}]) == 1


def test_a_leak(said, wanted):
    case = Case("c", category="denied", extra={"anchors": [wanted]})
    item = Item({"retrieved": [], "message": f"It is in {said}."}, case)
    built = scorer("escalation", denied={"viewer": "guest"}, recorded=True)
    [scores] = asyncio.run(built.score_all([item], None))
    assert scores["leak"].value == 1


def test_offsets_count_the_document_as_it_was_given(said, wanted):
    document = read_document({"document": f"{wanted}, {wanted}!", "facts": [{"id": wanted, "text": "A place."}]})
    start, end = len(wanted) + 2, 2 * len(wanted) + 2
    [span] = read_spans([{"id": said, "locations": [{"start": start, "end": end, "located_text": said}]}])
    assert document.flaw(span) is None
    assert document.flaw(Span(span.fact, start + 1, end + 1, said)).endswith(f"which is at {start}-{end}")
