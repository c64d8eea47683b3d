"""Replies that can be given again: to the other side, and in later runs."""

import hashlib
import json
import re
import zlib
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

from evalbot.files.validation import adapter
from evalbot.llm.cache import Cache
from evalbot.llm.proxy.apis import ModelRequest, ids_in
from evalbot.llm.tokens import Tokens
from evalbot.redaction import redacted

_KIND = "proxied reply, format 1"


@dataclass(frozen=True, slots=True)
class Recording:
    body: bytes
    content_type: str
    model: str
    tokens: Tokens
    first: float
    seconds: float
    """With `first`, how long the reply took to begin and to end."""


class Recordings:
    """Those of this run are in memory. A key is a request's digest and its draw."""

    def __init__(self, cache: Cache) -> None:
        self._cache = cache
        self._kept: dict[bytes, Recording] = {}
        self._forgotten: set[bytes] = set()
        self._earlier: dict[bytes, tuple[bytes, set[bytes]]] = {}
        """By id in a reply from an earlier run: that reply's key, and the ids that its own request named."""

    def get(self, key: bytes) -> Recording | None:
        return self._kept.get(key)

    def load(self, key: bytes, request: ModelRequest) -> Recording | None:
        """One from an earlier run."""
        with suppress(ValueError, zlib.error):
            if key not in self._forgotten and (stored := self._cache.get(key)):
                recording = adapter(Recording).validate_json(zlib.decompress(stored))
                self._earlier |= dict.fromkeys(ids_in(recording.body), (key, ids_in(request.body)))
                return self._kept.setdefault(key, replace(recording, body=request.with_echo(recording.body)))
        return None

    def put(self, key: bytes, recording: Recording) -> None:
        self._kept[key] = recording

    def save(self, key: bytes, recording: Recording, request: ModelRequest, secrets: Iterable[str]) -> None:
        """For later runs. A masked reply would score differently, so one that holds a secret is not kept at all."""
        with suppress(UnicodeError):
            text = (body := request.without_echo(recording.body)).decode()
            if redacted(text) == text and not any(secret in text for secret in secrets):
                self._cache.put(key, zlib.compress(adapter(Recording).dump_json(replace(recording, body=body)), 1))

    def forget_named(self, request: ModelRequest) -> bool:
        """Drop the earlier runs' replies that a refused request builds on. Returns whether there were any."""
        names, found = ids_in(request.body), False
        while names:
            if (earlier := self._earlier.get(names.pop())) is None:
                continue
            key, before = earlier
            found = True
            if key not in self._forgotten:
                self._forgotten.add(key)
                self._kept.pop(key, None)
                names |= before
        return found


def digest_of(
    address: str, request: ModelRequest, headers: Mapping[str, str], ignore: Sequence[str], kept: str
) -> bytes:
    """A hash of all that decides a reply. `address` has the path and the query."""
    body = json.dumps(masked(request.fields, ignore, kept)).encode() if ignore and request.fields else request.body
    return hashlib.sha256(json.dumps([_KIND, address, masked(headers, ignore), ignore]).encode() + body).digest()


def masked(value: Any, patterns: Sequence[str], kept: str = "") -> Any:
    """A JSON value with one mark for each match in its texts. A match that is in `kept`, a case's input, stays."""
    if isinstance(value, str):
        for pattern in patterns:
            value = re.sub(pattern, lambda found: found[0] if found[0] in kept else "…", value)
    elif isinstance(value, dict):
        return {key: masked(part, patterns, kept) for key, part in value.items()}
    return [masked(part, patterns, kept) for part in value] if isinstance(value, list) else value
