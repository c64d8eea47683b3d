"""Lets calls wait for one another."""

import asyncio


class Notifier:
    """Like `asyncio.Condition` without its lock, so that a cancelled task can notify the others as it leaves."""

    def __init__(self) -> None:
        self._event: asyncio.Event | None = None

    async def wait(self) -> None:
        self._event = self._event or asyncio.Event()
        await self._event.wait()

    def notify_all(self) -> None:
        if self._event:
            self._event.set()
            self._event = None
