import json
import random
from dataclasses import replace

import pytest

from evalbot.files.validation import adapter
from evalbot.llm.tokens import Tokens
from evalbot.llm.usage import read_tokens, reports_in
from evalbot.records import Usage
from tests.llm.support import OPENAI, ask, gateway
from tests.support.fake_http import Reply

SHAPES = {
    "anthropic": {
        "input_tokens": 70,
        "output_tokens": 20,
        "cache_read_input_tokens": 30,
        "cache_creation_input_tokens": None,
    },
    "chat": {"prompt_tokens": 100, "completion_tokens": 20, "prompt_tokens_details": {"cached_tokens": 30}},
    "responses": {"input_tokens": 100, "output_tokens": 20, "input_tokens_details": {"cached_tokens": 30}},
    "gemini": {
        "promptTokenCount": 100,
        "candidatesTokenCount": 5,
        "thoughtsTokenCount": 15,
        "cachedContentTokenCount": 30,
    },
    "gemini in python": {
        "prompt_token_count": 100,
        "candidates_token_count": 20,
        "thoughts_token_count": None,
        "cached_content_token_count": 30,
        "total_token_count": 120,
    },
    "interactions": {
        "total_input_tokens": 90,
        "total_tool_use_tokens": 10,
        "total_output_tokens": 5,
        "total_thought_tokens": 15,
        "total_cached_tokens": 30,
    },
    "bedrock": {"inputTokens": 70, "outputTokens": 20, "cacheReadInputTokens": 30, "totalTokens": 120},
    "vercel 5": {"inputTokens": 100, "outputTokens": 20, "cachedInputTokens": 30, "totalTokens": 120},
    "vercel 6": {"inputTokens": 100, "outputTokens": 20, "inputTokenDetails": {"cacheReadTokens": 30}},
    "langchain": {"input_tokens": 100, "output_tokens": 20, "input_token_details": {"cache_read": 30}},
    "pydantic-ai": {"input_tokens": 100, "output_tokens": 20, "cache_read_tokens": 30, "details": {}, "requests": 1},
    "litellm": {
        "prompt_tokens": 100,
        "completion_tokens": 20,
        "prompt_tokens_details": {"cached_tokens": 30},
        "cache_read_input_tokens": 30,
        "cache_creation_input_tokens": 0,
    },
    "as text": {"promptTokens": "100", "completionTokens": " 20", "cachedTokens": "30"},
}
ONE = {"input_tokens": 1000, "output_tokens": 0}
HAIKU, SONNET = "claude-haiku-4-5", "claude-sonnet-5-6"


@pytest.mark.parametrize("usage", SHAPES.values(), ids=SHAPES)
def test_one_call_reads_the_same_in_every_shape(usage):
    assert replace(read_tokens(usage), details=()) == Tokens(70, 20, 30)


@pytest.mark.parametrize(
    ("more", "details"),
    [
        ({"input_token_details": {"audio": 7}}, {"input_audio_tokens": 7}),
        ({"input_token_details": {"ephemeral_1h_input_tokens": 7}}, {"cache_write_1h_tokens": 7}),
        ({"cacheDetails": [{"ttl": "1h", "inputTokens": 7}]}, {"cache_write_1h_tokens": 7}),
        ({"output_tokens_by_modality": [{"modality": "image", "tokens": 7}]}, {"output_image_tokens": 7}),
        ({"server_tool_use": {"web_search_requests": 7}, "web_searches": 7}, {"web_searches": 7}),
        ({"type": "duration", "seconds": 7}, {"audio_seconds": 7, "input_audio_seconds": 7}),
        ({"seconds": 7, "server_tool_use": {"web_search_requests": 0}}, {}),
    ],
)
def test_the_rest_of_a_usage_is_kept(more, details):
    assert dict(read_tokens(ONE | more).details) == details


def test_tokens_that_an_earlier_release_stored_still_load():
    stored = b'{"input": 1, "output": 2, "cache_read": 3, "cache_write": 4, "usd": null}'
    assert adapter(Tokens).validate_json(stored) == Tokens(1, 2, 3, 4)
    whole = Tokens(1, details=(("web_searches", 5),), service_tier="flex")
    assert {adapter(Tokens).validate_json(adapter(Tokens).dump_json(whole))} == {whole}


def message(model):
    """As LangChain has it, with the usage twice."""
    return {"usage_metadata": ONE, "response_metadata": {"model_name": model, "token_usage": {"prompt_tokens": 1000}}}


