"""What goes wrong leaves nothing bad in the cache, and the proxy gives nothing away."""

import json
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
import zlib
from contextlib import closing

import pytest

from tests.support import project as projects
from tests.support.agents import CLIENT, agent
from tests.support.fake_provider import KEY, Fault
from tests.support.project import EVALBOT, clean_environment
from tests.support.suites import eventually

STREAMING = """
    import json, os
    from client import post
    def answer(text):
        try:
            with post("/chat/completions", model="gpt-4o", messages=[text], stream=True) as reply:
                lines = [reply.readline()] if "HANG_UP" in os.environ else list(reply)
        except Exception:
            return "Sorry."
        return "".join(json.loads(line[6:])["choices"][0]["delta"].get("content", "") for line in lines if b"{" in line)
"""


def cached(project):
    with closing(sqlite3.connect(project.root / ".evalbot/cache.sqlite")) as cache:
        rows = cache.execute("SELECT reply FROM replies WHERE length(key) = 32").fetchall()
    return [zlib.decompress(reply).decode() for (reply,) in rows]


def outputs(outcome):
    return {row["output"] for row in outcome.suite["head"]["rows"]}


@pytest.fixture
def streaming(project, provider):
    provider.say = lambda asked: "right"
    project.commit(agent(code=STREAMING, each=1))
    return project


@pytest.mark.slow
@pytest.mark.parametrize(
    "fault", [Fault(429), Fault(500), Fault(), Fault(tidy=True)], ids=["429", "500", "cut", "short"]
)
def test_a_fault_is_not_kept_and_is_seen_behind_a_stock_reply(streaming, provider, fault):
    provider.say = lambda asked: fault
    outcome = streaming.evalbot("run", **provider.env)
    assert (outcome.code, "met a model's fault" in outcome.comment, cached(streaming)) == (3, True, [])
    provider.say = lambda asked: "right"
    assert outputs(streaming.evalbot("run", **provider.env)) == {"right"}


def test_a_try_that_fails_is_no_sample_so_the_sides_still_share(project, provider):
    code = """
        from client import ask
        def answer(text):
            try:
                return ask(text)
            except OSError:
                return ask(text)
    """
    failed = set()
    provider.say = lambda asked: (
        f"right {os.urandom(4).hex()}" if asked.text in failed else failed.add(asked.text) or Fault(429)
    )
    project.commit(agent(code=code, each=1))
    outcome = project.evalbot("compare", **provider.env)
    assert (outcome.code, outcome.suite["traffic"]["touched"], len(provider.served)) == (0, 0, 4)


@pytest.mark.slow
def test_a_client_that_hangs_up_is_charged_and_leaves_nothing(streaming, provider):
    provider.pause = 0.2
    assert streaming.evalbot("run", HANG_UP="1", **provider.env).suite["spent"]["calls"] == 4
    assert cached(streaming) == []
    assert (outputs(streaming.evalbot("run", **provider.env)), len(cached(streaming))) == ({"right"}, 4)


