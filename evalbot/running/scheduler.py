"""Decides which apps may be up together, when an experiment has more of them than the head and the base."""

from collections.abc import Mapping
from typing import TypeVar

from evalbot.calls import Turn
from evalbot.running.app import App
from evalbot.running.observer import Observer
from evalbot.running.turns import Turns, Work

T = TypeVar("T")


class Scheduler:
    """The head and the base are residents. Any other app, such as one of blame's revisions, is a visitor.

    A visitor has the role `head` or `base`, and takes turns with the head as a base does.
    Services may be named after the role, so two apps in one role are never up together. Nor are two visitors.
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
        """What each app's work gave, unless the app failed."""
        done: dict[App, T] = {}
        residents = {app: each for app, each in work.items() if app in (self._head, self._base)}
        for visitor in (app for app in work if app not in residents):
            turns = await self._admit(visitor)
            done |= await turns.run({visitor: work[visitor]}, turn)
        if residents:
            if self._visit and self._visit.other and any(app.role == self._visit.other.role for app in residents):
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

    async def _admit(self, visitor: App) -> Turns:
        for resident in (self._head, self._base):
            if resident and resident.role == visitor.role:
                await resident.down()
        if not (self._visit and self._visit.other is visitor):
            await self._end_visit()
            self._visit = Turns(self._head, visitor)
        return self._visit

    async def _end_visit(self) -> None:
        visit, self._visit = self._visit, None
        if visit:
            await visit.close(leave_head=True)
