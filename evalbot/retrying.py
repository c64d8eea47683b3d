"""Tries a call again."""

import random
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from tenacity import AsyncRetrying, RetryCallState, Retrying

T = TypeVar("T")
Pause = Callable[[Any, int], float | None]
"""From a try's error or result, and its number: the seconds to wait before the next, or None for no next."""


def retry(call: Callable[[], T], pause: Pause) -> T:
    """What the last try returned or raised."""
    return Retrying(**_policy(pause))(call)


async def retry_async(call: Callable[[], Awaitable[T]], pause: Pause) -> T:
    async def awaited() -> T:
        return await call()

    return await AsyncRetrying(**_policy(pause))(awaited)


def backoff(first: float, number: int) -> float:
    """Each wait is about twice the last. They differ a little, so that callers who failed together part."""
    return first * 2.0 ** (number - 1) * random.uniform(0.75, 1.25)


def _policy(pause: Pause) -> dict[str, Any]:
    seconds: list[float | None] = []

    def again(state: RetryCallState) -> bool:
        assert state.outcome
        seconds.append(pause(state.outcome.exception() or state.outcome.result(), state.attempt_number))
        return seconds[-1] is not None

    return {"retry": again, "wait": lambda _: seconds[-1]}
