"""Unchanged programs on the real clients, through the proxy, in a network that has only loopback."""

import json
import os
import sys
from pathlib import Path

import pytest

from tests.support import project as projects
from tests.support.suites import CASES, SUITE
from tests.support.tools import ROOT, installed, program

pytestmark = pytest.mark.slow

PROGRAMS = Path(__file__).parent / "programs"
PYTHON = [
    *("anthropic_runner", "openai_chat", "azure", "openai_responses", "gemini", "langchain_openai"),
    *("langchain_anthropic", "litellm_openai", "litellm_anthropic", "pydantic_ai_openai", "pydantic_ai_anthropic"),
    "openai_agents",
]
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "ANTHROPIC_OPEN_TELEMETRY": "false",
}


@pytest.mark.parametrize("language", ["python", "node"])
def test_the_clients_work_and_their_tokens_are_the_servers(project, tmp_path, monkeypatch, language):
    if language == "python":
        names, target, path = PYTHON, "{python: clients.py:answer}", installed("clients") / "bin"
    else:
        names, target = ["openai", "vercel_openai", "vercel_anthropic"], "{command: node clients.mjs}"
        (tmp_path / "node_modules").symlink_to(installed("node-clients") / "node_modules")
        path = Path(program("node")).parent
    cases = [{"id": f"{n} {s}", "input": {"program": n, "stream": s}} for n in names for s in (False, True)]
    suite = f"target: {target}\nscorers: [contains: Sunny]\nproxy: true\ntimeout: 200\nconcurrency: 6"
    project.commit({SUITE: suite, CASES: cases} | {file.name: file.read_bytes() for file in PROGRAMS.glob("clients.*")})
    served = tmp_path / "served.json"
    offline = [
        program("unshare"),
        "--map-root-user",
        "--net",
        "sh",
        "-c",
        f'{program("ip")} link set lo up && exec "$@"',
        "-",
    ]
    provider = [sys.executable, str(ROOT / "tests/support/fake_provider.py"), str(served)]
    monkeypatch.setattr(projects, "EVALBOT", [*offline, *provider, *projects.EVALBOT])
    env = QUIET | {"PATH": f"{path}{os.pathsep}{os.environ['PATH']}", "AZURE_OPENAI_ENDPOINT": "http://127.0.0.1:8100"}

    cold = project.evalbot("run", **env)
    rows, calls = cold.suite["head"]["rows"], json.loads(served.read_text())
    assert {row["case"]: row["error"] for row in rows if row["scores"] != {"contains": 1}} == {}
    assert {streamed for _, streamed, *_ in calls} == {False, True}
    spent = cold.suite["spent"]
    assert [spent["calls"], spent["input_tokens"], spent["output_tokens"]] == [
        len(calls),
        *(sum(call[at] for call in calls) for at in (2, 3)),
    ]
    assert {row["case"]: row["usage"]["calls"] for row in rows} == {
        case["id"]: 3 if "responses" in case["id"] else 2 for case in cases
    }

    warm = project.evalbot("run", **env).suite
    assert json.loads(served.read_text()) == []
    assert [(row["output"], row["usage"]) for row in warm["head"]["rows"]] == [(r["output"], r["usage"]) for r in rows]
