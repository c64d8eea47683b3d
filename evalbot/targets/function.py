"""`python: FILE:FUNCTION`, called in worker processes."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from evalbot.calls import Call
from evalbot.options import Function, function_files
from evalbot.process.pool import Pool
from evalbot.process.worker import Message
from evalbot.targets.base import DEFAULT_CONCURRENCY, Answerer, Pooled, Setting, Target


class FunctionTarget(Target):
    runs_python = True

    python: Function

    def files(self) -> list[str]:
        return function_files(self.python)

    @asynccontextmanager
    async def serve(self, setting: Setting) -> AsyncIterator[Answerer]:
        concurrency = setting.concurrency or DEFAULT_CONCURRENCY
        async with Pool.of_function(self.python, setting.where, concurrency, setting.timeout) as pool:
            yield Pooled(pool, lambda call: self._message(call, setting))

    def _message(self, call: Call, setting: Setting) -> Message:
        message: Message = {"args": [call.case.input], "kwargs": self.passed(call.case) | call.variant.settings}
        if call.session:
            message["offered"] = call.session.fields
        return message | {"label": setting.labels(call).header} if setting.labels else message
