"""What the proxy must understand of a request to a model host, in any provider's API."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from yarl import URL

from evalbot.llm.proxy.framing import framing_in, object_in
from evalbot.llm.proxy.operations import Operation, operation_of
from evalbot.llm.tokens import Tokens, service_tier_in

_MODEL_IN_PATH = re.compile(r"/(?:models|deployments)/([^/:]+)")
_BEDROCK_ACTIONS = ("converse", "converse-stream", "invoke", "invoke-with-response-stream", "count-tokens")
_MODEL_IN_FORM = re.compile(rb'; name="model"\r\n(?:[^\r\n]{1,200}\r\n){0,4}\r\n([^\r\n]{1,200})\r\n')
_STATEFUL = ("conversation", "conversation_id", "background", "thread", "environment", "continuation_token")
"""With one of these, a request starts or continues something that the provider keeps."""
_SETTINGS = ("generationConfig", "generation_config", "inferenceConfig", "textGenerationConfig", "options")
_LIMITS = (
    *("max_tokens", "max_completion_tokens", "max_output_tokens", "max_gen_len", "num_predict"),
    *("maxTokens", "maxOutputTokens", "maxTokenCount"),
)
_USUAL_LIMIT = 4096
"""The most output tokens that are assumed for a request that sets no limit."""
_MEDIA = re.compile(rb"(?<![A-Za-z0-9+/])[A-Za-z0-9+/]{4000,}")
_LINKED_MEDIA = re.compile(rb'"(?:url|uri|image_url|file_id|file_url|file_uri|fileUri)": ?"(?!data:)')
_MEDIA_TOKENS = 10_000
"""What an image or a document is expected to take at most."""
_OCR_PAGES = 100
"""A request does not say how many pages its document has."""
_LEAST_AUDIO_BYTES, _USUAL_AUDIO_BYTES = 2_000, 16_000
"""The bytes in a second of sound, at 16 and 128 kbit/s."""
_AUDIO_TOKENS = 32
"""The tokens in a second of sound."""
_NO_STREAM_OPTIONS = (".mistral.ai", ".groq.com", ".openrouter.ai", ".perplexity.ai", ".amazonaws.com", ".api.aws")
"""The hosts that report a stream's usage unasked, refuse the option, or check a signature of the body."""
_ECHOED: dict[str, dict[str, object]] = {
    "responses": {"instructions": None, "tools": [], "prompt": None, "metadata": {}},
    "interactions": {"input": "", "system_instruction": "", "tools": [], "labels": {}},
}
"""The parts of a request that these APIs repeat in the reply, each with its value where it has none."""


