"""Work with a suite's own scorers on outputs that are already there. The target is never called."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, sides_of, working_tree
from evalbot.process.tasks import wait_for
from evalbot.records import Row, Usage
from evalbot.running.scoring import Scoring
from evalbot.running.side import Side
from evalbot.suite.model import Suite

T = TypeVar("T")


def without_target(request: Request, suite: Suite, work: Callable[[Side], Awaitable[T]]) -> tuple[T, Usage]:
    """What `work` gives, and what it spent."""
    gateway = gateway_for(request, suite)

    async def on_head() -> T:
        async with sides_of(request, suite, head, Against(), gateway, answering=False) as sides:
            return await work(sides.head)

    with working_tree(request) as head:
        done = wait_for(on_head())
    for warning in gateway.warnings:
        request.progress.say(warning)
    return done, gateway.spent


def grade(request: Request, suite: Suite, rows: Sequence[Row]) -> Usage:
    """Fill in the rows' scores."""
    return without_target(request, suite, lambda side: Scoring(side).score(rows))[1]
