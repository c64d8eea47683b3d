"""A noisy model on loopback that speaks Anthropic's, OpenAI's, Azure's and Gemini's APIs, streamed or not.

Given tools, it calls the first one and then answers. As a program, it runs a command with itself as every provider,
and writes what it served to a file: `python -m tests.support.fake_provider FILE COMMAND...`.
"""

import json
import os
import random
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

KEY = "made-up-key-for-the-fake-provider"
ARGUMENTS = {"city": "Oslo"}


@dataclass
class Asked:
    path: str
    body: dict
    headers: dict = field(repr=False)
    tokens: tuple = (0, 0)

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def tool(self):
        """The one to call now, if any."""
        answered = ("tool_result", '"role": "tool"', "function_call_output", "functionResponse")
        if not self.body.get("tools") or any(sign in self.text for sign in answered):
            return None
        first = self.body["tools"][0]
        return (first.get("function") or first.get("functionDeclarations", [first])[0])["name"]

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or "streamGenerateContent" in self.path


@dataclass
class Fault:
    status: int = 200
    message: str = "Try later."
    """With the status 200, the stream stops halfway: at once, or with `tidy` as if it were whole."""
    tidy: bool = False


class FakeProvider:
    def __init__(self, say):
        self.say = say
        """Takes an `Asked`, and returns text or a `Fault`."""
        self.served = []
        """The requests that got a whole reply."""
        self.remembered = set()
        self.pause = 0.0
        """The seconds between two events of a stream."""
        self.url = ""

    @property
    def env(self):
        urls = {"ANTHROPIC_BASE_URL": self.url, "OPENAI_BASE_URL": f"{self.url}/v1", "GOOGLE_GEMINI_BASE_URL": self.url}
        return urls | dict.fromkeys(["ANTHROPIC_API_KEY", "OPENAI_API_KEY", "GEMINI_API_KEY"], KEY)

    def new_id(self, kind):
        self.remembered.add(name := f"{kind}_{uuid.uuid4().hex}")
        return name

    def reply(self, asked, text):
        """The whole reply, and its events."""
        asked.tokens = len(asked.text) // 4, 0 if "embed" in asked.path else random.randint(5, 50)
        apis = {"/messages": _anthropic, "/completions": _chat, "/responses": _responses, "/embeddings": _embeddings}
        return next((api for end, api in apis.items() if asked.path.endswith(end)), _gemini)(self, asked, text)


