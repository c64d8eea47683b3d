"""A model on loopback that speaks Anthropic's Messages API and OpenAI's chat completions."""

import json
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any

from tests.support.fake_http import Reply
from tests.support.servers import in_background

KEY = "sk-ant-made-up-for-the-fake-model"


@dataclass
class Call:
    path: str
    body: dict
    headers: dict = field(repr=False)

    @property
    def openai(self):
        return self.path.endswith("/chat/completions")

    @property
    def model(self):
        return self.body.get("model")

    @property
    def prompt(self):
        return self.body["messages"][-1]["content"]

    @property
    def system(self):
        first = self.body["messages"][0]
        return first["content"] if first["role"] == "system" else self.body.get("system")

    @property
    def schema(self):
        if self.openai:
            return self.body.get("response_format", {}).get("json_schema", {}).get("schema")
        return self.body.get("output_config", {}).get("format", {}).get("schema")


@dataclass
class Said:
    """A reply with its stop reason, in the provider's own word, or with its token counts."""

    text: Any = ""
    stop: str | None = None
    input_tokens: int = 100
    output_tokens: int = 20


def fault(status, message="Try later.", retry_after=0, **details):
    """An error in the shape that both providers use. By default it asks for no wait."""
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return Reply(status, {"type": "error", "error": {"type": "api_error", "message": message, **details}}, headers)


class FakeModel:
    def __init__(self, answer):
        self.answer = answer
        """Takes a `Call`; returns text, a dict (sent as JSON text), a `Said` or a `Reply`."""
        self.calls = []
        self.url = ""
        """For `provider: openai`, the base URL is this and `/v1`."""

    @property
    def env(self):
        return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}

    def respond(self, call):
        self.calls.append(call)
        said = self.answer(call)
        if isinstance(said, Reply):
            return said
        said = said if isinstance(said, Said) else Said(said)
        text = said.text if isinstance(said.text, str) else json.dumps(said.text)
        return Reply(200, (_completion if call.openai else _message)(call, said, text))


def _message(call, said, text):
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": call.model,
        "content": [{"type": "thinking", "thinking": "Hm.", "signature": "s"}, {"type": "text", "text": text}],
        "stop_reason": said.stop or "end_turn",
        "stop_sequence": None,
        "usage": {"input_tokens": said.input_tokens, "output_tokens": said.output_tokens},
    }


def _completion(call, said, text):
    message = {"role": "assistant", "content": text}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "model": call.model,
        "choices": [{"index": 0, "message": message, "finish_reason": said.stop or "stop"}],
        "usage": {"prompt_tokens": said.input_tokens, "completion_tokens": said.output_tokens},
    }


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


@contextmanager
def fake_model(answer=lambda call: "Hello."):
    model = FakeModel(answer)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            headers = {name.lower(): value for name, value in self.headers.items()}
            served = self.path.endswith(
                ("/v1/messages", "/v1/chat/completions", "/v1/embeddings", "/invoke", ":rawPredict")
            )
            reply = model.respond(Call(self.path, body, headers)) if served else fault(404, "No such path.")
            if reply.status == 0:
                self.close_connection = True
                return
            raw = reply.body if isinstance(reply.body, bytes) else json.dumps(reply.body).encode()
            self.send_response(reply.status)
            for name, value in (
                {"Content-Type": "application/json", "Content-Length": len(raw)} | reply.headers
            ).items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(raw)

        def handle(self):
            try:
                super().handle()
            except ConnectionError:
                self.close_connection = True  # The client gave up waiting.

        def log_message(self, *args):
            pass

    with in_background(_Server(("127.0.0.1", 0), Handler)) as server:
        model.url = f"http://127.0.0.1:{server.server_port}"
        yield model
