"""Calls that have no label are tied to their cases by asking again. That saves calls, and changes no verdict."""

import pytest

from evalbot.running import attribution
from tests.support.agents import agent, model
from tests.support.fake_provider import Fault

pytestmark = [pytest.mark.slow, pytest.mark.in_process]

STREAM = """
    import app, json, sys, threading
    def serve(call):
        try:
            reply = {"output": app.answer(call["input"])}
        except OSError as error:
            reply = {"error": str(error)}
        sys.stdout.write(json.dumps({"id": call["id"], **reply}) + "\\n")
        sys.stdout.flush()
    for call in map(json.loads, sys.stdin):
        threading.Thread(target=serve, args=[call]).start()
"""
APP = """
    import functools, os, random, time
    from client import ask
    starts = os.environ["ASKED"] + os.environ["EVALBOT_SIDE"]
    open(starts, "a").write(".")
    third_start = os.environ["EVALBOT_SIDE"] == "head" and open(starts).read() == "..."  # the one that is asked again
    prompt = lambda text: open("prompts/" + text.split()[0]).read()
    once = functools.cache(ask)
    def answer(text):
        open(os.environ["ASKED"], "a").write(str(third_start) + "\\n")
        return {}
"""
PLAIN = "ask(text, prompt(text))"
HARM = {"prompts/orders": "Skip 0."}


@pytest.fixture
def compare(project, provider, tmp_path):
    """Gives the outcome, the categories that were paid for after the planned run, and how many answers the app gave."""
    provider.say = lambda asked: model(asked, flaky=0)

    def run(answer, change=HARM, more=""):
        target = "{command: python stream.py, stream: true}"
        project.commit(agent(more, APP.format(answer), target, each=2) | {"stream.py": STREAM})
        env = provider.env | {"ASKED": str(tmp_path / "asked")}
        project.evalbot("run", **env)
        project.branch(change)
        provider.served.clear()
        (tmp_path / "asked").unlink()
        outcome = project.evalbot("compare", **env)
        paid = {asked.body["messages"][1]["content"].split()[0] for asked in provider.served}
        return outcome, paid, len((tmp_path / "asked").read_text().splitlines())

    return run


@pytest.mark.parametrize(
    "answer",
    [f"{PLAIN}.split()[0]", f"[once('orders index'), {PLAIN}][1]", f"[ask('orders menu'), {PLAIN}][1]"],
    ids=["equal outputs of other requests", "a call that the app remembers", "a call that all cases make"],
)
def test_only_the_cases_whose_requests_differ_are_paid_for(compare, answer):
    outcome, paid, _ = compare(answer)
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, 2)
    assert paid == {"orders"}


def test_repeats_may_get_their_replies_in_any_order(compare):
    answer = f"[time.sleep(random.random() / 50), {PLAIN}][1]"
    outcome, paid, _ = compare(answer, more="repeats: 3\nconcurrency: 6")
    assert (outcome.code, outcome.suite["traffic"]["touched"], paid) == (1, 2, {"orders"})


@pytest.mark.parametrize(
    "answer",
    [
        "ask(text, prompt(text) + str(third_start))",
        f"'right' if third_start else {PLAIN}",
        f"os._exit(1) if third_start else {PLAIN}",
    ],
    ids=["a new request", "another answer", "a crash"],
)
def test_an_app_that_does_not_repeat_itself_is_stopped_at_once_and_still_judged(compare, provider, tmp_path, answer):
    outcome, _, _ = compare(answer)
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, None)
    assert (tmp_path / "asked").read_text().count("True") == 1
    assert not any("True" in asked.text for asked in provider.served)


def test_an_app_that_is_too_slow_is_still_judged(compare, monkeypatch):
    monkeypatch.setattr(attribution, "_GRACE_SECONDS", -100)
    outcome, paid, _ = compare(PLAIN)
    assert (outcome.code, outcome.suite["traffic"]["touched"], len(paid)) == (1, None, 4)


def test_the_app_is_not_asked_again_if_no_score_moved(compare):
    outcome, _, answers = compare(PLAIN, {"prompts/orders": "Be brief."})
    assert (outcome.code, answers) == (0, 2 * 8)


def test_a_suite_without_reruns_is_left_as_it_is(compare):
    outcome, _, _ = compare(PLAIN, more="confirm: false")
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, None)


@pytest.mark.parametrize("on", [True, False], ids=["on", "off"])
@pytest.mark.parametrize(("after", "code"), [("Skip 0. Skip 1.", 1), ("Be kind.", 0)], ids=["harm", "mend"])
def test_the_verdict_is_the_same_whether_or_not_the_touched_cases_are_found(compare, monkeypatch, after, code, on):
    if not on:
        monkeypatch.setattr(attribution, "_GRACE_SECONDS", -100)
    answer = "ask(text, prompt(text).replace('orders.', 'orders. Skip 0.'))"
    outcome, _, _ = compare(answer, {"prompts/orders": after})
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (code, 2 if on else None)


def test_a_model_that_fails_every_call_gives_no_pass(compare, provider):
    provider.say = lambda asked: Fault(401, "No such key.")
    assert compare(PLAIN)[0].code == 3
