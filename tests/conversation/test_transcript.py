"""What a target may return, and what scorers see of it."""

import pytest

from evalbot.conversation.replies import read
from evalbot.conversation.transcript import Transcript, as_output
from evalbot.errors import Unscorable
from evalbot.messages.calls import calls_of
from evalbot.messages.transcript import messages_of
from tests.conversation.test_talk import rows, suite

USER = {"role": "user", "content": "Where is 7?"}
REPLY = {"role": "assistant", "content": "Shipped."}
FUNCTION = {"name": "find", "arguments": '{"order": 7}'}
CALL = {"id": "call_1", "type": "function", "function": FUNCTION}
WHOLE = [
    USER,
    {"role": "assistant", "content": "", "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "call_1", "name": "find", "content": "sent"},
    REPLY,
]
OPENAI = [
    {"role": "assistant", "content": None, "tool_calls": [CALL | {"id": "x9"}]},
    {"role": "tool", "tool_call_id": "x9", "content": "sent"},
    REPLY,
]
ANTHROPIC = [
    {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "find", "input": {"order": 7}}]},
    {
        "role": "user",
        "content": [{"type": "tool_result", "tool_use_id": "t", "content": [{"type": "text", "text": "sent"}]}],
    },
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Shipped."}]},
]
RESPONSES = [
    {"type": "reasoning", "summary": []},
    {"type": "function_call", "call_id": "c", **FUNCTION},
    {"type": "function_call_output", "call_id": "c", "output": "sent"},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Shipped."}]},
]
LANGCHAIN = [
    {"type": "human", "content": "Where is 7?"},
    {"type": "ai", "content": "", "tool_calls": [{"name": "find", "args": {"order": 7}, "id": "c"}]},
    {"type": "tool", "content": "sent", "tool_call_id": "c", "name": "find"},
    {"type": "ai", "content": "Shipped.", "tool_calls": []},
]
OWN = {"name": "find", "arguments": {"order": 7}, "result": "sent"}


def after(returned):
    transcript = Transcript()
    transcript.ask(USER["content"])
    transcript.answer(read(returned))
    return transcript


@pytest.mark.parametrize(
    "returned",
    [
        OPENAI,
        ANTHROPIC,
        RESPONSES,
        {"messages": LANGCHAIN},
        {"object": "response", "id": "r1", "output": RESPONSES},
        [{"role": "system", "content": "Be kind."}, USER, *OPENAI],
        [{"role": "user", "content": "Context. Where is 7?"}, *ANTHROPIC],
        {"messages": OPENAI[:2], "reply": "Shipped."},
        {"messages": OPENAI, "answer": "Shipped.", "tool_calls": [OWN]},
        {"answer": "Shipped.", "tool_calls": [OWN]},
        {"answer": "Shipped.", "output": [OWN]},
        [OWN, REPLY],
        {"choices": [{"message": REPLY}], "tool_calls": [OWN]},
        {"object": "response", "output": [REPLY], "tool_calls": [OWN]},
        [*ANTHROPIC[0]["content"], *ANTHROPIC[1]["content"], REPLY],
    ],
)
def test_calls_and_results_are_stored_in_one_shape(returned):
    transcript = after(returned)
    assert messages_of(transcript.output("script")) == WHOLE and transcript.spoken == [USER, REPLY]


@pytest.mark.parametrize(
    "returned",
    [
        "Shipped.",
        REPLY,
        [REPLY],
        {"content": "Shipped."},
        {"message": REPLY},
        {"reply": "Shipped.", "state": {"actions": ["a"]}},
        {"choices": [{"message": REPLY | {"tool_calls": None}}], "id": "c1"},
        REPLY | {"type": "message", "id": "m1", "stop_reason": "end_turn", "usage": {"input_tokens": 1}},
    ],
)
def test_a_plain_reply_goes_back_as_a_plain_message(returned):
    transcript = after(returned)
    assert transcript.history == messages_of(transcript.output("script")) == [USER, REPLY]
    assert transcript.output("script")["reply"] == "Shipped."


def test_a_target_is_given_its_own_messages_as_it_wrote_them():
    assert after(ANTHROPIC).history == [USER, *ANTHROPIC]


@pytest.mark.parametrize("returned", [{"answer": "Done", "actions": ["refund"]}, "<tool_call>refund</tool_call>"])
def test_what_may_be_a_call_is_not_lost(returned):
    with pytest.raises(Unscorable):
        calls_of(after(returned).output("script")["messages"])


