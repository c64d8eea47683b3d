"""Every paid call counts toward a budget, with `proxy` or without it."""

import shutil
import time

import pytest

from tests.support.agents import CLIENT, agent
from tests.support.suites import CASES, SUITE, cases, qa

ASKING = "from client import ask, post\ndef answer(text, *_): return {}\n"
SCORER = "[{type: python, function: 'judge.py:answer', name: judged}]"
CALLERS = {
    "the app": agent(code=ASKING.format("ask(text)"), proxy=""),
    "images": agent(code=ASKING.format("post('/images/generations', model='gpt-image-1', prompt=text).status")),
    "a scorer": qa(count=16, scorers=SCORER) | {"client.py": CLIENT, "judge.py": ASKING.format("bool(ask(text))")},
    "a scorer of recorded outputs": {
        SUITE: f"scorers: {SCORER}\n",
        CASES: cases(16, output="x"),
        "client.py": CLIENT,
        "judge.py": ASKING.format("bool(ask(text))"),
    },
    "start": agent("start: python -c 'import client; [client.ask(str(n)) for n in range(16)]'", "answer = str"),
    "setup": agent("setup: python -c 'import client; [client.ask(str(n)) for n in range(16)]'", "answer = str"),
    "a tool": {
        SUITE: "target: {results: j.xml, command: python tool.py}\n",
        "client.py": CLIENT,
        "tool.py": "import client\nfor n in range(16): client.ask(str(n))\n"
        "open('j.xml', 'w').write('<testsuite><testcase name=\"a\"/></testsuite>')",
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("caller", CALLERS)
def test_a_budget_stops_the_calls_of(project, provider, caller):
    project.commit(CALLERS[caller])
    stopped = project.evalbot("run", "--set", "budget.calls=5", **provider.env)
    assert (stopped.code, len(provider.served), "`budget`" in stopped.findings[0]["message"]) == (3, 5, True)
    enough = project.evalbot("run", "--no-cache", "--set", "budget.calls=16", **provider.env)
    assert (enough.code, enough.suite["spent"]["calls"]) == (0, 16)


@pytest.mark.slow
def test_a_budget_alone_shares_nothing_and_counts_a_reported_call_once(project, provider):
    reporting = ASKING.format("{'text': ask(text), 'usage': {'usd': 0.5}}")
    project.commit(agent("budget: {usd: 0.4}\nconfirm: false", reporting, each=1, proxy=""))
    for _ in range(2):
        suite = project.evalbot("compare", **provider.env).suite
        assert (suite["spent"]["calls"], suite["traffic"], suite["spent"]["usd"] < 0.01) == (8, None, True)


@pytest.mark.slow
@pytest.mark.parametrize(("calls", "code"), [(16, 0), (12, 3)])
def test_shards_split_one_budget(project, provider, tmp_path, calls, code):
    project.commit(agent(f"budget: {{calls: {calls}}}", ASKING.format("ask(text)")))
    for number in (1, 2, 3):
        out = project.evalbot("run", "--shard", f"{number}/3", **provider.env).out
        shutil.copytree(out, tmp_path / "shards", dirs_exist_ok=True)
    assert project.evalbot("run", "--merge", tmp_path / "shards", **provider.env).code == code
    assert len(provider.served) <= calls


@pytest.mark.slow
def test_a_call_whose_connection_drops_may_have_been_charged(project, provider):
    received = []

    def drop(asked):
        received.append(asked)
        raise ConnectionError

    provider.say = drop
    project.commit(agent("budget: {calls: 3}", ASKING.format("ask(text)")))
    assert (project.evalbot("run", **provider.env).code, len(received)) == (3, 3)


def test_the_wait_for_room_in_the_budget_is_not_blamed_on_the_app(project, provider):
    """The worst case of one call is a dollar, so they go one at a time. The last ends after the time-out."""
    provider.say = lambda asked: time.sleep(1) or "right"
    code = """
        import asyncio, client
        async def answer(text):
            try:
                return await asyncio.to_thread(client.ask, text)
            except OSError:
                return "Sorry."
    """
    client = CLIENT.replace("max_tokens=100", "max_tokens=100_000").replace("(request)", "(request, timeout=2.5)")
    project.commit(agent("budget: {usd: 1.5}", code, each=1, proxy="") | {"client.py": client})
    outcome = project.evalbot("run", **provider.env)
    assert (outcome.code, "had to wait for each other" in outcome.comment) == (3, True)
