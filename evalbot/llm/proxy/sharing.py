"""The proxy itself: the same request gets the same reply, on both sides and in later runs."""

import asyncio
import hashlib
import json
import os
import re
import time
from collections import defaultdict
from collections.abc import Mapping
from urllib.parse import urlencode, urlsplit

from aiohttp import web
from pydantic_core import to_json

from evalbot.errors import NotCached, Unmeasured, listing
from evalbot.files.values import as_text
from evalbot.llm.budget import Ledger
from evalbot.llm.cache import Cache
from evalbot.llm.prices import Prices
from evalbot.llm.providers.access import is_loopback
from evalbot.llm.providers.causes import ACCOUNT, FILTERED, SPEND_LIMIT, TOO_LONG
from evalbot.llm.proxy import addresses
from evalbot.llm.proxy.apis import ModelRequest, estimated, summary_of
from evalbot.llm.proxy.meter import Failed, Meter, Tab
from evalbot.llm.proxy.recordings import Recording, Recordings, digest_of
from evalbot.llm.proxy.server import Forwarded, Incoming, Listener, Route, refusal, replay
from evalbot.llm.spec import ProxySpec
from evalbot.llm.tokens import Tokens
from evalbot.llm.usage import read_tokens
from evalbot.process.listeners import taken
from evalbot.records import Usage

_CREDENTIALS = ("authorization", "x-api-key", "api-key", "x-goog-api-key")
_INCIDENTAL = re.compile(
    r"host|connection|user-agent|cookie|baggage|b3|(accept|content|transfer|sec|trace|x-stainless|x-b3|x-datadog).*"
    r"|x-goog-api-client|x-evalbot-call|.*(authorization|-key|-token|-auth|trace|(request|trace|span|session)-id)"
)
"""The headers that do not decide a reply. Any other may, as a gateway's does that picks the model."""
_BAD_REQUEST = (400, 404, 413, 422)
_KEPT_BYTES = 128 * 2**20
"""Of requests, in memory only, to show where the sides differ."""


