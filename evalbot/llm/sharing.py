"""The same request gets the same reply: on both sides of a run, and in later runs.

evalbot's own calls and the app's calls through the proxy are shared by this one store.
"""

import asyncio
import secrets
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol, TypeVar

from evalbot.calls import THIS_RUN
from evalbot.llm.cache import Cache


class Shared(Protocol):
    @property
    def run(self) -> str:
        """The id of the run in which the model gave this reply."""


T = TypeVar("T", bound=Shared)


class SharedReplies:
    def __init__(self, cache: Cache, no_cache: bool) -> None:
        self.cache = cache
        self.no_cache = no_cache
        """Nothing is read from the cache. A request that this run has made is still not made twice."""
        self.run = secrets.token_hex(4)
        self.reused = 0
        """How many replies came from the cache."""
        self._known: dict[bytes, Any] = {}
        self._locks: defaultdict[bytes, asyncio.Lock] = defaultdict(asyncio.Lock)

    def lock(self, key: bytes) -> asyncio.Lock:
        """Hold it from `find` until `put`, so that whoever wants the same reply meanwhile waits for it."""
        return self._locks[key]

    def find(self, key: bytes, load: Callable[[bytes], T | None] | None, uncached: bool = False) -> T | None:
        """A reply that this run has had, or else one that `load` makes of the cache's.

        With `uncached`, only a reply that the model gave in this run will do.
        """
        known: T | None = self._known.get(key)
        if known is not None:
            return None if uncached and known.run != self.run else known
        stored = self.cache.get(key) if load and not (uncached or self.no_cache) else None
        reply = load(stored) if load and stored else None
        if reply is not None:
            self.reused += 1
            self.put(key, reply)
        return reply

    def put(self, key: bytes, reply: Shared) -> None:
        """For the rest of this run."""
        self._known[key] = reply

    def origin(self, reply: Shared) -> str:
        """Its run, as an answer's `Provenance` names it."""
        return THIS_RUN if reply.run == self.run else reply.run
