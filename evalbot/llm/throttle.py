"""Slows all calls to one endpoint together when it says that they come too fast."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.llm.waiting import Notifier


class Throttle:
    """Limits the calls in flight: not at all until a rate limit, then to half, then one more for each good round."""

    def __init__(self) -> None:
        self._limit = math.inf
        self._in_flight = 0
        self._resume_at = 0.0
        self._lowered_at = -math.inf
        self._notifier = Notifier()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while (pause := self._resume_at - time.monotonic()) > 0 or self._in_flight + 1 > self._limit:
            await (asyncio.sleep(pause) if pause > 0 else self._notifier.wait())
        self._in_flight += 1
        try:
            yield
            self._limit += 1 / self._limit
        finally:
            self._in_flight -= 1
            self._notifier.notify_all()

    def slow_down(self, pause: float, sent_at: float) -> None:
        """Call it during the turn that was refused."""
        now = time.monotonic()
        self._resume_at = max(self._resume_at, now + pause)
        if sent_at > self._lowered_at:  # the refusals of one burst count once
            self._limit = max(1.0, min(self._limit, self._in_flight) / 2)
            self._lowered_at = now
