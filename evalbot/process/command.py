"""Shell lines: one that answers a case, and one that prepares a side."""

import asyncio
import signal
import subprocess
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.process.child import (
    KEPT_BYTES,
    Child,
    Environment,
    Reply,
    ending,
    failure,
    kill_group,
    shell,
    tail,
)

_POLL_SECONDS = 0.02
_READER_LEFT = 128 + signal.SIGPIPE
"""The exit code of `... | head -1`."""


async def run_command(line: str, where: Environment, stdin: bytes, timeout: float, **variables: str) -> Reply:
    """Run a line to its end. The reply's output is the text that it printed."""
    began = time.perf_counter()
    child = await Child.spawn(shell(line), where, **variables)
    try:
        child.send(stdin, last=True)
        async with asyncio.timeout(timeout):
            await child.done.wait()
    except TimeoutError:
        return Reply(error=child.timed_out(timeout), seconds=timeout)
    finally:
        await child.stop()
    seconds = time.perf_counter() - began
    if child.code not in (0, _READER_LEFT) or child.flooded:
        return Reply(error=child.crash(), seconds=seconds)
    return Reply(child.stdout.decode(errors="replace"), seconds=seconds)


class Step:
    """A command such as `start`. What it leaves in the background lives on until `close`.

    It prints to a file: a server would block on a pipe that nobody reads any more.
    """

    def __init__(
        self, name: str, args: Sequence[str], where: Environment, log: Path, stdin: int = subprocess.DEVNULL
    ) -> None:
        self._name = name
        self._log = log
        where = where.marked()
        self._mark = where.mark
        try:
            with log.open("wb") as file:
                self._process = subprocess.Popen(args, stdin=stdin, stdout=file, stderr=file, **where.popen_options())
        except (OSError, ValueError) as error:
            raise Unmeasured(f"{name} cannot be started: {error}.") from None
        if self._process.stdin:
            self._process.stdin.close()

    async def finish(self, timeout: float, enough: Callable[[], bool] = lambda: False) -> None:
        if not await self._in_time(timeout, enough):
            raise self.failed(f"did not end within {timeout:g} s. Put a server in the background with &")
        if code := self._process.returncode:
            raise self.failed(ending(code))

    async def exit_code(self, timeout: float) -> int | None:
        """None if it still runs after `timeout`."""
        await self._in_time(timeout, lambda: False)
        return self._process.returncode

    async def _in_time(self, timeout: float, enough: Callable[[], bool]) -> bool:
        """Wait until it ends or has done enough."""
        deadline = time.monotonic() + timeout
        while self._process.poll() is None and not enough():
            if time.monotonic() > deadline:
                return False
            await asyncio.sleep(_POLL_SECONDS)
        return True

    def close(self) -> None:
        kill_group(self._process.pid)
        self._process.wait()
        self._mark.sweep()

    def failed(self, how: str) -> Unmeasured:
        with self._log.open("rb") as file:
            file.seek(max(0, self._log.stat().st_size - KEPT_BYTES))
            return Unmeasured.of(failure(f"{self._name} {how}", tail(file.read(KEPT_BYTES))))


async def run_step(name: str, args: Sequence[str], where: Environment, log: Path, timeout: float) -> None:
    step = Step(name, args, where, log)
    try:
        await step.finish(timeout)
    finally:
        step.close()
