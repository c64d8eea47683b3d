"""One process of a user's, with bounded output and nothing left behind."""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from subprocess import PIPE
from typing import IO, Any, Self, cast

from evalbot.calls import Provenance
from evalbot.errors import Unmeasured
from evalbot.files import limits
from evalbot.process.marks import Mark
from evalbot.records import Usage
from evalbot.redaction import redacted

TAIL_BYTES = 4000
KEPT_BYTES = 8 * TAIL_BYTES
"""More is kept than shown, so that a secret is masked before it is cut."""
_DRAIN_SECONDS = 1.0
_ABSENT = r"No module named|Cannot find (module|package)|: (command )?not found"
INSTALL = (
    "Something that it needs is not installed where evalbot runs: install it in the suite's `setup`, "
    "or use the host action, which has the runner's own tools."
)


@dataclass(frozen=True, slots=True)
class Environment:
    """Where and how one side's code runs."""

    root: Path
    variables: Mapping[str, str]
    python: str
    mark: Mark = field(default_factory=lambda: Mark.new(""))

    def marked(self, **variables: str) -> Self:
        """With a new mark, so that its processes can be ended apart from any others."""
        mark = Mark.new(self.variables.get("EVALBOT_RUN", ""))
        return replace(self, variables={**self.variables, **variables}, mark=mark)


@dataclass(slots=True)
class Reply:
    """What one call of a user's code came to."""

    output: Any = None
    error: str | None = None
    seconds: float = 0.0
    fault: bool = False
    """The error is a model provider's, and not this code's."""
    usage: Usage | None = None
    beside: dict[str, Any] | None = None
    """Where the output was cut from a larger reply, that reply's `context`, `usage` and `model`."""
    turns: "Sequence[Reply]" = ()
    """For a conversation, the reply to each turn."""
    provenance: Provenance | None = None
    """Where it is a model's reply that evalbot got itself."""

    @property
    def context(self) -> Any:
        return self.beside.get("context") if self.beside else None


def shell(line: str) -> list[str]:
    """The arguments that run a shell line. It stops at the first command that fails, also inside a pipe."""
    return [*_shell(), line]


@cache
def _shell() -> tuple[str, ...]:
    bash = shutil.which("bash")
    return (bash, "--norc", "-eo", "pipefail", "-c") if bash else ("/bin/sh", "-ec")


def tail(data: bytes | bytearray) -> str:
    """The last whole lines, with secrets masked."""
    text = redacted(data.decode(errors="replace"))
    if len(text) > TAIL_BYTES:
        text = text[-TAIL_BYTES:].partition("\n")[2] or "(a line too long to show)"
    return "\n".join(text.rstrip().splitlines()[-20:])


def failure(summary: str, printed: str) -> str:
    """A row's error: one line, with the remedy if something is not installed, then what was printed."""
    if re.search(_ABSENT, "\n".join([summary, *printed.splitlines()[-8:]])):
        summary = f"{summary.rstrip('.')}. {INSTALL}"
    return f"{summary}\n{printed}".rstrip()


def late(timeout: float) -> str:
    return f"No answer within the `timeout` of {timeout:g} s"


def ending(code: int | None) -> str:
    if code is not None and code < 0:
        return f"was killed by signal {-code} ({signal.strsignal(-code)})"
    return f"exited with code {code}"


def _kill_group(pid: int) -> None:
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(pid, signal.SIGKILL)


class Child(asyncio.SubprocessProtocol):
    """A process in a group of its own. When it ends, so does the group, which could hold its pipes open."""

    def __init__(self, lingers: bool) -> None:
        self._lingers = lingers
        self.stdout = bytearray()
        self.stderr = bytearray()
        self.flooded = False
        self.changed = asyncio.Event()
        """Set when there is more output, or the process is `done`."""
        self.done = asyncio.Event()
        self._transport: asyncio.SubprocessTransport

    @classmethod
    async def spawn(
        cls, args: Sequence[str], where: Environment, log: IO[bytes] | None = None, stdin: int = PIPE, **variables: str
    ) -> Self:
        """With a `log`, it prints there, and what it leaves in the background lives on until `stop`."""
        try:
            marked, options = where.mark.command(args, {**where.variables, **variables})
            _, child = await asyncio.get_running_loop().subprocess_exec(
                partial(cls, lingers=log is not None),
                *marked,
                stdin=stdin,
                stdout=log or PIPE,
                stderr=log or PIPE,
                cwd=where.root,
                start_new_session=True,
                **options,
            )
        except (OSError, ValueError) as error:
            raise Unmeasured(f"`{args[0]}` cannot be started: {error}.") from None
        return child

    @property
    def pid(self) -> int:
        return self._transport.get_pid()

    async def ends_within(self, seconds: float) -> bool:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.done.wait()
        return self.done.is_set()

    async def communicate(self, stdin: bytes, seconds: float) -> bool:
        """Run it to its end, or else end it. Returns whether it was in time."""
        try:
            self.send(stdin, last=True)
            return await self.ends_within(seconds)
        finally:
            await self.stop()

    @property
    def code(self) -> int | None:
        return self._transport.get_returncode()

    def send(self, data: bytes, last: bool = False) -> None:
        pipe = cast(asyncio.WriteTransport, self._transport.get_pipe_transport(0))
        if not pipe.is_closing():
            pipe.write(data)
            if last:
                pipe.write_eof()

    async def stop(self, grace: float = 0.0) -> None:
        """End the process, after `grace` seconds in which it may end by itself."""
        try:
            if grace:
                self.send(b"", last=True)
                await self.ends_within(grace)
        finally:
            if self.code is None or self._lingers:
                _kill_group(self.pid)
        await self.done.wait()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self._transport = cast(asyncio.SubprocessTransport, transport)

    def pipe_data_received(self, fd: int, data: bytes) -> None:
        if fd == 2:
            self.stderr += data
            del self.stderr[:-KEPT_BYTES]
        elif len(self.stdout) + len(data) <= limits.OUTPUT_BYTES and not self.flooded:
            self.stdout += data
            self.changed.set()
        else:
            self.flooded = True
            _kill_group(self.pid)

    def process_exited(self) -> None:
        if not self._lingers:
            _kill_group(self.pid)
        # A descendant that left the group may keep the pipes open for ever.
        asyncio.get_running_loop().call_later(_DRAIN_SECONDS, self.connection_lost, None)

    def connection_lost(self, exc: Exception | None) -> None:
        self._transport.close()
        self.done.set()
        self.changed.set()

    def crash(self, printed: bytes | bytearray = b"") -> str:
        """The error of a process that ended when it should not have. Some say why only in what they `printed`."""
        if self.flooded:
            return f"The output is over the limit of {limits.OUTPUT_BYTES >> 20} MiB"
        return failure(f"The process {ending(self.code)}", tail(self.stderr) or tail(printed))

    def timed_out(self, seconds: float) -> str:
        return f"{late(seconds)}\n{tail(self.stderr)}".rstrip()
