"""The services of one app, which the suite's `start` brings up and its `stop` takes down."""

import asyncio
import os
import socket
from collections.abc import Callable
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from evalbot.errors import Unmeasured
from evalbot.process.child import Environment, shell
from evalbot.process.command import run_step
from evalbot.process.scratch import SITE
from evalbot.process.start import Start
from evalbot.running import dotenv
from evalbot.running.checkout import STEP_SECONDS, Checkout
from evalbot.running.progress import Progress, Silent, task
from evalbot.running.shims import with_shims
from evalbot.suite.model import Suite

_REMINDER_SECONDS = 30
_ports_given: set[int] = set()


class Services:
    def __init__(self, suite: Suite, checkout: Checkout, progress: Progress) -> None:
        self._suite = suite
        self._checkout = checkout
        self._progress = progress
        self._stack = AsyncExitStack()
        self.environment: Environment | None = None
        """While they are up: the app's, with what `start` added."""
        self.start: Start | None = None
        self.addresses: dict[str, str] = {}
        """The variables that lead to the services."""
        self.warnings: list[str] = []
        """A failure of `stop`."""

    async def up(
        self, prepared: Environment, proxied: Callable[[Environment], Environment], quietly: bool
    ) -> Environment:
        spec = self._suite.spec
        exports = self._checkout.temporary("env")
        exports.touch()
        where = prepared.marked(EVALBOT_PORT=str(_free_port()), EVALBOT_ENV=str(exports))
        if spec.start or self._suite.target.runs_shell:
            where = with_shims(where, self._checkout.temporary("shims"))
        # `stop` comes before the end of what `start` left running, and runs even if `start` fails.
        started = await self._stack.enter_async_context(AsyncExitStack())
        if spec.stop:
            self._stack.push_async_callback(self._stop, spec.stop, where, exports)
        if spec.start:
            with task(Silent() if quietly else self._progress, f"{self._name} start"):
                await self._start(spec.start, proxied(where), where, exports, started)
        self.environment = _with_exports(where, exports)
        written = {name: value for name, value in dotenv.read(exports).items() if not name.endswith("PATH")}
        self.addresses = {"EVALBOT_PORT": where.variables["EVALBOT_PORT"], **written}
        return self.environment

    async def down(self) -> None:
        try:
            await self._stack.aclose()
        finally:
            self.environment = None
            self.start = None

    @property
    def _name(self) -> str:
        return f"{self._suite.name}: {self._checkout.side}"

    async def _start(
        self, line: str, proxied: Environment, where: Environment, exports: Path, stack: AsyncExitStack
    ) -> None:
        def port() -> int | None:
            return self._suite.target.port(_with_exports(where, exports).variables)

        self.start = Start(line, proxied, self._checkout.temporary("start.log"), port)
        await stack.enter_async_context(self.start)
        stack.callback(dotenv.read, exports)  # so that its secrets are masked, also if it fails
        hint = f"{self._name}: {self.start.reminder()}"
        reminder = asyncio.get_running_loop().call_later(_REMINDER_SECONDS, self._progress.say, hint)
        try:
            await self.start.ready(STEP_SECONDS)
        finally:
            reminder.cancel()

    async def _stop(self, line: str, where: Environment, exports: Path) -> None:
        log = self._checkout.temporary("stop.log")
        try:
            await run_step("`stop`", shell(line), _with_exports(where, exports), log, STEP_SECONDS)
        except Unmeasured as error:
            self.warnings.append(f"On the {self._checkout.side}, {error.message}")


def _with_exports(where: Environment, exports: Path) -> Environment:
    """The environment with the `KEY=value` lines that `start` wrote."""
    written = dotenv.read(exports)
    if "PYTHONPATH" in written:
        written["PYTHONPATH"] = f"{SITE}{os.pathsep}{written['PYTHONPATH']}"
    return replace(where, variables={**where.variables, **written})


def _free_port() -> int:
    """A port that is free now, and that no other side was given."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port
