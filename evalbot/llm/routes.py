"""How a checkout reaches a model, and the connections that checkouts share."""

import asyncio
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from evalbot.errors import Unmeasured
from evalbot.llm.budget import Ledger
from evalbot.llm.providers.access import Access, access_to, check_access
from evalbot.llm.replies import code_of
from evalbot.llm.spec import ModelSpec
from evalbot.process.pool import Pool
from evalbot.redaction import hide

if TYPE_CHECKING:
    from evalbot.llm.endpoint import Endpoint
    from evalbot.llm.providers.base import Provider


class Host(Protocol):
    """The checkout on whose behalf a model is called."""

    @property
    def root(self) -> Path: ...

    async def function(self, reference: str) -> Pool: ...


@dataclass(slots=True)
class Route:
    """How one checkout reaches one model."""

    spec: ModelSpec
    host: Host
    access: Access
    where: str | None
    """What answers: a server's address, a function's code, or for a private model this checkout."""
    private: bool
    """The model may differ between checkouts, so its replies are neither shared nor stored."""
    endpoint: "Endpoint | None" = None


class Router:
    """Connects only when a call is to be made, so a run that the cache answers imports no provider's SDK."""

    def __init__(self, ledger: Ledger, warn: Callable[[str], None]) -> None:
        self._ledger = ledger
        self._warn = warn
        self._routes: dict[tuple[ModelSpec, int, bool], Route] = {}
        self._endpoints: dict[object, Endpoint] = {}
        self._connecting = asyncio.Lock()

    def check(self, spec: ModelSpec) -> None:
        """Raise `Unmeasured` if the model has no key, a missing extra, or no price under a budget in dollars."""
        if fault := spec.fault():
            raise Unmeasured(fault)
        check_access(spec)
        self._ledger.check_price(spec)

    def route(self, spec: ModelSpec, host: Host, *, private: bool = False) -> Route:
        key = (spec, id(host), private)
        if key not in self._routes:
            access = access_to(spec)
            where = code_of(host.root, spec.function) if spec.function else access.url
            if private or (spec.function and where is None):
                where = f"{where} for {id(host)}"
                private = True
            hide_key(spec)
            self._routes[key] = Route(spec, host, access, where, private)
        return self._routes[key]

    async def endpoint(self, route: Route) -> "Endpoint":
        if route.endpoint is None:
            from evalbot.llm.endpoint import Endpoint

            self.check(route.spec)
            function = route.spec.function
            key = (route.access, function, id(route.host) if route.private or function else None)
            async with self._connecting:
                if key not in self._endpoints:
                    self._endpoints[key] = Endpoint(await self._connect(route), self._ledger)
            route.endpoint = self._endpoints[key]
        return route.endpoint

    def forget_failures(self) -> None:
        for endpoint in self._endpoints.values():
            endpoint.forget_failures()

    async def close(self) -> None:
        self._routes.clear()
        while self._endpoints:
            _, endpoint = self._endpoints.popitem()
            await endpoint.provider.close()

    async def _connect(self, route: Route) -> "Provider":
        from evalbot.llm.providers.connect import connect
        from evalbot.llm.providers.function import FunctionProvider

        if route.spec.function:
            return FunctionProvider(route.host.function)
        return await asyncio.to_thread(connect, route.access, self._warn)


def hide_key(spec: ModelSpec) -> None:
    """Have the model's API key masked in all that evalbot writes."""
    hide(os.environ, [spec.api_key_env] if spec.api_key_env else ())
