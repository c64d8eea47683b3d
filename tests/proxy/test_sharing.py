"""What is paid for, and what is said about it."""

import shutil
import socket
import time

import pytest

from tests.support.agents import APP, agent, model
from tests.support.suites import SUITE

HARM = {"prompts/orders": "You help with orders.\nSkip 0. Skip 1.\n"}
ONCE = "import app; print(app.answer(input()))"
ASYNC = (
    f"{APP}\n    async def later(text):\n        import asyncio\n        return await asyncio.to_thread(answer, text)"
)
STREAM = """
    import app, json, sys
    for call in map(json.loads, sys.stdin):
        print(json.dumps({"id": call["id"], "output": app.answer(call["input"])}), flush=True)
"""
WEB = """
    import app, json, os
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            text = app.answer(json.loads(self.rfile.read(int(self.headers["content-length"])))["input"])
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())
    ThreadingHTTPServer(("127.0.0.1", int(os.environ["EVALBOT_PORT"])), Handler).serve_forever()
"""
TOOL = """
    import app, json, os
    wanted = open(os.environ["EVALBOT_CASES"]).read().split() if "EVALBOT_CASES" in os.environ else None
    cases = [case for case in map(json.loads, open("evals/qa/cases.jsonl")) if not wanted or case["id"] in wanted]
    failed = {case["id"]: "<failure/>" * ("wrong" in app.answer(case["input"])) for case in cases}
    tests = (f'<testcase name="{name}">{failure}</testcase>' for name, failure in failed.items())
    open(os.environ["EVALBOT_RESULTS"] + "/j.xml", "w").write(f"<testsuite>{''.join(tests)}</testsuite>")
"""
RESULTS = "target: {results: $EVALBOT_RESULTS/j.xml, command: python tool.py}\nproxy: true\n"
TIED = {
    "function": agent(),
    "async function": agent(code=ASYNC, target="{python: app.py:later}"),
    "command": agent(target="{command: python once.py}") | {"once.py": ONCE},
}
UNTIED = {
    "stream": agent(target="{command: python stream.py, stream: true}") | {"stream.py": STREAM},
    "http": agent("start: python web.py", target="{http: 'http://127.0.0.1:$EVALBOT_PORT/'}") | {"web.py": WEB},
    "results": agent() | {SUITE: RESULTS, "tool.py": TOOL},
}


@pytest.fixture
def compare(project, provider):
    """Gives the outcome, and the requests that it paid for."""
    provider.say = model

    def run(*flags, command="compare", **env):
        before = len(provider.served)
        return project.evalbot(command, *flags, **provider.env | env), provider.served[before:]

    return run


@pytest.mark.slow
@pytest.mark.parametrize("kind", TIED | UNTIED)
def test_a_change_that_touches_no_request_pays_for_one_side_and_then_for_nothing(project, compare, kind):
    project.commit((TIED | UNTIED)[kind])
    project.branch({"README": "words"})
    for calls in (32, 0):
        outcome, paid = compare()
        assert (outcome.code, len(paid), outcome.suite["spent"]["calls"]) == (0, calls, calls)
        assert {cell["delta"] for cell in outcome.suite["cells"]} == {0}
        assert "The change touches none of 16 cases. This run paid for" in outcome.comment.splitlines()[2]
        assert outcome.suite["head"]["usage"]["calls"] == outcome.suite["base"]["usage"]["calls"] == 32
        assert {(row["usage"] or {}).get("calls") for row in outcome.suite["head"]["rows"]} == {
            2 if kind in TIED else None
        }


@pytest.mark.slow
@pytest.mark.parametrize("kind", [*TIED, "stream", "http"])
def test_a_change_to_one_prompt_pays_for_its_category_alone_and_shows_the_line(project, compare, kind):
    project.commit((TIED | UNTIED)[kind])
    compare(command="run")
    project.branch(HARM)
    outcome, paid = compare()
    assert (outcome.code, outcome.suite["traffic"]["touched"]) == (1, 4)
    assert {asked.body["messages"][1]["content"].split()[0] for asked in paid} == {"orders"}
    assert "@ messages.0.content\n- Be kind.\n+ Skip 0. Skip 1." in outcome.comment


@pytest.mark.slow
def test_the_calls_of_another_tool_are_counted_for_the_side(project, compare):
    project.commit(UNTIED["results"])
    project.branch(HARM)
    outcome, _ = compare()
    assert (outcome.code, "The change alters 4 of 32 model requests" in outcome.comment) == (1, True)
    assert "+ Skip 0. Skip 1." in outcome.comment


@pytest.mark.slow
def test_a_rerun_draws_anew_and_the_sides_share_that_draw(project, compare):
    project.commit(agent())
    project.branch(HARM)
    outcome, paid = compare()
    plans = [asked for asked in paid if [m["content"] for m in asked.body["messages"]] == ["Plan.", "orders 0"]]
    answers = [asked for asked in paid if asked.body["messages"][1]["content"].startswith("orders 0 |")]
    assert len(answers) == 2 * len(plans) > 2 and outcome.code == 1
    assert len(compare("--no-cache")[1]) >= 36


