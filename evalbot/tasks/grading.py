"""Work with a suite's own scorers on outputs that are already there. The target is never called."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from evalbot.pipeline.planning import plan_of, working_tree
from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Case, Row, Usage
from evalbot.running.answers import Answers
from evalbot.running.app import App
from evalbot.running.grading import Grader
from evalbot.running.yardstick import Yardstick
from evalbot.suite.model import Suite

T = TypeVar("T")


def without_target(request: Request, suite: Suite, work: Callable[[App], Awaitable[T]]) -> tuple[T, Usage]:
    """What `work` gives, and what it spent."""
    with working_tree(request) as head:
        plan = plan_of(request, suite, head)
        app = plan.head.app
        assert app

        async def on_head() -> T:
            async with Answers(plan.sides):
                Grader(suite, app).check_keys()
                return await work(app)

        done = wait_for(on_head())
    for warning in plan.warnings:
        request.progress.say(warning)
    return done, app.gateway.spent


def scored(request: Request, suite: Suite, outputs: Iterable[tuple[Case, Any]]) -> tuple[list[Row], Usage]:
    return without_target(request, suite, lambda app: Yardstick.of(suite, app).score_outputs(outputs))