@pytest.mark.parametrize(
    "output",
    [
        {"usage": [ONE | {"model": HAIKU}, None, ONE | {"model": SONNET}]},
        {"usage": [{"model": HAIKU, "usage": ONE}, {"model": SONNET, "usage": ONE}]},
        {"usage": {HAIKU: ONE, SONNET: [ONE], "total": {"input_tokens": 2000}}},
        {"model": HAIKU, "usage": {"plan": ONE, "answer": ONE | {"model": SONNET}}},
        {"usages": [ONE | {"cost": "0.001"}, ONE | {"usd": "$0.002"}]},
        {"messages": [{"usage_metadata": None}, message(HAIKU), message(SONNET)]},
        [{"modelVersion": HAIKU, "usageMetadata": {"promptTokenCount": 1000}}, {"model": SONNET, "usage": ONE}],
        {"usage": ONE, "modelUsage": {"a": ONE | {"costUSD": 0.001}, "b": ONE | {"costUSD": 0.002}}},
        {"usage": {HAIKU: ONE, SONNET: ONE}, "messages": [message(HAIKU), message(SONNET)]},
    ],
)
@pytest.mark.parametrize("form", [dict, json.dumps], ids=["value", "text"])
def test_two_calls_count_once_each_wherever_they_are(tmp_path, output, form):
    gate = gateway(tmp_path, {"usd": 1})
    assert gate.reported(output if form is dict else form(output)) == Usage(2, 2000, 0, pytest.approx(0.003))
    assert gate.warnings == []


@pytest.mark.parametrize("usage", [{"words": 3}, {"total_tokens": 9}, 12, "lots", [{"usd": 1}, {"eur": 1}]])
def test_a_usage_that_is_not_understood_is_named(tmp_path, usage):
    gate = gateway(tmp_path)
    gate.reported({"token_usage": usage})
    assert ["`token_usage` is not understood" in warning for warning in gate.warnings] == [True]


@pytest.mark.parametrize(
    ("more", "unread"),
    [
        ({"output_tokens": "lots"}, ["usage.output_tokens"]),
        ({"generated": 9}, ["usage.generated"]),
        ({"output_tokens": 2, "cost": "1,5"}, ["usage.cost"]),
        ({"output_tokens": 2, "seconds": 9, "service_tier": "standard", "cost": None}, []),
        ({"total_tokens": 5, "requests": 1}, []),
    ],
)
def test_so_is_the_part_of_one_that_is_not(more, unread):
    read, *rest = reports_in({"usage": {"input_tokens": 5, **more}})
    assert (read.tokens.input, [report.key for report in rest if report.tokens is None]) == (5, unread)


def test_a_field_of_a_document_is_no_usage():
    assert reports_in({"results": [{"usage": {"cost": 30}}, {"usage": "Twice daily"}], "context": {"usage": ONE}}) == []


@pytest.mark.parametrize(
    ("output", "words"),
    [("Yes", "has no `usage`"), ({"usage": ONE}, "Add a `model`"), ({"usage": {"m1": ONE}}, "`m1`, whose price")],
)
def test_a_budget_in_dollars_says_what_it_leaves_out(tmp_path, output, words):
    dollars, calls = gateway(tmp_path, {"usd": 1}), gateway(tmp_path, {"calls": 9})
    assert dollars.reported(output) == calls.reported(output)
    assert ([words in warning for warning in dollars.warnings], calls.warnings) == ([True], [])


def test_known_dollars_count_beside_unknown_ones(tmp_path):
    gate = gateway(tmp_path, {"usd": 1})
    assert gate.reported({"usage": [{"usd": 0.5}, ONE]}).usd is None
    assert gate.charged.usd == 0.5


def test_thinking_that_only_the_total_holds_is_paid_for(model, tmp_path):
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "total_tokens": 512}
    model.answer = lambda call: Reply(200, {"choices": [{"message": {"content": "Yes"}}], "usage": usage})
    assert ask(tmp_path, spec=OPENAI)[0].usage == Usage(1, 10, 502, None)


def test_any_value_gives_sound_counts():
    rng = random.Random(1)
    keys = ["usage", "model", "total", "cost", *(key for shape in SHAPES.values() for key in shape)]

    def junk(depth):
        if depth and rng.random() < 0.7:
            parts = {key: junk(depth - 1) for key in rng.sample(keys, 3)}
            return parts if rng.random() < 0.8 else [*parts.values()]
        return rng.choice([-5, 10**400, float("nan"), "inf", "7", "[", True, None, 3, 90, 0.5])

    found = [report.tokens for _ in range(1500) for report in reports_in({"usage": junk(3)}) if report.tokens]
    assert len(found) > 300
    assert all(0 <= n < 1000 for t in found for n in (t.input, t.output, t.cache_read, t.cache_write, t.usd or 0))
