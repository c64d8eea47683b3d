import pytest

from evalbot.errors import Unscorable
from evalbot.files.values import MISSING, dig
from evalbot.scorers.base import Score
from evalbot.scorers.program import unfenced
from tests.scorers.support import score, scored


@pytest.mark.parametrize(
    "text",
    [
        "x = 1\n```",
        "x = 1\n``` \n",
        "x = 1\n```python\n```",
        "```\nx = 1",
        "```python\nx = 1",
        "```python\nx = 1```",
        "Here is the code:\n\n```\nx = 1\n",
        "Sure.\n```python\nx = 1\n",
        "```python\nx = 1\n```\n```",
    ],
)
def test_a_fence_with_no_partner_is_left_out(text):
    assert unfenced(text) == "x = 1\n"


@pytest.mark.parametrize("rest", ["Done", "Output:\n```\n4\n```", "Run\n```sh\npython m.py\n```"])
def test_a_fence_that_could_open_or_close_is_an_error(rest):
    with pytest.raises(Unscorable, match="no partner"):
        unfenced(f"def f(:\n```\n{rest}")


@pytest.mark.parametrize(
    "text",
    [
        '```json\n{"a": {"b": 3}}\n```',
        'Here:\r\n```\r\n{"a": {"b": 3}}\r\n```\r\nUse\r\n```sh\r\njq .a --raw-output file.json\r\n```',
        '{"a": {"b": 3}}\n```',
        '```json {"a": {"b": 3}}```',
        {"a": '~~~\n{"b": 3, "c": "```"}\n~~~'},
    ],
)
def test_a_field_is_found_in_a_fence(text):
    assert dig(text, "a.b") == 3


def test_a_field_is_not_picked_from_one_of_two_fences():
    assert dig('```\n{"a": 1}\n```\nor\n```\n{"a": 2}\n```', "a") is MISSING


def test_a_schema_takes_no_fence():
    assert scored("json_schema", "```json\n{}\n```", value={}) == Score(0, "is not JSON: it has a code fence")


def test_a_fence_takes_no_rank():
    assert score("mrr", "```\na\nb\n```", "a") == score("mrr", '```json\n["a", "b"]\n```', "a") == 1
