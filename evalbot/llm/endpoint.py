"""Calls to one server or function: within the budget, in their turn, and again where that may help."""

import itertools
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TypeVar

from evalbot.files import limits
from evalbot.llm.base import Prompt
from evalbot.llm.budget import Ledger
from evalbot.llm.providers.base import Completion, Embeddings, Failure, Provider
from evalbot.llm.spec import ModelSpec
from evalbot.llm.throttle import Throttle
from evalbot.llm.tokens import Tokens, worst_case_tokens
from evalbot.retrying import backoff, retry_async

ReplyT = TypeVar("ReplyT", Completion, Embeddings)

ATTEMPTS = {"limited": 6, "down": 6, "late": 3}
"""By kind of failure. Any other kind is not tried again."""
FIRST_WAIT = {"limited": 2.0, "down": 0.25, "late": 0.25}
"""Seconds, where the server names none. Each next wait is twice as long."""
LONGEST_WAIT = 120.0
GIVE_UP_AFTER = 8
"""After this number of calls in a row have failed for good, all calls in the next `REST_SECONDS` fail untried."""
REST_SECONDS = 60.0


class Endpoint:
    def __init__(self, provider: Provider, ledger: Ledger) -> None:
        self.provider = provider
        self._ledger = ledger
        self._throttle = Throttle()
        self._failed_in_a_row = 0
        self._last_failure = ""
        self._rest_until = 0.0

    async def complete(self, spec: ModelSpec, prompt: Prompt, timeout: float) -> Completion:
        """One paid reply. Raises `Failure` if there is none, and `Unmeasured` if there will be none for any prompt."""
        if len(prompt.text) > limits.PROMPT_CHARS:
            raise Failure("rejected", f"The prompt is over the limit of {limits.PROMPT_CHARS:,} characters.")
        send = partial(self.provider.complete, spec, prompt, timeout)
        completion = await self._call(spec, send, worst_case_tokens(prompt, spec.max_tokens))
        return completion._replace(text=completion.text.encode(errors="replace").decode())

    async def embed(self, spec: ModelSpec, texts: Sequence[str], timeout: float) -> Embeddings:
        """One paid batch of vectors. It raises what `complete` does."""
        send = partial(self.provider.embed, spec, texts, timeout)
        return await self._call(spec, send, worst_case_tokens(Prompt("".join(texts)), 0))

    async def _call(self, spec: ModelSpec, send: Callable[[], Awaitable[ReplyT]], worst_case: Tokens) -> ReplyT:
        numbers = itertools.count(1)
        try:
            reply = await retry_async(lambda: self._attempt(spec, send, worst_case, next(numbers)), _retry_delay)
        except Failure as failure:
            self._count_failure(failure)
            raise
        self.forget_failures()
        return reply

    def forget_failures(self) -> None:
        """Try the next call, even if the last ones all failed."""
        self._failed_in_a_row = 0
        self._rest_until = 0.0

    async def _attempt(
        self, spec: ModelSpec, send: Callable[[], Awaitable[ReplyT]], worst_case: Tokens, number: int
    ) -> ReplyT:
        worst = self._ledger.worst_case(spec, worst_case)
        async with self._ledger.reserve(worst), self._throttle.turn():
            sent_at = time.monotonic()
            if sent_at < self._rest_until:
                message = f"Gave up after {GIVE_UP_AFTER} calls in a row failed. {self._last_failure}"
                raise Failure("untried", message)
            try:
                reply = await send()
            except Failure as failure:
                if failure.kind == "limited":
                    # After a call's last try, the others wait only as long as the server itself asks.
                    pause = _retry_delay(failure, number) or failure.wait or 0.0
                    self._throttle.slow_down(pause if pause <= LONGEST_WAIT else 0.0, sent_at)
                if failure.kind in ("late", "crashed"):
                    self._ledger.write_off(worst)
                raise
            self._ledger.pay(self._ledger.prices.usage(spec, reply.tokens))
            return reply

    def _count_failure(self, failure: Failure) -> None:
        if failure.kind in ("rejected", "invalid"):
            self._failed_in_a_row = 0
        elif failure.kind != "untried":
            self._failed_in_a_row += 1
            self._last_failure = str(failure)
            if self._failed_in_a_row >= GIVE_UP_AFTER:
                self._rest_until = time.monotonic() + REST_SECONDS


def _retry_delay(failure: object, number: int) -> float | None:
    if not isinstance(failure, Failure) or number >= ATTEMPTS.get(failure.kind, 1):
        return None
    if failure.wait is None:
        return backoff(FIRST_WAIT[failure.kind], number)
    return failure.wait if failure.wait <= LONGEST_WAIT else None
