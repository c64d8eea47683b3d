"""A long-lived process that takes calls, and gives replies, as lines of JSON."""

import asyncio
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import jiter
from pydantic_core import to_json

from evalbot.errors import Unmeasured
from evalbot.files import limits
from evalbot.process.child import Child, Environment, Reply, failure, shell, tail
from evalbot.process.scratch import GUEST

LOAD_SECONDS = 60.0
_ID = re.compile(rb'"id":\s*"?(\d{1,18})')
Message = dict[str, Any]


class Broken(Exception):
    """The process crashed or hung, and has been ended. The message is the error for the call at fault."""


@dataclass(slots=True)
class Worker:
    child: Child
    together: bool
    """It works on several calls at once, where others take them in turn."""
    warm: bool = False
    """It has shown that its start-up is over."""

    @classmethod
    async def stream(cls, line: str, where: Environment) -> Self:
        """A user's own program."""
        return cls(await Child.spawn(shell(line), where), together=True)

    def send(self, calls: Sequence[Message]) -> None:
        self.child.send(b"".join(to_json(call) + b"\n" for call in calls))

    async def receive(self, since: float, timeout: float) -> list[Message]:
        """The next replies. Any other line is taken for a log."""
        child = self.child
        while True:
            child.changed.clear()
            end = child.stdout.rfind(b"\n") + 1
            lines = bytes(child.stdout[:end]).split(b"\n")[:-1]
            del child.stdout[:end]
            if messages := [message for line in lines if (message := self._decode(line))]:
                return messages
            if child.done.is_set():
                raise Broken(child.crash())
            if (left := since + timeout - time.monotonic()) <= 0:
                await child.stop()
                raise Broken(child.timed_out(timeout))
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await child.changed.wait()

    def _decode(self, line: bytes) -> Message | None:
        # A print with no line break of its own ends up in front of the reply.
        reply_at = line.find(b'{"id"')
        for start in (0, reply_at) if reply_at > 0 else (0,):
            try:
                message = jiter.from_json(line[start:], allow_inf_nan=False, cache_mode="keys")
            except ValueError as error:
                # Taken for a log, such a reply would leave its call waiting until the timeout.
                if limits.is_overflow(error) and (found := _ID.search(line, start)):
                    return {"id": int(found[1]), "error": f"The output is {limits.TOO_DEEP}", "trace": ""}
                continue
            if isinstance(message, dict) and self._is_protocol(message):
                return message
        self.child.pipe_data_received(2, line + b"\n")
        return None

    def _is_protocol(self, message: Message) -> bool:
        if isinstance(number := message.get("id"), str) and number.isdecimal():
            message["id"] = int(number)
        return type(message.get("id")) is int and ("output" in message or "error" in message)

    def reply(self, message: Message, seconds: float) -> Reply:
        if message.get("error"):
            return Reply(error=failure(str(message["error"]), ""), seconds=seconds)
        return Reply(message.get("output"), seconds=seconds)


class PythonWorker(Worker):
    """`guest/worker.py`, with a user's function loaded."""

    @classmethod
    async def load(cls, reference: str, where: Environment, timeout: float) -> Self:
        child = await Child.spawn([where.python, "-u", str(GUEST / "worker.py"), reference], where)
        worker = cls(child, together=False, warm=True)
        began = time.monotonic()
        try:
            [greeting] = await worker.receive(began, max(timeout, LOAD_SECONDS))
            if not greeting["ready"]:
                raise Broken(worker.reply(greeting, 0).error)
        except BaseException as error:
            await child.stop()
            if isinstance(error, Broken):
                raise Unmeasured.of(f"`{reference}` cannot be loaded. {error}") from None
            raise
        worker.together = greeting["together"]
        return worker

    def send(self, calls: Sequence[Message]) -> None:
        self.child.send(to_json(calls) + b"\n")

    def _is_protocol(self, message: Message) -> bool:
        return "seconds" in message or "ready" in message or "handed_back" in message

    def reply(self, message: Message, seconds: float) -> Reply:
        seconds = message.get("seconds", seconds)
        if "error" in message:
            summary = tail(message["error"].encode())
            return Reply(error=failure(summary, tail(message["trace"].encode())), seconds=seconds)
        return Reply(message["output"], seconds=seconds)
