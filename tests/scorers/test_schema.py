import socket

import pytest
from pydantic import ValidationError

from evalbot.errors import Invalid, Unscorable
from evalbot.files import limits
from evalbot.scorers.base import Score
from tests.scorers.support import check, score, scored, scorer

ORDER = {
    "required": ["total"],
    "properties": {"total": {"$ref": "#/$defs/money"}},
    "$defs": {"money": {"type": "number"}},
}


def test_values_and_json_text_are_validated():
    assert score("json_schema", {"total": 5}, value=ORDER) == 1
    assert score("json_schema", '{"total": 5}\n', ORDER) == 1
    assert score("json_schema", "5", '{"type": "integer"}') == 1


def test_a_violation_says_where():
    result = scored("json_schema", {"total": "5"}, value=ORDER)
    assert result == Score(0, "at `$.total`: '5' is not of type 'number'")
    assert scored("json_schema", {"total": "x" * 999}, value=ORDER).note.endswith("is not of type 'number'")


@pytest.mark.parametrize("output", ["Sorry, no.", '```json\n{"total": 5}\n```', '{"total": NaN}'])
def test_prose_does_not_pass_for_lack_of_a_type(output):
    result = scored("json_schema", output, value=ORDER)
    assert (result.value, result.note[:11]) == (0, "is not JSON")


@pytest.mark.parametrize("schema", [{"type": "string"}, {"type": ["string", "null"]}, {"enum": ["12", "a"]}])
def test_text_stays_text_for_a_schema_of_text(schema):
    assert score("json_schema", "12", value=schema) == 1


@pytest.mark.parametrize(
    "schema",
    [{"type": "text"}, {"pattern": "("}, {"$schema": []}, {"items": {"$ref": "#/$defs/x"}}, "order.json"],
)
def test_a_bad_schema_is_found_before_the_run(schema):
    with pytest.raises(ValidationError, match="the schema"):
        scorer("json_schema", value=schema)


def test_an_expected_answer_is_not_taken_for_a_schema():
    with pytest.raises(Invalid, match="not a JSON Schema"):
        check("json_schema", {"total": 5})


def test_a_remote_reference_is_refused_and_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        with pytest.raises(Invalid, match="Nothing is fetched"):
            check("json_schema", {"$ref": f"http://127.0.0.1:{server.getsockname()[1]}/order.json"})
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()


def test_a_check_without_end_costs_its_row(monkeypatch):
    with pytest.raises(Unscorable, match="could not be checked"):
        score("json_schema", {}, value={"$ref": "#"})
    monkeypatch.setattr(limits, "PATTERN_SECONDS", 0.05)
    with pytest.raises(Unscorable, match="took over"):
        score("json_schema", "a" * 60 + "!", value={"type": "string", "pattern": "(a+)+$"})
