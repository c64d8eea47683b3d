"""Unchanged programs on the real clients, through the proxy, in a network that has only loopback."""

import json
import os
import shutil
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support import project as projects
from tests.support.fake_provider import AWS_ENV, KEY
from tests.support.suites import CASES, SUITE
from tests.support.tools import ROOT, installed, program, run

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
GATEWAY = "https://gateway.ai.cloudflare.com/v1/shop/main"
TOGETHER = "https://api.together.xyz/v1"
BEDROCK = "https://vpce-1.bedrock-runtime.us-east-1.vpce.amazonaws.com"
AZURE = "https://other.openai.azure.com"
PYTHON = {
    "anthropic_runner": f"{GATEWAY}/anthropic",
    "anthropic_messages": "https://api.deepseek.com/anthropic",
    "anthropic_bedrock": BEDROCK,
    "anthropic_vertex": "https://aiplatform.googleapis.com/v1",
    "boto3_converse": BEDROCK,
    "boto3_invoke": BEDROCK,
    "openai_chat": TOGETHER,
    "openai_responses": "https://openrouter.ai/api/v1",
    "azure": AZURE,
    "groq_chat": f"{GATEWAY}/groq",
    "mistral": "https://codestral.mistral.ai",
    "gemini": f"{GATEWAY}/google-ai-studio",
    "gemini_interactions": f"{GATEWAY}/google-ai-studio",
    "llama_index": TOGETHER,
    "langchain_openai": "https://api.deepseek.com",
    "langchain_anthropic": f"{GATEWAY}/anthropic",
    "litellm_openai": TOGETHER,
    "litellm_anthropic": f"{GATEWAY}/anthropic",
    "pydantic_ai_openai": f"{GATEWAY}/openai",
    "pydantic_ai_anthropic": f"{GATEWAY}/anthropic",
    "openai_agents": f"{GATEWAY}/openai",
}
"""Each program, and the address that it has when it is hard-coded."""
NODE = {
    "openai_chat": TOGETHER,
    "azure": AZURE,
    "vercel_openai": f"{GATEWAY}/openai",
    "vercel_anthropic": f"{GATEWAY}/anthropic/v1",
}
HOSTS = {
    *("localhost", "api.openai.com", "api.anthropic.com", "generativelanguage.googleapis.com", "api.groq.com"),
    *("api.mistral.ai", "bedrock-runtime.us-east-1.amazonaws.com", "us-east5-aiplatform.googleapis.com"),
    *("shop.openai.azure.com", "llm.corp.example"),
    *(urlsplit(url).hostname for url in PYTHON.values()),
}
KEYS = [f"{name}_API_KEY" for name in ("OPENAI", "ANTHROPIC", "GEMINI", "AZURE_OPENAI", "GROQ", "MISTRAL")]
ENV = {
    **dict.fromkeys(KEYS, KEY),
    **AWS_ENV,
    "VERTEX_ACCESS_TOKEN": f"ya29.{KEY}",
    "AZURE_OPENAI_ENDPOINT": "https://shop.openai.azure.com",
    "AWS_REGION": "us-east-1",
    "AWS_DEFAULT_REGION": "us-east-1",
}
QUIET = {
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "ANTHROPIC_OPEN_TELEMETRY": "false",
}


class Internet:
    """Namespaces with only loopback, in which the names of `HOSTS` lead to a fake provider."""

    def __init__(self, project, folder):
        self.project, self._folder = project, folder
        (folder / "hosts").write_text("".join(f"127.0.0.1 {host}\n" for host in HOSTS))
        enter = f'{program("ip")} link set lo up && mount --bind "$0" /etc/hosts && exec "$@"'
        self.prefix = [program("unshare"), "--map-root-user", "--net", "--mount", "sh", "-c", enter, folder / "hosts"]
        self.prefix += ["env", f"PYTHONPATH={ROOT}", sys.executable, "-m", "tests.proxy.programs.internet", folder]
        self.env = ENV | QUIET

    @property
    def served(self):
        return json.loads((self._folder / "served.json").read_text())

    def use(self, executable):
        self.env["PATH"] = f"{Path(executable).parent}{os.pathsep}{os.environ['PATH']}"

    def commit(self, target, inputs):
        suite = f"target: {target}\nscorers: [contains: Sunny]\nproxy: true\ntimeout: 200\nconcurrency: 6"
        cases = [{"id": " ".join(map(str, each.values())), "input": each} for each in inputs]
        files = {file.name: file.read_bytes() for file in PROGRAMS.glob("clients.*")}
        self.project.commit({SUITE: suite, CASES: cases} | files)

    def without_evalbot(self, *command):
        run(*self.prefix, *command, cwd=self.project.root, env=projects.clean_environment(**self.env))
        return self.served

    def evalbot(self):
        """A run in which every case passes."""
        done = self.project.evalbot("run", **self.env)
        assert done.code == 0, done.text
        assert {row["case"]: row["error"] for row in rows(done) if row["scores"] != {"contains": 1}} == {}
        return done


