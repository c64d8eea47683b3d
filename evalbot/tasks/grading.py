"""Work with a suite's own scorers on outputs that are already there. The target is never called."""

from collections.abc import Awaitable, Callable, Iterable
from typing import Any, TypeVar

from evalbot.pipeline.request import Request
from evalbot.process.tasks import wait_for
from evalbot.records import Case, Row, Usage
from evalbot.running.app import App
from evalbot.running.experiment import Experiment
from evalbot.running.grading import Grader
from evalbot.running.revision import WORKING_TREE
from evalbot.running.sides.side import AppSide
from evalbot.running.yardstick import Yardstick
from evalbot.suite.model import Suite

T = TypeVar("T")


def without_target(request: Request, suite: Suite, work: Callable[[App], Awaitable[T]]) -> tuple[T, Usage]:
    """What `work` gives, and what it spent."""
    with request.workspace() as workspace:
        experiment = Experiment(workspace, suite)
        head = experiment.side(WORKING_TREE)
        assert isinstance(head, AppSide)

        async def on_head() -> T:
            async with experiment:
                Grader(suite, head.app).check_keys()
                return await work(head.app)

        done = wait_for(on_head())
    for warning in (*head.warnings, *experiment.gateway.warnings):
        request.progress.say(warning)
    return done, experiment.gateway.spent


def scored(request: Request, suite: Suite, outputs: Iterable[tuple[Case, Any]]) -> tuple[list[Row], Usage]:
    return without_target(request, suite, lambda app: Yardstick.of(suite, app).score_outputs(outputs))
