"""Which hosts are opened, which addresses are rewritten, and which keys get a stand-in."""

import socket
import subprocess
import sys

import pytest

from evalbot.errors import Unmeasured
from evalbot.llm.proxy.hosts import is_listed, pattern_for
from evalbot.llm.proxy.variables import excused, stand_ins, stands_in_for, to_rewrite

WORKFLOW = {"GITHUB_ACTIONS": "true"}


@pytest.mark.parametrize(
    ("target", "opened"),
    [
        ("api.openai.com:443", True),
        ("us-east5-aiplatform.googleapis.com:443", True),
        ("bedrock-runtime.eu-west-1.amazonaws.com:443", True),
        ("gateway.example:8443", True),
        ("a.models.example:8443", True),
        ("a.models.example:443", False),
        ("a.b.models.example:8443", False),
        ("api.openai.com.example:443", False),
        ("apixopenai.com:443", False),
        ("storage.googleapis.com:443", False),
        ("s3.eu-west-1.amazonaws.com:443", False),
        ("huggingface.co:443", False),
    ],
)
def test_only_whole_names_are_opened(target, opened):
    assert bool(pattern_for(["Gateway.example", "*.models.example:8443"]).fullmatch(target)) == opened


@pytest.mark.parametrize(
    ("host", "no_proxy", "listed"),
    [
        ("a.corp.example", "other, .corp.example", True),
        ("a.corp.example", "*.corp.example", True),
        ("corp.example", "corp.example:443", True),
        ("corp.example", "corp.example:80", False),
        ("mycorp.example", "corp.example", False),
        ("10.1.2.3", "10.0.0.0/8", True),
        ("corp.example", "*", True),
        ("corp.example", "", False),
    ],
)
def test_no_proxy_is_read_as_clients_read_it(host, no_proxy, listed):
    assert is_listed(host, 443, no_proxy) == listed


@pytest.mark.parametrize(
    ("environment", "dotenv", "rewritten"),
    [
        ({}, {}, []),
        ({"OPENAI_API_BASE": "https://gateway.example/v1"}, {}, ["OPENAI_API_BASE"]),
        ({"MINE": "http://gateway.example"}, {}, ["MINE"]),
        ({}, {"OPENAI_BASE_URL": "https://gateway.example/v1"}, []),
        ({}, {"OPENAI_BASE_URL": "http://gateway.example/v1"}, ["OPENAI_BASE_URL"]),
        ({"OPENAI_BASE_URL": ""}, {"OPENAI_BASE_URL": "http://gateway.example/v1"}, []),
        ({"ANTHROPIC_BEDROCK_BASE_URL": "https://bedrock.example"}, {}, []),
        ({"OPENAI_BASE_URL": "https://bedrock-runtime.us-east-1.amazonaws.com/openai/v1"}, {}, []),
        ({"AZURE_OPENAI_ENDPOINT": "https://<your-resource>.openai.azure.com"}, {}, []),
        ({"OPENAI_BASE_URL": "http://[::1]:8000/v1"}, {}, ["OPENAI_BASE_URL"]),
        ({"OLLAMA_HOST": "0.0.0.0:11434"}, {}, []),
    ],
)
def test_only_an_address_that_the_user_set_is_rewritten(environment, dotenv, rewritten):
    assert list(to_rewrite(environment, dotenv, ["MINE"])) == rewritten


def test_ollama_keeps_the_address_that_it_has_yet_to_listen_on():
    with socket.create_server(("127.0.0.1", 0)) as server:
        variables = {"OLLAMA_HOST": f"http://127.0.0.1:{server.getsockname()[1]}"}
        assert list(to_rewrite(variables, {}, [])) == ["OLLAMA_HOST"]
    assert to_rewrite(variables, {}, []) == {}


def test_a_variable_in_urls_must_hold_an_address():
    with pytest.raises(Unmeasured, match="`MINE` is no http"):
        to_rewrite({"MINE": "gateway.example"}, {}, ["MINE"])


@pytest.mark.parametrize(
    ("variables", "required", "given"),
    [
        ({}, ["GROQ_API_KEY", "MINE_API_KEY", "DATABASE_URL"], {"GROQ_API_KEY", "MINE_API_KEY"}),
        ({"OPENAI_API_KEY": ""}, [], set()),
        (WORKFLOW | {"OPENAI_API_KEY": ""}, [], {"OPENAI_API_KEY"}),
        (WORKFLOW | {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": "real"}, [], set()),
        (WORKFLOW | {"OPENAI_API_KEY": "", "ANTHROPIC_API_KEY": "real"}, ["OPENAI_API_KEY"], {"OPENAI_API_KEY"}),
        (WORKFLOW | {"GOOGLE_API_KEY": "", "GEMINI_API_KEY": "real"}, ["GOOGLE_API_KEY"], set()),
        ({"ANTHROPIC_AUTH_TOKEN": "real"}, ["ANTHROPIC_API_KEY"], set()),
        ({"AWS_ACCESS_KEY_ID": "real"}, ["AWS_BEARER_TOKEN_BEDROCK"], set()),
    ],
)
def test_a_stand_in_never_outranks_a_real_key(variables, required, given):
    found = stand_ins(variables, required, ["MINE_URL"])
    assert {stands_in_for(f"Bearer {value}") for value in found.values()} == set(found) == given
    assert excused(variables, required, ["MINE_URL"]) == set(required) - {"DATABASE_URL"}
    assert stands_in_for("Bearer real") is None


def test_a_plain_run_can_read_the_variables_without_slow_imports():
    code = "import sys, evalbot.llm.proxy.variables; print({'aiohttp', 'cryptography'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
