"""The proxy's server. It listens on loopback behind a secret path, and forwards only to the addresses it was given."""

import asyncio
import secrets
import time
from collections.abc import Awaitable, Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from aiohttp import web
from yarl import URL

from evalbot.llm.providers.access import is_loopback
from evalbot.llm.proxy.apis import EVENT_END, is_only_usage
from evalbot.llm.proxy.meter import Meter
from evalbot.llm.proxy.recordings import Recording

LABEL_HEADER = "x-evalbot-call"
MOST_BYTES = 256 * 2**20
_SILENT_SECONDS = 600.0
_OWN_HEADERS = {
    *("host", "connection", "keep-alive", "transfer-encoding", "te", "upgrade", "expect", "proxy-authorization"),
    *("content-length", "content-encoding", "accept-encoding", LABEL_HEADER),
}
"""They describe one connection, or the bytes on it, and are not passed on."""


@dataclass(frozen=True)
class Route:
    """Where one variable of one side pointed."""

    meter: Meter
    address: str
    shared: bool
    """False for a server that is part of the checkout."""
    keys: Collection[str]
    """The values of the side's variables, among which a request's key should be."""
    adds_version: bool
    """Anthropic's clients disagree on whether its address ends in `/v1`."""


class Forwarded(NamedTuple):
    """What came of a request that was sent on. The app has been given all of it."""

    response: web.StreamResponse
    status: int
    """0 if the server could not be reached, or broke off."""
    body: bytes
    content_type: str = ""
    first: float = 0.0
    """The seconds until it began."""
    delivered: bool = True
    """False if the app hung up before its end."""


@dataclass(frozen=True)
class Incoming:
    route: Route
    label: str
    path: str
    """Below the route's address."""
    body: bytes
    request: web.BaseRequest


class Listener:
    def __init__(self, handle: Callable[[Incoming], Awaitable[web.StreamResponse]]) -> None:
        self._handle = handle
        self._secret = secrets.token_hex(16)
        self._routes: dict[str, Route] = {}
        self._proxies: dict[str, str | None] = {}
        self._origin = ""

    async def start(self) -> None:
        app = web.Application(client_max_size=MOST_BYTES)
        app.router.add_route("*", "/{path:.*}", self._received)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, "127.0.0.1", 0, backlog=1024).start()
        self._origin = f"http://127.0.0.1:{self._runner.addresses[0][1]}"
        self._client = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=4),
            timeout=aiohttp.ClientTimeout(sock_connect=30, sock_read=_SILENT_SECONDS),
            cookie_jar=aiohttp.DummyCookieJar(),
        )

    async def close(self) -> None:
        await self._client.close()
        await self._runner.cleanup()

    @property
    def prefix(self) -> str:
        return f"{self._origin}/{self._secret}"

    def add(self, route: Route) -> str:
        """Returns its address here, to which a label must be added as one more step."""
        self._routes[name := str(len(self._routes))] = route
        url = urlsplit(route.address)
        direct = is_loopback(url.hostname) or proxy_bypass(url.netloc)
        self._proxies[route.address] = None if direct else getproxies().get(url.scheme)
        return f"{self.prefix}/{name}"

    async def forward(self, incoming: Incoming, amended: bytes | None = None) -> Forwarded:
        """Send a request on, and pass the reply back as it arrives. `amended` is its body, asking for the usage too."""
        request, address = incoming.request, incoming.route.address
        query = request.rel_url.raw_query_string
        response, body, began = None, bytearray(), time.perf_counter()
        try:
            async with self._client.request(
                request.method,
                URL(f"{address}{incoming.path}{'?' * bool(query)}{query}", encoded=True),
                data=amended or incoming.body or None,
                headers=_passed_on(request.headers),
                proxy=self._proxies[address],
                allow_redirects=False,
            ) as upstream:
                if amended and upstream.status in (400, 422):  # an older server knows no such option
                    return await self.forward(incoming)
                kind, first = upstream.headers.get("content-type", ""), time.perf_counter() - began
                if upstream.content_length is not None and "event-stream" not in kind:
                    whole = await upstream.read()
                    reply = web.Response(body=whole, status=upstream.status, headers=_passed_on(upstream.headers))
                    delivered = await _send(request, reply, b"", last=True)
                    return Forwarded(reply, upstream.status, whole, kind, first, delivered)
                response = web.StreamResponse(status=upstream.status, headers=_passed_on(upstream.headers))
                delivered = await _relay(request, response, upstream.content, body, hide_usage=bool(amended))
                return Forwarded(response, upstream.status, bytes(body), kind, first, delivered)
        except (aiohttp.ClientError, TimeoutError) as error:
            if response is None:
                response = refusal(502, f"evalbot's proxy could not reach the model ({type(error).__name__}).")
            elif request.transport:
                request.transport.close()  # so the app sees a broken stream, and not a short one
            return Forwarded(response, 0, bytes(body))

    async def _received(self, request: web.Request) -> web.StreamResponse:
        _, secret, name, label, path = [*request.rel_url.raw_path.split("/", 4), "", "", ""][:5]
        route = self._routes.get(name) if secrets.compare_digest(secret.encode(), self._secret.encode()) else None
        if route is None or ".." in request.path.split("/"):
            return refusal(404, "There is no such path.")
        version = "/v1" if route.adds_version and path.startswith("messages") else ""
        label, done = request.headers.get(LABEL_HEADER, label), asyncio.get_running_loop().create_future()
        route.meter.in_flight.add(done)
        try:
            return await self._handle(Incoming(route, label, f"{version}/{path}", await request.read(), request))
        finally:
            route.meter.in_flight.remove(done)
            done.set_result(None)


