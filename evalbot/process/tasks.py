"""Runs coroutines side by side."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def together(coroutines: Iterable[Coroutine[Any, Any, T]]) -> list[T]:
    """Like `gather`, but the first failure cancels the others, and waits for their clean-up."""
    try:
        async with asyncio.TaskGroup() as group:
            tasks = [group.create_task(coroutine) for coroutine in coroutines]
    except ExceptionGroup as errors:
        raise errors.exceptions[0] from None
    return [task.result() for task in tasks]


async def map_limited(
    work: Callable[[T], Awaitable[R]],
    limit: int,
    items: Sequence[T],
    advance: Callable[[int], None] = lambda _: None,
) -> list[R]:
    """`work` for each item, at most `limit` at a time."""
    results: dict[int, R] = {}
    waiting = enumerate(items)

    async def lane() -> None:
        for index, item in waiting:
            results[index] = await work(item)
            advance(1)

    await together(lane() for _ in range(min(limit, len(items))))
    return [results[index] for index in range(len(items))]


def wait_for(coroutine: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, also where a loop is already running, as in a notebook."""
    results: list[T] = []

    async def main() -> None:
        results.append(await coroutine)  # not returned: on its way out, Python 3.11 takes the repr of that

    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        from concurrent.futures import ThreadPoolExecutor

        with ThreadPoolExecutor(1) as thread:
            thread.submit(asyncio.run, main()).result()
        return results[0]
    asyncio.run(main())
    return results[0]
