"""Has the sides' apps work, at the same time or in turn, and keeps the failure of each."""

from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import TypeVar

from evalbot.calls import Turn
from evalbot.errors import NotCached, Unmeasured
from evalbot.llm.base import OverBudget
from evalbot.process.tasks import together
from evalbot.running.app import App
from evalbot.running.checkout import hash_seed
from evalbot.running.observer import Observer

T = TypeVar("T")
Work = Callable[[], Coroutine[None, None, T]]


class Turns:
    """A head that cannot run stops everything. Any other app that cannot is left out, and `failures` says why."""

    def __init__(self, head: App, others: Sequence[App], failures: dict[str, Unmeasured]) -> None:
        self._head, self._others, self._failures = head, others, failures
        self._base = others[0] if others else None
        self._base_seen_alone = self._at_once = False
        self._started: set[App] = set()
        self._rounds, self._turn = 0, Turn()
        self._hash_seed = hash_seed()
        self.observer = Observer(head, self._base)

    @property
    def serial(self) -> bool:
        """Whether each turn stops and starts the services."""
        working = [app for app in self._others if app.name not in self._failures]
        return bool(working) and any(app.suite.spec.serial for app in (self._head, *working))

    async def run(self, work: Mapping[App, Work[T]], *, fresh: bool = False, renewed: bool = False) -> dict[App, T]:
        """What each app's work gave, unless it failed. Calls that are `fresh` or `renewed` get new processes."""
        self.observer.after_scoring()
        self._rounds += fresh
        self._turn = Turn(self._rounds if fresh else 0, renewed)
        if fresh or renewed:
            self._hash_seed = hash_seed(self._turn.round)
        await together(app.renew() for app in work if fresh or renewed or app.hash_seed != self._hash_seed)
        for app in work:
            app.hash_seed = self._hash_seed
        done: dict[App, T] = {}
        if self.serial and work.keys() - {self._head}:
            await self._in_turn(work, done)
        else:
            self._at_once = len(work) > 1
            await together(self._attempt(app, each, done) for app, each in work.items())
        await self._check(work, done)
        return {app: result for app, result in done.items() if app.name not in self._failures}

    def follow(self, other: "Turns") -> None:
        """Number the next round as `other` will, so that behind the proxy both rounds share their draws."""
        self._rounds = other._rounds

    async def close(self) -> None:
        self.observer.close()
        await together(app.down() for app in (self._head, *self._others))
        self.observer.remember()

    async def _in_turn(self, work: Mapping[App, Work[T]], done: dict[App, T]) -> None:
        self._at_once = False
        # Each side's `setup` has an environment of its own, so only the services need turns.
        await together(self._attempt(app, None, done) for app in work)
        # The head goes last and stays up, for scorers that need its services.
        await self._head.down()
        for app in (app for app in self._others if app in work):
            await self._alone(app, work[app], done)
            await app.down()
            if app.warnings and app.name not in self._failures:
                raise Unmeasured(
                    f"{app.warnings[0]} The head might reach the {app.name}'s services, so it was not run."
                )
        await self._attempt(self._head, work.get(self._head), done)

    async def _alone(self, app: App, work: Work[T], done: dict[App, T]) -> None:
        """While the head does nothing, whoever reads the head's files is this app."""
        self.observer.after_answers()
        self._at_once = False
        await self._attempt(app, work, done)
        if (taken := self.observer.after_answers()) and app is self._base:
            self._failures.setdefault(app.name, self.observer.taken_from_head(taken))
        self._base_seen_alone |= app is self._base

    async def _check(self, work: Mapping[App, Work[T]], done: dict[App, T]) -> None:
        """That each side ran its own code. Where it is not clear who read the head's, the base works again, alone."""
        suspect, base = self.observer.after_answers(), self._base
        self.observer.check(self._head)
        if base is None or base.name in self._failures:
            return
        try:
            self.observer.check(base)
            if suspect and base in work and not self._base_seen_alone and base.suite.target.runs_code:
                await base.renew()
                await self._alone(base, work[base], done)
                self.observer.check(base)
        except (OverBudget, NotCached):
            raise
        except Unmeasured as error:
            self._failures.setdefault(base.name, error)

    async def _attempt(self, app: App, work: Work[T] | None, done: dict[App, T]) -> None:
        """Without `work`, it is only set up."""
        if app.name in self._failures:
            return
        refusals = app.metering.refusals
        try:
            app.metering.next_turn(self._turn)
            await app.prepare()
            if app is self._head:
                self.observer.head_set_up()
            if work:
                await self._start(app)
                done[app] = await work()
        except Unmeasured as error:
            if isinstance(error, OverBudget | NotCached):
                raise
            if app.metering.refusals > refusals:  # the client that refused the proxy now goes past it
                await app.down()
                await self._attempt(app, work, done)
            elif app is self._head:
                raise
            else:
                self._failures[app.name] = error

    async def _start(self, app: App) -> None:
        """A `start` that reads an edited file may load it into a model server of this machine, unseen by the proxy."""
        self.observer.outside.begin_turn(None if self._at_once else app.name)
        self.observer.before_start(app)
        if app.gateway.sharing and app.suite.spec.start and app not in self._started:
            self._started.add(app)
            edited = await self.observer.reads_edits(app.started)
            if edited or (self._base and self._base.suite.spec.start != self._head.suite.spec.start):
                app.gateway.proxy.local_servers_changed = True
        if app is self._base or app.suite.spec.start:
            await app.started()
            self.observer.after_start(app)
