"""A model on loopback with no noise. It speaks OpenAI's chat and Anthropic's messages, streamed or not."""

import json
import re
import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PRIMARY, FALLBACK = "gpt-4o", "gpt-4-turbo"
OVERLOADED, MISSPELT = "gpt-4", "gpt-4oo"
KEYS = {"first": "made-up-key-0001", "second": "made-up-key-0002", "revoked": "made-up-key-0003"}
ROUTE_HEADERS = ["x-model", "x-gateway-virtual-key", "x-route-token"]

WORDINGS = {
    "prompt": {"harmless": "Be polite.", "harmful": "Be terse.", "trade": "Be formal.", "helpful": "Be careful."},
    "model": {"harmless": "gpt-4.1", "harmful": "gpt-4o-mini", "trade": "o3-mini"},
    "header": {"harmless": "route-west", "harmful": "route-cheap", "trade": "route-other"},
    "tool result": {"harmless": "Checked today.", "harmful": "Out of date.", "trade": "From the archive."},
}
"""For each part of a request, the words that have each effect on the answer."""

SLOW_SECONDS = 1.0
PIECE = 7
"""The characters in one event of a stream: few enough to split every id and path."""


@dataclass(frozen=True)
class Behaviour:
    """All that decides the model's replies during one push."""

    weak: frozenset[str]
    """The questions that it gets wrong as a rule."""
    breaks: frozenset[str]
    """Those that a harmful wording or a trade makes it get wrong."""
    mends: frozenset[str]
    """Those that a helpful wording or a trade makes it get right."""
    slow: frozenset[str] = frozenset()
    """Those over which the primary model takes `SLOW_SECONDS`."""
    primary_is_down: bool = False
    passing_fault: tuple[int, int] | None = None
    """The number of the one request that is turned away, and the status that it gets."""

    def refusal(self, model, key):
        """The status with which every such request is refused, if it is."""
        if key not in (KEYS["first"], KEYS["second"]):
            return 401
        if model == MISSPELT:
            return 404
        if model == OVERLOADED or (model == PRIMARY and self.primary_is_down):
            return 503
        return None

    def is_slow(self, model, question):
        return model == PRIMARY and question in self.slow

    def is_right(self, question, request_text):
        effects = {effect for part in WORDINGS.values() for effect, words in part.items() if words in request_text}
        if question in self.breaks and effects & {"harmful", "trade"}:
            return False
        if question in self.mends and effects & {"helpful", "trade"}:
            return True
        return question not in self.weak


