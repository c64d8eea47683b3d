"""`python: FILE:FUNCTION`, called in worker processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.calls import Call
from evalbot.options import Function, function_files
from evalbot.process.pool import Pool
from evalbot.process.worker import Message
from evalbot.targets.base import DEFAULT_CONCURRENCY, Answerer, Setting, Target


class FunctionTarget(Target):
    python: Function

    def files(self) -> list[str]:
        return function_files(self.python)

    @asynccontextmanager
    async def serve(self, setting: Setting) -> AsyncIterator[Answerer]:
        concurrency = setting.concurrency or DEFAULT_CONCURRENCY
        async with Pool.of_function(self.python, setting.where, concurrency, setting.timeout) as pool:
            yield lambda calls, advance: pool.map([self._message(call, setting) for call in calls], advance)

    def _message(self, call: Call, setting: Setting) -> Message:
        message = {"args": [call.case.input], "kwargs": self.passed(call.case) | call.variant.settings}
        return message | {"label": setting.labels(call).header} if setting.labels else message
