"""The one store of answers. A side is asked each call once, however many yardsticks score the answer."""

from collections import Counter, defaultdict
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence

from evalbot.calls import Answer, Answered, Call
from evalbot.running.sides.side import Side

Wanted = Mapping[Side, Sequence[Call]]
Ask = Callable[[Wanted], Awaitable[Mapping[Side, Answered]]]
"""Has the sides answer in one turn. A side that fails is left out."""


class Answers:
    def __init__(self, ask: Ask) -> None:
        self._ask = ask
        self._kept: defaultdict[Side, dict[object, Answer]] = defaultdict(dict)
        self._reruns: Counter[Side] = Counter()
        self._first_calls: dict[str, Call] = {}
        """By case, the first call that was seen."""

    async def get(self, wanted: Wanted) -> dict[Side, Answered]:
        """An answer to each of a side's distinct calls, in order. A side that failed to give them all is left out."""
        keyed = {side: {self._key(side, call): call for call in calls} for side, calls in wanted.items()}
        lacking = {}
        for side, calls in keyed.items():
            kept = self._kept[side]
            lacking[side] = [call for key, call in calls.items() if key not in kept]
        await self._fetch(lacking)
        answered: dict[Side, Answered] = {}
        for side, calls in keyed.items():
            kept = self._kept[side]
            if calls.keys() <= kept.keys():
                answered[side] = [(call, kept[key]) for key, call in calls.items()]
        return answered

    async def renew(self, wanted: Wanted) -> None:
        """Ask the `renewed` calls again, where the stored answer rests on an earlier run's replies."""
        replayed = {}
        for side, calls in wanted.items():
            kept = self._kept[side]
            replayed[side] = [call for call in calls if kept[self._key(side, call)].provenance.replayed]
        await self._fetch(replayed)

    def put(self, side: Side, answered: Answered) -> None:
        """Store answers. An answer that is stored already only gains the new grades, unless the call is `renewed`."""
        kept = self._kept[side]
        reruns = 0
        for call, answer in answered:
            key = self._key(side, call)
            if key in kept and not call.renewed:
                kept[key] = kept[key]._replace(grades={**kept[key].grades, **answer.grades})
            else:
                kept[key] = answer
                reruns += call.fresh
        self._reruns[side] += reruns

    def replace(self, side: Side, answered: Answered) -> None:
        self._kept[side].update((self._key(side, call), answer) for call, answer in answered)

    def reruns_of(self, sides: Iterable[Side]) -> int:
        """How many fresh answers these sides have given."""
        return sum(self._reruns[side] for side in sides)

    def reruns_needed(self, wanted: Wanted) -> int:
        """How many fresh answers `get` would ask for."""
        return sum(
            call.fresh and self._key(side, call) not in self._kept[side]
            for side, calls in wanted.items()
            for call in calls
        )

    def clear(self) -> None:
        self._kept.clear()
        self._first_calls.clear()

    async def _fetch(self, wanted: Wanted) -> None:
        askable = {side: calls for side, calls in wanted.items() if calls and not side.failure}
        if askable:
            for side, answered in (await self._ask(askable)).items():
                self.put(side, answered)

    def _key(self, side: Side, call: Call) -> object:
        """The call's key in the store. Two yardsticks' cases of one id share a key if the side is told the same."""
        first = self._first_calls.setdefault(call.case.id, call)
        if first.case is call.case and first.yardstick == call.yardstick:
            return call.key
        told = side.told(call)
        return call.key if told == side.told(first) else (*call.key, told)
