"""Calls that have no label are tied to their cases by asking again. That saves calls, and changes no verdict."""

import pytest

from evalbot.running import attribution
from tests.support.agents import agent, model

pytestmark = [pytest.mark.slow, pytest.mark.in_process]

STREAM = """
    import app, json, sys
    for call in map(json.loads, sys.stdin):
        print(json.dumps({"id": call["id"], "output": app.answer(call["input"])}), flush=True)
"""
APP = """
    import functools, itertools, os
    from client import ask
    count = itertools.count()
    prompt = lambda text: open("prompts/" + text.split()[0]).read()
    once = functools.cache(ask)
    def answer(text):
        open(os.environ["ASKED"], "a").write(text + "\\n")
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
    outcome, paid, _ = compare(answer, more="concurrency: 1")
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, 2)
    assert paid == {"orders"}


def test_a_remembered_call_that_differs_touches_every_case(compare):
    outcome, _, _ = compare(f"[once('orders index', prompt('orders')), {PLAIN}][1]", more="concurrency: 1")
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, 8)


def test_an_app_that_sends_new_requests_is_not_paid_for_them_and_is_still_judged(compare, provider):
    outcome, _, _ = compare("ask(f'{text} {next(count)}', prompt(text))", more="concurrency: 1")
    numbers = {int(asked.body["messages"][1]["content"].split()[2]) for asked in provider.served}
    assert (outcome.code, outcome.suite["traffic"]["touched"], max(numbers)) == (1, None, 7)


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