@dataclass(frozen=True)
class ModelRequest:
    method: str
    url: URL
    content_type: str
    body: bytes
    fields: Mapping[str, Any]
    """The body's JSON object. It is empty for any other body."""

    @classmethod
    def of(cls, method: str, url: URL, content_type: str, body: bytes) -> Self:
        return cls(method.upper(), url, content_type, body, object_in(body))

    @property
    def path(self) -> str:
        return self.url.path.rstrip("/")

    @cached_property
    def model(self) -> str:
        for fields in self._batch:
            if isinstance(name := fields.get("model"), str) and name:
                return name.removeprefix("models/")
        if self._is_form and (in_form := _MODEL_IN_FORM.search(self.body)):
            return in_form[1].decode(errors="replace")
        # Bedrock's id may be an ARN, which has slashes of its own.
        name, _, action = self.path.partition("/model/")[2].rpartition("/")
        if action in _BEDROCK_ACTIONS:
            return name
        in_path = _MODEL_IN_PATH.search(self.path)
        return in_path[1] if in_path else ""

    @cached_property
    def operation(self) -> Operation:
        return operation_of(self.method, self.path, self.model, self.fields)

    @property
    def paid(self) -> bool:
        """Whether it counts as a model call, and toward a budget."""
        return self.operation not in (Operation.FREE, Operation.MANAGE)

    @property
    def shareable(self) -> bool:
        """Whether a recording may stand in for its reply."""
        if self.operation not in (Operation.GENERATE, Operation.EMBED) or not self.fields:
            return False
        return not any(self.fields.get(key) for key in _STATEFUL) and not _reuses_container(self.fields)

    @property
    def sampled(self) -> bool:
        """Whether its reply is a random draw."""
        return self.operation is not Operation.EMBED

    @property
    def writes(self) -> bool:
        """Whether it may change what the server answers to other requests."""
        return self.operation in (Operation.MANAGE, Operation.UNKNOWN)

    @property
    def worst_case_tokens(self) -> Tokens:
        """The most that the call can take. No tokenizer makes more than one token of a byte."""
        if not self.paid:
            return Tokens()
        if self.operation is Operation.TRANSCRIBE:
            return _transcribed(len(self.body) // _LEAST_AUDIO_BYTES + 1, _USUAL_LIMIT)
        text, files = self._size
        prompt = text + files * _MEDIA_TOKENS
        if self.operation is Operation.EMBED:
            return Tokens(prompt)
        if self.operation is Operation.OCR:
            return Tokens(prompt, details=(("input_document_pages", _OCR_PAGES),))
        if self.operation is Operation.SPEECH:
            return self._spoken(prompt, _USUAL_LIMIT)
        if self.operation is Operation.IMAGE:
            output = _MEDIA_TOKENS * _setting(self.fields, ("n",), 1)
            return Tokens(prompt, output, details=(("output_image_tokens", output),))
        return Tokens(prompt, sum(map(_most_output, self._batch)), service_tier=service_tier_in(self.fields))

    def likely_tokens(self, output: int) -> Tokens:
        """An estimate of the call's tokens, given those of its reply. A token is about 4 characters."""
        if self.operation is Operation.TRANSCRIBE:
            return _transcribed(len(self.body) // _USUAL_AUDIO_BYTES + 1, output)
        prompt = self._size[0] // 4
        return self._spoken(prompt, output) if self.operation is Operation.SPEECH else Tokens(prompt, output)

    def asking_for_usage(self) -> bytes | None:
        """A streamed chat reports its tokens only on request. This is the body that asks, if the app's does not."""
        if not (self.path.endswith("/completions") and self.fields.get("stream")):
            return None
        if f".{self.url.host}".endswith(_NO_STREAM_OPTIONS):
            return None
        options = self.fields.get("stream_options") or {}
        if not isinstance(options, dict) or options.get("include_usage"):
            return None
        return json.dumps({**self.fields, "stream_options": {**options, "include_usage": True}}).encode()

    def without_echo(self, reply: bytes, content_type: str) -> bytes:
        """The reply less the prompt, which must not be stored."""
        return _with_echo(reply, content_type, self._echoed)

    def with_echo(self, reply: bytes, content_type: str) -> bytes:
        echo = {key: self.fields.get(key, empty) for key, empty in self._echoed.items()}
        return _with_echo(reply, content_type, echo)

    @property
    def _echoed(self) -> Mapping[str, object]:
        return _ECHOED.get(self.path.rpartition("/")[2], {})

    @property
    def _is_form(self) -> bool:
        return self.content_type.lower().startswith("multipart/")

    @property
    def _batch(self) -> list[Mapping[str, Any]]:
        """The requests in one of Anthropic's batches, or else this one alone."""
        requests = _objects(self.fields.get("requests"))
        return [each["params"] for each in requests if isinstance(each.get("params"), dict)] or [self.fields]

    @property
    def _size(self) -> tuple[int, int]:
        """The bytes of its text, and the number of its files."""
        if self._is_form:
            return min(len(self.body), _MEDIA_TOKENS), self.body.count(b"; filename=")
        text, files = _MEDIA.subn(b"", self.body)
        return len(text), files + len(_LINKED_MEDIA.findall(text))

    def _spoken(self, prompt: int, output: int) -> Tokens:
        details = (
            ("input_characters", len(str(self.fields.get("input") or self.fields.get("text") or ""))),
            ("output_audio_tokens", output),
        )
        return Tokens(prompt, output, details=details)


def _transcribed(seconds: int, output: int) -> Tokens:
    """Some models charge by the second, and some by the token."""
    prompt = seconds * _AUDIO_TOKENS
    details = (("audio_seconds", seconds), ("input_audio_seconds", seconds), ("input_audio_tokens", prompt))
    return Tokens(prompt, output, details=details)


def _most_output(fields: Mapping[str, Any]) -> int:
    return _setting(fields, _LIMITS, _USUAL_LIMIT) * _setting(fields, ("n", "candidateCount"), 1)


def _setting(fields: Mapping[str, Any], names: tuple[str, ...], default: int) -> int:
    for holder in (fields, *_objects([fields.get(key) for key in _SETTINGS])):
        for name in names:
            if isinstance(value := holder.get(name), int) and 0 < value < 2**31:
                return value
    return default


def _reuses_container(fields: Mapping[str, Any]) -> bool:
    """Anthropic names one in the request, and OpenAI in a tool."""
    for holder in (fields, *_objects(fields.get("tools"))):
        container = holder.get("container") or holder.get("environment")
        if isinstance(container, dict):
            container = container.get("id") or container.get("container_id")
        if container and container != "auto":
            return True
    return False


def _objects(value: object) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _with_echo(reply: bytes, content_type: str, echo: Mapping[str, object]) -> bytes:
    if not echo:
        return reply
    framing = framing_in(reply, content_type)
    events, rest = framing.split(reply)
    rewritten = []
    for event in (*events, rest):
        document = framing.document(event)
        holder = _echo_holder(document)
        changes = {key: value for key, value in echo.items() if key in holder and holder[key] != value}
        holder.update(changes)
        rewritten.append(framing.with_document(event, document) if changes else event)
    return b"".join(rewritten)


def _echo_holder(document: object) -> dict[str, Any]:
    """The response or interaction that a document is, or that an event carries."""
    if not isinstance(document, dict):
        return {}
    for holder in _objects([document.get("response"), document.get("interaction"), document]):
        if holder.get("object") == "response" or "status" in holder:
            return holder
    return {}