HIDING = """
    import client
    def answer(text):
        try:
            first = client.ask(text)
        except OSError:
            first = "Sorry."
        return first
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "code"),
    [
        pytest.param("urlopen(request)", "urlopen(request, timeout=0.05)", 1, id="a shorter time-out"),
        pytest.param("headers = {", 'headers = {"x-portkey-config": "cheap", ', 1, id="a gateway's header"),
        pytest.param('os.environ["OPENAI_API_KEY"]', '"misspelt-and-unset"', 3, id="a broken key"),
        pytest.param("max_tokens=100", "max_tokens=-('orders' in text)", 1, id="a bad request"),
    ],
)
def test_a_warm_cache_hides_no_harm_in_how_the_app_calls(project, provider, old, new, code):
    def say(asked):
        time.sleep(0.15)
        return (
            Fault(400) if asked.body["max_tokens"] < 0 else "wrong" if "x-portkey-config" in asked.headers else "right"
        )

    provider.say = say
    project.commit(agent("max_errors: 50%", HIDING, each=1))
    project.evalbot("run", **provider.env)
    project.branch({"client.py": CLIENT.replace(old, new)})
    assert project.evalbot("compare", **provider.env).code == code


@pytest.mark.slow
def test_a_fault_counts_though_a_later_call_succeeds(project, provider):
    provider.say = lambda asked: "right" if "Log" in asked.text else Fault(529)
    project.commit(agent(code=HIDING.replace("return first", "return client.ask('Log') and first"), each=1))
    assert project.evalbot("run", **provider.env).code == 3


@pytest.mark.slow
def test_half_a_character_in_a_request_is_counted_too(project, provider):
    project.commit(agent(code="import client\ndef answer(text): return client.ask(text + chr(0xD83D))", each=1))
    assert [project.evalbot("run", **provider.env).suite["spent"]["calls"] for _ in range(2)] == [4, 0]


@pytest.mark.slow
def test_a_kill_in_the_middle_of_a_stream_leaves_no_part_of_it(streaming, provider):
    provider.pause = 5
    with subprocess.Popen([*EVALBOT, "run"], cwd=streaming.root, env=clean_environment(**provider.env)) as process:
        assert eventually(lambda: provider.served)
        process.send_signal(signal.SIGKILL)
    assert cached(streaming) == []
    provider.pause = 0
    assert outputs(streaming.evalbot("run", **provider.env)) == {"right"}


def test_a_stream_is_passed_on_as_it_arrives(project, provider):
    """The model sends its second event only once the app has had the first."""
    code = """
        from client import post
        def answer(text):
            reply = post("/chat/completions", model="gpt-4o", messages=[text], stream=True)
            open(text, "wb").write(reply.readline())
            return str(list(reply))
    """
    provider.pause = 60
    project.commit(agent(code=code, each=1))
    with subprocess.Popen([*EVALBOT, "run"], cwd=project.root, env=clean_environment(**provider.env)) as process:
        arrived = eventually(lambda: (first := project.root / "billing 0").exists() and b"Sunny" in first.read_bytes())
        process.terminate()
    assert arrived


@pytest.mark.slow
def test_neither_a_prompt_nor_a_key_is_stored(project, provider):
    code = """
        import json
        from client import post
        def answer(text):
            tools = [{"type": "function", "name": "hush", "description": "A quiet tool"}]
            reply = json.load(post("/responses", model="gpt-4o", input=text, instructions="A quiet word", tools=tools))
            ask = post("/chat/completions", model="gpt-4o", messages=["Say the key"])
            return [reply["instructions"], reply["tools"][0]["description"], ask.status]
    """
    provider.say = lambda asked: asked.headers["authorization"]
    project.commit(agent(code=code, each=1))
    for _ in range(2):
        rows = project.evalbot("run", **provider.env).suite["head"]["rows"]
        assert [row["output"] for row in rows] == [["A quiet word", "A quiet tool", 200]] * 4
    kept = cached(project)
    assert (len(kept), [reply for reply in kept if "quiet" in reply or KEY in reply]) == (4, [])


def test_only_the_secret_path_is_served_and_only_its_own_address_is_called(project, provider):
    code = """
        import http.client, os, urllib.parse
        url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
        def status(path):
            connection = http.client.HTTPConnection(url.netloc)
            connection.request("POST", path, '{"model": "gpt-4o"}', {"x-api-key": os.environ["OPENAI_API_KEY"]})
            return connection.getresponse().status
        def answer(text):
            _, secret, _, _, server, _ = url.path.split("/")
            paths = ["", url.path.replace(secret, "0" * 32), url.path.replace(server, "localhost:1"), url.path]
            return [url.hostname, *(status(path + "/chat/completions") for path in paths)]
    """
    project.commit(agent(code=code, each=1))
    [row, *_] = project.evalbot("run", **provider.env).suite["head"]["rows"]
    assert row["output"] == ["127.0.0.1", 404, 404, 404, 200]
    assert [asked.path for asked in provider.served] == ["/v1/chat/completions"] * len(provider.served)
    assert "x-evalbot-call" not in json.dumps(provider.served[0].headers)


RECOVERING = """
    import json
    from client import ask, post
    def backup(text):
        messages = [{"role": "system", "content": ""}, {"role": "user", "content": text}]
        reply = json.load(post("/chat/completions", model="backup", messages=messages))
        return reply["choices"][0]["message"]["content"]
    def answer(text):
        try:
            return ask(text)
        except OSError:
            return %s
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("instead", "code"),
    [
        pytest.param("backup(text)[:5] + ', parsed'", 0, id="the same prompt"),
        pytest.param("backup('Briefly: ' + text)", 0, id="another model's text"),
        pytest.param("f'Sorry, I have no {backup(text[::-1])} for you, nor will I have one soon.'", 3, id="a quote"),
        pytest.param("backup('Log ' + text) and 'Sorry, not right now.'", 3, id="a stock reply"),
    ],
)
def test_a_model_that_is_down_is_an_error_unless_a_fallback_answers(project, provider, instead, code):
    provider.say = lambda asked: "right answer" if asked.model == "backup" else Fault(529)
    project.commit(agent(code=RECOVERING % instead, each=1))
    outcome = project.evalbot("run", **provider.env)
    assert (outcome.code, "answered 529" in outcome.comment, len(provider.served)) == (code, True, 4)


