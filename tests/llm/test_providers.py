import json

import pytest

from evalbot.errors import Unmeasured
from evalbot.llm.providers import access
from evalbot.llm.spec import ModelSpec
from evalbot.records import Usage
from tests.llm.support import CLAUDE, OPENAI, ask, ask_all, gateway, in_turn, question
from tests.support.fake_http import Reply, serving
from tests.support.fake_model import KEY, Said, fault

both = pytest.mark.parametrize("spec", [CLAUDE, OPENAI], ids=["anthropic", "openai"])
SCHEMA = {"type": "object", "properties": {"n": {"type": "integer"}}, "required": ["n"], "additionalProperties": False}


@both
def test_a_reply_is_bound_to_the_schema_and_read(model, tmp_path, spec):
    model.answer = lambda call: {"n": 4}
    spec = spec.model_copy(update={"max_tokens": 64_000, "effort": "low"})
    answer, gate = ask(tmp_path, question("Count.", json.loads, "Be brief.", SCHEMA), spec)
    [call] = model.calls
    assert (call.prompt, call.system, call.schema, call.model) == ("Count.", "Be brief.", SCHEMA, spec.name)
    assert call.body["max_tokens"] == 64_000
    assert (call.body["reasoning_effort"] if call.openai else call.body["output_config"]["effort"]) == "low"
    assert "temperature" not in call.body
    assert (answer.value, answer.error) == ({"n": 4}, None)
    assert answer.usage == gate.spent == Usage(1, 100, 20, None if call.openai else pytest.approx(0.00002))


@pytest.mark.parametrize(
    ("spec", "stop", "words"),
    [
        (CLAUDE, "max_tokens", "`max_tokens`"),
        (CLAUDE, "refusal", "refused"),
        (CLAUDE, "model_context_window_exceeded", "context window"),
        (CLAUDE, "schema_enforcement_failed", "schema"),
        (CLAUDE, "pause_turn", "pause_turn"),
        (CLAUDE, "tool_use", "tool_use"),
        (OPENAI, "length", "`max_tokens`"),
        (OPENAI, "content_filter", "refused"),
    ],
)
def test_a_reply_that_stopped_early_is_asked_again_and_is_never_a_value(model, tmp_path, spec, stop, words):
    model.answer = lambda call: Said("4", stop)
    answer, gate = ask(tmp_path, question(read=int, attempts=2), spec)
    line, raw = answer.error.split("\n")
    assert words in line
    assert (raw, answer.value, answer.fault) == ("4", None, False)
    assert len(model.calls) == gate.spent.calls == answer.usage.calls == 2
    model.answer = in_turn(Said("4", stop), "5")
    assert ask(tmp_path, question(read=int, attempts=2), spec)[0].value == 5


def test_prose_in_place_of_json_is_an_error_that_quotes_it(model, tmp_path):
    model.answer = lambda call: "Well, " * 5000
    answer, _ = ask(tmp_path, question(read=json.loads, attempts=3))
    assert answer.error.split("\n")[1].startswith("Well, Well,")
    assert len(answer.error) < 2200
    assert len(model.calls) == 3


def test_openai_refusals_parts_and_missing_usage(model, tmp_path):
    def said(**message):
        return Reply(200, {"choices": [{"message": message, "finish_reason": "stop"}]})

    parts = [{"type": "thinking", "thinking": []}, {"type": "text", "text": "Yes \ud800"}]
    model.answer = in_turn(said(content=None, refusal="I cannot."), said(content=parts))
    assert ask(tmp_path, spec=OPENAI)[0].error == "The model refused to answer.\nI cannot."
    answer, _ = ask(tmp_path, "x" * 400, OPENAI)
    assert (answer.value, answer.usage.input_tokens) == ("Yes ?", 101)


@both
@pytest.mark.parametrize("body", [b"<html>Sign in</html>", [], {"choices": [], "content": 3}])
def test_a_200_that_is_no_reply_is_a_fault(model, tmp_path, spec, body):
    model.answer = lambda call: Reply(200, body)
    answer, _ = ask(tmp_path, spec=spec)
    assert answer.fault
    assert "`base_url`" in answer.error


@pytest.mark.parametrize(
    ("name", "sent", "left_out"),
    [("claude-sonnet-5-6", "effort", "temperature"), ("claude-haiku-4-5-20251001", "temperature", "effort")],
)
def test_a_setting_goes_only_to_a_model_that_takes_it(model, tmp_path, name, sent, left_out):
    _, gate = ask(tmp_path, spec=ModelSpec(model=name, temperature=0, effort="low"))
    body = json.dumps(model.calls[0].body)
    assert sent in body
    assert left_out not in body
    assert [left_out in warning for warning in gate.warnings] == [True]


