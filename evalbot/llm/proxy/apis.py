"""What the proxy must understand of the providers' APIs: what a request asks, and whether a reply is whole."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

from evalbot.llm.tokens import Tokens
from evalbot.llm.usage import read_tokens

_GENERATING = re.compile(r"/(messages|completions|responses)$|:(generateContent|streamGenerateContent)$")
_EMBEDDING = re.compile(r"/embeddings$|:(embedContent|batchEmbedContents)$")
_STORED_THING = re.compile(r"/(threads|conversations)/")
_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)")
_LIMITS = ("max_tokens", "max_completion_tokens", "max_output_tokens", "maxOutputTokens")
_USUAL_LIMIT = 4096
"""For a request that sets none."""
_MEDIA = re.compile(rb"[A-Za-z0-9+/]{4000,}")
_MEDIA_TOKENS = 10_000
"""What an image or a document in Base64 is expected to take at most."""
_WRITTEN = re.compile(rb'"(?:content|text|delta|arguments|partial_json)": ?"((?:[^"\\]|\\.)*)"')
_ECHOED: dict[str, object] = {"instructions": None, "tools": [], "prompt": None, "metadata": {}}
"""The parts of a request that the Responses API repeats in its reply, each with its value where it has none."""
_ID = re.compile(rb'"((?:resp|msg|rs|fc|ws)_[\w-]+)"')
_DATA = re.compile(rb"^data: ?(.*?)\r?$", re.MULTILINE)
EVENT_END = re.compile(rb"\r?\n\r?\n")


@dataclass(frozen=True, slots=True)
class ModelRequest:
    """A request that has a model generate or embed."""

    path: str
    body: bytes
    fields: Mapping[str, Any]

    @classmethod
    def of(cls, method: str, path: str, body: bytes) -> "ModelRequest | None":
        wanted = method == "POST" and (_GENERATING.search(path) or _EMBEDDING.search(path))
        return cls(path, body, object_in(body)) if wanted and not _STORED_THING.search(path) else None

    @property
    def model(self) -> str:
        in_path = _MODEL_IN_PATH.search(self.path)
        return str(self.fields.get("model") or (in_path[1] if in_path else "")).removeprefix("models/")

    @property
    def embeds(self) -> bool:
        return _EMBEDDING.search(self.path) is not None

    @property
    def changes_state(self) -> bool:
        """It adds to a conversation that the provider keeps, or starts a job, so a recording cannot stand in."""
        return bool(self.fields.get("conversation") or self.fields.get("background"))

    @property
    def at_worst(self) -> Tokens:
        """No tokenizer makes more than one token of a byte."""
        config = self.fields.get("generationConfig")
        settings = {**self.fields, **(config if isinstance(config, dict) else {})}
        limit = next((settings[key] for key in _LIMITS if isinstance(settings.get(key), int)), _USUAL_LIMIT)
        choices = next((settings[key] for key in ("n", "candidateCount") if isinstance(settings.get(key), int)), 1)
        text, media = _MEDIA.subn(b"", self.body)
        return Tokens(len(text) + media * _MEDIA_TOKENS, 0 if self.embeds else limit * choices)

    def asking_for_usage(self) -> bytes | None:
        """A streamed chat reports its tokens only on request. This is the body that asks, if the app's does not."""
        options = self.fields.get("stream_options") or {}
        if not (self.path.endswith("/completions") and self.fields.get("stream") and isinstance(options, dict)):
            return None
        return (
            None
            if options.get("include_usage")
            else json.dumps({**self.fields, "stream_options": {**options, "include_usage": True}}).encode()
        )

    def without_echo(self, reply: bytes) -> bytes:
        """The reply less the prompt, which must not be stored."""
        return self._rewritten(reply, _ECHOED)

    def with_echo(self, reply: bytes) -> bytes:
        return self._rewritten(reply, {key: self.fields.get(key, empty) for key, empty in _ECHOED.items()})

    def _rewritten(self, reply: bytes, echo: Mapping[str, object]) -> bytes:
        def rewrite(data: bytes) -> bytes:
            event = object_in(data)
            response = event["response"] if isinstance(event.get("response"), dict) else event
            if response.get("object") != "response":
                return data
            response.update({key: value for key, value in echo.items() if key in response})
            return json.dumps(event).encode()

        return _each_document(reply, rewrite) if self.path.endswith("/responses") else reply


class Summary(NamedTuple):
    """What a reply with a good status says of itself."""

    whole: bool
    """It has reached its end, with no error on the way."""
    model: str
    tokens: Tokens | None


def summary_of(reply: bytes) -> Summary:
    """Of a JSON document, a stream of server-sent events, or Gemini's stream of a JSON list."""
    streamed, usage, model, ended, failed = not _is_json(reply), dict[str, object](), "", False, False
    for event in _documents(reply):
        inner = next((event[key] for key in ("response", "message") if isinstance(event.get(key), dict)), event)
        given = inner.get("usage") or inner.get("usageMetadata")
        # Anthropic gives the input at the start of a stream, and the output at its end.
        usage |= {key: count for key, count in given.items() if count is not None} if isinstance(given, dict) else {}
        model = str(inner.get("model") or inner.get("modelVersion") or model)
        failed |= bool(inner.get("error")) or event.get("type") == "error" or inner.get("status") == "failed"
        ended |= _ends(event) if streamed else inner.get("status") not in ("queued", "in_progress", "cancelled")
    return Summary(ended and not failed, model, read_tokens(usage))


def estimated(request: ModelRequest, reply: bytes) -> Tokens:
    """For a server that reports no usage: a token for every 4 characters."""
    return Tokens(len(_MEDIA.sub(b"", request.body)) // 4, sum(map(len, _WRITTEN.findall(reply))) // 4)


def is_only_usage(event: bytes) -> bool:
    """Whether this is the chunk that `asking_for_usage` adds, which the app does not expect."""
    return b'"usage"' in event and any(each.get("usage") and not each.get("choices") for each in _documents(event))


def ids_in(body: bytes) -> set[bytes]:
    """The ids by which a request may name what the provider remembers of an earlier reply."""
    return set(_ID.findall(body))


def _ends(event: Mapping[str, Any]) -> bool:
    choices = event.get("choices") or event.get("candidates") or ()
    stopped = any(isinstance(c, dict) and (c.get("finish_reason") or c.get("finishReason")) for c in choices)
    blocked = isinstance(feedback := event.get("promptFeedback"), dict) and "blockReason" in feedback
    return stopped or blocked or event.get("type") in ("message_stop", "response.completed", "response.incomplete")


def _is_json(reply: bytes) -> bool:
    return reply.lstrip()[:1] in (b"{", b"[")


def _documents(reply: bytes) -> Iterator[dict[str, Any]]:
    for data in [reply] if _is_json(reply) else _DATA.findall(reply):
        value = _value(data)
        yield from (each for each in (value if isinstance(value, list) else [value]) if isinstance(each, dict))


def object_in(data: bytes) -> dict[str, Any]:
    return value if isinstance(value := _value(data), dict) else {}


def _value(data: bytes) -> Any:
    """Python's own parser takes half a character, which JavaScript may well send."""
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None


def _each_document(reply: bytes, rewrite: Callable[[bytes], bytes]) -> bytes:
    return rewrite(reply) if _is_json(reply) else _DATA.sub(lambda line: b"data: " + rewrite(line[1]), reply)