def refusal(status: int, message: str) -> web.Response:
    """In a shape that every provider's SDK reads. They all obey the header, or else do not retry such a status."""
    error = {"type": "error", "error": {"type": "evalbot_proxy", "message": message, "code": status}}
    return web.json_response(error, status=status, headers={"x-should-retry": str(status >= 500).lower()})


async def _send(request: web.BaseRequest, response: web.StreamResponse, data: bytes, last: bool = False) -> bool:
    """At once, so that the app does not wait for the book-keeping. Returns whether the app was still there."""
    with suppress(ConnectionError):
        await response.prepare(request)
        await (response.write_eof(data) if last else response.write(data))
        return True
    return False


def _passed_on(headers: Mapping[str, str]) -> list[tuple[str, str]]:
    return [(name, value) for name, value in headers.items() if name.lower() not in _OWN_HEADERS]


async def _relay(
    request: web.BaseRequest,
    response: web.StreamResponse,
    source: aiohttp.StreamReader,
    seen: bytearray,
    hide_usage: bool,
) -> bool:
    """A reply is paid for in full, so it is read to its end even if the app hangs up. Returns whether it stayed."""
    held, delivered = b"", True
    async for chunk in source.iter_any():
        seen += chunk
        if len(seen) > MOST_BYTES:
            raise aiohttp.ClientPayloadError
        if hide_usage:
            chunk, held = _without_usage(held + chunk)
        # Some clients leave as soon as they have the last event that says something.
        delivered &= await _send(request, response, chunk) or chunk.strip() in (b"", b"data: [DONE]")
    await _send(request, response, held)
    return delivered


def _without_usage(data: bytes) -> tuple[bytes, bytes]:
    """The whole events that the app expects, and the start of the next."""
    *events, rest = EVENT_END.split(data)
    return b"".join(event + b"\n\n" for event in events if not is_only_usage(event)), rest


async def replay(incoming: Incoming, recording: Recording, began: float, hide_usage: bool) -> web.StreamResponse:
    """At the pace at which it was recorded, or a change to the app's time-outs would go unseen."""
    body, headers = recording.body, {"content-type": recording.content_type}
    if "event-stream" not in recording.content_type:
        await asyncio.sleep(began + recording.seconds - time.perf_counter())
        return web.Response(body=body, headers=headers)
    *events, rest = EVENT_END.split(body)
    pieces = [event + b"\n\n" for event in events if not (hide_usage and is_only_usage(event))] + [rest]
    response, step = web.StreamResponse(headers=headers), (recording.seconds - recording.first) / len(pieces)
    for number, piece in enumerate(pieces):
        await asyncio.sleep(began + recording.first + number * step - time.perf_counter())
        await _send(incoming.request, response, piece)
    return response
