import json
import random

import pytest
from yarl import URL

from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.tokens import Tokens

JSON, SSE = "application/json", "text/event-stream"
VERTEX = "/v1/projects/p/locations/us-east5/publishers"
FORM = (
    b'--x\r\nContent-Disposition: form-data; name="file"; filename="a.mp3"\r\n\r\n' + b"\xff" * 60_000 + b"\r\n"
    b'--x\r\nContent-Disposition: form-data; name="model"\r\nContent-Type: text/plain\r\n\r\nwhisper-1\r\n--x--\r\n'
)


def request(path, fields=None, method="POST", host="models.example"):
    body = json.dumps({"model": "m"} if fields is None else fields).encode()
    return ModelRequest.of(method, URL(f"https://{host}{path}", encoded=True), JSON, body)


KINDS = {
    "paid shareable sampled": f"""
        /v1/chat/completions /v1/completions /v1/responses /v1/messages /v1beta/interactions /v2/chat /api/chat
        /api/generate /v1/fim/completions /v1beta/models/m:streamGenerateContent /model/m/converse-stream
        /model/m/invoke {VERTEX}/anthropic/models/m:streamRawPredict /openai/deployments/files/chat/completions
    """,
    "paid shareable": "/v1/embeddings /v2/embed /v2/rerank /api/embed /v1beta/models/m:batchEmbedContents",
    "paid sampled": """
        /v1/images/generations /v1/audio/speech /v1/audio/transcriptions /v1/ocr /v1/batches /v1/messages/batches
        /v1/responses/compact /v1/threads/t/runs /v1/threads/runs /v1beta/models/m:predict
    """,
    "paid sampled writes": "/create /v1/fine_tuning/jobs",
    "sampled": f"""
        /v1/messages/count_tokens /v1/responses/input_tokens /v1beta/models/m:countTokens /v1/traces/ingest /api/show
        /v1/moderations /v1/files /upload/v1beta/files /v1/conversations /v1/conversations/c/items /v1/threads
        /v1/threads/t/messages /v1beta/cachedContents /v1/uploads/u/parts /v1/vector_stores /v1/batches/b/cancel
        /v1/vector_stores/v/search {VERTEX}/anthropic/models/count-tokens:rawPredict
    """,
    "sampled writes": "/api/create /api/pull /api/copy /v1/vector_stores/v/files /v1/assistants/a",
}


def traits(asked):
    return " ".join(name for name in ("paid", "shareable", "sampled", "writes") if getattr(asked, name))


@pytest.mark.parametrize(("path", "kind"), [(path, kind) for kind, paths in KINDS.items() for path in paths.split()])
def test_what_a_post_does(path, kind):
    assert traits(request(path)) == kind


def test_what_other_requests_do():
    assert traits(request("/v1/responses", method="GET")) == "sampled"
    assert traits(request("/api/delete", method="DELETE")) == "sampled writes"
    assert traits(request("/rooms/1/messages", {"text": "Hi"})) == "paid sampled writes"
    assert traits(request("/v1/conversations", {"inputs": "Hi"})) == "paid sampled"
    assert traits(request("/model/amazon.titan-embed-text-v2%3A0/invoke", {"inputText": "Hi"})) == "paid shareable"


@pytest.mark.parametrize(
    ("more", "shareable"),
    [
        ({"conversation": "conv_1"}, False),
        ({"background": True}, False),
        ({"thread": {"type": "create"}}, False),
        ({"container": "container_1"}, False),
        ({"container": {"id": "container_1"}}, False),
        ({"tools": [{"type": "code_interpreter", "container": "cntr_1"}]}, False),
        ({"tools": [{"type": "shell", "environment": {"type": "container_reference", "container_id": "c"}}]}, False),
        ({"tools": [{"type": "code_interpreter", "container": {"type": "auto"}}]}, True),
        ({"previous_response_id": "resp_1", "background": False, "thread": None}, True),
    ],
)
def test_state_that_the_provider_keeps_is_not_shared(more, shareable):
    assert request("/v1/responses", {"model": "m", **more}).shareable == shareable


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/openai/deployments/mine/chat/completions?api-version=1", "mine"),
        ("/v1beta/models/gemini-2.5-flash:generateContent", "gemini-2.5-flash"),
        (f"{VERTEX}/anthropic/models/claude-haiku-4-5@20251001:rawPredict", "claude-haiku-4-5@20251001"),
        ("/model/us.anthropic.claude-v1%3A0/converse", "us.anthropic.claude-v1:0"),
        ("/model/arn%3Aaws%3Aprofile%2Fus.claude/invoke", "arn:aws:profile/us.claude"),
        ("/v1/chat/completions", ""),
    ],
)
def test_a_model_in_the_path(path, model):
    assert request(path, {}).model == model