class SteadyModel(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.behaviour = None
        self.calls = 0
        self._lock = threading.Lock()

    def begin_push(self, behaviour):
        self.behaviour, self.calls = behaviour, 0

    def count_call(self):
        with self._lock:
            self.calls += 1
            return self.calls


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        with suppress(ConnectionError):  # an app that timed out has hung up
            raw = self.rfile.read(int(self.headers["content-length"]))
            if raw:
                self.answer(raw.decode())

    def answer(self, raw):
        body, behaviour, number = json.loads(raw), self.server.behaviour, self.server.count_call()
        key = self.headers["x-api-key"] or self.headers.get("authorization", "").removeprefix("Bearer ")
        status = behaviour.refusal(body["model"], key)
        if behaviour.passing_fault and behaviour.passing_fault[0] == number:
            status = status or behaviour.passing_fault[1]
        if status:
            self.send(status, "application/json", [json.dumps({"error": {"message": f"Refused with {status}."}})])
            return

        question = re.search(r"Question: (\w+)", raw)[1]
        is_first_step = not any(message["role"] == "assistant" for message in body["messages"])
        if is_first_step and behaviour.is_slow(body["model"], question):
            time.sleep(SLOW_SECONDS)
        routes = " ".join(self.headers.get(name, "") for name in ROUTE_HEADERS)
        said = dict(re.findall(r"(session|source)=([^;]+);", raw))
        said["answer"] = f"right-{question}" if behaviour.is_right(question, raw + routes) else "wrong"
        if is_first_step and body.get("tools"):
            reply = _Reply(body, tool_input={"session": said.get("session"), "question": question})
        else:
            reply = _Reply(body, text="".join(f"{name}={value};" for name, value in said.items()))

        anthropic = self.path.endswith("/messages")
        if body.get("stream"):
            self.send(200, "text/event-stream", reply.message_events() if anthropic else reply.chat_events())
        else:
            self.send(200, "application/json", [json.dumps(reply.message() if anthropic else reply.chat())])

    def send(self, status, content_type, parts):
        self.send_response(status)
        self.send_header("content-type", content_type)
        self.send_header("x-request-id", uuid.uuid4().hex)
        self.send_header("x-ratelimit-remaining-requests", "4999")
        self.end_headers()
        for part in parts:
            self.wfile.write(part.encode())

    def log_message(self, *args):
        pass


class _Reply:
    """A text or a call of the tool, in each API's forms. Its ids are new each time, as a provider's are."""

    def __init__(self, request, text="", tool_input=None):
        self.request, self.text, self.tool_input = request, text, tool_input
        self.id = uuid.uuid4().hex[:24]
        written = json.dumps(tool_input) if tool_input else text
        self.pieces = [written[start : start + PIECE] for start in range(0, len(written), PIECE)]

    def chat(self):
        message = {"role": "assistant", "content": self.text or None}
        if self.tool_input:
            function = {"name": "look_up", "arguments": json.dumps(self.tool_input)}
            message["tool_calls"] = [{"id": f"call_{self.id}", "type": "function", "function": function}]
        return {
            "id": f"chatcmpl-{self.id}",
            "object": "chat.completion",
            "model": self.request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if self.tool_input else "stop"}],
            "usage": {"prompt_tokens": 40, "completion_tokens": 10, "total_tokens": 50},
        }

    def chat_events(self):
        whole = self.chat()

        def event(choices, **more):
            chunk = {"id": whole["id"], "object": "chat.completion.chunk", "model": whole["model"], "choices": choices}
            return f"data: {json.dumps(chunk | more)}\n\n"

        deltas = [{"role": "assistant"}]
        if self.tool_input:
            function = {"name": "look_up", "arguments": ""}
            deltas += [
                {"tool_calls": [{"index": 0, "id": f"call_{self.id}", "type": "function", "function": function}]}
            ]
            deltas += [{"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} for piece in self.pieces]
        else:
            deltas += [{"content": piece} for piece in self.pieces]
        for delta in deltas:
            yield event([{"index": 0, "delta": delta, "finish_reason": None}])
        yield event([{"index": 0, "delta": {}, "finish_reason": whole["choices"][0]["finish_reason"]}])
        if self.request.get("stream_options", {}).get("include_usage"):
            yield event([], usage=whole["usage"])
        yield "data: [DONE]\n\n"

    def message(self):
        block = {"type": "text", "text": self.text}
        if self.tool_input:
            block = {"type": "tool_use", "id": f"toolu_{self.id}", "name": "look_up", "input": self.tool_input}
        return {
            "id": f"msg_{self.id}",
            "type": "message",
            "role": "assistant",
            "model": self.request["model"],
            "content": [block],
            "stop_reason": "tool_use" if self.tool_input else "end_turn",
            "usage": {"input_tokens": 40, "output_tokens": 10},
        }

    def message_events(self):
        whole = self.message()

        def event(kind, **fields):
            return f"event: {kind}\ndata: {json.dumps({'type': kind, **fields})}\n\n"

        if self.tool_input:
            block = whole["content"][0] | {"input": {}}
            deltas = [{"type": "input_json_delta", "partial_json": piece} for piece in self.pieces]
        else:
            block = whole["content"][0] | {"text": ""}
            deltas = [{"type": "text_delta", "text": piece} for piece in self.pieces]
        yield event("message_start", message=whole | {"content": [], "stop_reason": None})
        yield event("content_block_start", index=0, content_block=block)
        for delta in deltas:
            yield event("content_block_delta", index=0, delta=delta)
        yield event("content_block_stop", index=0)
        yield event("message_delta", delta={"stop_reason": whole["stop_reason"]}, usage={"output_tokens": 10})
        yield event("message_stop")
