"""The target of a suite that has none: the outputs that its cases hold."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any

from pydantic import SkipValidation

from evalbot.calls import Call
from evalbot.process.child import Reply
from evalbot.targets.base import Advance, Answerer, Setting, Target


class RecordedTarget(Target):
    runs_code = False

    outputs: SkipValidation[dict[tuple[str, str | None], tuple[Any, Any]]]
    """By case and variant: the input, and the output that was recorded for it."""

    @asynccontextmanager
    async def serve(self, setting: Setting) -> AsyncIterator[Answerer]:
        async def answer(calls: Sequence[Call], advance: Advance) -> list[Reply]:
            advance(len(calls))
            return [self._reply(call) for call in calls]

        yield answer

    def _reply(self, call: Call) -> Reply:
        recorded = self.outputs.get((call.case.id, call.variant.label))
        if recorded is None or recorded[0] != call.case.input:
            return Reply(error="No output is recorded for this input")
        return Reply(recorded[1])
