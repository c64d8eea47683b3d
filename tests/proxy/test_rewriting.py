"""A replay gives each side its own ids and paths back, and the cache holds neither."""

import itertools
import json
import random
import zlib

import pytest
from yarl import URL

from evalbot.llm.proxy import storage
from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.recording import Chunk, Recording
from evalbot.llm.proxy.rewriting import Rewriter, swaps
from evalbot.llm.proxy.summary import summary_of
from evalbot.redaction import hide

SSE = "text/event-stream"
OLD, NEW = ("e7a1b07c-1111", "/home/zoë/app"), ("e7a1b07c-2222", "/tmp/run/base")
REQUEST = ModelRequest.of("POST", URL("https://a.example/v1/chat/completions"), "", b'{"model": "private-model-7"}')


def event(text):
    return f"data: {json.dumps({'id': 'ends-with-e', 'choices': [{'delta': {'content': text}}]})}\n\n".encode()


def cut(whole, rng):
    places = sorted(rng.choices(range(len(whole) + 1), k=rng.randrange(12)))
    return [whole[start:end] for start, end in itertools.pairwise([0, *places, len(whole)])]


def recorded(chunks, headers=()):
    body = b"".join(chunk.data for chunk in chunks)
    headers = [("content-type", SSE), *headers]
    return Recording("run", OLD, 200, headers, 0.1, True, chunks, True, summary=summary_of(body, SSE, {}))


def test_a_value_is_replaced_however_the_stream_and_the_network_cut_it():
    rng = random.Random(23)
    for _ in range(400):
        text = "".join(rng.choices([*OLD, "e7a1", "/home", " and ", '"', "e"], k=rng.randrange(1, 7)))
        rewriter = Rewriter(SSE, swaps(OLD, NEW))
        stream = b"".join(map(event, pieces := cut(text, rng))) + b"data: [DONE]\n\n"
        given = b"".join(map(rewriter.feed, cut(stream, rng))) + rewriter.finish()
        assert summary_of(given, SSE, {}).text == text.replace(OLD[0], NEW[0]).replace(OLD[1], NEW[1])
        assert given.count(b"data: ") == len(pieces) + 1


def test_only_what_may_be_the_start_of_a_value_is_held_back():
    rewriter = Rewriter(SSE, swaps(OLD, NEW))
    given = [rewriter.feed(event(text)) for text in ("Cart ", "e7a1", "!")]
    assert given == [event("Cart "), b"", event("e7a1") + event("!")]


def test_a_stored_stream_keeps_its_pauses_and_its_headers_but_no_id_or_cookie():
    chunks = [Chunk(0.1, event("e7a1b07c")), Chunk(0.2, event("-1111")), Chunk(9.0, b"data: [DONE]\n\n")]
    headers = [("x-ratelimit-remaining-tokens", "9"), ("set-cookie", "session=hush"), ("x-session-token", "hush")]
    data = storage.dump(recorded(chunks, headers), REQUEST, {}, [])
    assert b"hush" not in zlib.decompress(data) and b"1111" not in zlib.decompress(data)
    loaded = storage.load(REQUEST, NEW, {}, data)
    assert (loaded.summary.text, loaded.run, loaded.headers[1:]) == (NEW[0], "run", headers[:1])
    assert [chunk.seconds for chunk in loaded.chunks if chunk.data] == pytest.approx([0.1, 0.2, 9.0])


def test_a_masked_value_is_stored_by_its_name_only_if_the_request_holds_it():
    hide(known := {"MODEL": "private-model-7"}, ["MODEL"])
    recording = recorded([Chunk(0.1, event("I am private-")), Chunk(0.1, event("model-7."))])
    assert storage.dump(recording, REQUEST, {}, []) is None
    data = storage.dump(recording, REQUEST, known, [])
    assert b"private-" not in zlib.decompress(data)
    assert storage.load(REQUEST, OLD, known, data).summary.text == "I am private-model-7."
    assert storage.load(REQUEST, OLD, {}, data) is None


def test_a_key_that_a_stream_splits_is_not_stored():
    recording = recorded([Chunk(0.1, event("minted-to")), Chunk(0.1, event("ken-123"))])
    assert storage.dump(recording, REQUEST, {}, ["minted-token-123"]) is None


def test_a_reply_that_spells_a_mark_is_not_stored():
    assert storage.dump(recorded([Chunk(0.1, event("<evalbot value 0>"))]), REQUEST, {}, []) is None
