import http.client
import json
import random

import pytest
from yarl import URL

from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.summary import estimated, is_only_usage, summary_of
from evalbot.llm.tokens import Tokens
from tests.support.fake_aws import aws_event
from tests.support.fake_provider import ARGUMENTS, KEY, Fault, fake_provider

JSON, SSE = "application/json", "text/event-stream"
MODEL, STREAM, CLOUD = {"model": "m"}, {"model": "m", "stream": True}, {"anthropic_version": "1"}
CALLS = [
    *((f"/v1/{path}", fields) for path in ("messages", "responses", "interactions") for fields in (MODEL, STREAM)),
    ("/v1/chat/completions", MODEL),
    ("/v1/chat/completions", STREAM | {"stream_options": {"include_usage": True}}),
    ("/groq/v1/chat/completions", STREAM),
    ("/mistral/v1/chat/completions", STREAM),
    ("/v1beta/models/m:generateContent", {}),
    ("/v1beta/models/m:streamGenerateContent", {}),
    ("/v1/models/claude:streamRawPredict", CLOUD | {"stream": True}),
    ("/model/m/converse", {}),
    ("/model/m/converse-stream", {}),
    ("/model/claude/invoke", CLOUD),
    ("/model/claude/invoke-with-response-stream", CLOUD),
]


@pytest.fixture(scope="module")
def provider():
    with fake_provider(lambda asked: Fault(tidy=True) if asked.body.get("cut") else "Sunny") as fake:
        yield fake


def call(provider, path, fields):
    connection = http.client.HTTPConnection("127.0.0.1", URL(provider.url).port)
    connection.request("POST", path, json.dumps(fields), {"x-api-key": KEY, "user-agent": path})
    response = connection.getresponse()
    reply, headers = response.read(), dict(response.headers)
    connection.close()
    return reply, headers["content-type"], headers


def events(*documents):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in documents).encode()


@pytest.mark.parametrize("tools", [[], [{"name": "weather"}]], ids=["text", "tool"])
@pytest.mark.parametrize(("path", "fields"), CALLS)
def test_a_reply_in_every_api(provider, path, fields, tools):
    before = set(provider.remembered)
    summary = summary_of(*call(provider, path, fields | {"tools": tools}))
    assert summary.whole
    assert summary.tokens == Tokens(*provider.served[-1].tokens)
    assert summary.text == (json.dumps(ARGUMENTS) if tools else "Sunny")
    assert summary.ids == {name for name in provider.remembered - before if not name.startswith("req_")}


@pytest.mark.parametrize(("path", "fields"), [each for each in CALLS if "Content" not in each[0]])
def test_a_stream_that_stops_early_is_not_whole(provider, path, fields):
    assert not summary_of(*call(provider, path, fields | {"cut": True})).whole


@pytest.mark.parametrize(
    ("reply", "content_type", "whole"),
    [
        (b"\xff\xfb", "audio/mpeg", True),
        (b"[Music]", "text/plain", True),
        (b'{"choices": [', JSON, False),
        (b"", JSON, False),
        (b'{"error": {"message": "No"}}', JSON, False),
        (b'{"status": "queued"}', JSON, False),
        (b'{"id": "r", "status": "completed", "error": null, "metadata": {"error": "mine"}}', JSON, True),
        (events({"choices": [{"delta": {"content": "a"}}]}) + b"data: [DONE]\n\n", SSE, True),
        (events({"error": {"code": 500}}) + b"data: [DONE]\n\n", SSE, False),
        (events({"choices": [{"finish_reason": "error"}]}), SSE, False),
        (events({"type": "message_delta", "delta": {"stop_reason": "end_turn"}}, {"type": "error"}), SSE, False),
        (events({"type": "message-end", "delta": {"finish_reason": "COMPLETE"}}), SSE, True),
        (events({"promptFeedback": {"blockReason": "SAFETY"}}), SSE, True),
        (b'{"done": false}\n', "application/x-ndjson", False),
        (
            aws_event("messageStop", {"stopReason": "end_turn"}) + aws_event("timeout", {}, kind="exception"),
            "application/vnd.amazon.eventstream",
            False,
        ),
    ],
)
def test_whether_a_reply_is_whole(reply, content_type, whole):
    assert summary_of(reply, content_type, {}).whole == whole