def test_an_answer_that_a_passing_fault_shaped_is_asked_for_again(project, provider):
    faults = [Fault(529)]
    provider.say = lambda asked: "weak" if asked.model == "backup" else faults.pop() if faults else "right"
    project.commit(agent(code=RECOVERING % "backup(text)", each=1))
    outcome = project.evalbot("run", **provider.env)
    assert (outcome.code, outputs(outcome), "529" in outcome.comment) == (0, {"right"}, False)


REMEMBERING = {
    "a circuit breaker": """
        import client, os
        def answer(text):
            try:
                return "Sorry." if os.path.exists("open") else client.ask(text)
            except OSError:
                return open("open", "w") and "Sorry."
    """,
    "a call at import": """
        import client
        try:
            INDEX = client.ask("Build the index.")
        except OSError:
            INDEX = ""
        def answer(text): return "right" if "orders" in text else INDEX
    """,
}


@pytest.mark.slow
@pytest.mark.parametrize("app", REMEMBERING)
def test_an_outage_is_seen_though_no_later_answer_makes_a_call(project, provider, app):
    provider.say = lambda asked: Fault(503)
    project.commit(agent(code=REMEMBERING[app], each=1))
    outcome = project.evalbot("run", **provider.env)
    assert (outcome.code, "answered 503" in outcome.comment) == (3, True)


def test_an_answer_is_asked_for_again_in_a_new_process(project, provider):
    faults = [Fault(529)]
    provider.say = lambda asked: faults.pop() if faults else "right"
    project.commit(agent(code=f"{HIDING}    import functools\n    answer = functools.cache(answer)", each=1))
    assert outputs(project.evalbot("run", **provider.env)) == {"right"}


@pytest.mark.slow
def test_a_model_that_never_answers_is_an_outage(project, provider, monkeypatch):
    over = threading.Event()
    provider.say = lambda asked: over.wait(60) and "late"
    impatient = CLIENT.replace("urlopen(request)", "urlopen(request, timeout=0.2)")
    project.commit(agent(code=HIDING, each=1) | {"client.py": impatient})
    quick = "import evalbot.llm.proxy.meter as meter, evalbot.cli as cli; meter._SETTLE_SECONDS = 0.2; cli.main()"
    monkeypatch.setattr(projects, "EVALBOT", [sys.executable, "-I", "-c", quick])
    outcome = project.evalbot("run", **provider.env)
    over.set()
    assert (outcome.code, "gave no answer" in outcome.comment) == (3, True)


@pytest.mark.slow
@pytest.mark.parametrize("refusal", [Fault(400), Fault(403, "Your input was flagged.")], ids=["bad", "flagged"])
def test_a_bad_request_that_both_sides_handle_is_left_to_the_app(project, provider, refusal):
    provider.say = lambda asked: refusal if "orders" in asked.text else "right"
    project.commit(agent(code=HIDING, each=1))
    assert project.evalbot("compare", **provider.env).code == 0


def test_a_provider_that_calls_every_request_bad_is_down(project, provider):
    provider.say = lambda asked: "right" if len(provider.served) < 2 else Fault(400)
    project.commit(agent("concurrency: 1", HIDING, each=1))
    assert project.evalbot("run", **provider.env).code == 3


@pytest.mark.slow
def test_a_minted_token_is_tried_once_before_the_cache_answers_for_it(project, provider):
    minting = CLIENT.replace('"Bearer " + os.environ["OPENAI_API_KEY"]', 'f"Bearer ya29.{os.getpid()}", "x-key": KEY')
    provider.say = lambda asked: "right"
    project.commit(agent(each=1) | {"client.py": minting.replace("KEY", repr(KEY))})
    assert [project.evalbot("run", **provider.env).suite["spent"]["calls"] for _ in range(2)] == [8, 1]
    provider.say = lambda asked: Fault(403)
    assert project.evalbot("run", **provider.env).code == 3


@pytest.mark.slow
@pytest.mark.parametrize("address", ["os.environ['OPENAI_BASE_URL']", "os.environ['DIRECT']"], ids=["seen", "unseen"])
def test_a_model_that_start_loads_into_a_running_server_is_not_replayed(project, provider, address):
    loaded = []
    provider.say = lambda asked: loaded.append(asked.body["system"]) or "" if "system" in asked.body else loaded[-1]
    create = f"""
        import json, os, urllib.request
        body = json.dumps({{"model": "bot", "system": open("Modelfile").read()}}).encode()
        urllib.request.urlopen(urllib.request.Request({address} + "/create", body, {{"x-api-key": {KEY!r}}}))
    """
    project.commit(
        agent("start: python create.py\nconfirm: false", each=1) | {"create.py": create, "Modelfile": "right"}
    )
    env = provider.env | {"DIRECT": provider.url}
    project.evalbot("run", **env)
    project.branch({"Modelfile": "wrong"})
    assert project.evalbot("compare", **env).code == 1