@pytest.mark.parametrize("provider", ["anthropic", "openai"])
def test_a_refused_temperature_is_dropped_for_the_run(model, tmp_path, provider):
    model.answer = lambda call: fault(400, "`temperature` is not supported.") if "temperature" in call.body else "Yes"
    gate = gateway(tmp_path)
    answers = ask_all(gate, tmp_path, "abcdef", ModelSpec(provider=provider, model="m", temperature=0.2), at_once=2)
    assert {answer.value for answer in answers} == {"Yes"}
    assert (len(gate.warnings), gate.spent.calls) == (1, 6)
    assert len(model.calls) <= 8


@pytest.mark.parametrize(
    ("spec", "words"),
    [
        (ModelSpec(effort="low"), "output_config.format: Extra inputs are not permitted"),
        (OPENAI.model_copy(update={"effort": "low"}), "This response_format type is unavailable now"),
    ],
)
def test_a_model_without_structured_output_is_asked_without(model, tmp_path, spec, words):
    model.answer = lambda call: fault(400, words) if call.schema else {"n": 4}
    questions = [question(text, json.loads, schema=SCHEMA) for text in "ab"]
    assert [answer.value for answer in ask_all(gateway(tmp_path), tmp_path, questions, spec, 1)] == [{"n": 4}] * 2
    assert [(call.schema, "effort" in str(call.body)) for call in model.calls] == [(SCHEMA, True), *[(None, True)] * 2]


def test_the_workspace_goes_with_the_key(model, tmp_path, monkeypatch):
    ask(tmp_path, "a")
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", "wrkspc_01\n")
    ask(tmp_path, "b")
    ask(tmp_path, "c", ModelSpec(base_url=f"{model.url}/own"))
    assert [call.headers.get("anthropic-workspace-id") for call in model.calls] == [None, "wrkspc_01", None]


