"""Decides which apps may be up together, when an experiment has more of them than the head and the base."""

from collections.abc import Mapping
from typing import TypeVar

from evalbot.calls import HEAD, Turn
from evalbot.process.tasks import together
from evalbot.running.app import App
from evalbot.running.observer import Observer
from evalbot.running.turns import Turns, Work

T = TypeVar("T")


class Scheduler:
    """The head and the base are residents. Any other app, such as one of blame's revisions, is a visitor.

    A visitor could reach another side's services and give that side's answers. So it is never up beside the base or
    another visitor, and beside the head only to let the head's scorers reach their services.
    """

    def __init__(self, head: App, base: App | None) -> None:
        self._head = head
        self._base = base
        self._comparison = Turns(head, base)
        self._visit: Turns | None = None
        self._closed = False

    @property
    def observer(self) -> Observer:
        """The observer of the head and the base. Each visit has another of its own."""
        return self._comparison.observer

    def check_base(self) -> None:
        if self._base:
            self.observer.check(self._base)

    async def run(self, work: Mapping[App, Work[T]], turn: Turn) -> dict[App, T]:
        """What each app's work gave. A base that fails is left out, and the failure of any other app is raised."""
        done: dict[App, T] = {}
        residents = {app: each for app, each in work.items() if app in (self._head, self._base)}
        for visitor in (app for app in work if app not in residents):
            done |= await self._run_visitor(visitor, work[visitor], turn)
        if residents:
            await self._end_visit()
            done |= await self._comparison.run(residents, turn)
        return done

    async def dismiss(self, app: App) -> None:
        if self._visit and self._visit.other is app:
            await self._end_visit()

    async def close(self) -> None:
        """Stop all the apps, and stop observing the head and the base. Visitors may still be run afterwards."""
        await self._end_visit()
        if not self._closed:
            self._closed = True
            await self._comparison.close()

    async def _run_visitor(self, visitor: App, work: Work[T], turn: Turn) -> dict[App, T]:
        if not (self._visit and self._visit.other is visitor):
            await self._end_visit()
            await together(app.down() for app in (self._head, self._base) if app)
            # Other revisions are held against the planned run or the history, which all have the first hash seed.
            self._visit = Turns(self._head, visitor, vary_hash_seed=visitor.role == HEAD)
        done = await self._visit.run({visitor: work}, turn)
        if failure := visitor.failure:
            visitor.failure = None  # it may be asked again
            await self._end_visit()
            raise failure
        return done

    async def _end_visit(self) -> None:
        visit, self._visit = self._visit, None
        if visit:
            await visit.close(leave_head=True)
