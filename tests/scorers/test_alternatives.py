"""A list under `ideal`, as in OpenAI's evals."""

import pytest

from evalbot import load_suite
from evalbot.files.values import Alternatives
from evalbot.scorers.base import Item
from tests.scorers.support import score, scorer
from tests.support.suites import CASES, SUITE, suite

APP = {"app.py": "def answer(text): return text", SUITE: suite()}


@pytest.mark.parametrize("kind", ["equals", "contains", "regex", "number", "f1"])
def test_any_one_is_right(kind):
    assert [score(kind, output, Alternatives(["12", "34"])) for output in ("12", "34", "56")] == [1, 1, 0]


@pytest.mark.parametrize("kind", ["equals", "contains", "regex"])
def test_negate_allows_none(kind):
    assert [score(kind, output, Alternatives(["a", "b"]), negate=True) for output in "abc"] == [0, 0, 1]


def test_a_list_is_still_right_as_a_whole():
    assert (
        score("equals", ["a", "b"], Alternatives(["a", "b"])) == score("recall@2", ["a", "b"], Alternatives("ab")) == 1
    )


def test_only_ideal_lists_alternatives(project):
    cases = [{"id": key, "input": "b", key: ["a", "b"]} for key in ("ideal", "expected")]
    ideal, expected = load_suite(project.write(APP | {CASES: cases}).root / SUITE).cases
    equals = scorer("equals")
    assert (equals.score("b", ideal), equals.score("b", expected)) == (1, 0)
    assert (equals.ideal(ideal), equals.ideal(expected)) == ("a", ["a", "b"])
    assert ideal.content() == expected.content()
    assert scorer("correctness").material(Item("b", ideal))["reference"] == {"any one of these is right": ["a", "b"]}
