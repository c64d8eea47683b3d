"""Finds a reply that was stored under the first kind of key, which left out the credential and some headers."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import urlencode

from yarl import URL

from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.keys import masked

_LEFT_OUT = re.compile(
    r"host|connection|user-agent|cookie|baggage|b3|(accept|content|transfer|sec|trace|x-stainless|x-b3|x-datadog).*"
    r"|x-goog-api-client|.*(authorization|-key|-token|-auth|trace|(request|trace|span|session)-id)"
)
_FORMATS = ("accept", "accept-language", "content-type")


def first_digest(
    url: URL,
    headers: Mapping[str, str],
    deciding: Collection[str],
    request: ModelRequest,
    ignore: Sequence[str],
    kept: str,
) -> bytes | None:
    """For a request whose key came from a variable. None if one of the `deciding` headers was left out then."""
    if any(_LEFT_OUT.fullmatch(name) and name not in _FORMATS for name in deciding):
        return None
    named = sorted((name.lower(), value) for name, value in headers.items())
    counted = {name: value for name, value in named if not _LEFT_OUT.fullmatch(name)} | {"key": "from a variable"}
    address = f"{url.with_query(None)}?{urlencode([pair for pair in url.query.items() if pair[0] != 'key'])}"
    body = json.dumps(masked(request.fields, ignore, kept)[0]).encode() if ignore else request.body
    before = ["proxied reply, format 1", address, masked(counted, ignore)[0], ignore]
    return hashlib.sha256(json.dumps(before).encode() + body).digest()
