"""The user's code for one suite, in one checkout: set up, started, asked for outputs, and stopped."""

import asyncio
import os
import socket
import time
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from pathlib import Path

from evalbot.calls import FIRST_RERUN, Answer, Call
from evalbot.errors import MissingSecret, Unmeasured, listing
from evalbot.files import limits
from evalbot.llm.gateway import Gateway
from evalbot.process.child import Environment, Reply, shell
from evalbot.process.command import run_step
from evalbot.process.pool import Pool
from evalbot.process.reads import ReadLog
from evalbot.process.scratch import SITE
from evalbot.process.start import Start
from evalbot.records import Row, Run, Usage
from evalbot.running import dotenv
from evalbot.running.checkout import STEP_SECONDS, Checkout
from evalbot.running.progress import Progress, Silent, task
from evalbot.running.shims import with_shims
from evalbot.suite.model import Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY, Advance, Answerer, Setting

_REMINDER_SECONDS = 30
_ports_given: set[int] = set()


class App:
    def __init__(
        self,
        suite: Suite,
        checkout: Checkout,
        timeout: float,
        progress: Progress,
        gateway: Gateway,
        head: "App | None" = None,
    ) -> None:
        self._head = head
        self.name = checkout.side
        self.suite = suite
        self.checkout = checkout
        self.seconds = 0.0
        """The time spent answering."""
        self.warnings: list[str] = []
        self.timeout = timeout
        self.progress = progress
        self.gateway = gateway
        self.target_reads = ReadLog(checkout.temporary("reads"))
        self.function_reads = ReadLog(checkout.temporary("reads"))
        self._name = f"{suite.name}: {checkout.side}"
        self._installed: Environment | None = None
        self._prepared: Environment | None = None
        self._running: Environment | None = None
        self._answerer: Answerer | None = None
        self._pools: dict[str, Pool] = {}
        self._start: Start | None = None
        self.services: dict[str, str] = {}
        """The variables that lead to its services."""
        self._renewed = False
        self._services, self._target = AsyncExitStack(), AsyncExitStack()

    @property
    def root(self) -> Path:
        return self.checkout.root

    def as_run(self, rows: list[Row]) -> Run:
        return Run(self.checkout.commit, rows, self.seconds, self.checkout.dirty)

    def check_keys(self) -> None:
        """Raise `Unmeasured` if the target lacks a variable or a key that it needs."""
        self._check_variables()
        for model in self.suite.target.models(self.suite.variants):
            self.gateway.check(model)

    def _check_variables(self) -> None:
        if missing := [name for name in self.suite.spec.requires if not os.environ.get(name, "").strip()]:
            raise MissingSecret(f"The suite requires {listing(missing)}, which is not set. Set it in the environment.")

    async def prepare(self) -> Environment:
        """Run `setup`, once. The environment has what `start` added, while the app is up."""
        if self._prepared is None:
            self.check_keys()
            self._prepared = await self.installed()
        return self._running or self._prepared

    async def installed(self) -> Environment:
        """The environment that `setup` makes. It takes none of the target's keys."""
        if self._installed is None:
            dotenv.hide_secrets(self.checkout)
            if setup := self.suite.spec.setup:
                self._check_variables()
                with task(self.progress, f"{self._name} setup"):
                    self._installed = await self.checkout.environment(setup)
            else:
                self._installed = await self.checkout.environment(None)
        return self._installed

    async def running(self) -> Environment:
        """Its environment once it is up."""
        if self._answerer is None:
            await self._up()
        return await self.prepare()

    async def ask(self, calls: Sequence[Call]) -> list[Answer]:
        """It stays up for the next calls."""
        answer = self._answerer or await self._up()
        live = [call for call in calls if not _is_fixed(call)]
        began = time.perf_counter()
        rerun = any(call.repeat >= FIRST_RERUN for call in calls[:1])  # many small batches are one task to a reader
        with task(Silent() if rerun else self.progress, self._name, len(live)) as advance:
            replies = iter(await self._metered(answer, live, advance))
        self.seconds += time.perf_counter() - began
        return [_answer(Reply(call.case.extra["output"]) if _is_fixed(call) else next(replies)) for call in calls]

    async def _metered(self, answer: Answerer, calls: Sequence[Call], advance: Advance) -> list[Reply]:
        """Count what the user's code says that it spent. Under a budget, ask only as much at once as surely fits."""
        if not self.suite.target.runs_code:
            return await answer(calls, advance)
        replies: list[Reply] = []
        dearest = Usage()
        while len(replies) < len(calls):
            room = self.gateway.room(dearest) if dearest.calls else None
            size = min(room or len(calls), len(replies) + 1) if self.suite.spec.budget else len(calls)
            for reply in await answer(calls[len(replies) : len(replies) + size], advance):
                if usage := self.gateway.reported(reply.output, reply.beside):
                    reply.usage, dearest = usage, max(usage, dearest, key=lambda each: each.usd or 0)
                replies.append(reply)
        return replies

    async def function(self, reference: str) -> Pool:
        """Workers that call a function of this checkout, until the app goes down."""
        if reference not in self._pools:
            concurrency = self.suite.spec.concurrency or DEFAULT_CONCURRENCY
            # Where the sides take turns, it is the head's services that are up when the base's scorers run.
            services = self._head.services if self._head and not self._running else {}
            where = (await self.prepare()).marked(**services, EVALBOT_READS=str(self.function_reads.path))
            self._services.callback(where.mark.sweep)
            pool = Pool.of_function(reference, where, concurrency, self.timeout)
            self._pools[reference] = await self._services.enter_async_context(pool)
        return self._pools[reference]

    async def renew(self) -> None:
        """Have the next answers come from new processes. Scorers' workers stay, unless the services go."""
        self._renewed = True
        if self.suite.spec.start or self.suite.spec.stop:
            await self.down()
        else:
            self._answerer = None
            await self._target.aclose()

    async def down(self) -> None:
        try:
            async with self._services, self._target:
                self._answerer = None
        finally:
            self._running = self._start = None
            self._pools.clear()

    async def started(self) -> Environment:
        """Run `start`, unless the services are up."""
        if self._running:
            return self._running
        spec, prepared = self.suite.spec, await self.prepare()
        added = self.checkout.temporary("env")
        added.touch()
        where = prepared.marked(
            EVALBOT_PORT=str(_free_port()), EVALBOT_ENV=str(added), EVALBOT_READS=str(self.target_reads.path)
        )
        if spec.start or self.suite.target.runs_shell:
            where = with_shims(where, self.checkout.temporary("shims"))
        # `stop` comes before the end of what `start` left running, and runs even if `start` fails.
        services = await self._services.enter_async_context(AsyncExitStack())
        if spec.stop:
            self._services.push_async_callback(self._stop, spec.stop, where, added)
        if spec.start:
            with task(Silent() if self._renewed else self.progress, f"{self._name} start"):
                log, target = self.checkout.temporary("start.log"), self.suite.target
                step = self._start = Start(
                    spec.start, where, log, lambda: target.port(_extended(where, added).variables)
                )
                await services.enter_async_context(step)
                services.callback(_extended, where, added)  # learns its secrets, also if it fails
                hint = f"{self._name}: {step.reminder()}"
                reminder = asyncio.get_running_loop().call_later(_REMINDER_SECONDS, self.progress.say, hint)
                services.callback(reminder.cancel)
                await step.ready(STEP_SECONDS)
                reminder.cancel()
        self._running = _extended(where, added)
        written = {name: value for name, value in dotenv.read(added).items() if not name.endswith("PATH")}
        self.services = {"EVALBOT_PORT": where.variables["EVALBOT_PORT"], **written}
        return self._running

    async def _up(self) -> Answerer:
        where = (await self.started()).marked()
        if self.suite.target.runs_code:
            self._target.callback(where.mark.sweep)
        setting = Setting(where, self.timeout, self.suite.spec.concurrency, self.gateway, self, self._start)
        self._answerer = await self._target.enter_async_context(self.suite.target.serve(setting))
        return self._answerer

    async def _stop(self, line: str, where: Environment, added: Path) -> None:
        log = self.checkout.temporary("stop.log")
        try:
            await run_step("`stop`", shell(line), _extended(where, added), log, STEP_SECONDS)
        except Unmeasured as error:
            self.warnings.append(f"On the {self.checkout.side}, {error.message}")


def _is_fixed(call: Call) -> bool:
    """A hard negative brings its own output."""
    return call.case.at_most is not None and "output" in call.case.extra


def _answer(reply: Reply) -> Answer:
    if limits.too_deep(reply.output) or limits.too_deep(reply.beside):
        return Answer(error=f"The output is {limits.TOO_DEEP}", seconds=reply.seconds, usage=reply.usage)
    context = reply.beside.get("context") if reply.beside else None
    return Answer(reply.output, reply.error, reply.seconds, reply.fault, reply.usage, context)


def _extended(where: Environment, added: Path) -> Environment:
    """The environment with the `KEY=value` lines that `start` wrote."""
    written = dotenv.read(added)
    if "PYTHONPATH" in written:
        written["PYTHONPATH"] = f"{SITE}{os.pathsep}{written['PYTHONPATH']}"
    return replace(where, variables={**where.variables, **written})


def _free_port() -> int:
    """A port that is free now, and that the other side was not given."""
    while True:
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            port: int = probe.getsockname()[1]
        if port not in _ports_given:
            _ports_given.add(port)
            return port
