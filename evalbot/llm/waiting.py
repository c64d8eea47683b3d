"""Lets calls wait for one another."""

import asyncio


class Changes:
    """A condition that needs no lock, so that a cancelled task can announce a change as it leaves."""

    def __init__(self) -> None:
        self._event: asyncio.Event | None = None

    async def next(self) -> None:
        self._event = self._event or asyncio.Event()
        await self._event.wait()

    def announce(self) -> None:
        if self._event:
            self._event.set()
            self._event = None
