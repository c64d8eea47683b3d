import base64
import json
import random

import pytest

from evalbot.llm.proxy.framing import documents, framing_of
from tests.support.fake_aws import aws_event

SSE, AWS = "text/event-stream; charset=utf-8", "application/vnd.amazon.eventstream"


def chunk(value):
    return aws_event("chunk", {"bytes": base64.b64encode(json.dumps(value).encode()).decode(), "p": "abc"})


def over_lines(value):
    return "".join(f"data:{line}\n" for line in json.dumps(value, indent=1).split("\n")).encode() + b"id: 1\n\n"


KINDS = {
    "events": (SSE, lambda value: f"event: a\ndata: {json.dumps(value, ensure_ascii=False)}\n\n".encode()),
    "events with CRLF": (SSE, lambda value: f": ping\r\ndata: {json.dumps(value)}\r\n\r\n".encode()),
    "events over several lines": (SSE, over_lines),
    "lines": ("application/x-ndjson", lambda value: json.dumps(value).encode() + b"\n"),
    "converse": (AWS, lambda value: aws_event("contentBlockDelta", value)),
    "invoke": (AWS, chunk),
}
every_kind = pytest.mark.parametrize(("content_type", "encode"), KINDS.values(), ids=KINDS)


def made_up(rng):
    return {"text": "".join(rng.choices(["a", "é", "\n\n", "data: ", "\u2028", "\\1", '"'], k=rng.randrange(9)))}


@every_kind
def test_any_chunking_gives_the_same_events(content_type, encode):
    rng, framing = random.Random(1), framing_of(content_type)
    for _ in range(200):
        values = [made_up(rng) for _ in range(rng.randrange(6))]
        reply, seen, rest = b"".join(map(encode, values)), [], b""
        cuts = sorted(rng.choices(range(len(reply) + 1), k=rng.randrange(60)))
        for start, end in zip([0, *cuts], [*cuts, len(reply)], strict=True):
            events, rest = framing.split(rest + reply[start:end])
            seen += events
            assert b"".join(seen) + rest == reply[:end]
        assert seen == [encode(value) for value in values]
        assert list(documents(reply, content_type)) == values


@every_kind
def test_an_event_can_be_given_another_value(content_type, encode):
    rng, framing = random.Random(2), framing_of(content_type)
    for _ in range(100):
        value = made_up(rng)
        event = framing.with_document(encode(made_up(rng)), value)
        assert (framing.split(event), framing.document(event)) == (([event], b""), value)


@every_kind
def test_damage_loses_no_byte_and_raises_nothing(content_type, encode):
    rng, framing = random.Random(3), framing_of(content_type)
    for _ in range(300):
        reply = bytearray(b"".join(encode(made_up(rng)) for _ in range(3)))
        reply[rng.randrange(len(reply))] = rng.randrange(256)
        events, rest = framing.split(bytes(reply))
        assert b"".join(events) + rest == reply
        assert len(list(documents(bytes(reply), content_type))) <= 3


def test_the_rest_of_an_event_stays_as_it_was():
    assert framing_of(SSE).with_document(b"id: 1\r\ndata:1\r\nx\r\n\r\n", 2) == b"id: 1\r\ndata:2\r\nx\r\n\r\n"
    assert framing_of(AWS).with_document(chunk({"a": 1}), {"b": 22}) == chunk({"b": 22})


def test_an_aws_exception_is_an_error_and_a_bad_checksum_is_nothing():
    framing, failure = framing_of(AWS), aws_event("throttlingException", {"message": "Slow"}, kind="exception")
    assert framing.document(failure) == {"error": {"message": "Slow"}}
    assert framing.with_document(failure, framing.document(failure)) == failure
    assert framing.document(failure.replace(b"Slow", b"Fast")) is None


def test_a_json_list_is_one_event_and_several_documents():
    reply = b'[{"a": 1},\r\n\r\n{"a": 2}]'
    assert framing_of("application/json").split(reply) == ([], reply)
    assert list(documents(reply, "application/json")) == [{"a": 1}, {"a": 2}]


@pytest.mark.parametrize(("reply", "content_type"), [(b'data: {"a": 1}', "text/plain"), (b'{"a": 1}', SSE)])
def test_a_mislabelled_reply_is_still_read(reply, content_type):
    assert list(documents(reply, content_type)) == [{"a": 1}]
