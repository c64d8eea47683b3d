"""A recording as the cache keeps it. Any pull request can read the cache, so it holds no prompt and no secret."""

import base64
import json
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
_VARIABLE = re.compile(r"<evalbot variable (\w+)>")
_PACE_STEP = 0.02
"""Parts that came within so many seconds are kept as one."""


@dataclass(frozen=True, slots=True)
class _Stored:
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


def dump(recording: Recording, request: ModelRequest, known: Mapping[str, str], keys: Collection[str]) -> bytes | None:
    """None if it holds a secret, since a masked reply would score differently.

    `known` are the masked variables that the request itself holds, such as a model's name. They are kept by name.
    """
    assert recording.summary and recording.first is not None
    kind, marks = recording.content_type, _marks(recording.own)
    body = rewritten(request.without_echo(recording.body, kind), kind, swaps(recording.own, marks))
    readable = body.decode(errors="replace")
    binary = readable.encode() != body
    stored = _Stored(
        base64.b64encode(body).decode() if binary else readable,
        kind,
        recording.first,
        recording.chunks[-1].seconds if recording.chunks else recording.first,
        binary,
        [(name, value) for name, value in recording.headers if not _NOT_KEPT.fullmatch(name) and value.isascii()],
        _pace(recording) if recording.streamed else [],
        recording.run,
    )
    text = adapter(_Stored).dump_json(stored, exclude_defaults=True).decode()
    # What the model wrote is checked too, since a stream may split a secret between events, or encode it.
    said = " ".join([text, recording.summary.text, readable if binary else ""])
    for name, value in known.items():
        text, said = (each.replace(value, f"<evalbot variable {name}>") for each in (text, said))
    if redacted(said) != said or any(key in said for key in keys):
        return None
    return zlib.compress(text.encode(), 1)


def load(request: ModelRequest, own: Sequence[str], known: Mapping[str, str], data: bytes) -> Recording | None:
    """The recording, as if it had been given to this request."""
    with suppress(ValueError, KeyError, zlib.error):
        text = _VARIABLE.sub(lambda found: json.dumps(known[found[1]])[1:-1], zlib.decompress(data).decode())
        stored = adapter(_Stored).validate_json(text)
        kind, headers = stored.content_type, stored.headers or [("content-type", stored.content_type)]
        body = base64.b64decode(stored.body) if stored.binary else stored.body.encode()
        body = request.with_echo(rewritten(body, kind, swaps(_marks(own), own)), kind)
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


def _marks(own: Sequence[str]) -> list[str]:
    return [f"<evalbot value {number}>" for number in range(len(own))]


def _pace(recording: Recording) -> list[tuple[float, int]]:
    """It counts events and not bytes, which change with the ids in them."""
    framing, pace = framing_of(recording.content_type), dict[int, int]()
    rest, count = b"", 0
    for chunk in recording.chunks:
        events, rest = framing.split(rest + chunk.data)
        count += len(events)
        pace[round(chunk.seconds / _PACE_STEP)] = count
    return [(round(step * _PACE_STEP, 2), count) for step, count in pace.items()]


def _chunks(body: bytes, stored: _Stored) -> list[Chunk]:
    events, rest = framing_of(stored.content_type).split(body)
    step = (stored.seconds - stored.first) / max(1, len(events))
    pace = stored.pace or [(stored.first + number * step, number + 1) for number in range(len(events))]
    chunks, given = [], 0
    for seconds, count in pace:
        chunks.append(Chunk(seconds, b"".join(events[given:count])))
        given = count
    return [*chunks, Chunk(stored.seconds, b"".join(events[given:]) + rest)]