def _anthropic(provider, asked, text):
    if tool := asked.tool:
        block = {"type": "tool_use", "id": provider.new_id("toolu"), "name": tool, "input": ARGUMENTS}
        empty, delta = block | {"input": {}}, {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    else:
        block = {"type": "text", "text": text}
        empty, delta = block | {"text": ""}, {"type": "text_delta", "text": text}
    stop = {"stop_reason": "tool_use" if tool else "end_turn", "stop_sequence": None}
    usage = {"input_tokens": asked.tokens[0], "output_tokens": asked.tokens[1]}
    message = {"id": provider.new_id("msg"), "type": "message", "role": "assistant", "model": asked.body["model"]}
    started = message | {
        "content": [],
        "stop_reason": None,
        "stop_sequence": None,
        "usage": usage | {"output_tokens": 1},
    }
    return message | stop | {"content": [block], "usage": usage}, [
        {"type": "message_start", "message": started},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": asked.tokens[1]}},
        {"type": "message_stop"},
    ]


def _chat(provider, asked, text):
    message, finish = {"role": "assistant", "content": text}, "stop"
    if tool := asked.tool:
        function = {"name": tool, "arguments": json.dumps(ARGUMENTS)}
        calls = [{"index": 0, "id": provider.new_id("call"), "type": "function", "function": function}]
        message, finish = {"role": "assistant", "content": None, "tool_calls": calls}, "tool_calls"
    usage = dict(zip(("prompt_tokens", "completion_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    whole = {"id": provider.new_id("chatcmpl"), "object": "chat.completion", "created": 1, "model": "gpt-4o-2024-08-06"}
    chunk = whole | {"object": "chat.completion.chunk"}
    counted = (asked.body.get("stream_options") or {}).get("include_usage")
    return whole | {"choices": [{"index": 0, "message": message, "finish_reason": finish}], "usage": usage}, [
        chunk | {"choices": [{"index": 0, "delta": message, "finish_reason": None}]},
        chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]},
        *([chunk | {"choices": [], "usage": usage}] if counted else []),
        "[DONE]",
    ]


def _responses(provider, asked, text):
    if tool := asked.tool:
        item = {"type": "function_call", "id": provider.new_id("fc"), "call_id": provider.new_id("call"), "name": tool}
        item, empty = item | {"arguments": json.dumps(ARGUMENTS)}, {"arguments": ""}
        deltas = [{"type": "response.function_call_arguments.delta", "delta": item["arguments"]}]
    else:
        part = {"type": "output_text", "text": text, "annotations": []}
        item = {"type": "message", "id": provider.new_id("msg"), "role": "assistant", "content": [part]}
        empty = {"content": []}
        deltas = [
            {"type": "response.content_part.added", "content_index": 0, "part": part | {"text": ""}},
            {"type": "response.output_text.delta", "content_index": 0, "delta": text, "logprobs": []},
        ]
    details = {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    usage = dict(zip(("input_tokens", "output_tokens"), asked.tokens, strict=True), total_tokens=sum(asked.tokens))
    response = {"id": provider.new_id("resp"), "object": "response", "created_at": 1, "model": asked.body["model"]}
    response |= {"instructions": asked.body.get("instructions"), "tools": asked.body.get("tools", []), "error": None}
    response |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    whole = response | {"status": "completed", "output": [item | {"status": "completed"}], "usage": usage | details}
    events = [
        {"type": "response.created", "response": response | {"status": "in_progress", "output": []}},
        {"type": "response.output_item.added", "output_index": 0, "item": item | empty | {"status": "in_progress"}},
        *(delta | {"item_id": item["id"], "output_index": 0} for delta in deltas),
        {"type": "response.output_item.done", "output_index": 0, "item": whole["output"][0]},
        {"type": "response.completed", "response": whole},
    ]
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _embeddings(provider, asked, text):
    usage = {"prompt_tokens": asked.tokens[0], "total_tokens": asked.tokens[0]}
    data = [{"object": "embedding", "index": 0, "embedding": [0.6, 0.8]}]
    return {"object": "list", "model": asked.body["model"], "data": data, "usage": usage}, []


def _gemini(provider, asked, text):
    part = {"functionCall": {"name": asked.tool, "args": ARGUMENTS}} if asked.tool else {"text": text}
    usage = dict(zip(("promptTokenCount", "candidatesTokenCount"), asked.tokens, strict=True))
    whole = {
        "candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP", "index": 0}],
        "usageMetadata": usage | {"totalTokenCount": sum(asked.tokens)},
        "modelVersion": "gemini-2.5-flash",
    }
    return whole, [whole]


def _event(event):
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider, body = self.server.provider, json.loads(self.rfile.read(int(self.headers["content-length"])))
        asked = Asked(self.path.partition("?")[0], body, {name.lower(): value for name, value in self.headers.items()})
        earlier = body.get("previous_response_id") or (body.get("thread") or {}).get("previous_message_id")
        if KEY not in str(asked.headers):
            said = Fault(401, "No such key.")
        else:
            said = Fault(404, "No such id.") if earlier and earlier not in provider.remembered else provider.say(asked)
        fault = said if isinstance(said, Fault) else None
        if fault and fault.status != 200:
            return self.send_json(fault.status, {"type": "error", "error": {"type": "error", "message": fault.message}})
        whole, events = provider.reply(asked, "Half" if fault else said)
        if not fault:
            provider.served.append(asked)
        return self.send_events(events, fault) if asked.streamed or fault else self.send_json(200, whole)

    def send_json(self, status, body):
        raw = json.dumps(body).encode()
        head = f"HTTP/1.1 {status} Said\r\ncontent-type: application/json\r\ncontent-length: {len(raw)}\r\n"
        self.wfile.write(f"{head}retry-after-ms: 1\r\n\r\n".encode() + raw)

    def send_events(self, events, fault):
        self.wfile.write(b"HTTP/1.1 200 OK\r\ncontent-type: text/event-stream\r\ntransfer-encoding: chunked\r\n\r\n")
        for raw in map(_event, events[:1] if fault else events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(raw), raw))
            time.sleep(self.server.provider.pause)
        self.close_connection = bool(fault and not fault.tidy)
        if not self.close_connection:
            self.wfile.write(b"0\r\n\r\n")

    def log_message(self, *args):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


@contextmanager
def fake_provider(say=lambda asked: f"Sunny {random.random()}", port=0):
    with _Server(("127.0.0.1", port), _Handler) as server:
        provider = server.provider = FakeProvider(say)
        provider.url = f"http://127.0.0.1:{server.server_port}"
        thread = threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True)
        thread.start()
        try:
            yield provider
        finally:
            server.shutdown()
            thread.join()


if __name__ == "__main__":
    with fake_provider(port=8100) as fake:
        code = subprocess.call(sys.argv[2:], env=os.environ | fake.env | {"FAKE_URL": fake.url})
    Path(sys.argv[1]).write_text(json.dumps([[asked.path, asked.streamed, *asked.tokens] for asked in fake.served]))
    sys.exit(code)