class Proxy:
    def __init__(self, spec: ProxySpec, cache: Cache, ledger: Ledger, prices: Prices, fresh: bool) -> None:
        self.spec = spec
        self.reused = 0
        """How many replies came from earlier runs."""
        self.requests: dict[bytes, bytes] = {}
        """The body of each, by its digest."""
        self.sequences: dict[str, list[bytes]] = {}
        """By the name that `named` gave them, an answer's requests in their order."""
        self._room = _KEPT_BYTES
        self._ledger, self._prices, self._fresh = ledger, prices, fresh
        self._recordings = Recordings(cache)
        self._asking: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._listener = Listener(self._handle)
        self._started: asyncio.Task[None] | None = None
        self._outside: dict[str, bool] = {}
        self._missing: list[str] = []

    async def meter(self, variables: Mapping[str, str], required: list[str]) -> Meter:
        """For one side, given its variables. It must be made before that side runs any code."""
        self._started = self._started or asyncio.create_task(self._listener.start())
        await self._started
        # The first use of the price list loads it, which would otherwise count as the first answers' time.
        self._prices.usage("gpt-4o", read_tokens({"input_tokens": 1}) or Tokens())
        keys = dict.fromkeys(addresses.missing_keys(variables, required, self.spec.urls), addresses.NO_KEY)
        self._missing = [*dict.fromkeys([*self._missing, *keys])]
        known = {value.strip() for value in (*variables.values(), addresses.NO_KEY)}
        others = keys | {"EVALBOT_PROXY": self._listener.prefix} | _bypassing(variables)
        meter = Meter(lambda label: {name: f"{url}/{label}" for name, url in urls.items()} | others)
        urls = {
            name: self._listener.add(
                Route(meter, url, self._is_outside(url), known, name in addresses.ANTHROPIC and not url.endswith("/v1"))
            )
            for name, url in addresses.addresses(variables, self.spec.urls).items()
        }
        return meter

    def named(self, requests: list[bytes]) -> str:
        """A short name for an answer's requests, whatever their order. It is empty for none."""
        name = hashlib.sha256(b"".join(sorted(requests))).hexdigest()[:16] if requests else ""
        self.sequences.setdefault(name, requests)
        return name

    async def close(self) -> None:
        if self._started:
            await self._started
            await self._listener.close()

    def _is_outside(self, address: str) -> bool:
        """A server on this machine that was not up before any side ran is one that a side starts."""
        if address not in self._outside:
            url = urlsplit(address)
            port = url.port or (443 if url.scheme == "https" else 80)
            self._outside[address] = not is_loopback(url.hostname) or taken(port)
        return self._outside[address]

    async def _handle(self, incoming: Incoming) -> web.StreamResponse:
        request, meter = ModelRequest.of(incoming.request.method, incoming.path, incoming.body), incoming.route.meter
        try:
            if request:
                return await self._answer(incoming, request, meter.tab(incoming.label))
            self._need_key(incoming)
            return (await self._listener.forward(incoming)).response
        except Unmeasured as error:
            meter.stopped = meter.stopped or error
            return refusal(402, error.message)

    async def _answer(self, incoming: Incoming, request: ModelRequest, tab: Tab) -> web.StreamResponse:
        began, digest = time.perf_counter(), self._digest(incoming, request, tab)
        number, shared = tab.take(digest), incoming.route.shared and not request.changes_state
        # An embedding is no draw, so a re-run need not pay for a whole index again.
        draw, fresh = (None, False) if request.embeds else ((tab.draw, number), tab.fresh)
        key = hashlib.sha256(digest + to_json(draw)).digest() if shared else os.urandom(32)
        async with self._asking[key]:
            recording = self._recordings.get(key)
            if recording is None and not (fresh or self._fresh) and (recording := self._recordings.load(key, request)):
                self.reused += 1
            if recording is None:
                forwarded, recording = await self._ask(incoming, request)
                if recording is None:
                    tab.fail(digest, number, self._failed(incoming, request, forwarded))
                    return forwarded.response
                tab.succeed(digest, self._usage(request, recording))
                if shared:
                    self._recordings.put(key, recording)
                # One that came too late for the app would do so in every later run.
                if shared and not fresh and forwarded.delivered:
                    self._recordings.save(key, recording, request, _credentials(incoming))
                return forwarded.response
        tab.succeed(digest, self._usage(request, recording))
        return await replay(incoming, recording, began, hide_usage=bool(request.asking_for_usage()))

    async def _ask(self, incoming: Incoming, request: ModelRequest) -> tuple[Forwarded, Recording | None]:
        """One paid call, within the budget. Only a whole success is recorded."""
        self._need_key(incoming)
        worst = self._at_worst(request)
        async with self._ledger.reserve(worst):
            sent_at = time.perf_counter()
            forwarded = await self._listener.forward(incoming, request.asking_for_usage())
            seconds = time.perf_counter() - sent_at
            summary = summary_of(forwarded.body) if 200 <= forwarded.status < 300 else None
            if summary is None or not (summary.whole or request.changes_state):
                if summary or (not forwarded.status and forwarded.body):  # it began, so it may have been charged
                    self._ledger.write_off(worst)
                return forwarded, None
            tokens = summary.tokens or estimated(request, forwarded.body)
            recording = Recording(
                forwarded.body, forwarded.content_type, summary.model, tokens, forwarded.first, seconds
            )
            self._ledger.pay(self._usage(request, recording))
            return forwarded, recording

    def _digest(self, incoming: Incoming, request: ModelRequest, tab: Tab) -> bytes:
        query = [pair for pair in incoming.request.query.items() if pair[0] != "key"]
        address, headers = f"{incoming.route.address}{incoming.path}?{urlencode(query)}", _headers(incoming)
        digest = digest_of(address, request, headers, self.spec.ignore, as_text(tab.input) if self.spec.ignore else "")
        if digest not in self.requests and len(request.body) <= self._room:
            self.requests[digest] = json.dumps({"headers": headers})[:-1].encode() + b"," + request.body.lstrip()[1:]
            self._room -= len(request.body)
        return digest

    def _failed(self, incoming: Incoming, request: ModelRequest, forwarded: Forwarded) -> Failed | None:
        """None for a prompt that is filtered or too long, which an app may well handle."""
        status, batch = forwarded.status, incoming.route.meter.batch
        model = f"`{request.model}` at `{urlsplit(incoming.route.address).hostname}`"
        if status in (400, 404) and batch and self._recordings.forget_named(request):
            batch.forgotten = True
            return Failed(f"{model} has forgotten an earlier reply", fault=True)
        if status < 300:
            return Failed(
                f"The reply of {model} broke off" if forwarded.body else f"{model} was not reached", fault=True
            )
        said = forwarded.body.decode(errors="replace") if status in _BAD_REQUEST else ""
        if TOO_LONG.search(said) or FILTERED.search(said):
            return None
        own = status in _BAD_REQUEST and not (SPEND_LIMIT.search(said) or ACCOUNT.search(said))
        return Failed(f"{model} answered {status}", fault=not own)

    def _usage(self, request: ModelRequest, recording: Recording) -> Usage:
        """Azure's requests name a deployment, and only its replies the model."""
        model = request.model if self._prices.knows(request.model) else recording.model
        return self._prices.usage(model, recording.tokens)

    def _at_worst(self, request: ModelRequest) -> Usage:
        if self._ledger.most_usd is None:
            return Usage(1)
        if not self._prices.knows(request.model):
            raise Unmeasured(
                f"`budget.usd` cannot be kept, since `{request.model}` has no known price. "
                "Add it to `prices`, or use `budget.calls`."
            )
        return self._prices.usage(request.model, request.at_worst)

    def _need_key(self, incoming: Incoming) -> None:
        if any(addresses.NO_KEY in credential for credential in _credentials(incoming)):
            raise NotCached(
                f"The app made a model call that the cache cannot answer, and {listing(self._missing)} is not set. "
                "Set it in the environment."
            )


def _credentials(incoming: Incoming) -> list[str]:
    given = [*(incoming.request.headers.get(name, "") for name in _CREDENTIALS), incoming.request.query.get("key", "")]
    return [key for each in given if len(key := each.removeprefix("Bearer ")) >= 8]


def _headers(incoming: Incoming) -> dict[str, str]:
    """Those that decide the reply. Of the key, only its origin counts, so that a change which breaks it is seen."""
    named = sorted((name.lower(), value) for name, value in incoming.request.headers.items())
    given = any(key in incoming.route.keys for key in _credentials(incoming))
    origin = "from a variable" if given else "from elsewhere" if _credentials(incoming) else "none"
    return {name: value for name, value in named if not _INCIDENTAL.fullmatch(name)} | {"key": origin}


def _bypassing(variables: Mapping[str, str]) -> dict[str, str]:
    """A network's own proxy must not be asked for loopback."""
    if not any(name.lower() in ("http_proxy", "all_proxy") for name in variables):
        return {}
    exempt = variables.get("no_proxy") or variables.get("NO_PROXY")
    return dict.fromkeys(("no_proxy", "NO_PROXY"), ",".join(filter(None, [exempt, "127.0.0.1"])))
