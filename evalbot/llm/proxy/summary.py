"""What a reply with a good status says of itself, in any provider's API."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.framing import OneDocument, documents, framing_in, value_in
from evalbot.llm.tokens import Tokens, service_tier_in
from evalbot.llm.usage import read_tokens
from evalbot.messages.stream import text_and_ids

_Document = dict[str, Any]

_DONE = re.compile(rb"^data: ?\[DONE\]\s*\Z", re.MULTILINE)
_LAST_EVENTS = (
    *("message_stop", "message-end", "stream-end", "response.completed", "response.incomplete"),
    *("interaction.completed", "transcript.text.done", "speech.audio.done"),
    *("image_generation.completed", "image_edit.completed"),
)
_STOP_REASONS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "completionReason", "blockReason")
_UNFINISHED = ("queued", "in_progress", "cancelled")
_USAGES = ("usage", "usageMetadata", "usage_info", "meta")
_BEDROCK_METRICS = "amazon-bedrock-invocationMetrics"
_BEDROCK_COUNTS = {
    "inputTokens": ("inputTokenCount", "x-amzn-bedrock-input-token-count"),
    "outputTokens": ("outputTokenCount", "x-amzn-bedrock-output-token-count"),
    "cacheReadInputTokens": ("cacheReadInputTokenCount", "x-amzn-bedrock-cache-read-input-token-count"),
    "cacheWriteInputTokens": ("cacheWriteInputTokenCount", "x-amzn-bedrock-cache-write-input-token-count"),
}
"""By its name in a usage: a count's name in the last event of a stream, and in the headers."""
_PAID_TOOLS = {"storage_searches": "file_search_call", "web_searches": "web_search_call"}
"""OpenAI charges for these items of a response, but leaves them out of its usage."""


class Summary(NamedTuple):
    whole: bool
    """It has reached its end, with no error on the way."""
    model: str
    tokens: Tokens | None
    text: str
    """All that the model wrote, tool arguments included."""
    ids: frozenset[str]
    """Those that the provider issued in it."""


def summary_of(reply: bytes, content_type: str, headers: Mapping[str, str]) -> Summary:
    """The names of `headers` are in lower case."""
    events = list(documents(reply, content_type))
    parts = [part for event in events for part in _parts(event)]
    if not isinstance(framing_in(reply, content_type), OneDocument):
        ended = bool(_DONE.search(reply[-64:])) or any(map(_ends_stream, parts))
    elif events:
        ended = events[-1].get("status") not in _UNFINISHED and events[-1].get("done") is not False
    else:
        ended = "json" not in content_type.lower() or value_in(reply) is not None
    names = (part.get("model") or part.get("modelVersion") for part in reversed(parts))
    model = next((name for name in names if isinstance(name, str) and name), "")
    text, ids = text_and_ids(events)
    return Summary(ended and not any(map(_failed, parts)), model, _tokens(parts, headers), text, ids)


def estimated(request: ModelRequest, summary: Summary) -> Tokens:
    """For a server that reports no usage: a token for every 4 characters."""
    return request.likely_tokens(len(summary.text) // 4)


def is_only_usage(document: Any) -> bool:
    """Whether this is the chunk that `asking_for_usage` adds, which the app does not expect."""
    if not isinstance(document, dict) or "type" in document or "error" in document:
        return False
    return bool(document.get("usage")) and not document.get("choices")


def _parts(event: _Document) -> list[_Document]:
    """An event, and the objects in it that may tell of the whole reply."""
    parts = [event]
    for key in ("response", "message", "interaction", "delta", "x_groq", "metadata", "promptFeedback"):
        # A response's own metadata is the app's, where Bedrock's event holds the usage.
        if isinstance(event.get(key), dict) and not (key == "metadata" and "id" in event):
            parts.append(event[key])
    for key in ("choices", "candidates"):
        if isinstance(event.get(key), list):
            parts += [choice for choice in event[key] if isinstance(choice, dict)]
    return parts


def _ends_stream(part: _Document) -> bool:
    kind = part.get("type") or part.get("event_type")
    return kind in _LAST_EVENTS or part.get("done") is True or _BEDROCK_METRICS in part or bool(_stop_reason(part))


def _failed(part: _Document) -> bool:
    kind = part.get("type") or part.get("event_type")
    if part.get("error") or kind == "error" or part.get("status") in ("failed", "cancelled"):
        return True
    return _stop_reason(part) in ("error", "ERROR")


def _stop_reason(part: _Document) -> object:
    for key in _STOP_REASONS:
        if part.get(key):
            return part[key]
    return None


def _tokens(parts: Sequence[_Document], headers: Mapping[str, str]) -> Tokens | None:
    usage: dict[str, object] = {}
    for part in parts:
        # Anthropic gives the input at the start of a stream, and the output at its end.
        for key in _USAGES:
            if isinstance(part.get(key), dict):
                usage |= {name: count for name, count in part[key].items() if count is not None}
        if tier := service_tier_in(part):
            usage["service_tier"] = tier
        # Ollama's counts stand beside its answer.
        usage |= {name: part[name] for name in ("prompt_eval_count", "eval_count") if name in part}
    tokens = read_tokens(usage) or _bedrock_tokens(parts, headers)
    return _with_paid_tools(tokens, parts) if tokens else None


def _bedrock_tokens(parts: Sequence[_Document], headers: Mapping[str, str]) -> Tokens | None:
    given = [part[_BEDROCK_METRICS] for part in parts if isinstance(part.get(_BEDROCK_METRICS), dict)]
    metrics = given[-1] if given else {}
    return read_tokens({name: metrics.get(key, headers.get(header)) for name, (key, header) in _BEDROCK_COUNTS.items()})


def _with_paid_tools(tokens: Tokens, parts: Sequence[_Document]) -> Tokens:
    outputs = [part["output"] for part in parts if isinstance(part.get("output"), list)]
    items = outputs[-1] if outputs else []
    kinds = [item.get("type") for item in items if isinstance(item, dict)]
    counts = {name: float(kinds.count(kind)) for name, kind in _PAID_TOOLS.items() if kind in kinds}
    return replace(tokens, details=tuple(sorted((counts | dict(tokens.details)).items())))
