"""One side's way through the proxy. It plays each request's reply to the app, and logs how the call went."""

import asyncio
import time
from collections.abc import Callable, Collection, Mapping
from functools import partial
from typing import NamedTuple

from aiohttp import web

from evalbot.errors import Unmeasured
from evalbot.llm.base import OverBudget
from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.differences import prompt_of
from evalbot.llm.proxy.entrance import Incoming
from evalbot.llm.proxy.faults import blames_request, fault_in, is_left_to_app
from evalbot.llm.proxy.listener import Listener
from evalbot.llm.proxy.meter import QUEUED, Meter
from evalbot.llm.proxy.pace import Abandoned
from evalbot.llm.proxy.proxy import Proxy
from evalbot.llm.proxy.recording import AT_ONCE, Recording, play, refusal
from evalbot.llm.proxy.rewriting import swaps
from evalbot.llm.proxy.seen import SeenCall
from evalbot.llm.proxy.source import AppRequest, ReplySource
from evalbot.llm.proxy.variables import addresses, stand_ins

_DIRECT = (
    "A client of `{host}` {why}, so its calls went directly, and were neither shared nor counted toward a `budget`. "
    "Setting its base-URL variable, even to the provider's own address, usually brings them through the proxy."
)


class Caller(NamedTuple):
    """The code that a connection serves."""

    environment: Mapping[str, str]
    dotenv: Mapping[str, str]
    folders: str
    """A pattern for its own paths."""
    shares: bool
    """False if its calls are only counted."""
    required: Collection[str] | None
    """The suite's `requires`, where the cache may answer in place of a missing key."""


class Connection:
    def __init__(self, proxy: Proxy, listener: Listener, caller: Caller, warn: Callable[[str], None]) -> None:
        self.meter = Meter()
        self._proxy = proxy
        self._replies = proxy.replies
        self._caller = caller
        self._warn = warn
        variables = {**caller.dotenv, **caller.environment}
        self._stand_ins = {} if caller.required is None else stand_ins(variables, caller.required, proxy.spec.urls)
        self._entrance = listener.entrance(self, caller.environment, caller.dotenv, proxy.spec.urls, proxy.spec.hosts)
        self._source = ReplySource(proxy, self._entrance, self.meter, variables, caller.shares)
        proxy.find_running(self._entrance.servers)

    async def check_addresses(self) -> None:
        await self._entrance.check_addresses()

    def variables(self, label: str) -> dict[str, str]:
        """For a process whose calls all have one label, or with `-` none: the variables that lead to the proxy."""
        return self._entrance.variables(label) | self._stand_ins

    def refused(self, host: str) -> None:
        self.meter.refusals += 1
        self.meter.unseen = True
        self._warn(_DIRECT.format(host=host, why="refused the proxy's certificate"))

    def tunnelled(self, host: str, model: bool) -> None:
        if not model:
            self.meter.tunnelled.add(host)
        elif not self.meter.unseen:
            self.meter.unseen = True
            self._warn(_DIRECT.format(host=host, why="made a connection that the proxy cannot read"))

    async def handle(self, incoming: Incoming) -> web.StreamResponse:
        try:
            return await self._answer(incoming)
        except Unmeasured as error:
            self.meter.stopped = self.meter.stopped or error
            return refusal(error.message)
        except Abandoned:
            return refusal("evalbot has cancelled this answer, and will ask for it again.")

    async def _answer(self, incoming: Incoming) -> web.StreamResponse:
        began = time.perf_counter()
        url = incoming.url
        headers = incoming.headers
        if self.meter.stopped:
            return refusal(self.meter.stopped.message)
        if self.meter.pace and self.meter.pace.abandoned.is_set():
            raise Abandoned
        request = ModelRequest.of(incoming.request.method, url, headers.get("content-type", ""), incoming.body)
        credential = self._source.credentials.of(url, headers)
        if not request.paid:
            recording = await self._source.send(incoming, request, credential, ())
            return (await play(recording, incoming.request, began, {}, hide_usage=False)).response

        log = self.meter.log(incoming.label)
        self.meter.models.add(request.model)
        self.meter.note_request(incoming.label, request.fields, request.sampled)
        normalized = self._proxy.normalizer.normalize(
            url, headers, credential.identity, request, self._caller.folders, log.given
        )
        self._proxy.remember(normalized)
        asked = AppRequest(incoming, request, credential, normalized, log, log.take(normalized.digest))
        with self.meter.answering():
            return await self._play(asked, began)

    async def _play(self, asked: AppRequest, began: float) -> web.StreamResponse:
        incoming = asked.incoming
        recording = None
        live = False
        hide_usage = not incoming.signed and asked.request.asking_for_usage() is not None
        try:
            recording, live = await self._source.reply_to(asked)
            start = AT_ONCE if self._skips_wait(asked, recording) else began
            played = await play(
                recording, incoming.request, start, swaps(recording.own, asked.normalized.own), hide_usage
            )
        except asyncio.CancelledError:  # the app gave up on it long ago
            if live and recording and recording.task:
                recording.task.cancel()
            self._log_outcome(asked, recording if recording and recording.ended else None)
            raise
        self._log_outcome(asked, recording)
        asked.log.given_up |= not played.delivered
        disputed = self._caller.shares and not recording.accepted and blames_request(recording)
        if disputed and await self._proxy.controls.is_to_blame(asked.request, recording):
            asked.log.excuse(asked.normalized.digest)
        if recording.queued_until and recording.queued_until > began:
            asked.log.queued += recording.queued_until - began
            if not played.delivered:
                raise OverBudget(f"The app gave up on a model call. {QUEUED}")
        # A reply that came too late for the app would do so in every later run.
        if played.delivered and recording.run == self._replies.run and self._source.is_shared(asked):
            self._source.save(asked, recording)
        return played.response

    def _skips_wait(self, asked: AppRequest, recording: Recording) -> bool:
        pace = self.meter.pace
        if pace and pace.at_once:
            return True
        if not pace or recording.run == self._replies.run:
            return False
        return pace.skips(asked.log, asked.request, asked.normalized.digest, recording)

    def _log_outcome(self, asked: AppRequest, recording: Recording | None) -> None:
        log = asked.log
        request = asked.request
        if recording and (summary := recording.summary):
            log.succeed(
                asked.normalized.digest, prompt_of(request.fields), self._proxy.usage(request, summary), summary.text
            )
            self._proxy.controls.add(request, partial(self._source.ask_model, asked))
            self._keep(asked, recording)
            if request.sampled:
                log.runs.add(self._replies.origin(recording))
            return
        fault = None if recording and is_left_to_app(recording) else fault_in(request, recording)
        log.fail(asked.normalized.digest, asked.number, fault)
        if recording and recording.status in (400, 404) and not is_left_to_app(recording):
            log.forgotten |= bool(self._proxy.normalizer.runs_named(request) - {self._replies.run})

    def _keep(self, asked: AppRequest, recording: Recording) -> None:
        if self._proxy.seen is None:
            return
        url = asked.request.url
        variables = {**self._caller.dotenv, **self._caller.environment}
        servers = addresses(variables, self._proxy.spec.urls)
        named = {name: variables[name] for name, at in servers.items() if (at.host, at.port) == (url.host, url.port)}
        keys = self._source.credentials.holders(asked.credential)
        self._proxy.seen.append(SeenCall(asked.request, recording, keys, named))
