"""`command: SHELL LINE`, one process a case or one that speaks JSON lines."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from evalbot.calls import Call
from evalbot.files.values import as_text, parsed
from evalbot.options import Text
from evalbot.process.child import Reply
from evalbot.process.command import run_command
from evalbot.process.pool import Pool
from evalbot.process.tasks import map_limited
from evalbot.process.worker import Message, Worker
from evalbot.targets.base import DEFAULT_CONCURRENCY, Answerer, Pooled, Setting, Target, session_fields


class CommandTarget(Target):
    runs_shell = True

    command: Text
    stream: bool = False

    @asynccontextmanager
    async def serve(self, setting: Setting) -> AsyncIterator[Answerer]:
        if not self.stream:
            once = partial(self._once, setting)
            yield partial(map_limited, once, setting.concurrency or DEFAULT_CONCURRENCY)
            return
        # Most such programs read a line and answer it, and a case that queued behind others would time out.
        start = partial(Worker.stream, self.command, setting.where)
        async with Pool(start, setting.concurrency or 1, setting.timeout) as pool:
            yield Pooled(pool, self._message)

    def _message(self, call: Call) -> Message:
        asked = {"input": call.case.input, "with": self.passed(call.case), "variant": call.variant.settings}
        return asked | session_fields(call)

    async def _once(self, setting: Setting, call: Call) -> Reply:
        stdin = as_text(self._message(call) if self.with_ else call.case.input).encode()
        variables = {
            "EVALBOT_VARIANT_" + re.sub(r"\W", "_", name).upper(): as_text(value)
            for name, value in call.variant.settings.items()
        }
        if setting.labels:
            variables |= setting.labels(call).variables
        if call.session:
            variables |= call.session.variables
        reply = await run_command(self.command, setting.where, stdin, setting.timeout, **variables)
        if reply.error is None:
            reply.output = parsed(reply.output.rstrip("\r\n"))
        return reply