@pytest.fixture
def internet(project, tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy") or name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    internet = Internet(project, tmp_path)
    monkeypatch.setattr(projects, "EVALBOT", [*internet.prefix, *projects.EVALBOT])
    return internet


@pytest.fixture
def node_modules(tmp_path):
    (tmp_path / "node_modules").symlink_to(installed("node-clients") / "node_modules")


def rows(done):
    return done.suite["head"]["rows"]


def at_both_addresses(programs):
    return [
        {"program": name, "stream": stream, "url": url}
        for name, hard_coded in programs.items()
        for stream in (False, True)
        for url in (None, hard_coded)
    ]


def assert_counted(done, served):
    spent = done.suite["spent"]
    tokens = [sum(call["tokens"][at] for call in served) for at in (0, 1)]
    assert [spent["calls"], spent["input_tokens"], spent["output_tokens"]] == [len(served), *tokens]
    assert all(row["usage"]["calls"] for row in rows(done))
    assert not any(call["labelled"] for call in served)


def assert_unchanged_and_shared(internet, target, command, inputs):
    """Returns the calls that a warm run paid for."""
    internet.commit(target, inputs)
    direct = internet.without_evalbot(*command, json.dumps(inputs))
    cold, served = internet.evalbot(), internet.served
    assert {(call["url"], call["streamed"]) for call in served} == {(call["url"], call["streamed"]) for call in direct}
    assert sum(row["usage"]["calls"] for row in rows(cold)) == len(direct)
    assert_counted(cold, served)

    warm = internet.evalbot()
    for before, after in zip(rows(cold), rows(warm), strict=True):
        if not before["case"].startswith("anthropic_runner"):
            assert (after["output"], after["usage"]) == (before["output"], before["usage"]), before["case"]
    return internet.served


def test_pythons_clients_reach_the_same_hosts_and_their_tokens_are_the_servers(internet):
    internet.use(installed("clients") / "bin/python")
    inputs = at_both_addresses(PYTHON)
    paid = assert_unchanged_and_shared(internet, "{python: clients.py:answer}", ["python", "clients.py"], inputs)
    # A thread's reply can be continued only once, and a short-lived token is tried once at each host.
    trials = [urlsplit(call["url"]).hostname for call in paid if not call["thread"]]
    assert len(trials) == len(set(trials))
    assert all(host.endswith("aiplatform.googleapis.com") for host in trials)


@pytest.mark.usefixtures("node_modules")
def test_nodes_clients_reach_the_same_hosts_and_their_tokens_are_the_servers(internet):
    internet.use(program("node"))
    inputs = at_both_addresses(NODE)
    assert assert_unchanged_and_shared(internet, "{command: node clients.mjs}", ["node", "clients.mjs"], inputs) == []


@pytest.mark.usefixtures("node_modules")
def test_a_node_that_knows_no_proxy_variable_arrives_through_the_shim(internet):
    """Node 20 is such a one. A newer one is made to behave like it."""
    internet.use(shutil.which("node") or program("node"))
    internet.commit("{command: env -u NODE_USE_ENV_PROXY node clients.mjs}", at_both_addresses({"azure": AZURE})[1:])
    assert_counted(internet.evalbot(), internet.served)


def test_the_clients_follow_a_base_url_variable_that_the_user_set(internet):
    internet.use(installed("clients") / "bin/python")
    gateway = "https://llm.corp.example"
    internet.env |= dict.fromkeys(["OPENAI_BASE_URL", "OPENAI_API_BASE"], f"{gateway}/v1")
    internet.env |= dict.fromkeys(["ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL", "GROQ_BASE_URL"], gateway)
    internet.env |= dict.fromkeys(["ANTHROPIC_BEDROCK_BASE_URL", "AWS_ENDPOINT_URL_BEDROCK_RUNTIME"], gateway)
    internet.env |= {"ANTHROPIC_VERTEX_BASE_URL": f"{gateway}/v1", "AZURE_OPENAI_ENDPOINT": gateway}
    inputs = [{"program": name, "stream": True, "url": None} for name in PYTHON if name != "mistral"]
    internet.commit("{python: clients.py:answer}", inputs)
    assert_counted(internet.evalbot(), internet.served)
    assert {urlsplit(call["url"]).hostname for call in internet.served} == {"llm.corp.example"}


def test_a_client_that_refuses_the_certificate_goes_direct_and_its_case_is_asked_again(internet):
    app = """
        import json, os, ssl, urllib.request

        def answer(case):
            body = json.dumps({"model": "gpt-4o", "messages": [{"role": "user", "content": str(case)}]}).encode()
            headers = {"authorization": "Bearer " + os.environ["OPENAI_API_KEY"], "content-type": "application/json"}
            request = urllib.request.Request("https://api.openai.com/v1/chat/completions", body, headers)
            pinned = ssl.create_default_context(cafile=os.environ["PROVIDER_CA"])
            return json.load(urllib.request.urlopen(request, context=pinned))["choices"][0]["message"]["content"]
    """
    internet.project.write({"app.py": app})
    internet.commit("{python: app.py:answer}", [{"number": number} for number in range(3)])
    done = internet.evalbot()
    assert "`api.openai.com` refused the proxy's certificate" in done.comment
    assert not any(call["labelled"] for call in internet.served)
