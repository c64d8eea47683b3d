"""A recording as the cache keeps it. Any pull request can read the cache, so it holds no prompt and no secret."""

import base64
import re
import zlib
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from evalbot.calls import EARLIER_RUN
from evalbot.files.validation import adapter
from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.framing import framing_of
from evalbot.llm.proxy.recording import Chunk, Recording
from evalbot.llm.proxy.rewriting import rewritten, swaps
from evalbot.llm.proxy.summary import summary_of
from evalbot.redaction import redacted

_NOT_KEPT = re.compile(r"date|set-cookie|.*authori[sz]ation|.*[-_](key|secret|token)")
_MARK = b"<evalbot "
"""The start of each placeholder that is stored for an id, a path or a masked value."""
_PACE_STEP = 0.02
"""In seconds. The parts of a stream that came within one step are stored as one."""


@dataclass(frozen=True, slots=True)
class _StoredRecording:
    """Format 1. A reader must do without the fields that have a default."""

    body: str
    content_type: str
    first: float
    seconds: float
    """With `first`, how long the reply took to begin and to end."""
    binary: bool = False
    """The body is in Base64."""
    headers: list[tuple[str, str]] = field(default_factory=list)
    pace: list[tuple[float, int]] = field(default_factory=list)
    """For a stream: after how many seconds how many of its events had come."""
    run: str = EARLIER_RUN


def dump(recording: Recording, request: ModelRequest, masked: Mapping[str, str], keys: Collection[str]) -> bytes | None:
    """None if it holds a secret, since a masked reply would score differently.

    `masked` are the masked variables that the request itself holds, such as a model's name. They are kept by name.
    """
    assert recording.first is not None
    kind = recording.content_type
    body = recording.body
    names = {value: f"<evalbot variable {name}>" for name, value in masked.items()}
    if _MARK in body:
        return None
    body = rewritten(request.without_echo(body, kind), kind, swaps(recording.own, _marks(recording.own)) | names)
    readable = body.decode(errors="replace")
    binary = readable.encode() != body
    stored = _StoredRecording(
        base64.b64encode(body).decode() if binary else readable,
        kind,
        recording.first,
        recording.chunks[-1].seconds if recording.chunks else recording.first,
        binary,
        [(name, names.get(value, value)) for name, value in recording.headers if _is_kept(name, value)],
        _pace(recording) if recording.streamed else [],
        recording.run,
    )
    text = adapter(_StoredRecording).dump_json(stored, exclude_defaults=True).decode()
    # What the model wrote is checked too, since a stream may split a secret between events, or encode it.
    said = " ".join([text, summary_of(body, kind, {}).text, readable if binary else ""])
    if redacted(said) != said or any(key in said for key in keys):
        return None
    return zlib.compress(text.encode(), 1)


def load(request: ModelRequest, own: Sequence[str], masked: Mapping[str, str], data: bytes) -> Recording | None:
    """The recording, as if it had been given to this request."""
    with suppress(ValueError, zlib.error):
        stored = adapter(_StoredRecording).validate_json(zlib.decompress(data))
        kind = stored.content_type
        values = {f"<evalbot variable {name}>": value for name, value in masked.items()}
        headers = [(name, values.get(value, value)) for name, value in stored.headers] or [("content-type", kind)]
        body = base64.b64decode(stored.body) if stored.binary else stored.body.encode()
        body = rewritten(body, kind, swaps(_marks(own), own) | values)
        if _MARK in body:  # a variable is no longer set
            return None
        body = request.with_echo(body, kind)
        return Recording(
            stored.run,
            own,
            200,
            headers,
            stored.first,
            bool(stored.pace) or "event-stream" in kind,
            _chunks(body, stored),
            ended=True,
            summary=summary_of(body, kind, dict(headers)),
        )
    return None


def _is_kept(header: str, value: str) -> bool:
    return not _NOT_KEPT.fullmatch(header) and value.isascii()


def _marks(own: Sequence[str]) -> list[str]:
    return [f"<evalbot value {number}>" for number in range(len(own))]


def _pace(recording: Recording) -> list[tuple[float, int]]:
    """When a stream's events came. It counts events and not bytes, which change with the ids in them."""
    framing = framing_of(recording.content_type)
    pace: dict[int, int] = {}
    rest = b""
    count = 0
    for chunk in recording.chunks:
        events, rest = framing.split(rest + chunk.data)
        count += len(events)
        pace[round(chunk.seconds / _PACE_STEP)] = count
    return [(round(step * _PACE_STEP, 2), count) for step, count in pace.items()]


def _chunks(body: bytes, stored: _StoredRecording) -> list[Chunk]:
    events, rest = framing_of(stored.content_type).split(body)
    step = (stored.seconds - stored.first) / max(1, len(events))
    pace = stored.pace or [(stored.first + number * step, number + 1) for number in range(len(events))]
    chunks = []
    given = 0
    for seconds, count in pace:
        chunks.append(Chunk(seconds, b"".join(events[given:count])))
        given = count
    return [*chunks, Chunk(stored.seconds, b"".join(events[given:]) + rest)]