def test_a_form_names_its_model_and_is_measured_in_seconds():
    asked = ModelRequest.of("POST", URL("https://a.example/v1/audio/transcriptions"), "multipart/form-data", FORM)
    assert (asked.model, asked.fields, dict(asked.worst_case_tokens.details)["audio_seconds"]) == ("whisper-1", {}, 31)


@pytest.mark.parametrize(
    ("path", "fields", "output"),
    [
        ("/v1/chat/completions", {"max_completion_tokens": 10, "n": 3}, 30),
        ("/v1/chat/completions", {"max_tokens": -1}, 4096),
        ("/model/m/converse", {"inferenceConfig": {"maxTokens": 10}}, 10),
        ("/v1beta/interactions", {"generation_config": {"max_output_tokens": 10}}, 10),
        ("/v1/messages/batches", {"requests": [{"params": {"max_tokens": 10}}] * 3}, 30),
        ("/v1/images/generations", {"n": 2}, 20_000),
        ("/v1/embeddings", {}, 0),
    ],
)
def test_the_worst_case(path, fields, output):
    asked = request(path, fields)
    assert (asked.worst_case_tokens.input, asked.worst_case_tokens.output) == (len(asked.body), output)


def test_an_image_counts_by_the_piece():
    assert request("/v1/embeddings", {"a": "A" * 10**6}).worst_case_tokens == Tokens(10_009)


def test_usage_is_asked_for_only_where_it_is_needed():
    path, counted = "/v1/chat/completions", {"stream": True, "stream_options": {"include_usage": True}}
    assert json.loads(request(path, {"stream": True}).asking_for_usage()) == counted
    assert request(path, counted).asking_for_usage() is None
    assert request(path, {"stream": True}, host="api.mistral.ai").asking_for_usage() is None


@pytest.mark.parametrize(
    ("path", "holder", "field"),
    [("/v1/responses", "response", "instructions"), ("/v1beta/interactions", "interaction", "system_instruction")],
)
def test_an_echo_of_the_prompt_is_taken_out_and_put_back(path, holder, field):
    asked, whole = request(path, {field: "Be secret."}), {"status": "completed", field: "Be secret."}
    stream = f"event: a\r\ndata: {json.dumps({holder: whole})}\r\n\r\ndata: [DONE]\n\n"
    for reply, content_type in ((json.dumps(whole).encode(), JSON), (stream.encode(), SSE)):
        stored = asked.without_echo(reply, content_type)
        assert b"secret" not in stored
        assert asked.with_echo(stored, content_type) == reply


def test_no_body_raises():
    rng, paths = random.Random(1), " ".join(KINDS.values()).split()
    keys = ["model", "messages", "input", "content", "parts", "role", "type", "text"]
    keys += ["tools", "container", "requests", "params", "n", "stream", "options"]

    def junk(depth):
        if depth and rng.random() < 0.7:
            parts = {key: junk(depth - 1) for key in rng.sample(keys, 4)}
            return parts if rng.random() < 0.6 else [*parts.values()]
        return rng.choice([-5, 10**400, "user", "\ud800", True, None, 0.5, [], {}])

    for _ in range(1500):
        asked = request(rng.choice(paths), junk(4))
        assert isinstance(asked.model + traits(asked), str)
        assert asked.worst_case_tokens.output >= 0
        asked.asking_for_usage()
        asked.with_echo(asked.body, JSON)


def test_an_image_that_is_only_linked_counts_in_the_worst_case():
    parts = [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}]
    assert 10_000 < request("/v1/chat/completions", {"messages": [{"content": parts}]}).worst_case_tokens.input < 11_000
