"""The user's code for one suite in one checkout: its target, and the functions that scorers and models call."""

import asyncio
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, AsyncExitStack, nullcontext
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from evalbot.calls import Answer, Answered, Call
from evalbot.errors import Unmeasured
from evalbot.files.attachments import with_paths
from evalbot.llm.gateway import Gateway
from evalbot.llm.proxy.meter import label_of
from evalbot.process.child import Environment, Reply
from evalbot.process.pool import Pool
from evalbot.process.reads import ReadLog
from evalbot.running.checkout import Checkout, hash_seed
from evalbot.running.installation import Installation
from evalbot.running.metering import Metering
from evalbot.running.progress import Progress, Silent, task
from evalbot.running.services import Services
from evalbot.running.users import SimulatedUsers
from evalbot.suite.model import Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY, Advance, Answerer, Labels, Setting

if TYPE_CHECKING:
    from evalbot.change.coverage.change import CutChange
    from evalbot.change.coverage.sightings import Sightings
    from evalbot.conversation.talk import Rules
    from evalbot.running.reach import ReachWatch


class ReadLogs:
    """The files that an app's Python processes have read, by the part of the app that read them."""

    def __init__(self, checkout: Checkout) -> None:
        self.setup = ReadLog(checkout.temporary("reads"))
        self.target = ReadLog(checkout.temporary("reads"))
        self.functions = ReadLog(checkout.temporary("reads"))
        self.outside_by_setup = ReadLog(Path(f"{self.setup.path}.outside"))
        self.outside_by_target = ReadLog(Path(f"{self.target.path}.outside"))


