"""Slows all calls to one endpoint together when it says that they come too fast."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.llm.waiting import Changes


class Throttle:
    """Lets any number fly until a rate limit, then half as many, then one more for each round that goes well."""

    def __init__(self) -> None:
        self._width = math.inf
        self._flying = 0
        self._resume_at = 0.0
        self._narrowed_at = -math.inf
        self._changes = Changes()

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        while (pause := self._resume_at - time.monotonic()) > 0 or self._flying + 1 > self._width:
            await (asyncio.sleep(pause) if pause > 0 else self._changes.next())
        self._flying += 1
        try:
            yield
            self._width += 1 / self._width
        finally:
            self._flying -= 1
            self._changes.announce()

    def slow_down(self, pause: float, sent_at: float) -> None:
        """Call it during the turn that was refused."""
        now = time.monotonic()
        self._resume_at = max(self._resume_at, now + pause)
        if sent_at > self._narrowed_at:  # the refusals of one burst count once
            self._width = max(1.0, min(self._width, self._flying) / 2)
            self._narrowed_at = now
