"""Counts what an app spends on models: by the proxy where there is one, and else by the app's own word."""

import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from typing import TypeVar

from evalbot.calls import Answer, Call
from evalbot.errors import Unmeasured, counted
from evalbot.files import limits
from evalbot.llm.gateway import Gateway
from evalbot.llm.proxy.meter import Batch, Meter, Tab, label_of
from evalbot.process.child import Reply
from evalbot.records import LATENCY, Usage
from evalbot.suite.model import Suite
from evalbot.targets.base import Advance, Answerer

T = TypeVar("T")

_BYPASSED = (
    "No model call came through the proxy, so none was shared or counted. Let the SDK read its address from the "
    "environment: give it no `base_url`, or name the variable that holds it in `proxy: {urls: [NAME]}`."
)
_UNTIED = (
    "The model calls could not be tied to their cases, as happens with a server, a queue or a thread of the app's "
    "own. So no answer has a `cost`, `tokens` or `model_calls`."
)


class Metering:
    def __init__(self, side: str, suite: Suite, gateway: Gateway) -> None:
        self.meter: Meter | None = None
        """With the proxy, once it is connected."""
        self._side, self._suite, self._gateway = side, suite, gateway
        self._turn = 0

    @property
    def usage(self) -> Usage | None:
        """Of all the planned run's calls through the proxy."""
        used = [tab.usage for tab in self.meter.planned if tab.usage.calls] if self.meter else []
        return sum(used, Usage()) if used else None

    async def connect(self, dotenv: Mapping[str, str]) -> None:
        """An address that only the app's `.env` has is the one to forward to."""
        if proxy := self._gateway.proxy:
            self.meter = await proxy.meter({**dotenv, **os.environ}, self._suite.spec.requires)
            self.meter.next_turn(self._turn)

    def next_turn(self, number: int) -> None:
        """All sides of a round of re-runs get one number. The planned run has 0."""
        self._turn = number
        if self.meter:
            self.meter.next_turn(number)

    def checked(self) -> AbstractContextManager[None]:
        return self.meter.checked() if self.meter else nullcontext()

    async def watched(self, work: Callable[[], Awaitable[T]], calls: Sequence[Call] = ()) -> tuple[T, Batch | None]:
        """Do work that has the app answer. With the proxy, this also gives the model calls that it made."""
        if not self.meter:
            return await work(), None
        result, batch = await self.meter.watch(work, calls)
        if self.meter.bypassed(batch):
            self._gateway.warn(_BYPASSED)
        if failed := batch.untied_failures:
            raise Unmeasured(f"{counted(len(failed), 'model call')} of the {self._side} failed for good. {failed[0]}.")
        return result, batch

    async def answers(self, answer: Answerer, calls: Sequence[Call], advance: Advance) -> list[Answer]:
        meter, proxy = self.meter, self._gateway.proxy
        if not (meter and proxy):
            return list(map(_answer, await self._reported(answer, calls, advance)))
        replies, batch = await self.watched(partial(answer, calls, advance), calls)
        assert batch
        if meter.bypassed(batch):
            return [_answer(replace(r, usage=self._said_by(r))) for r in replies]
        if not calls[0].fresh:
            self._gateway.remember(
                self._suite.name, sum((tab.usage for tab in batch.all), Usage()).times(1000 / len(calls))
            )
        if not batch.tied:
            if any(metric.name != LATENCY for metric in self._suite.row_metrics()):
                self._gateway.warn(_UNTIED)
            return list(map(_answer, replies))
        tabs = [batch.tabs[label_of(call)] for call in calls]
        return [
            _tied(_answer(reply), tab, proxy.named([*tab.requests, *tab.failed]))
            for reply, tab in zip(replies, tabs, strict=True)
        ]

    async def _reported(self, answer: Answerer, calls: Sequence[Call], advance: Advance) -> list[Reply]:
        """Count what the user's code says that it spent. Under a budget, ask only as much at once as surely fits."""
        if not self._suite.target.runs_code:
            return await answer(calls, advance)
        replies: list[Reply] = []
        dearest = Usage()
        while len(replies) < len(calls):
            room = self._gateway.room(dearest) if dearest.calls else None
            size = min(room or len(calls), len(replies) + 1) if self._suite.spec.budget else len(calls)
            for reply in await answer(calls[len(replies) : len(replies) + size], advance):
                if usage := self._said_by(reply):
                    reply.usage, dearest = usage, max(usage, dearest, key=lambda each: each.usd or 0)
                replies.append(reply)
        return replies

    def _said_by(self, reply: Reply) -> Usage | None:
        used = [self._gateway.reported(each.output, each.beside) for each in reply.turns or [reply]]
        return sum(filter(None, used), Usage()) if any(used) else None


def _answer(reply: Reply) -> Answer:
    if limits.too_deep(reply.output) or limits.too_deep(reply.beside):
        return Answer(error=f"The output is {limits.TOO_DEEP}", seconds=reply.seconds, usage=reply.usage)
    context = reply.beside.get("context") if reply.beside else None
    return Answer(reply.output, reply.error, reply.seconds, reply.fault, reply.usage, context)


def _tied(answer: Answer, tab: Tab, requests: str) -> Answer:
    """With what the proxy saw. A failed call is an error even where the app hides it behind a stock reply."""
    if failed := tab.failure:
        answer = answer._replace(error=f"{failed.message}.\n{answer.error or ''}".rstrip(), fault=failed.fault)
    return answer._replace(usage=tab.usage, requests=requests)
