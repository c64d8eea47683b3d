"""Looks at the start of a connection without consuming it, so that TLS, HTTP or a tunnel can then have all of it."""

import asyncio
import socket
from collections.abc import Callable

_MOST_PEEKED = 2**15
_POLL_SECONDS = 0.005
_REST_SECONDS = 30.0
_HANDSHAKE = b"\x16"
_ALPN = 16


async def connect_head(client: socket.socket) -> bytes | None:
    """Reads the head of a CONNECT request. For any other request, nothing is read."""

    def is_whole(data: bytes) -> bool:
        return b"\r\n\r\n" in data or not b"CONNECT ".startswith(data[:8])

    data = await _peek(client, is_whole)
    return client.recv(data.index(b"\r\n\r\n") + 4) if data.startswith(b"CONNECT ") else None


async def offers_http1(client: socket.socket) -> bool:
    """Whether the client begins TLS, and would speak HTTP/1.1 in it. gRPC would not."""

    def is_whole(data: bytes) -> bool:
        return not data.startswith(_HANDSHAKE) or len(data) >= 5 + int.from_bytes(data[3:5])

    hello = await _peek(client, is_whole)
    if not hello.startswith(_HANDSHAKE):
        return False
    protocols = _extensions(hello).get(_ALPN)
    return protocols is None or b"\x08http/1.1" in protocols


def _extensions(hello: bytes) -> dict[int, bytes]:
    """The extensions of a ClientHello, by type (RFC 8446, section 4.1.2)."""
    rest = hello[43:]  # after two headers, the version and the random bytes
    for width in (1, 2, 1):  # the session's id, the cipher suites and the compression methods
        _, rest = _split(rest, width)
    rest, _ = _split(rest, 2)
    found = {}
    while rest:
        kind = int.from_bytes(rest[:2])
        found[kind], rest = _split(rest[2:], 2)
    return found


def _split(data: bytes, width: int) -> tuple[bytes, bytes]:
    """A field whose first `width` bytes give its length, and what follows it."""
    end = width + int.from_bytes(data[:width])
    return data[width:end], data[end:]


async def _peek(client: socket.socket, is_whole: Callable[[bytes], bool]) -> bytes:
    await _readable(client)
    async with asyncio.timeout(_REST_SECONDS):
        while data := client.recv(_MOST_PEEKED, socket.MSG_PEEK):
            if is_whole(data):
                return data
            await asyncio.sleep(_POLL_SECONDS)  # unread bytes keep it readable, so no event tells of more
    raise ConnectionResetError


async def _readable(client: socket.socket) -> None:
    loop = asyncio.get_running_loop()
    ready = asyncio.Event()
    loop.add_reader(client, ready.set)
    try:
        await ready.wait()
    finally:
        loop.remove_reader(client)
