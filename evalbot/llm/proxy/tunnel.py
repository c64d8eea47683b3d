"""Passes on, unread, what is no model call."""

import asyncio
from collections.abc import Iterable, Mapping
from contextlib import suppress

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from evalbot.llm.proxy.upstream import Stream, Upstream

LABEL_HEADER = "x-evalbot-call"
_PROXY_HEADERS = {"host", "proxy-authorization", "proxy-connection", LABEL_HEADER}
_HOP_HEADERS = {*_PROXY_HEADERS, "connection", "keep-alive", "transfer-encoding", "te", "trailer", "upgrade", "expect"}
_CHUNK_BYTES = 2**16


def end_to_end(headers: Mapping[str, str]) -> CIMultiDict[str]:
    """The headers, less those that describe one connection."""
    return CIMultiDict([(name, value) for name, value in headers.items() if name.lower() not in _HOP_HEADERS])


async def join(client: Stream, server: Stream) -> None:
    """Copy each one's bytes to the other, until both have ended."""
    try:
        await asyncio.gather(_copy(client[0], server[1]), _copy(server[0], client[1]))
    finally:
        client[1].close()
        server[1].close()


async def relay_upgrade(request: web.BaseRequest, url: URL, upstream: Upstream) -> web.StreamResponse:
    """Pass on a WebSocket's handshake, and then all that follows it."""
    try:
        server = await upstream.connect(url, tls=url.scheme == "https")
    except OSError:
        return web.Response(status=502)
    transport = request.transport
    handler = request.protocol
    if transport is None:
        server[1].close()
        return web.Response()
    headers = [(name, value) for name, value in request.headers.items() if name.lower() not in _PROXY_HEADERS]
    server[1].write(_head(request.method, url, headers))
    try:
        await join(_taken_over(transport), server)
    finally:
        handler.connection_lost(None)  # the transport no longer tells it
    return web.Response()


async def relay_request(request: web.BaseRequest, url: URL, upstream: Upstream) -> web.StreamResponse:
    """For a client that names the whole address in its request, and asks for no tunnel, as npm does for plain HTTP."""
    headers = end_to_end(request.headers).items()
    body = await request.read()
    response = web.StreamResponse(status=502)
    try:
        async with upstream.request(request.method, url, headers, body, decompress=False) as reply:
            response = web.StreamResponse(status=reply.status, headers=end_to_end(reply.headers))
            await response.prepare(request)
            async for chunk in reply.content.iter_any():
                await response.write(chunk)
    except (aiohttp.ClientError, OSError):
        if response.prepared and request.transport:
            request.transport.close()  # so the client sees a broken reply, and not a short one
    return response


def _head(method: str, url: URL, headers: Iterable[tuple[str, str]]) -> bytes:
    lines = [f"{method} {url.raw_path_qs} HTTP/1.1", f"Host: {url.host_port_subcomponent}"]
    lines += [f"{name}: {value}" for name, value in headers]
    return "\r\n".join([*lines, "", ""]).encode(errors="surrogateescape")


def _taken_over(transport: asyncio.Transport) -> Stream:
    reader = asyncio.StreamReader()
    protocol = asyncio.StreamReaderProtocol(reader)
    transport.set_protocol(protocol)
    protocol.connection_made(transport)
    return reader, asyncio.StreamWriter(transport, protocol, reader, asyncio.get_running_loop())


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(_CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()
        if writer.can_write_eof():
            writer.write_eof()  # the other way may have more to say
            return
    writer.close()
