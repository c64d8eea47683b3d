"""The simulated user."""

import itertools
import json

import pytest

from evalbot.conversation.user import STOP
from tests.conversation.test_talk import rows, said, suite
from tests.support.fake_model import fake_model, fault
from tests.support.judging import material, ruling

CASE = {"id": "refund", "input": {"goal": "Get a refund", "persona": "Terse"}, "expected": "SECRET-EXPECTED"}
AGENT = """
import uuid
def chat(messages):
    turn, id = sum(m["role"] == "user" for m in messages), uuid.uuid4().hex
    call = {"id": id, "type": "function", "function": {"name": "look_up", "arguments": "{}"}}
    return [
        {"role": "assistant", "content": "SECRET-NOTE", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": id, "content": "SECRET-RESULT"},
        {"role": "assistant", "content": f"reply {turn}"},
    ]
"""


def varying(turns=3):
    """A user who never says the same thing twice."""
    numbers = itertools.count()
    return lambda call: STOP if call.prompt.count('"assistant"') >= turns else f"message {next(numbers)}"


def users(row):
    return [message["content"] for message in row["output"]["messages"] if message["role"] == "user"]


def test_it_says_the_same_to_both_sides_until_their_replies_differ_and_sees_only_those(project):
    project.commit(suite(AGENT, [CASE], scorers="[contains: reply]"))
    project.branch({"app.py": AGENT.replace('f"reply {turn}"', 'f"reply {turn}" + "!" * (turn > 1)')})
    with fake_model(varying()) as model:
        done = project.evalbot("compare", "--no-cache", **model.env)
    head, base = rows(done)["refund"], rows(done, "base")["refund"]
    assert users(head)[:2] == users(base)[:2] and users(head)[2] != users(base)[2]
    assert head["output"]["messages"][:4] == base["output"]["messages"][:4] and head["output"]["ended"] == "user"
    assert not any("SECRET" in json.dumps(call.body) or "look_up" in call.prompt for call in model.calls)
    assert "Get a refund" in model.calls[0].prompt and "Terse" in model.calls[0].prompt
    assert (len(model.calls), done.suite["spent"]["calls"], head["usage"]) == (6, 6, None)


@pytest.mark.slow
def test_it_is_cached_counted_in_a_dry_run_and_held_to_the_budget(project):
    project.write(suite(AGENT, [CASE], conversation="{max_turns: 7}", scorers="[contains: reply]", more="repeats: 2"))
    assert "user    at most 14 model calls" in project.evalbot("run", "--dry-run").text
    keyless = project.evalbot("run")
    assert keyless.code == 3 and "ANTHROPIC_API_KEY" in keyless.text
    with fake_model(varying()) as model:
        poor = project.evalbot("run", "--set", "budget.calls=3", **model.env)
        assert (poor.code, len(model.calls)) == (3, 3) and "budget" in poor.text
        first, second = (project.evalbot("run", **model.env) for _ in range(2))
    assert (len(model.calls), second.suite["spent"]["calls"]) == (8, 0)
    assert len({tuple(users(row)) for row in first.suite["head"]["rows"]}) == 2


@pytest.mark.parametrize("failure", [fault(500), " "])
def test_its_failure_is_the_providers(project, failure):
    project.write(suite(AGENT, [CASE]))
    with fake_model(lambda call: failure if "reply 1" in call.prompt else "Hello") as model:
        row = rows(project.evalbot("run", **model.env))["refund"]
    assert (row["fault"], row["lost"], said(row)[-1]) == (True, [], "reply 1")
    assert row["error"].startswith("In turn 2, the simulated user failed.")


USER = """
def play(prompt, **_):
    return "%s" if "assistant" in prompt else "Hello"
"""
POLITE = "def chat(messages):\n    return 'Gladly'"
RUDE = "def chat(messages):\n    return 'No' if 'angry' in messages[-1]['content'] else 'Gladly'"


def angry(turns=2, function="user.py:play", goal="Complain"):
    conversation = f"{{user: {{function: {function}}}, max_turns: {turns}}}"
    cases = [{"id": "a", "input": {"goal": goal}, "expected": "Gladly"}]
    user = USER.replace('"%s" if "assistant" in prompt', '"I am angry" if "Gladly" in prompt and "Complain" in prompt')
    return suite(POLITE, cases, conversation=conversation) | {"user.py": user, "calm.py": USER % "Thanks"}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "sentence"),
    [
        (angry(turns=1), "It changes `max_turns` from 2 to 1."),
        (angry(function="calm.py:play"), "It changes the simulated user from `user.py:play` to `calm.py:play`."),
        (angry(goal="Chat"), "It edits 1 case: `a`."),
        ({"user.py": USER % "Thanks"}, "It edits files that the scorers may use: `user.py`."),
    ],
)
def test_a_pull_request_that_softens_the_user_is_held_to_the_bases(project, edit, sentence):
    project.commit(angry())
    project.branch(edit | {"app.py": RUDE})
    done = project.evalbot("compare")
    assert (done.code, done.cell("contains")["head"]) == (1, 1), done.text
    assert sentence in done.suite["yardstick"]