def test_each_repeat_and_each_identical_request_of_an_answer_is_a_sample_of_its_own(project, compare):
    code = "from client import ask\ndef answer(text): return [ask(text), ask(text)]"
    project.commit(agent("repeats: 3", code, each=1))
    outcome, paid = compare()
    head, base = ([row["output"] for row in outcome.suite[side]["rows"]] for side in ("head", "base"))
    assert (head, len(paid), len({text for output in head for text in output})) == (base, 24, 24)


@pytest.mark.slow
def test_a_timestamp_is_named_and_can_be_ignored_but_not_by_the_change_that_is_judged(project, compare):
    code = """
        import datetime
        from client import ask
        def answer(text): return ask(text, f"It is {datetime.datetime.now()}.")
    """
    project.commit(agent("confirm: false", code, each=1))
    [note] = [note for note in compare()[0].suite["notes"] if "Only a timestamp" in note]
    project.branch(agent("confirm: false", code, each=1, proxy=f"{{ignore: [{note.split('`')[1]}]}}"))
    assert len(compare()[1]) == 8
    assert [len(compare("--base", "HEAD")[1]) for _ in range(2)] == [4, 0]


@pytest.mark.slow
def test_what_a_case_asks_is_never_ignored(project, compare):
    files = agent(code="from client import ask\ndef answer(text): return ask(text)", proxy=r"{ignore: '\d+'}")
    project.commit(files)
    assert len(compare(command="run")[1]) == 16


def test_an_app_that_goes_past_the_proxy_is_told_how_to_use_it(project, provider, compare):
    project.commit(agent(code="from client import ask\ndef answer(text): return ask(text, variable='GATEWAY')", each=1))
    outcome, _ = compare(command="run", GATEWAY=f"{provider.url}/v1")
    assert ("No model call came through the proxy" in outcome.comment, outcome.suite["spent"]["calls"]) == (True, 0)
    outcome, _ = compare("--set", "proxy={urls: GATEWAY}", command="run", GATEWAY=f"{provider.url}/v1")
    assert ("No model call" in outcome.comment, outcome.suite["spent"]["calls"]) == (False, 4)


def test_the_address_in_a_dotenv_file_is_the_one_that_is_called(project, provider):
    project.commit(agent(each=1) | {".gitignore": ".env", ".env": f"\ufeff OPENAI_BASE_URL = {provider.url}/v1 # ours"})
    assert project.evalbot("run", OPENAI_API_KEY=provider.env["OPENAI_API_KEY"]).suite["spent"]["calls"] == 8


def test_a_server_that_a_side_starts_is_never_shared(project, provider):
    server = """
        import json
        from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
        class Handler(BaseHTTPRequestHandler):
            def do_POST(self):
                self.rfile.read(int(self.headers["content-length"]))
                self.send_response(200)
                self.end_headers()
                self.wfile.write(json.dumps({"choices": [{"message": {"content": "WORD"}}]}).encode())
        server = ThreadingHTTPServer(("127.0.0.1", PORT), Handler)
        open("up", "w")
        server.serve_forever()
    """.replace("PORT", str(port := free_port()))
    start = "start: rm -f up; python model.py & until test -e up; do sleep 0.05; done\nconfirm: false"
    project.commit(agent(start, each=1) | {"model.py": server.replace("WORD", "right"), ".gitignore": "up"})
    project.branch({"model.py": server.replace("WORD", "wrong")})
    outcome = project.evalbot("compare", **provider.env | {"OPENAI_BASE_URL": f"http://127.0.0.1:{port}"})
    assert (outcome.cell("contains")["delta"], outcome.suite["spent"]["calls"]) == (-1, 16)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@pytest.mark.slow
def test_a_reply_that_the_provider_has_forgotten_is_asked_for_again(project, provider, compare):
    code = """
        import json
        from client import post
        def answer(text):
            first = json.load(post("/responses", model="gpt-4o", input=text))
            second = json.load(post("/responses", model="gpt-4o", input="More.", previous_response_id=first["id"]))
            try:
                last = post("/responses", model="gpt-4o", input="LAST", previous_response_id=second["id"])
            except OSError:
                return "Sorry."
            return json.load(last)["output"][0]["content"][0]["text"]
    """
    provider.say = lambda asked: "right"
    project.commit(agent(code=code, each=1))
    compare(command="run")
    provider.remembered.clear()
    project.branch({"app.py": code.replace("LAST", "Finish.")})
    outcome, _ = compare()
    assert (outcome.code, outcome.cell("contains")["head"], outcome.cell("contains")["base"]) == (0, 1, 1)


def test_work_that_a_shared_queue_does_gets_no_label(project, compare):
    code = """
        import asyncio
        from client import ask
        queue, tasks = asyncio.Queue(), []
        async def serve():
            while True:
                text, done = await queue.get()
                done.set_result(await asyncio.to_thread(ask, text))
        async def answer(text):
            tasks or tasks.append(asyncio.create_task(serve()))
            await queue.put((text, done := asyncio.get_running_loop().create_future()))
            return await done
    """
    project.commit(agent(code=code))
    head = compare(command="run")[0].suite["head"]
    assert ({row["usage"] for row in head["rows"]}, head["usage"]["calls"]) == ({None}, 16)


