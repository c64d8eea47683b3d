"""The one way to a model."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from evalbot.calls import Provenance
from evalbot.errors import MissingSecret, Unmeasured
from evalbot.files.validation import adapter
from evalbot.files.values import utf8
from evalbot.llm import vectors
from evalbot.llm.base import Prompt, Question, Response, T
from evalbot.llm.budget import Ledger
from evalbot.llm.cache import Cache
from evalbot.llm.prices import Prices
from evalbot.llm.providers.access import Access, access_to, check_access
from evalbot.llm.replies import Exchange, code_of, key_of
from evalbot.llm.sharing import SharedReplies
from evalbot.llm.spec import Budget, ModelSpec, Price, ProxySpec
from evalbot.llm.thinking import answer_in
from evalbot.llm.tokens import Tokens, likely, to_embed
from evalbot.llm.usage import reports_in
from evalbot.process.pool import Pool
from evalbot.process.tasks import map_limited
from evalbot.records import Usage
from evalbot.redaction import hide, redacted

if TYPE_CHECKING:
    from evalbot.llm.endpoint import Endpoint
    from evalbot.llm.proxy.proxy import Proxy

_LONGEST_QUOTE = 2000
_HARMLESS = "Reply briefly."
_BATCH = 32
"""Texts to embed in one call. Some servers take no more."""


class Host(Protocol):
    """The checkout on whose behalf a model is called."""

    @property
    def root(self) -> Path: ...

    async def function(self, reference: str) -> Pool: ...


@dataclass(slots=True)
class _Route:
    """How one checkout reaches one model."""

    spec: ModelSpec
    host: Host
    access: Access
    where: str | None
    """What answers: a server's address, a function's code, or for a private model this checkout."""
    private: bool
    endpoint: "Endpoint | None" = None


class Gateway:
    """One suite's calls to models."""

    def __init__(
        self,
        root: Path,
        prices: Mapping[str, Price],
        budget: Budget | None,
        *,
        fresh: bool = False,
        dry: bool = False,
        proxy: ProxySpec | None = None,
    ) -> None:
        self.warnings: list[str] = []
        self._dry = dry
        self._cache = Cache(root, self.warn, read_only=dry)
        self._replies = SharedReplies(self._cache, fresh)
        self._prices = Prices(prices, self._cache, self.warn)
        self._ledger = Ledger(None if dry else budget, self._prices)
        self._routes: dict[tuple[ModelSpec, int, bool], _Route] = {}
        self._endpoints: dict[object, Endpoint] = {}
        self._connecting = asyncio.Lock()
        self.sharing = None if dry else proxy
        """The suite's `proxy`, with which the app's own calls are shared."""
        self.metered = not dry and bool(proxy or budget)
        """The calls of the user's code go through the proxy, if only to be counted."""
        self._proxy: Proxy | None = None

    @property
    def proxy(self) -> "Proxy":
        if self._proxy is None:
            from evalbot.llm.proxy.proxy import Proxy

            self._proxy = Proxy(self.sharing or ProxySpec(), self._replies, self._ledger)
        return self._proxy

    @property
    def fresh(self) -> bool:
        return self._replies.no_cache

    @property
    def dry(self) -> bool:
        """No model is called: a reply that is not cached is a fault, and its cost is estimated."""
        return self._dry

    @property
    def reused(self) -> int:
        """How many replies came from the cache."""
        return self._replies.reused

    @property
    def spent(self) -> Usage:
        """What this run paid for; in a dry run, an estimate of what it would."""
        return self._ledger.spent

    @property
    def charged(self) -> Usage:
        """What counts against the budget. Unlike `spent`, it keeps the known dollars beside a call of unknown price."""
        return self._ledger.charged

    def carry(self, spent: Usage, charged: Usage, reused: int, warnings: Sequence[str]) -> None:
        """Count what another machine did for this run."""
        self._ledger.spent += spent
        self._ledger.write_off(charged)
        self._replies.reused += reused
        for warning in warnings:
            self.warn(warning)

    def divide_budget(self, share: Fraction) -> None:
        self._ledger.divide(share)

    def check(self, spec: ModelSpec) -> None:
        """Raise `Unmeasured` if the model has no key, a missing extra, or no price under a budget in dollars.

        Behind the proxy the cache may answer a whole run, so a missing key counts only when a call needs it.
        """
        with suppress(MissingSecret) if self.sharing else nullcontext():
            self._check(spec)

    def remember(self, name: str, usage: Usage) -> None:
        """Keep what a thousand answers of a suite take, for the estimate of a later dry run."""
        self._cache.put(f"usage of {name}".encode(), adapter(Usage).dump_json(usage))

    def recall(self, name: str) -> Usage | None:
        with suppress(ValueError):
            return adapter(Usage).validate_json(self._cache.get(f"usage of {name}".encode()) or b"")
        return None

    def _check(self, spec: ModelSpec) -> None:
        self._hide_key(spec)
        if self._dry:
            return
        if fault := spec.fault():
            raise Unmeasured(fault)
        check_access(spec)
        self._ledger.check_price(spec)

    async def ask(
        self, spec: ModelSpec, question: Question[T], host: Host, timeout: float, *, private: bool = False
    ) -> Response[T]:
        """`private` says that the model may differ between checkouts: its replies are neither shared nor stored."""
        route = self._route(spec, host, private)
        key = key_of(spec, route.where, question)
        load = None if route.private else partial(self._loaded, question)
        earlier: Exchange | None = self._replies.find(key, None)
        async with self._replies.lock(key):
            outcome = self._replies.find(key, load, question.fresh)
            # A provider's fault is shared with those who waited for it. Whoever comes later tries again.
            if outcome is None or (outcome is earlier and outcome.fault and not self._dry):
                outcome = replace(await self._asked(route, key, question, timeout), run=self._replies.run)
                self._replies.put(key, outcome)
        provenance = Provenance(key[:8].hex(), frozenset([self._replies.origin(outcome)]))
        return self._response(spec, question, outcome)._replace(provenance=provenance)

    async def embed(
        self, spec: ModelSpec, texts: Sequence[str], host: Host, timeout: float, concurrency: int
    ) -> dict[str, Response[vectors.Vector]]:
        """By text, its embedding. That is no sample, so repeats and re-runs share it."""
        route = self._route(spec, host, False)
        sent = {text: utf8(redacted(text)).decode() for text in texts}
        keys = {text: vectors.key_of(spec, route.where, text) for text in sent.values()}
        load = None if route.private else Exchange.load
        async with self._replies.lock(vectors.key_of(spec, route.where, "")):
            known = {text: self._replies.find(key, load) for text, key in keys.items()}
            lacking = [text for text, outcome in known.items() if not outcome or (outcome.fault and not self._dry)]
            batches = [lacking[at : at + _BATCH] for at in range(0, len(lacking), _BATCH)]
            for outcomes in await map_limited(partial(self._embed, route, keys, timeout), concurrency, batches):
                known |= outcomes
                for text, outcome in outcomes.items():
                    self._replies.put(keys[text], outcome)
        return {text: self._embedding(spec, known[masked] or Exchange()) for text, masked in sent.items()}

    def reported(
        self, output: object, beside: object = None, *, counted: bool = False, expected: bool = True
    ) -> Usage | None:
        """What a target's output, or else what came beside it, says was spent.

        That is added to the bill, unless the proxy has `counted` it. A budget warns of a missing usage if `expected`.
        """
        if beside is None and self._ledger.most_usd is None and isinstance(output, str) and "{" not in output:
            return None
        first, second = (output, beside) if isinstance(output, dict) else (beside, output)
        reports = reports_in(first)
        if all(report.tokens is None for report in reports):
            reports += reports_in(second)
        usages = []
        for key, model, tokens in reports:
            if tokens is None:
                self.warn(
                    f"The target's `{key}` is not understood, so it is not counted. "
                    "If it tells what a model took, give it `input_tokens` and `output_tokens`, or `usd`."
                )
                continue
            usages.append(usage := self._prices.usage(model, tokens))
            if counted:
                continue
            self._ledger.pay(usage)
            if usage.usd is None:
                which = f"calls to `{model}`" if model else "own calls"
                fix = "Add the model to `prices`, or `usd`" if model else "Add a `model`, or `usd`,"
                self._unseen(f"the target's {which}, whose price is unknown. {fix} to its `usage`.")
        if expected and not usages and output is not None:
            self._unseen("what the target spends on an answer that has no `usage`. Return one, if only `{usd: 0}`.")
        return sum(usages, Usage()) if usages else None

    def _unseen(self, spending: str) -> None:
        if self._ledger.most_usd is not None:
            self.warn(f"`budget.usd` leaves out {spending}")

    def room(self, each: Usage) -> int | None:
        """How many more calls of this cost the budget allows; None for any number. Raises `OverBudget` for none."""
        return self._ledger.room(each)

    async def close(self) -> None:
        """End the connections and the cache."""
        if self._proxy:
            await self._proxy.close()
        self._cache.close()
        self._routes.clear()
        while self._endpoints:
            await self._endpoints.popitem()[1].provider.close()

    def _route(self, spec: ModelSpec, host: Host, private: bool) -> _Route:
        name = (spec, id(host), private)
        if name not in self._routes:
            access = access_to(spec)
            where = code_of(host.root, spec.function) if spec.function else access.url
            if private or (spec.function and where is None):
                where, private = f"{where} for {id(host)}", True
            self._hide_key(spec)
            self._routes[name] = _Route(spec, host, access, where, private)
        return self._routes[name]

    def _hide_key(self, spec: ModelSpec) -> None:
        hide(os.environ, [spec.api_key_env] if spec.api_key_env else ())

    async def _endpoint(self, route: _Route) -> "Endpoint":
        if route.endpoint is None:
            from evalbot.llm.endpoint import Endpoint
            from evalbot.llm.providers.connect import connect
            from evalbot.llm.providers.function import FunctionProvider

            self._check(route.spec)
            function = route.spec.function
            name = (route.access, function, id(route.host) if route.private or function else None)
            async with self._connecting:
                if name not in self._endpoints:
                    provider = (
                        FunctionProvider(route.host.function)
                        if function
                        else await asyncio.to_thread(connect, route.access, self.warn)
                    )
                    self._endpoints[name] = Endpoint(provider, self._ledger)
            route.endpoint = self._endpoints[name]
        return route.endpoint

    def _response(self, spec: ModelSpec, question: Question[T], outcome: Exchange) -> Response[T]:
        usage = sum((self._prices.usage(spec, tokens) for tokens in outcome.calls), Usage())
        value, error = (None, outcome.error) if outcome.error else self._read(question, outcome.text)
        return Response(value, error, outcome.fault, usage, outcome.seconds, outcome.rejected)

    def _loaded(self, question: Question[Any], stored: bytes) -> Exchange | None:
        """A stored reply that can no longer be read is asked for again."""
        outcome = Exchange.load(stored)
        return outcome if outcome and not (outcome.error or self._read(question, outcome.text)[1]) else None

    async def _asked(self, route: _Route, key: bytes, question: Question[Any], timeout: float) -> Exchange:
        """A rejection is the prompt's doing if the model takes a control, and then rejects the prompt once more."""
        from evalbot.llm.providers.base import Failure

        first = await self._tried(route, key, question, timeout)
        if not first.rejected or not (question.control or first.fault):
            return first
        control = question.control() if question.control else Prompt(_HARMLESS, schema=question.prompt.schema)
        with suppress(Failure):
            if not (await (await self._endpoint(route)).complete(route.spec, control, timeout)).rejected:
                again = await self._tried(route, key, question._replace(attempts=1), timeout)
                return replace(again, calls=first.calls + again.calls, fault=again.fault and not again.rejected)
        return replace(first, rejected=False)

    async def _tried(self, route: _Route, key: bytes, question: Question[Any], timeout: float) -> Exchange:
        from evalbot.llm.providers.base import Failure

        spec = route.spec
        if self._dry:
            estimate = likely(question.prompt, spec.max_tokens)
            self._ledger.pay(self._prices.usage(spec, estimate))
            return Exchange(calls=(estimate,), error="dry run", fault=True)
        endpoint = await self._endpoint(route)
        calls: tuple[Tokens, ...] = ()
        while True:
            try:
                reply = await endpoint.complete(spec, question.prompt, timeout)
            except Failure as failure:
                return Exchange(
                    calls=calls,
                    error=redacted(str(failure)),
                    fault=failure.kind != "rejected",
                    rejected=failure.kind in ("rejected", "invalid"),
                )
            calls += (reply.tokens,)
            outcome = Exchange(reply.text, calls, reply.seconds, run=self._replies.run)
            error = self._quoting(reply.flaw, reply.text) if reply.flaw else self._read(question, reply.text)[1]
            if error is None:
                # A masked reply would score differently, so one that holds a secret is not kept at all.
                if not route.private and redacted(reply.text) == reply.text:
                    self._cache.put(key, outcome.dump())
                return outcome
            if len(calls) >= question.attempts:
                return replace(outcome, error=error, rejected=reply.rejected)

    async def _embed(
        self, route: _Route, keys: Mapping[str, bytes], timeout: float, texts: Sequence[str]
    ) -> dict[str, Exchange]:
        """A batch that is rejected, while a harmless text is not, is halved until the text to blame is found."""
        from evalbot.llm.providers.base import Failure

        if self._dry:
            self._ledger.pay(self._prices.usage(route.spec, to_embed(texts)))
            return {text: Exchange(calls=(to_embed([text]),), error="dry run", fault=True) for text in texts}
        endpoint = await self._endpoint(route)
        try:
            reply = await endpoint.embed(route.spec, texts, timeout)
        except Failure as failure:
            rejected = failure.kind == "rejected"
            if failure.kind == "invalid":
                with suppress(Failure):
                    rejected = bool(await endpoint.embed(route.spec, [_HARMLESS], timeout))
            if rejected and len(texts) > 1:
                first = await self._embed(route, keys, timeout, texts[: len(texts) // 2])
                return first | await self._embed(route, keys, timeout, texts[len(texts) // 2 :])
            return dict.fromkeys(texts, Exchange(error=redacted(str(failure)), fault=not rejected, rejected=rejected))
        size, usd, outcomes = sum(map(len, texts)), reply.tokens.usd, {}
        for text, vector in zip(texts, reply.vectors, strict=True):
            share = Tokens(round(reply.tokens.prompt * len(text) / size), usd=usd and usd * len(text) / size)
            outcomes[text] = Exchange(vector, (share,))
            if not route.private and any(vectors.unpacked(vector)):  # zeros may be a server's passing fault
                self._cache.put(keys[text], outcomes[text].dump())
        return outcomes

    def _embedding(self, spec: ModelSpec, outcome: Exchange) -> Response[vectors.Vector]:
        """Its usage is its share of a batch, and so no call of its own."""
        usage = replace(sum((self._prices.usage(spec, tokens) for tokens in outcome.calls), Usage()), calls=0)
        vector = None if outcome.error else vectors.unpacked(outcome.text)
        return Response(vector, outcome.error, outcome.fault, usage, rejected=outcome.rejected)

    def _read(self, question: Question[T], text: str) -> tuple[T | None, str | None]:
        try:
            return question.read(answer_in(text)), None
        except ValueError as error:
            return None, self._quoting(str(error) or "The reply cannot be read.", text)

    def _quoting(self, problem: str, text: str) -> str:
        problem, text = " ".join(redacted(problem).split()), redacted(text)
        return f"{problem}\n{text[:_LONGEST_QUOTE]}{'…' if len(text) > _LONGEST_QUOTE else ''}".rstrip()

    def warn(self, warning: str) -> None:
        if warning not in self.warnings:
            self.warnings.append(warning)
