"""Puts a question to a model, unless this run or the cache already has the reply."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from evalbot.calls import Provenance
from evalbot.llm.base import CONTROL_TEXT, Prompt, Question, Response, T
from evalbot.llm.budget import Ledger
from evalbot.llm.providers.base import Failure
from evalbot.llm.replies import ModelReply, key_of
from evalbot.llm.routes import Route, Router
from evalbot.llm.sharing import SharedReplies
from evalbot.llm.thinking import answer_in
from evalbot.llm.tokens import Tokens, likely_tokens
from evalbot.redaction import redacted

_MAX_QUOTED_CHARS = 2000


class Asker:
    def __init__(self, router: Router, replies: SharedReplies, ledger: Ledger, dry: bool) -> None:
        self.router = router
        self.replies = replies
        self.ledger = ledger
        self.dry = dry

    async def ask(self, route: Route, question: Question[T], timeout: float) -> Response[T]:
        key = key_of(route.spec, route.where, question)
        load = None if route.private else partial(_load, question)
        earlier: ModelReply | None = self.replies.find(key, None)
        async with self.replies.lock(key):
            reply = self.replies.find(key, load, question.fresh)
            # A provider's fault is shared with those who waited for it. Whoever comes later tries again.
            if reply is None or (reply is earlier and reply.fault and not self.dry):
                reply = replace(await self._new_reply(route, key, question, timeout), run=self.replies.run)
                self.replies.put(key, reply)
        provenance = Provenance(key[:8].hex(), frozenset([self.replies.origin(reply)]))
        usage = self.ledger.prices.total(route.spec, reply.calls)
        value, error = (None, reply.error) if reply.error else _read(question, reply.text)
        return Response(value, error, reply.fault, usage, reply.seconds, reply.rejected, provenance)

    async def _new_reply(self, route: Route, key: bytes, question: Question[Any], timeout: float) -> ModelReply:
        """A rejection is the prompt's doing if the model takes a control, and then rejects the prompt once more."""
        if self.dry:
            estimate = likely_tokens(question.prompt, route.spec.max_tokens)
            self.ledger.pay(self.ledger.prices.usage(route.spec, estimate))
            return ModelReply(calls=(estimate,), error="dry run", fault=True)
        first = await self._complete(route, key, question, timeout)
        if not first.rejected or not (question.control or first.fault):
            return first
        control = question.control() if question.control else Prompt(CONTROL_TEXT, schema=question.prompt.schema)
        with suppress(Failure):
            endpoint = await self.router.endpoint(route)
            completion = await endpoint.complete(route.spec, control, timeout)
            if not completion.rejected:
                again = await self._complete(route, key, question._replace(attempts=1), timeout)
                return replace(again, calls=first.calls + again.calls, fault=again.fault and not again.rejected)
        return replace(first, rejected=False)

    async def _complete(self, route: Route, key: bytes, question: Question[Any], timeout: float) -> ModelReply:
        """Call the model until its reply can be read or the attempts are used up. A good reply goes in the cache."""
        endpoint = await self.router.endpoint(route)
        calls: tuple[Tokens, ...] = ()
        while True:
            try:
                completion = await endpoint.complete(route.spec, question.prompt, timeout)
            except Failure as failure:
                return ModelReply(
                    calls=calls,
                    error=redacted(str(failure)),
                    fault=failure.kind != "rejected",
                    rejected=failure.kind in ("rejected", "invalid"),
                )
            calls += (completion.tokens,)
            text = completion.text
            reply = ModelReply(text, calls, completion.seconds, run=self.replies.run)
            error = _error_quoting(completion.flaw, text) if completion.flaw else _read(question, text)[1]
            if error is None:
                # A masked reply would score differently, so one that holds a secret is not kept at all.
                if not route.private and redacted(text) == text:
                    self.replies.cache.put(key, reply.dump())
                return reply
            if len(calls) >= question.attempts:
                return replace(reply, error=error, rejected=completion.rejected)


def _load(question: Question[Any], stored: bytes) -> ModelReply | None:
    """None for a stored reply that can no longer be read, which is then asked for again."""
    reply = ModelReply.load(stored)
    if reply is None or reply.error:
        return None
    _, error = _read(question, reply.text)
    return None if error else reply


def _read(question: Question[T], text: str) -> tuple[T | None, str | None]:
    """The value of a reply's text, or else the error."""
    try:
        return question.read(answer_in(text)), None
    except ValueError as error:
        return None, _error_quoting(str(error) or "The reply cannot be read.", text)


def _error_quoting(problem: str, text: str) -> str:
    """The problem on one line, and then the start of the reply."""
    headline = " ".join(redacted(problem).split())
    quote = redacted(text)
    if len(quote) > _MAX_QUOTED_CHARS:
        quote = f"{quote[:_MAX_QUOTED_CHARS]}…"
    return f"{headline}\n{quote}".rstrip()