def test_ollamas_stream():
    lines = [{"message": {"content": "Sun"}}, {"message": {"content": "ny"}}]
    lines.append({"model": "qwen3", "done": True, "prompt_eval_count": 3, "eval_count": 2})
    reply = "\n".join(map(json.dumps, lines)).encode()
    assert summary_of(reply, "application/x-ndjson", {}) == (True, "qwen3", Tokens(3, 2), "Sunny", set())


def test_interleaved_choices_are_joined_apart():
    pieces = [(0, "Sun"), (1, "Rai"), (0, "ny"), (1, "ny")]
    reply = events(*({"choices": [{"index": index, "delta": {"content": text}}]} for index, text in pieces))
    assert summary_of(reply, SSE, {}).text == "SunnyRainy"


def test_bedrock_counts_in_its_headers(provider):
    summary = summary_of(*call(provider, "/model/titan-embed/invoke", {"inputText": "Hi"}))
    assert summary.tokens == Tokens(provider.served[-1].tokens[0])


def test_what_openai_leaves_out_of_its_usage():
    reply = {"output": [{"type": "web_search_call"}] * 2, "service_tier": "priority", "usage": {"input_tokens": 1}}
    expected = Tokens(1, details=(("web_searches", 2),), service_tier="priority")
    assert summary_of(json.dumps(reply).encode(), JSON, {}).tokens == expected


def test_a_reply_without_usage_is_estimated():
    summary = summary_of(json.dumps({"choices": [{"text": "a" * 40}]}).encode(), JSON, {})
    chat = ModelRequest.of("POST", URL("https://a.example/v1/completions"), JSON, b" " * 400)
    speech = ModelRequest.of("POST", URL("https://a.example/v1/audio/speech"), JSON, b'{"input": "Hello"}')
    assert (summary.tokens, estimated(chat, summary)) == (None, Tokens(100, 10))
    assert dict(estimated(speech, summary).details)["input_characters"] == 5


def test_only_the_added_chunk_is_only_usage():
    usage = {"usage": {"prompt_tokens": 1}}
    chunks = [usage | {"choices": []}, usage | {"choices": [{}]}, usage | {"type": "message_delta"}, None]
    assert list(map(is_only_usage, chunks)) == [True, False, False, False]


def test_no_reply_raises():
    rng = random.Random(1)
    keys = ["type", "event_type", "status", "usage", "choices", "output", "message", "delta", "content", "index", "id"]
    keys += ["input", "model", "meta", "metadata", "finish_reason", "input_tokens", "service_tier", "modality"]
    keys += ["amazon-bedrock-invocationMetrics", "inputTokenCount"]

    def junk(depth):
        if depth and rng.random() < 0.7:
            parts = {key: junk(depth - 1) for key in rng.sample(keys, 4)}
            return parts if rng.random() < 0.7 else [*parts.values()]
        return rng.choice([-5, 10**400, float("nan"), "\ud800", True, None, 3, [], {}])

    for _ in range(700):
        summary_of(json.dumps(junk(4)).encode(), JSON, {})
        summary_of(events(junk(3), junk(3)), SSE, {})
    assert not summary_of(b"[" * 10**5, JSON, {}).whole


def test_the_fake_lets_a_thread_be_continued_once(provider):
    (first,) = summary_of(*call(provider, "/v1/messages", MODEL | {"thread": {"type": "create"}})).ids
    then = MODEL | {"thread": {"type": "continue", "previous_message_id": first}}
    replies = [call(provider, "/v1/messages", then)[0] for _ in range(2)]
    assert [b"thread_already_continued" in reply for reply in replies] == [False, True]