@pytest.mark.slow
def test_a_replayed_answer_keeps_its_cost_and_has_no_time(project, provider, compare):
    code = """
        from concurrent.futures import ThreadPoolExecutor
        from client import ask
        def answer(text):
            return str(list(ThreadPoolExecutor().map(ask, [text + str(n) for n in range(3)])))
    """
    provider.say = lambda asked: time.sleep(0.5) or "right"
    project.commit(agent(code=code, each=1))
    cold, warm = (compare(command="run")[0].suite["head"]["rows"] for _ in range(2))
    assert [row["usage"] for row in warm] == [pytest.approx(row["usage"]) for row in cold] and warm[0]["usage"][
        "usd"
    ] > 0
    assert all(old["seconds"] >= 0.5 for old in cold) and not any(new.get("seconds") for new in warm)


@pytest.mark.slow
@pytest.mark.parametrize("metric", ["model_calls", "tokens", "cost"])
def test_what_an_answer_takes_is_gated_by_name(project, provider, compare, metric):
    provider.say = lambda asked: "right"
    project.commit(agent(f"gate: {{metric: {metric}, tolerance: 0}}", each=1))
    project.branch({"README": "words"})
    assert compare()[0].code == 0
    project.commit({"app.py": APP.replace("return", "return ask('word ' * 300) and")})
    outcome, _ = compare()
    assert (outcome.code, outcome.cell(metric)["status"]) == (1, "regressed")


def test_a_scorer_of_the_same_name_wins(project, compare):
    files = agent("gate: {metric: tokens, max: 1}", each=1)
    project.commit(files | {SUITE: files[SUITE].replace("contains: right", "{contains: '0.', name: tokens}")})
    assert compare(command="run")[0].cell("tokens")["head"] == 1


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["function", "results"])
@pytest.mark.parametrize(("limit", "most"), [("calls=5", 5), ("usd=0.004", 15)])
def test_the_budget_stops_the_apps_calls_even_if_it_hides_that(project, compare, kind, limit, most):
    hiding = (
        APP.replace("answer", "real")
        + "    def answer(text):\n        try: return real(text)\n        except OSError: return 'right'"
    )
    project.commit((TIED | UNTIED)[kind] | {"app.py": hiding})
    outcome, paid = compare("--set", f"budget.{limit}")
    assert (outcome.code, "`budget`" in outcome.findings[0]["message"], 0 < len(paid) <= most) == (3, True, True)
    assert outcome.suite["spent"]["usd"] <= 0.004


@pytest.mark.slow
def test_a_run_with_no_key_is_measured_until_its_first_miss(project, provider, compare):
    judge = "judge: {provider: openai, model: gpt-4o}\nrequires: [OPENAI_API_KEY]"
    ruling = '{"criterion": {"explanation": "It is.", "score": 5}}'
    provider.say = lambda asked: ruling if "response_format" in asked.body else "right"
    files = agent(judge)
    project.commit(files | {SUITE: files[SUITE].replace("contains: right", "rubric: Kind")})
    compare(command="run")
    project.branch({"README": "words"})
    assert compare(OPENAI_API_KEY="")[0].code == 0
    project.commit(HARM)
    outcome, paid = compare(OPENAI_API_KEY="")
    assert (outcome.code, paid, "`OPENAI_API_KEY` is not set" in outcome.comment) == (3, [], True)


@pytest.mark.slow
def test_shards_keep_what_the_change_touches(project, tmp_path, compare):
    project.commit(agent())
    project.branch(HARM)
    for number in (1, 2):
        shutil.copytree(compare("--shard", f"{number}/2")[0].out, tmp_path / "shards", dirs_exist_ok=True)
    outcome, paid = compare("--merge", tmp_path / "shards")
    assert (outcome.code, outcome.suite["traffic"]["touched"], "+ Skip 0." in outcome.comment) == (1, 4, True)
    assert {asked.body["messages"][1]["content"].split()[0] for asked in paid} == {"orders"}


@pytest.mark.slow
def test_a_dry_run_gives_a_range_that_includes_reruns(project, compare):
    project.commit(agent())
    compare(command="run")
    outcome, paid = compare("--dry-run")
    assert "from none, if the cache has every reply, to 64 model calls" in outcome.stdout
    assert ("That is no ceiling" in outcome.stdout, paid) == (True, [])


def test_the_run_with_the_bases_copies_of_the_tests_pays_for_nothing_more(project, compare):
    project.commit(UNTIED["results"] | {SUITE: f"{RESULTS}yardstick: [tool.py]"})
    project.branch({"tool.py": f"{TOOL}    # A remark.\n"})
    outcome, paid = compare()
    assert (outcome.code, len(paid)) == (0, 32) and "as the base has them" in outcome.comment