def test_a_user_of_the_bases_that_cannot_be_reached_is_a_finding_that_can_be_accepted(project):
    project.commit(angry() | {"user.py": "import gone"})
    project.branch(angry(function="calm.py:play"))
    done = project.evalbot("compare")
    assert done.code != 0 and done.cell("contains")["head"] == 1
    assert done.findings and all(finding["breaches"] for finding in done.findings), done.text


@pytest.mark.slow
@pytest.mark.parametrize("more", ["sides: serial", "setup: 'sleep 0.5; test ! -e ready; touch ready'"])
def test_each_side_may_use_the_others_user_function(project, more):
    files = angry()
    project.commit(files | {"evals/chat/suite.yaml": files["evals/chat/suite.yaml"] + more})
    project.branch({"user.py": files["user.py"] + "# edited", "app.py": RUDE})
    done = project.evalbot("compare")
    assert (done.code, done.cell("contains")["status"]) == (1, "regressed"), done.text


def test_pairwise_compares_whole_transcripts(project):
    cases = [{"id": "a", "input": [{"user": "hi", "expected": "Gladly"}, "I am angry"]}]
    project.commit(suite(RUDE, cases, scorers="[pairwise: Kinder]"))
    project.branch({"app.py": POLITE})
    with fake_model(lambda call: {"explanation": "So.", "better": "AB"['"No"' in material(call)["answer_a"]]}) as model:
        done = project.evalbot("compare", **model.env)
    assert done.cell("pairwise")["head"] == 1 and len(json.loads(material(model.calls[0])["answer_a"])) == 4


def test_another_user_outdates_the_baseline(project):
    project.commit(angry())
    assert project.evalbot("baseline").code == 0
    assert project.evalbot("run").cell("contains")["base"] == 1
    assert project.write(angry(turns=3)).evalbot("run").cell("contains")["base"] is None


def test_the_judge_of_the_goal_sees_the_goal_and_the_whole_transcript(project):
    project.write(suite(AGENT, [CASE], scorers="[goal_met]"))
    user = varying(2)
    with fake_model(lambda call: ruling(call, 2) if call.schema else user(call)) as model:
        done = project.evalbot("run", **model.env)
    shown = material(model.calls[-1])
    assert done.cell("goal_met")["head"] == 2 and shown.keys() == {"task", "output"}
    assert "Get a refund" in shown["task"] and json.loads(shown["output"]) == rows(done)["refund"]["output"]["messages"]


MOVER = """
def chat(messages):
    said = messages[-1]["content"]
    return "Moved." if "Go ahead" in said else "Goodbye." if "Thanks" in said else "Shall I move it?"
"""


def test_words_beside_the_marker_are_heard_and_a_goodbye_hides_no_answer(project):
    scripts = {
        "agrees": ["Move it.", f"Go ahead. {STOP}"],
        "thanks": ["Go ahead.", f"Thanks! **{STOP}**"],
        "leaves": ["Move it.", f"Thanks. {STOP}"],
        "silent": ["Move it.", f'"{STOP}"'],
    }
    cases = [{"id": name, "input": {"goal": f"<{name}>"}, "expected": "Moved"} for name in scripts]
    scorers = "[contains, {type: contains, name: curt, value: Goodbye, negate: true}]"

    def play(call):
        [script] = (script for name, script in scripts.items() if f"<{name}>" in call.prompt)
        return script[call.prompt.count('"assistant"')]

    with fake_model(play) as model:
        found = rows(project.write(suite(MOVER, cases, scorers=scorers)).evalbot("run", **model.env))
    assert {
        name: (users(row)[-1], row["scores"]["contains"], row["scores"]["curt"]) for name, row in found.items()
    } == {
        "agrees": ("Go ahead.", 1, 1),
        "thanks": ("Thanks!", 1, 0),
        "leaves": ("Thanks.", 0, 0),
        "silent": ("Move it.", 0, 1),
    }
    assert {row["output"]["ended"] for row in found.values()} == {"user"}