class App:
    def __init__(
        self,
        suite: Suite,
        checkout: Checkout,
        timeout: float,
        progress: Progress,
        gateway: Gateway,
        users: SimulatedUsers,
        head: "App | None",
    ) -> None:
        self.suite = suite
        self.checkout = checkout
        self.timeout = timeout
        self.progress = progress
        self.gateway = gateway
        self.users = users
        self.reads = ReadLogs(checkout)
        self.metering = Metering(suite, checkout, gateway)
        self.installation = Installation(suite, checkout, gateway, self.metering, progress, self.reads.setup.path)
        self.services = Services(suite, checkout, progress)
        self.failure: Unmeasured | None = None
        """Why it answers no more."""
        self.seconds = 0.0
        """The time spent answering."""
        self.hash_seed = hash_seed()
        """For the processes that it starts next."""
        self.reach: ReachWatch | None = None
        self.before_start: Callable[[], None] = lambda: None
        """Is called after `setup`, each time that the services are about to start."""
        self._head = head
        self._restarted = False
        self._answerer: Answerer | None = None
        self._target_stack = AsyncExitStack()
        self._pools: dict[tuple[str, bool], Pool] = {}
        self._pools_stack = AsyncExitStack()
        self._opening_pool = asyncio.Lock()

    @property
    def role(self) -> str:
        """`head` or `base`, as its code is told in `EVALBOT_SIDE`."""
        return self.checkout.side

    @property
    def root(self) -> Path:
        return self.checkout.root

    @property
    def warnings(self) -> list[str]:
        return self.services.warnings

    def watch_reach(self, change: "CutChange") -> None:
        """Call it before any of the app's code runs."""
        from evalbot.running.reach import ReachWatch

        self.reach = ReachWatch(change, self.suite, self.checkout, self.reads.target.path)
        self.metering.on_request = self.reach.note_request

    def sightings(self) -> "Sightings":
        assert self.reach
        seen, meter = self.reach.sightings(), self.metering.meter
        seen.watched = meter is not None or not self.suite.target.runs_code
        if meter:
            seen.missed_calls |= meter.unseen or bool(meter.tunnelled and not meter.saw_calls)
        return seen

    def answering(self) -> AbstractContextManager[None]:
        """Wrap in it the time in which the app has cases to answer."""
        return self.reach.answering() if self.reach else nullcontext()

    async def started(self) -> Environment:
        """Run `start`, unless the services are up."""
        if self.services.environment:
            return self.services.environment
        prepared = (await self.installation.prepare()).marked(EVALBOT_READS=str(self.reads.target.path))
        self.before_start()
        if self.reach:
            self.reach.after_setup()
            prepared = prepared.marked(**self.reach.variables)
        with self.metering.checked():
            return await self.services.up(prepared, self._proxied, quietly=self._restarted)

    async def running(self) -> Environment:
        """The target's environment, once it is up."""
        await self._target()
        return self._proxied(await self.started())

    async def ask(self, calls: Sequence[Call]) -> list[Answer]:
        """The target stays up for the next calls."""
        await self._target()
        live = [self._as_given(call) for call in calls if not _brings_output(call)]
        began = time.perf_counter()
        # A reader sees the many small batches of re-runs as one task, which the loop shows.
        progress = Silent() if calls[0].is_rerun or calls[0].renewed else self.progress
        with task(progress, f"{self.suite.name}: {self.role}", len(live)) as advance, self.answering():
            given = await self.metering.answers(self, live, advance) if live else []
        self.seconds += time.perf_counter() - began
        if self.reach:
            self.reach.note_outputs(answer.output for answer in given)
        answers = iter(given)
        return [Answer(call.case.extra["output"]) if _brings_output(call) else next(answers) for call in calls]

    async def attributed(self, answered: Answered) -> Answered:
        """The answers that the target gave, each with its own model requests where those can be found out."""
        live = [(call, answer) for call, answer in answered if not _brings_output(call)]
        calls = [call for call, _ in live]
        with self.answering():
            answers = await self.metering.attributed(self, [*map(self._as_given, calls)], [each for _, each in live])
        return list(zip(calls, answers, strict=True))

    async def answer(self, calls: Sequence[Call], advance: Advance) -> list[Reply]:
        """The target's own replies, which `ask` makes answers of."""
        answerer = await self._target()
        return await answerer(calls, advance)

    async def function(self, reference: str, metered: bool = False) -> Pool:
        """Workers that call a function of this checkout, until the app goes down.

        A scorer's own model calls are `metered`. A function that is a model is counted as one call already.
        """
        async with self._opening_pool:
            if (reference, metered) not in self._pools:
                self._pools[reference, metered] = await self._open_pool(reference, metered)
            return self._pools[reference, metered]

    async def renew(self) -> None:
        """Have the next answers come from new processes. Scorers' workers stay, unless the services go."""
        self._restarted = True
        if self.suite.spec.start or self.suite.spec.stop:
            await self.down()
        else:
            self._answerer = None
            await self._target_stack.aclose()

    async def down(self) -> None:
        self._answerer = None
        self._pools.clear()
        try:
            async with self._pools_stack:
                await self._target_stack.aclose()
        finally:
            await self.services.down()

    async def _target(self) -> Answerer:
        if self._answerer:
            return self._answerer
        suite = self.suite
        where = self._proxied(await self.started()).marked()
        if suite.target.runs_code:
            self._target_stack.callback(where.mark.sweep)
        labels = self._labels if self.metering.meter else None
        setting = Setting(where, self.timeout, suite.spec.concurrency, self.gateway, self, self.services.start, labels)
        if self.reach:
            setting = setting._replace(on_request=self.reach.note_request)
        with self.metering.checked():
            answerer = await self._target_stack.enter_async_context(suite.target.serve(setting))
        if suite.spec.target and self.users:
            from evalbot.conversation.talk import Talker

            answerer = Talker(suite.target, answerer, setting, suite.spec.conversation, self.rules)
        self._answerer = answerer
        return answerer

    def rules(self, call: Call) -> "Rules | None":
        """None for a call that is no conversation. Recorded outputs never are."""
        return self.users.rules(call) if self.suite.spec.target else None

    async def _open_pool(self, reference: str, metered: bool) -> Pool:
        prepared = await self.installation.prepare()
        variables = self._unless_started(await self.metering.scorer_variables()) if metered else {}
        if self._head and not self.services.environment:
            # Where the sides take turns, it is the head's services that are up when the base's scorers run.
            variables |= self._head.services.addresses
        variables["EVALBOT_READS"] = str(self.reads.functions.path)
        variables["EVALBOT_PROBES"] = ""  # what a scorer runs is not reached by a case
        where = (self.services.environment or prepared).marked(**variables)
        self._pools_stack.callback(where.mark.sweep)
        pool = Pool.of_function(reference, where, self.suite.spec.concurrency or DEFAULT_CONCURRENCY, self.timeout)
        with self.metering.checked():
            return await self._pools_stack.enter_async_context(pool)

    def _as_given(self, call: Call) -> Call:
        """Users' code gets a path in place of each image or PDF. In a conversation, that is done turn by turn."""
        if not self.suite.target.runs_code or self.rules(call):
            return call
        case = with_paths(call.case)
        return call if case is call.case else call._replace(case=case)

    def _labels(self, call: Call) -> Labels:
        label = label_of(call.session.call if call.session else call)
        return Labels(label, self._unless_started(self.metering.variables(label)))

    def _proxied(self, where: Environment) -> Environment:
        variables = {**self.metering.variables(), "PYTHONHASHSEED": self.hash_seed}
        return replace(where, variables={**where.variables, **self._unless_started(variables)})

    def _unless_started(self, to_proxy: Mapping[str, str]) -> dict[str, str]:
        """An address that `start` wrote is that of the checkout's own server, which is left alone."""
        own = self.services.addresses if self.services.environment else {}
        return {name: value for name, value in to_proxy.items() if name not in own}


def _brings_output(call: Call) -> bool:
    """A hard negative does, so the target is not asked."""
    return call.case.at_most is not None and "output" in call.case.extra