def test_the_token_limit_takes_the_name_that_the_server_wants(model, tmp_path):
    refusal = fault(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead.")
    model.answer = lambda call: refusal if "max_tokens" in call.body else "Yes"
    ask_all(gateway(tmp_path), tmp_path, "ab", OPENAI, at_once=1)
    assert [call.body.get("max_completion_tokens") for call in model.calls] == [None, 4096, 4096]


@pytest.mark.parametrize(("provider", "path"), [("anthropic", ""), ("openai", "/v1")])
def test_a_server_that_the_suite_names_gets_only_the_key_that_the_suite_names(
    model, tmp_path, monkeypatch, provider, path
):
    monkeypatch.setenv("MINE", "made-up-and-mine\n")
    own = {"provider": provider, "model": "m", "base_url": f"{model.url}/own{path}"}
    ask(tmp_path, "a", ModelSpec(provider=provider, model="m"))
    ask(tmp_path, "b", ModelSpec(**own))
    ask(tmp_path, "c", ModelSpec(**own, api_key_env="MINE"))
    usual, unnamed, named = (call.headers for call in model.calls)
    assert "made-up-for" in usual["authorization"]
    assert "made-up" not in str(unnamed)
    assert named["authorization"] == "Bearer made-up-and-mine"


@pytest.mark.parametrize(
    ("spec", "env", "words"),
    [
        ({}, {"ANTHROPIC_API_KEY": " "}, "`ANTHROPIC_API_KEY` is not set"),
        ({}, {"ANTHROPIC_API_KEY": "two\nlines"}, "line break"),
        ({}, {"ANTHROPIC_WORKSPACE_ID": "My team"}, "no workspace's id"),
        ({}, {"ANTHROPIC_BASE_URL": "127.0.0.1"}, "`ANTHROPIC_BASE_URL` is no http"),
        ({"provider": "openai", "model": "m"}, {"OPENAI_API_KEY": ""}, "`OPENAI_API_KEY` is not set"),
        ({"provider": "openai"}, {}, "Add `model`"),
        ({"api_key_env": "MINE"}, {}, "`MINE` is not set"),
        ({"api_key_env": "GITHUB_TOKEN"}, {"GITHUB_TOKEN": "made-up-token"}, "workflow's own"),
        ({"provider": "bedrock", "model": "m"}, {}, r"anthropic\[bedrock\]"),
        ({"provider": "vertex", "model": "m"}, {}, r"anthropic\[vertex\]"),
    ],
)
def test_what_is_missing_is_found_before_any_call(tmp_path, monkeypatch, spec, env, words):
    monkeypatch.setattr(access, "_SIGN_IN", dict.fromkeys(access._SIGN_IN, "not_installed.auth"))
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(Unmeasured, match=words):
        gateway(tmp_path).check(ModelSpec(**spec))
    gateway(tmp_path, dry=True).check(ModelSpec(**spec))


@pytest.mark.parametrize(
    ("provider", "name", "path"),
    [
        ("bedrock", "global.anthropic.claude-sonnet-5-6", "/model/global.anthropic.claude-sonnet-5-6/invoke"),
        ("vertex", "claude-sonnet-5-6", "/projects/p/locations/global/publishers/anthropic/models/claude-sonnet-5-6"),
    ],
)
def test_the_clouds_with_a_token(model, tmp_path, monkeypatch, provider, name, path):
    env = {"MINE": KEY, "AWS_REGION": "us-east-1", "CLOUD_ML_REGION": "global", "ANTHROPIC_VERTEX_PROJECT_ID": "p"}
    for variable, value in env.items():
        monkeypatch.setenv(variable, value)
    spec = ModelSpec(provider=provider, model=name, base_url=model.url, api_key_env="MINE")
    answer, _ = ask(tmp_path, question(schema=SCHEMA), spec)
    assert (answer.value, answer.usage.usd) == ("Hello.", pytest.approx(0.0004))
    assert model.calls[0].path.startswith(path)
    assert model.calls[0].schema == SCHEMA


def test_vertex_without_a_region_says_so(model, tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", KEY)
    with pytest.raises(Unmeasured, match="CLOUD_ML_REGION"):
        ask(tmp_path, spec=ModelSpec(provider="vertex", model="m", base_url=model.url, api_key_env="MINE"))


OWN = """
import json

{kind} complete(prompt, *, system, schema, settings):
    if prompt == "crash":
        raise RuntimeError("no GPU")
    if prompt == "odd":
        return {{"score": 3}}
    if prompt == "counted":
        return {{"text": "Yes", "usage": {{"input_tokens": 7, "output_tokens": 2, "usd": 0.5}}}}
    return json.dumps([prompt, system, schema, settings])
"""


@pytest.mark.parametrize("kind", ["def", "async def"])
def test_a_function_of_ones_own(tmp_path, kind):
    (tmp_path / "own.py").write_text(OWN.format(kind=kind))
    spec = ModelSpec(function="own.py:complete", temperature=0)
    questions = [question("Hi", json.loads, "Be brief.", SCHEMA), "counted", "crash", "odd"]
    echo, counted, crash, odd = ask_all(gateway(tmp_path), tmp_path, questions, spec, at_once=2)
    assert echo.value == ["Hi", "Be brief.", SCHEMA, {"model": None, "max_tokens": 4096, "temperature": 0}]
    assert echo.usage.usd is None
    assert (counted.value, counted.usage) == ("Yes", Usage(1, 7, 2, 0.5))
    assert crash.fault
    assert crash.error.startswith("`own.py:complete` failed: RuntimeError: no GPU")
    assert "must return text" in odd.error


def test_a_functions_replies_last_until_its_file_changes(tmp_path):
    spec = ModelSpec(function="own:complete")
    seen = []
    for word in ("one", "one", "two"):
        (tmp_path / "own.py").write_text(f"def complete(prompt, **_): return {word!r}")
        answer, gate = ask(tmp_path, spec=spec)
        seen.append((answer.value, gate.reused))
    assert seen == [("one", 0), ("one", 1), ("two", 0)]


@both
def test_a_server_on_this_machine_is_not_called_through_a_proxy(tmp_path, monkeypatch, spec):
    with serving(lambda _: Reply(403)) as proxy:
        for name in ("http_proxy", "HTTP_PROXY"):
            monkeypatch.setenv(name, proxy)
        for name in ("no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        assert ask(tmp_path, spec=spec)[0].value == "Hello."


def test_a_cut_off_reply_names_the_model_and_its_limit(model, tmp_path):
    model.answer = lambda call: Said("", "length")
    assert "`small` was cut off at `max_tokens`, which is 4096" in ask(tmp_path, spec=OPENAI)[0].error


@both
def test_only_another_address_than_the_providers_own_counts_as_moved(monkeypatch, spec):
    assert access.is_moved(spec)
    monkeypatch.delenv(f"{spec.provider.upper()}_BASE_URL")
    assert not access.is_moved(spec)
