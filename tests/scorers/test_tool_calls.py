import json
import random
from itertools import permutations

import pytest

from evalbot.errors import Invalid, Unscorable
from evalbot.records import Case
from evalbot.scorers.base import Score
from tests.scorers.support import check, score, scored, scorer

FIND = {"name": "find", "arguments": {"order": 7}}
REFUND = {"name": "refund", "arguments": {"order": 7, "how": {"full": True, "to": "card"}}}

OPENAI_CALL = {"id": "c1", "type": "function", "function": {"name": "find", "arguments": '{"order": 7}'}}
OPENAI_MESSAGE = {"role": "assistant", "content": None, "tool_calls": [OPENAI_CALL]}
RESPONSES_CALL = {"type": "function_call", "call_id": "c1", "name": "find", "arguments": '{"order": 7}'}
ANTHROPIC_BLOCKS = [
    {"type": "text", "text": "Let me look."},
    {"type": "tool_use", "id": "t1", "name": "find", "input": {"order": 7}},
]


@pytest.mark.parametrize(
    "output",
    [
        FIND,
        [FIND],
        json.dumps([FIND]),
        [{"tool": "find", "args": {"order": 7}}],
        {"name": "support agent", "answer": "Found it.", "tool_calls": [FIND]},
        [OPENAI_CALL],
        {"object": "chat.completion", "choices": [{"index": 0, "message": OPENAI_MESSAGE}]},
        {"object": "response", "output": [{"type": "reasoning", "summary": []}, RESPONSES_CALL]},
        {"type": "message", "role": "assistant", "content": ANTHROPIC_BLOCKS},
        [
            {"role": "user", "content": "Where is order 7?"},
            OPENAI_MESSAGE,
            {"role": "tool", "name": "find", "content": "shipped"},
            {"role": "assistant", "content": "It has shipped."},
        ],
    ],
)
def test_call_shapes(output):
    assert score("tool_calls", output, [FIND]) == score("tool_calls", output, [OPENAI_CALL]) == 1
    assert score("tool_calls", output, "find") == 1
    assert score("tool_calls", output, []) == 0


@pytest.mark.parametrize("output", [[], None, "Hello!", {"role": "assistant", "content": "Hello!"}])
def test_an_answer_without_calls(output):
    assert score("tool_calls", output, []) == 1
    assert scored("tool_calls", output, [FIND]) == Score(0, "at call 1: lacks a call to `find`")


def test_arguments():
    part = {"name": "refund", "arguments": {"how": {"full": True}}}
    wrong = {"name": "refund", "arguments": {"how": {"full": 1}}}
    modes = ("exact", "subset", "ignore")
    assert [score("tool_calls", [REFUND], [part], arguments=mode) for mode in modes] == [0, 1, 1]
    assert [score("tool_calls", [REFUND], [wrong], arguments=mode) for mode in modes] == [0, 0, 1]
    assert score("tool_calls", ["find"], [{"name": "find", "arguments": {}}]) == 1
    cut_off = scored("tool_calls", [{"name": "find", "arguments": '{"order":'}], [FIND])
    assert cut_off == Score(0, 'at call 1: called `find` with `{"order":`, not `{"order": 7}`')


def test_order_and_extra_calls():
    swapped = scored("tool_calls", [REFUND, FIND], [FIND, REFUND])
    assert swapped == Score(0, "at call 1: called in another order: `refund, find`")
    assert score("tool_calls", [REFUND, FIND], [FIND, REFUND], ordered=False) == 1
    assert scored("tool_calls", [FIND, FIND], [FIND]) == Score(0, "at call 2: made an extra call to `find`")
    assert score("tool_calls", [FIND, "log", REFUND], [FIND, REFUND], allow_extra=True) == 1
    assert score("tool_calls", [FIND], [FIND, FIND]) == 0


