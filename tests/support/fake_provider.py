"""A noisy model on loopback with the APIs of Anthropic, OpenAI, Azure, Gemini, Bedrock, Vertex, Groq and Mistral.

Given tools, it calls the first one and then answers. As a program, it runs a command with itself as every provider,
and writes what it served to a file: `python -m tests.support.fake_provider FILE COMMAND...`.
"""

import json
import os
import random
import re
import ssl
import subprocess
import sys
import threading
import time
import uuid
from contextlib import contextmanager
from dataclasses import dataclass, field
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

from tests.support.fake_aws import AWS_ENV, aws_event, is_signed
from tests.support.fake_replies import ARGUMENTS, reply_to
from tests.support.servers import in_background

__all__ = ["ARGUMENTS", "AWS_ENV", "KEY", "Asked", "FakeProvider", "Fault", "fake_provider"]

KEY = "made-up-key-for-the-fake-provider"
_MODEL_IN_PATH = re.compile(r"/model/([^/]+)/|/(?:models|deployments)/([^/:]+)")
_CLAUDE_IN_A_CLOUD = ("/invoke", "/invoke-with-response-stream", ":rawPredict", ":streamRawPredict")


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
    def host(self):
        return self.headers.get("host", "")

    @property
    def model(self):
        in_path = _MODEL_IN_PATH.search(self.path)
        return self.body.get("model") or (unquote(in_path[1] or in_path[2]) if in_path else "")

    @property
    def tool(self):
        """The one to call now, if any."""
        answered = ("tool_result", '"role": "tool"', "function_call_output", "functionResponse")
        answered += ("function_result", "toolResult")
        tools = self.body.get("toolConfig", {}).get("tools") or self.body.get("tools")
        if not tools or any(sign in self.text for sign in answered):
            return None
        first = tools[0]
        return (first.get("function") or first.get("toolSpec") or first.get("functionDeclarations", [first])[0])["name"]

    @property
    def streamed(self):
        return bool(self.body.get("stream")) or self.path.endswith((":streamGenerateContent", "-stream"))

    @property
    def continues(self):
        """The id of the message whose thread it continues, if any."""
        return (self.body.get("thread") or {}).get("previous_message_id")

    def is_for(self, provider):
        """For those whose paths are OpenAI's. On loopback, only the client's name tells."""
        return provider in f"{self.host} {self.headers.get('user-agent')}".lower()


@dataclass
class Fault:
    status: int = 200
    message: str = "Try later."
    """With the status 200, the stream stops halfway: at once, or with `tidy` as if it were whole."""
    tidy: bool = False
    code: str = ""
    """Anthropic's `error_code`."""


class FakeProvider:
    def __init__(self, say):
        self.say = say
        """Takes an `Asked`, and returns text or a `Fault`."""
        self.served = []
        """The requests that got a whole reply."""
        self.remembered = set()
        self.threads = {}
        """By the id of each reply in an Anthropic thread: `open`, `in flight` or `continued`."""
        self._lock = threading.Lock()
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
        writes = "embed" not in asked.path and "rerank" not in asked.path
        asked.tokens = len(asked.text) // 4, random.randint(5, 50) if writes else 0
        return reply_to(self, asked, text)

    def answer(self, asked):
        """Text or a `Fault`, for a request whose key is good."""
        earlier = asked.body.get("previous_response_id") or asked.body.get("previous_interaction_id")
        if earlier and earlier not in self.remembered:
            return Fault(404, "No such id.")
        if refusal := _invalid(asked) or self._claim_thread(asked.continues):
            return refusal
        said = self.say(asked)
        if asked.continues:
            self.threads[asked.continues] = "open" if isinstance(said, Fault) else "continued"
        return said

    def _claim_thread(self, message_id):
        """A reply in a thread can be continued only once."""
        if not message_id:
            return None
        with self._lock:
            state = self.threads.get(message_id) if message_id in self.remembered else None
            if state == "open":
                self.threads[message_id] = "in flight"
                return None
        if state is None:
            return Fault(404, "No such id.", code="thread_not_found")
        code = "thread_already_continued" if state == "continued" else "thread_continue_in_flight"
        return Fault(400, "That response can be continued only once.", code=code)