def test_other_outputs_are_no_conversations():
    assert messages_of({"messages": WHOLE}) is None


def test_a_recorded_conversation_is_split_into_turns():
    output = as_output({"messages": [USER, *OPENAI, USER, *ANTHROPIC, USER], "state": 1})
    assert (len(output["turns"]), output["state"], output["reply"]) == (2, 1, "Shipped.")
    assert [message.get("tool_call_id") for message in output["messages"] if message["role"] == "tool"] == [
        "call_1",
        "call_2",
    ]


def test_what_each_scorer_reads(project):
    code = """
        def chat(messages):
            last = messages[-1]["content"]
            return {"answer": "did " + last, "mood": last, "tool_calls": [last], "state": {"last": last}}
        def ends_well(output, case):
            return output == "did refund"
    """
    scorers = """[contains, python: "app.py:ends_well", {type: equals, field: state.last, against: state},
        {type: equals, name: mood, field: mood, against: mood},
        {type: tool_calls, against: calls, needs: {refund: find}}]"""
    find = {"user": "find", "expected": "did find", "calls": ["find"], "mood": "find", "note": "x"}
    refund = {"user": "refund", "expected": "did refund", "calls": ["refund"]}
    own = [{"contains": "did refund"}, {"type": "equals", "field": "turns.0.reply", "value": "did find"}]
    cases = [
        {"id": "good", "input": [find, refund], "state": "refund", "scorers": own},
        {"id": "bad", "input": [refund | {"expected": "no"}, find], "state": "refund", "scorers": own},
    ]
    done = project.write(suite(code, cases, scorers=scorers)).evalbot("run")
    good, bad = rows(done).values()
    assert good["scores"] == dict.fromkeys(["contains", "ends_well", "equals", "mood", "tool_calls", "checks"], 1)
    assert [name for name, score in bad["scores"].items() if score] == ["mood"]
    assert bad["notes"]["contains"] == "in turn 1: lacks `no`"
    assert bad["notes"]["tool_calls"] == "at call 1: called `refund` with no earlier call to `find`"


def test_an_expectation_that_nothing_reads_is_named(project):
    cases = [{"id": "a", "input": [{"user": "hi", "expected": "ho"}]}]
    done = project.write(suite("def chat(messages):\n    return 'x'", cases, scorers="[contains: x]")).evalbot("run")
    assert any("No scorer reads `expected` in the turns of `a`" in note for note in done.suite["notes"])


def test_recorded_conversations_are_scored_with_no_target(project):
    case = {"id": "a", "input": [{"user": USER["content"], "expected": "Shipped"}], "output": WHOLE, "calls": [OWN]}
    text = "conversation: true\nscorers: [contains, {type: tool_calls, against: calls}]"
    done = project.write({"evals/chat/suite.yaml": text, "evals/chat/cases.jsonl": [case]}).evalbot("run")
    assert rows(done)["a"]["scores"] == {"contains": 1, "tool_calls": 1}


@pytest.mark.parametrize(
    ("before", "prompt"), [([], "Now answer briefly."), ([USER], "Now answer briefly."), ([USER], USER["content"])]
)
def test_a_call_is_kept_when_the_agent_then_prompts_its_own_model(before, prompt):
    transcript = after([*before, *OPENAI[:2], {"role": "user", "content": prompt}, REPLY])
    assert messages_of(transcript.output("script")) == [*WHOLE[:3], {"role": "system", "content": prompt}, REPLY]


def test_a_turn_is_held_to_the_latest_state_and_to_making_no_call(project):
    app = """
def chat(messages):
    if messages[-1]["content"] == "Refund":
        return {"reply": "Done", "state": {"refunds": 1}, "tool_calls": ["refund"]}
    return "Welcome"
"""
    cases = [
        {"id": "right", "input": ["Refund", {"user": "Thanks", "refunds": 1, "calls": []}]},
        {"id": "wrong", "input": [{"user": "Refund", "calls": []}, {"user": "Thanks", "refunds": 2}]},
    ]
    scorers = "[{type: equals, field: state.refunds, against: refunds}, {type: tool_calls, against: calls}]"
    found = rows(project.write(suite(app, cases, scorers=scorers)).evalbot("run"))
    assert [list(found[name]["scores"].values()) for name in ("right", "wrong")] == [[1, 1], [0, 0]]
