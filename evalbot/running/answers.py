"""The one store of answers. A side is asked each call once, however many yardsticks score the answer."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from copy import copy
from functools import partial
from typing import Self

from evalbot.calls import Answer, Answered, Call
from evalbot.errors import Unmeasured
from evalbot.files.values import canonical
from evalbot.running.app import App
from evalbot.running.observer import Observed
from evalbot.running.sides import Side
from evalbot.running.turns import Turns


class Answers:
    """The apps run while it is entered. It may be entered again, and they stop when it is left for the last time."""

    def __init__(self, sides: Iterable[Side]) -> None:
        """The head comes first."""
        self.failures: dict[str, Unmeasured] = {}
        """By side, why it answers no more."""
        self.elsewhere = Observed()
        """What other machines saw the sides read."""
        self.turns: Turns | None = None
        self.reruns = 0
        """How many fresh answers it has got."""
        self._apps: list[App] = [side.app for side in sides if side.app]
        self._entered = 0
        self._kept: defaultdict[str, dict[object, Answer]] = defaultdict(dict)
        self._firsts: dict[str, Call] = {}
        """By case, the first call that was seen."""

    async def __aenter__(self) -> Self:
        if self._apps and not self._entered:
            self.turns = Turns(self._apps[0], self._apps[1:], self.failures)
        self._entered += 1
        return self

    async def __aexit__(self, *_: object) -> None:
        self._entered -= 1
        if self.turns and not self._entered:
            try:
                await self.turns.close()
            finally:
                await self._apps[0].gateway.close()

    async def get(self, wanted: Mapping[Side, Sequence[Call]]) -> dict[str, Answered]:
        """By side, an answer to each of its distinct calls, in order. A side that has failed is left out."""
        keyed = {side: {self._key(side, call): call for call in calls} for side, calls in wanted.items()}
        lacking = {
            side: [call for key, call in calls.items() if key not in self._kept[side.name]]
            for side, calls in keyed.items()
            if side.name not in self.failures
        }
        await self._ask(lacking)
        return {
            side.name: [(call, kept[key]) for key, call in calls.items()]
            for side, calls in keyed.items()
            if calls.keys() <= (kept := self._kept[side.name]).keys()
        }

    async def renew(self, wanted: Mapping[Side, Sequence[Call]]) -> None:
        """Replace those answers to these `renewed` calls that rest on an earlier run's replies."""
        await self._ask(
            {
                side: [call for call in calls if self._kept[side.name][self._key(side, call)].provenance.replayed]
                for side, calls in wanted.items()
            }
        )

    def lacking(self, wanted: Mapping[Side, Sequence[Call]]) -> int:
        """How many fresh answers `get` would ask for."""
        kept = self._kept
        return sum(c.fresh and self._key(side, c) not in kept[side.name] for side in wanted for c in wanted[side])

    def apart(self) -> Self:
        """An empty store that asks the same apps, for as long as this one is entered."""
        other = copy(self)
        other._kept, other._firsts, other.reruns = defaultdict(dict), {}, 0
        return other

    def put(self, side: Side, answered: Answered) -> None:
        """Keep answers that were had elsewhere. One that is there already gains their grades."""
        kept = self._kept[side.name]
        for call, answer in answered:
            key = self._key(side, call)
            if key in kept and not call.renewed:
                kept[key] = kept[key]._replace(grades={**kept[key].grades, **answer.grades})
            else:
                kept[key] = answer
                self.reruns += call.fresh

    def check_scorers(self, yardstick: str) -> None:
        """Raise `Unmeasured` if the scorers of a side other than the head took code that is not their own."""
        for app in self._apps[1:]:
            if self.turns and app.name == yardstick:
                self.turns.observer.check(app)

    def observed(self) -> Observed:
        return self.elsewhere | self.turns.observer.observed() if self.turns else self.elsewhere

    async def _ask(self, lacking: Mapping[Side, Sequence[Call]]) -> None:
        if not any(lacking.values()):
            return
        # The head is brought up even with nothing to answer, since scorers may need its services.
        live = {side.app: side for side, calls in lacking.items() if side.app and (calls or side.app is self._apps[0])}
        for side, calls in lacking.items():
            if not side.app:
                self.put(side, await side.ask(calls))
        if self.turns:
            work = {app: partial(side.ask, lacking[side]) for app, side in live.items()}
            fresh = any(call.fresh for calls in lacking.values() for call in calls)
            renewed = any(call.renewed for calls in lacking.values() for call in calls[:1])
            for app, answered in (await self.turns.run(work, fresh=fresh, renewed=renewed)).items():
                self.put(live[app], answered)

    def _key(self, side: Side, call: Call) -> object:
        """Two yardsticks may each have a case of one id. They share its answer if the side is told the same."""
        case, key = call.case, (call.case.id, call.variant.label, call.repeat)
        first = self._firsts.setdefault(case.id, call)
        same = (first.case is case and first.yardstick == call.yardstick) or _told(side, first) == _told(side, call)
        return key if same else (*key, _told(side, call))


def _told(side: Side, call: Call) -> str:
    case, app = call.case, side.app
    passed, user = app and app.suite.target.passed(case), app and app.user_of(call)
    return canonical([case.input, passed, user, case.at_most and case.extra.get("output")])
