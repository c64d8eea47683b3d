"""Whether a request that was called bad is to blame. A provider that is down may say that of every request."""

import asyncio
from collections.abc import Awaitable, Callable

from evalbot.llm.proxy.apis import ModelRequest
from evalbot.llm.proxy.framing import object_in
from evalbot.llm.proxy.recording import Recording

Send = Callable[[], Awaitable[Recording]]


class ControlRequests:
    """Requests that have succeeded, kept to be sent again as a test of their model."""

    def __init__(self) -> None:
        self._good: dict[tuple[object, ...], Send] = {}
        """By model, a way to send a request again that it has answered."""
        self._blamed: set[tuple[object, ...]] = set()
        self._lock = asyncio.Lock()

    def add(self, request: ModelRequest, send: Send) -> None:
        if request.shareable:  # so that sending it again does no harm
            self._good.setdefault(_model_of(request), send)

    async def is_to_blame(self, request: ModelRequest, refusal: Recording) -> bool:
        """A request is to blame if the model still takes an earlier one. That costs a call for each kind of error."""
        model = _model_of(request)
        error = (*model, str(object_in(refusal.body).get("error", refusal.body)))
        async with self._lock:
            if error not in self._blamed and model in self._good and (await self._good[model]()).accepted:
                self._blamed.add(error)
            return error in self._blamed


def _model_of(request: ModelRequest) -> tuple[object, ...]:
    return request.url.origin(), request.model
