"""How a reply divides into JSON documents."""

import base64
import json
import re
import struct
import zlib
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, Protocol

_BLANK_LINE = re.compile(rb"\n\r?\n")
_LINE_END = re.compile(rb"\n")
_DATA_LINE = re.compile(rb"^data: ?([^\r\n]*)(\r?\n|)", re.MULTILINE)
_STARTS_AS_EVENTS = re.compile(rb"\s*(data|event):")
_STARTS_AS_JSON = re.compile(rb"\s*[{\[]")
_PRELUDE = struct.Struct(">III")
"""The start of an AWS message: its whole length, that of its headers, and a checksum of the two."""
_CHECKSUM = struct.Struct(">I")
_AWS_FAILURE = re.compile(rb":message-type\x07\x00(\x09exception|\x05error)")
_AWS_CHUNK = b":event-type\x07\x00\x05chunk"
"""A header is its name, 7 for a string, the value's length in two bytes, and the value."""


class Framing(Protocol):
    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        """The whole events, each with its own ending, and the rest."""

    def document(self, event: bytes) -> Any:
        """Its JSON value, or None."""

    def with_document(self, event: bytes, document: Any) -> bytes:
        """The same event with another value."""


class OneDocument:
    """A reply that is not streamed, or Gemini's stream of one JSON list."""

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        return [], data

    def document(self, event: bytes) -> Any:
        return value_in(event)

    def with_document(self, event: bytes, document: Any) -> bytes:
        return _dumped(document)


class ServerSentEvents:
    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        return _split_after(_BLANK_LINE, data)

    def document(self, event: bytes) -> Any:
        return value_in(b"\n".join(data for data, _ in _DATA_LINE.findall(event)))

    def with_document(self, event: bytes, document: Any) -> bytes:
        first = _DATA_LINE.search(event)
        if first is None:
            return event
        after = _DATA_LINE.sub(b"", event[first.end() :])
        return event[: first.start(1)] + _dumped(document) + first[2] + after


class JsonLines:
    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        return _split_after(_LINE_END, data)

    def document(self, event: bytes) -> Any:
        return value_in(event)

    def with_document(self, event: bytes, document: Any) -> bytes:
        return _dumped(document) + event[len(event.rstrip()) :]


class AwsEventStream:
    """See https://smithy.io/2.0/aws/amazon-eventstream.html. An exception is given as `{"error": payload}`."""

    def split(self, data: bytes) -> tuple[list[bytes], bytes]:
        events = []
        start = 0
        while (length := _aws_length(data, start)) and start + length <= len(data):
            events.append(data[start : start + length])
            start += length
        return events, data[start:]

    def document(self, event: bytes) -> Any:
        headers, payload = _aws_parts(event)
        value = value_in(payload)
        if _AWS_FAILURE.search(headers):
            return {"error": value or {"message": "The stream failed."}}
        if _AWS_CHUNK not in headers:
            return value
        with suppress(ValueError, TypeError, KeyError):
            return value_in(base64.b64decode(value["bytes"]))
        return None

    def with_document(self, event: bytes, document: Any) -> bytes:
        headers, payload = _aws_parts(event)
        if _AWS_FAILURE.search(headers):
            document = document["error"]
        elif _AWS_CHUNK in headers:
            document = object_in(payload) | {"bytes": base64.b64encode(_dumped(document)).decode()}
        return _aws_message(headers, _dumped(document))


def framing_of(content_type: str) -> Framing:
    media_type = content_type.partition(";")[0].strip().lower()
    if media_type == "text/event-stream":
        return ServerSentEvents()
    if media_type == "application/vnd.amazon.eventstream":
        return AwsEventStream()
    if media_type.endswith(("ndjson", "jsonl", "jsonlines", "stream+json")):
        return JsonLines()
    return OneDocument()


def framing_in(reply: bytes, content_type: str) -> Framing:
    """The framing of a reply that has arrived. Some servers mislabel theirs, which most clients do not mind."""
    framing = framing_of(content_type)
    if _STARTS_AS_EVENTS.match(reply):
        return ServerSentEvents()
    if isinstance(framing, ServerSentEvents) and _STARTS_AS_JSON.match(reply):
        return OneDocument()
    return framing


def documents(reply: bytes, content_type: str) -> Iterator[dict[str, Any]]:
    """The JSON objects of a reply, in their order."""
    framing = framing_in(reply, content_type)
    events, rest = framing.split(reply)
    for event in (*events, rest):
        value = framing.document(event)
        values = value if isinstance(value, list) else [value]
        yield from (each for each in values if isinstance(each, dict))


def object_in(data: bytes) -> dict[str, Any]:
    value = value_in(data)
    return value if isinstance(value, dict) else {}


def value_in(data: bytes) -> Any:
    """Python's own parser takes half a character, which JavaScript may well send."""
    with suppress(ValueError, RecursionError):
        return json.loads(data)
    return None


def _dumped(document: Any) -> bytes:
    return json.dumps(document).encode()


def _split_after(ending: re.Pattern[bytes], data: bytes) -> tuple[list[bytes], bytes]:
    events = []
    start = 0
    for found in ending.finditer(data):
        events.append(data[start : found.end()])
        start = found.end()
    return events, data[start:]


def _aws_length(data: bytes, start: int) -> int:
    """The length of the message that starts there. 0 if its prelude is cut short or damaged."""
    if len(data) - start < _PRELUDE.size:
        return 0
    length, headers_length, checksum = _PRELUDE.unpack_from(data, start)
    fits = length >= _PRELUDE.size + headers_length + _CHECKSUM.size
    return int(length) if fits and checksum == zlib.crc32(data[start : start + 8]) else 0


def _aws_parts(event: bytes) -> tuple[bytes, bytes]:
    """A message's headers and payload. Both are empty if it is damaged."""
    message, checksum = event[: -_CHECKSUM.size], event[-_CHECKSUM.size :]
    if not _aws_length(event, 0) or checksum != _CHECKSUM.pack(zlib.crc32(message)):
        return b"", b""
    payload_start = _PRELUDE.size + _PRELUDE.unpack_from(event)[1]
    return message[_PRELUDE.size : payload_start], message[payload_start:]


def _aws_message(headers: bytes, payload: bytes) -> bytes:
    lengths = struct.pack(">II", _PRELUDE.size + len(headers) + len(payload) + _CHECKSUM.size, len(headers))
    message = lengths + _CHECKSUM.pack(zlib.crc32(lengths)) + headers + payload
    return message + _CHECKSUM.pack(zlib.crc32(message))
