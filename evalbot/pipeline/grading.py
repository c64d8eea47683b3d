"""Scores outputs that are already there, by a suite's own scorers. The target is never called."""

from collections.abc import Sequence
from dataclasses import dataclass

from evalbot.pipeline.request import Request
from evalbot.pipeline.stage import Against, gateway_for, sides_of, working_tree
from evalbot.process.tasks import wait_for
from evalbot.records import Metric, Row, Usage
from evalbot.redaction import redacted, secrets
from evalbot.running.scoring import Scoring
from evalbot.suite.model import Suite


@dataclass(frozen=True)
class Graded:
    rows: list[Row]
    metrics: list[Metric]
    spent: Usage


def grade(request: Request, suite: Suite, rows: Sequence[Row]) -> Graded:
    async def work() -> Graded:
        gateway = gateway_for(request, suite)
        async with sides_of(request, suite, head, Against(), gateway, answering=False) as sides:
            scoring = Scoring(sides.head)
            await scoring.score(rows)
        for warning in gateway.warnings:
            request.progress.say(warning)
        return Graded(redacted(list(rows), secrets(suite.spec.requires)), scoring.metrics, gateway.spent)

    with working_tree(request) as head:
        return wait_for(work())