def _invalid(asked):
    if asked.is_for("mistral") and "stream_options" in asked.body:
        return Fault(422, "stream_options: Extra inputs are not permitted")
    if asked.path.endswith(_CLAUDE_IN_A_CLOUD) and "claude" in asked.path:
        if "anthropic_version" not in asked.body:
            return Fault(400, "anthropic_version: Field required")
        if "model" in asked.body:
            return Fault(400, "model: Extra inputs are not permitted")
    return None


def _fields(raw, content_type):
    """Of a JSON object or a form, where a file is given as its size."""
    if not content_type.startswith("multipart/"):
        return json.loads(raw)
    fields = {}
    for part in message_from_bytes(f"content-type: {content_type}\r\n\r\n".encode() + raw).get_payload():
        name, value = part.get_param("name", header="content-disposition"), part.get_payload(decode=True)
        fields[name] = len(value) if part.get_filename() else value.decode()
    return fields | {"stream": fields.get("stream") == "true"}


def _event(event):
    if isinstance(event, tuple):
        return aws_event(*event)
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = event.get("type") or event.get("event_type")
    return (f"event: {name}\n" if name else "").encode() + f"data: {json.dumps(event)}\n\n".encode()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        provider, raw = self.server.provider, self.read_body()
        headers = {name.lower(): value for name, value in self.headers.items()}
        asked = Asked(self.path.partition("?")[0], _fields(raw, headers.get("content-type", "")), headers)
        has_key = KEY in str(headers) or is_signed(self.path, headers, raw)
        said = provider.answer(asked) if has_key else Fault(401, "No such key.")
        fault = said if isinstance(said, Fault) else None
        if fault and fault.status != 200:
            return self.send_fault(asked, fault)
        whole, events = provider.reply(asked, "Half" if fault else said)
        if not fault:
            provider.served.append(asked)
        if asked.streamed or fault:
            return self.send_events(events, fault)
        counts = zip(("input", "output"), asked.tokens, strict=True) if asked.path.endswith("/invoke") else ()
        return self.send_json(200, whole, {f"x-amzn-bedrock-{kind}-token-count": count for kind, count in counts})

    def read_body(self):
        if self.headers.get("transfer-encoding") != "chunked":
            return self.rfile.read(int(self.headers["content-length"]))
        body = b""
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return body

    def send_fault(self, asked, fault):
        if "/model/" in asked.path:
            kinds = {400: "ValidationException", 401: "AccessDeniedException", 429: "ThrottlingException"}
            kind = kinds.get(fault.status, "InternalServerException")
            return self.send_json(fault.status, {"message": fault.message}, {"x-amzn-errortype": kind})
        error = {"type": "error", "message": fault.message}
        if fault.code:
            kind = "not_found_error" if fault.status == 404 else "invalid_request_error"
            error |= {"type": kind, "details": {"error_code": fault.code}}
        return self.send_json(fault.status, {"type": "error", "error": error})

    def send_json(self, status, body, headers=None):
        raw = json.dumps(body).encode()
        head = f"HTTP/1.1 {status} Said\r\ncontent-type: application/json\r\ncontent-length: {len(raw)}\r\n"
        head += "".join(f"{name}: {value}\r\n" for name, value in (headers or {}).items())
        self.wfile.write(f"{head}retry-after-ms: 1\r\n\r\n".encode() + raw)

    def send_events(self, events, fault):
        from_aws = any(isinstance(event, tuple) for event in events)
        kind = "application/vnd.amazon.eventstream" if from_aws else "text/event-stream"
        self.wfile.write(f"HTTP/1.1 200 OK\r\ncontent-type: {kind}\r\ntransfer-encoding: chunked\r\n\r\n".encode())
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
        if not isinstance(sys.exception(), ConnectionError | ssl.SSLError):
            super().handle_error(request, client_address)


@contextmanager
def fake_provider(say=lambda asked: f"Sunny {random.random()}", port=0, tls=None):
    """With `tls`, a server's `ssl.SSLContext`, it speaks HTTPS."""
    server = _Server(("127.0.0.1", port), _Handler)
    if tls:
        # Each connection's own thread then does the handshake, so a slow client holds up no other.
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
    provider = server.provider = FakeProvider(say)
    provider.url = f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
    with in_background(server):
        yield provider


if __name__ == "__main__":
    with fake_provider(port=8100) as fake:
        code = subprocess.call(sys.argv[2:], env=os.environ | fake.env | {"FAKE_URL": fake.url})
    Path(sys.argv[1]).write_text(json.dumps([[asked.path, asked.streamed, *asked.tokens] for asked in fake.served]))
    sys.exit(code)