def test_the_note_places_the_first_difference():
    assert scored("tool_calls", ["a", "b"], ["a", "b", "c"]).note == "at call 3: lacks a call to `c`"
    assert scored("tool_calls", ["a", "x", "b"], ["a", "b", "c"]).note == "at call 2: made an extra call to `x`"
    assert scored("tool_calls", ["a", "c", "b"], ["a", "b", "c"]).note.startswith("at call 2: called in another order")


def test_rules_need_no_expected_calls():
    assert score("tool_calls", ["find", "refund"], None, forbid="delete", needs={"refund": "find"}) == 1
    assert score("tool_calls", [], None, needs={"refund": "find"}) == 1
    forbidden = scored("tool_calls", ["find", "delete"], ["find"], forbid=["delete"], allow_extra=True)
    assert forbidden == Score(0, "at call 2: called `delete`, which is forbidden")
    early = scored("tool_calls", ["refund", "find"], None, needs={"refund": "find"})
    assert early == Score(0, "at call 1: called `refund` with no earlier call to `find`")


SENT = '{"status": "sent", "day": 3}'


@pytest.mark.parametrize(
    "output",
    [
        [FIND | {"result": json.loads(SENT)}],
        [
            OPENAI_MESSAGE,
            {"role": "tool", "tool_call_id": "other", "content": "lost"},
            {"role": "tool", "tool_call_id": "c1", "content": SENT},
        ],
        [RESPONSES_CALL, {"type": "function_call_output", "call_id": "c1", "output": SENT}],
        [
            {"role": "assistant", "content": ANTHROPIC_BLOCKS},
            {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "t1", "content": SENT}]},
        ],
        [
            {"role": "model", "parts": [{"functionCall": {"name": "find", "args": {"order": 7}}}]},
            {"role": "user", "parts": [{"functionResponse": {"name": "find", "response": json.loads(SENT)}}]},
        ],
    ],
)
def test_results(output):
    assert score("tool_calls", output, [FIND | {"result": {"status": "sent"}}]) == 1
    wrong = scored("tool_calls", output, [{"name": "find", "result": "lost"}])
    assert wrong == Score(0, f"at call 1: `find` has the result `{SENT}`, not `lost`")


def test_a_result_that_is_not_in_the_output_does_not_pass():
    assert "no result in the output" in scored("tool_calls", [FIND], [FIND | {"result": None}]).note


def test_matching_agrees_with_trying_every_assignment():
    rng = random.Random(0)

    def calls(most):
        keys = (rng.sample("xyz", rng.randrange(3)) for _ in range(rng.randrange(most)))
        return [{"name": "f", "arguments": dict.fromkeys(some, 1)} for some in keys]

    for _ in range(1000):
        made, wanted, ordered, extra = calls(6), calls(4), rng.random() < 0.5, rng.random() < 0.7
        possible = (extra or len(made) == len(wanted)) and any(
            all(want["arguments"].keys() <= made[pick[i]]["arguments"].keys() for i, want in enumerate(wanted))
            for pick in permutations(range(len(made)), len(wanted))
            if not ordered or list(pick) == sorted(pick)
        )
        assert score("tool_calls", made, wanted, arguments="subset", ordered=ordered, allow_extra=extra) == possible


def test_bad_input_is_explained():
    with pytest.raises(Invalid, match="Did you mean `arguments`"):
        check("tool_calls", [{"name": "find", "argumnts": {}}])
    with pytest.raises(Invalid, match="a tool's name"):
        check("tool_calls", [5])


@pytest.mark.parametrize("output", [{"steps": [FIND]}, {"type": "result", "steps": [FIND]}, 5])
def test_an_unknown_shape_is_not_taken_for_no_calls(output):
    with pytest.raises(Unscorable, match="`field`"):
        score("tool_calls", output, [])


def test_a_reply_is_not_taken_for_a_tool_beside_a_rule():
    with pytest.raises(Invalid, match="may be a reply or a tool's name"):
        scorer("tool_calls", forbid=["refund"]).check(Case("a", expected="Your order is on its way"))
    scorer("tool_calls", forbid=["refund"], against="calls").check(Case("a", expected="Your order is on its way"))
