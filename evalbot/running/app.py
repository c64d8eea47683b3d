"""The user's code for one suite, in one checkout: set up, started, asked for outputs, and stopped."""

import asyncio
import os
import socket
import time
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from evalbot.calls import FIRST_RERUN, HEAD, Answer, Call
from evalbot.conversation.spec import is_simulated
from evalbot.errors import MissingSecret, Unmeasured, listing
from evalbot.files.attachments import with_paths
from evalbot.llm.gateway import Gateway
from evalbot.llm.proxy.meter import label_of
from evalbot.llm.proxy.variables import excused
from evalbot.process.child import Environment, Reply, shell
from evalbot.process.command import run_step
from evalbot.process.pool import Pool
from evalbot.process.reads import ReadLog
from evalbot.process.scratch import SITE
from evalbot.process.start import Start
from evalbot.records import Row, Run
from evalbot.running import dotenv
from evalbot.running.checkout import STEP_SECONDS, Checkout, hash_seed
from evalbot.running.metering import Metering
from evalbot.running.progress import Progress, Silent, task
from evalbot.running.shims import with_shims
from evalbot.suite.model import Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY, Advance, Answerer, Labels, Setting

if TYPE_CHECKING:
    from evalbot.conversation.talk import Rules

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
        self._peers: dict[str, App] = head._peers if head else {HEAD: self}
        """By side, the apps of one plan."""
        self._peers.setdefault(self.name, self)
        self.suite = suite
        self.checkout = checkout
        self.seconds = 0.0
        """The time spent answering."""
        self.warnings: list[str] = []
        self.timeout = timeout
        self.progress = progress
        self.gateway = gateway
        self.target_reads = ReadLog(checkout.temporary("reads"))
        self.setup_reads = ReadLog(checkout.temporary("reads"))
        self.outside_uses = ReadLog(Path(f"{self.target_reads.path}.outside"))
        self.outside_uses_in_setup = ReadLog(Path(f"{self.setup_reads.path}.outside"))
        self.hash_seed = hash_seed()
        """For the processes that it starts next."""
        self.function_reads = ReadLog(checkout.temporary("reads"))
        self._name = f"{suite.name}: {checkout.side}"
        self._installed: Environment | None = None
        self._prepared: Environment | None = None
        self._running: Environment | None = None
        self._answerer: Answerer | None = None
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._preparing, self._opening = asyncio.Lock(), asyncio.Lock()
        self._start: Start | None = None
        self.services: dict[str, str] = {}
        """The variables that lead to its services."""
        self.metering = Metering(suite, checkout, gateway)
        self._renewed = False
        self._services, self._target = AsyncExitStack(), AsyncExitStack()

    @property
    def root(self) -> Path:
        return self.checkout.root

    def as_run(self, rows: list[Row]) -> Run:
        return Run(self.checkout.commit, rows, self.seconds, self.checkout.dirty, usage=self.metering.usage)

    def check_keys(self) -> None:
        """Raise `Unmeasured` if the target lacks a variable or a key that it needs."""
        self._check_variables()
        for model in self.suite.target.models(self.suite.variants):
            self.gateway.check(model)
        if self._head is None and (user := self.suite.simulated_user):
            self.gateway.check(user)

    def rules(self, call: Call) -> "Rules | None":
        """Those of the call's yardstick, if the call is a conversation."""
        owner = self._peers[call.yardstick]
        if not (owner.suite.spec.conversation and self.suite.spec.target):
            return None
        from evalbot.conversation.talk import Rules

        return Rules(owner.suite.spec.conversation, owner)

    def user_of(self, call: Call) -> str | None:
        """What tells apart the users whom two yardsticks may give to one case."""
        owner = self._peers[call.yardstick]
        if not owner.suite.spec.conversation:
            return None
        return owner._user if is_simulated(call.case.input) else "scripted"

    @cached_property
    def _user(self) -> str:
        from evalbot.conversation.user import identity

        assert self.suite.spec.conversation
        return identity(self.suite.spec.conversation, self.root)

    def _check_variables(self) -> None:
        required = self.suite.spec.requires
        if proxy := self.gateway.sharing:  # the cache may answer
            required = [name for name in required if name not in excused(os.environ, required, proxy.urls)]
        if missing := [name for name in required if not os.environ.get(name, "").strip()]:
            raise MissingSecret(f"The suite requires {listing(missing)}, which is not set. Set it in the environment.")

    async def prepare(self) -> Environment:
        """Run `setup`, once. The environment has what `start` added, while the app is up."""
        async with self._preparing:  # the other side may need this one's simulated user meanwhile
            if self._prepared is None:
                self.check_keys()
                await self.metering.connect()
                self._prepared = await self.installed()
        return self._running or self._prepared

    async def installed(self) -> Environment:
        """The environment that `setup` makes. It takes none of the target's keys."""
        if self._installed is None:
            dotenv.of_project(self.checkout)
            if setup := self.suite.spec.setup:
                self._check_variables()
                await self.metering.connect()
                with task(self.progress, f"{self._name} setup"), self.metering.checked():
                    variables = {**self.metering.variables(), "EVALBOT_READS": str(self.setup_reads.path)}
                    self._installed = await self.checkout.environment(setup, variables)
                self.metering.check_setup()
            else:
                self._installed = await self.checkout.environment(None)
        return self._installed

    async def running(self) -> Environment:
        """The target's environment, once it is up."""
        if self._answerer is None:
            await self._up()
        return self._proxied(await self.prepare())

    async def ask(self, calls: Sequence[Call]) -> list[Answer]:
        """It stays up for the next calls."""
        if self._answerer is None:
            await self._up()
        live = [self._as_given(call) for call in calls if not _is_fixed(call)]
        began = time.perf_counter()
        # Many small batches are one task to a reader.
        rerun = any(call.repeat >= FIRST_RERUN or call.renewed for call in calls[:1])
        with task(Silent() if rerun or not calls else self.progress, self._name, len(live)) as advance:
            answers = iter(await self.metering.answers(self, live, advance) if live else ())
        self.seconds += time.perf_counter() - began
        return [Answer(call.case.extra["output"]) if _is_fixed(call) else next(answers) for call in calls]

    async def answer(self, calls: Sequence[Call], advance: Advance) -> list[Reply]:
        """The target's own replies, which `ask` makes answers of."""
        return await (self._answerer or await self._up())(calls, advance)

    async def function(self, reference: str, metered: bool = False) -> Pool:
        """Workers that call a function of this checkout, until the app goes down.

        A scorer's own model calls are `metered`. A function that is a model is counted as one call already.
        """
        async with self._opening:
            if (reference, metered) not in self._pools:
                self._pools[reference, metered] = await self._pool(reference, metered)
            return self._pools[reference, metered]

    async def _pool(self, reference: str, metered: bool) -> Pool:
        concurrency = self.suite.spec.concurrency or DEFAULT_CONCURRENCY
        # Where the sides take turns, it is the head's services that are up when the base's scorers run.
        services = self._head.services if self._head and not self._running else {}
        where = await self.prepare()
        to_proxy = self._unless_started(await self.metering.scorer_variables()) if metered else {}
        where = where.marked(**to_proxy | services | {"EVALBOT_READS": str(self.function_reads.path)})
        self._services.callback(where.mark.sweep)
        with self.metering.checked():
            return await self._services.enter_async_context(
                Pool.of_function(reference, where, concurrency, self.timeout)
            )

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
                    spec.start, self._proxied(where), log, lambda: target.port(_extended(where, added).variables)
                )
                await services.enter_async_context(step)
                services.callback(_extended, where, added)  # learns its secrets, also if it fails
                hint = f"{self._name}: {step.reminder()}"
                reminder = asyncio.get_running_loop().call_later(_REMINDER_SECONDS, self.progress.say, hint)
                services.callback(reminder.cancel)
                with self.metering.checked():
                    await step.ready(STEP_SECONDS)
                reminder.cancel()
        self._running = _extended(where, added)
        written = {name: value for name, value in dotenv.read(added).items() if not name.endswith("PATH")}
        self.services = {"EVALBOT_PORT": where.variables["EVALBOT_PORT"], **written}
        return self._running

    async def _up(self) -> Answerer:
        where = self._proxied(await self.started()).marked()
        if self.suite.target.runs_code:
            self._target.callback(where.mark.sweep)
        setting = Setting(
            where,
            self.timeout,
            self.suite.spec.concurrency,
            self.gateway,
            self,
            self._start,
            self._labels if self.metering.meter else None,
        )
        with self.metering.checked():
            answerer = await self._target.enter_async_context(self.suite.target.serve(setting))
        if self.suite.spec.target and any(app.suite.spec.conversation for app in self._peers.values()):
            from evalbot.conversation.talk import Talker

            answerer = Talker(self.suite.target, answerer, setting, self.suite.spec.conversation, self.rules)
        self._answerer = answerer
        return answerer

    def _as_given(self, call: Call) -> Call:
        """Users' code gets a path in place of each image or PDF. In a conversation, that is done turn by turn."""
        case = with_paths(call.case) if self.suite.target.runs_code and not self.rules(call) else call.case
        return call if case is call.case else call._replace(case=case)

    def _labels(self, call: Call) -> Labels:
        label = label_of(call.session.call if call.session else call)
        return Labels(label, self._unless_started(self.metering.variables(label)))

    def _unless_started(self, to_proxy: Mapping[str, str]) -> dict[str, str]:
        """An address that `start` wrote is that of the checkout's own server, which is left alone."""
        return {name: value for name, value in to_proxy.items() if not (self._running and name in self.services)}

    def _proxied(self, where: Environment) -> Environment:
        variables = {**self.metering.variables(), "PYTHONHASHSEED": self.hash_seed}
        return replace(where, variables={**where.variables, **self._unless_started(variables)})

    async def _stop(self, line: str, where: Environment, added: Path) -> None:
        log = self.checkout.temporary("stop.log")
        try:
            await run_step("`stop`", shell(line), _extended(where, added), log, STEP_SECONDS)
        except Unmeasured as error:
            self.warnings.append(f"On the {self.checkout.side}, {error.message}")


def _is_fixed(call: Call) -> bool:
    """A hard negative brings its own output."""
    return call.case.at_most is not None and "output" in call.case.extra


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
