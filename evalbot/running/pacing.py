"""Has stored replies played at once, and then makes sure that their recorded pace would have given the same answers.

The pace matters only to an app that stops waiting, and a time-out or a deadline meets the slowest calls first. So the
slowest answers are asked for again at their pace. If one of them differs, all are.
"""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from functools import partial
from heapq import nlargest
from math import ceil
from operator import attrgetter
from typing import TypeVar

from evalbot.calls import Call
from evalbot.llm.proxy.meter import Batch, CallLog, Meter
from evalbot.llm.proxy.pace import Pace, Skipped
from evalbot.process.child import Reply
from evalbot.running.attribution import one_by_one, outcomes, restart
from evalbot.running.retries import RunningTarget, answer_with_retries, no_progress
from evalbot.suite.spec import Spec
from evalbot.targets.base import DEFAULT_CONCURRENCY, Advance

T = TypeVar("T")
Tried = list[tuple[Reply, Batch]]
Waits = dict[int, list[Skipped]]
"""By the index of an answer, the waits that it was spared."""

_SLOWEST_ANSWERS = 2
_MOST_KINDS = 12
"""A grouping that gives more kinds than this is one by case, and only its large groups count."""
_AS_SLOW = 0.02
"""Two waits that differ by fewer seconds than this are taken for equal. The cache keeps a stream's pace no finer."""
_NEAR_TIMEOUT = 0.8
"""The share of the suite's time-out from which an answer is checked. Its time at the pace is only an estimate."""
_MEASURES = [attrgetter(name) for name in ("first_byte", "longest_gap", "seconds")]


class Pacer:
    def __init__(self, meter: Meter, target: RunningTarget, matters: Callable[[], bool], spec: Spec) -> None:
        self._meter = meter
        self._target = target
        self._matters = matters
        self._concurrency = spec.concurrency or DEFAULT_CONCURRENCY
        self._timeout = spec.timeout

    async def run_of_tool(self, work: Callable[[], Awaitable[T]]) -> tuple[T, bool]:
        """What another tool's run gave, and whether it skipped a wait.

        Nothing tells which of a tool's calls make up one answer, so it keeps the pace once that matters.
        """
        pace = Pace(self._matters)
        result = await self._meter.unless_abandoned(pace, work)
        if result is not None and not (pace.skipped and self._matters()):
            return result, bool(pace.skipped)
        await restart(self._meter, self._target)
        return await work(), False

    async def answers(self, calls: Sequence[Call], advance: Advance) -> Tried:
        counts: list[int] = []

        def counting(count: int) -> None:
            counts.append(count)
            advance(count)

        pace = Pace(self._matters, checked=True)
        tried = await self._meter.unless_abandoned(pace, partial(self._ask, calls, counting))
        if tried is None:
            advance(-sum(counts))
            await restart(self._meter, self._target)
            return await self._ask(calls, advance)
        waits = {index: batch.log_of(calls[index]).skipped for index, (_, batch) in enumerate(tried)}
        waits = {index: skipped for index, skipped in waits.items() if skipped}
        in_doubt = waits and (self._matters() or _longest_at_pace(calls, tried) >= _NEAR_TIMEOUT * self._timeout)
        if in_doubt and not await self._same_at_pace(calls, tried, waits):
            await restart(self._meter, self._target)
            again = await self._ask([calls[index] for index in waits], no_progress)
            for index, each in zip(waits, again, strict=True):
                tried[index] = each
        return tried

    async def _same_at_pace(self, calls: Sequence[Call], tried: Tried, waits: Waits) -> bool:
        """Whether the slowest answers make the same calls at their pace, wait for each, and come out the same."""
        attributed = all(batch.attributed for _, batch in tried)
        if not attributed:
            waits = await self._waits_one_by_one(calls, tried)
        if not waits:
            return False
        chosen = slowest(waits, [reply.seconds for reply, _ in tried])
        if not attributed:  # a case's repeats then get its replies in any order
            cases = {calls[index].case.id for index in chosen}
            chosen = [index for index, call in enumerate(calls) if call.case.id in cases]
        some = [calls[index] for index in chosen]
        work = partial(self._target.answer, some, no_progress)
        pace = Pace(lambda: True, free=True)
        paced = await self._meter.unless_abandoned(pace, partial(self._meter.watch, work, some, False, planned=False))
        if paced is None:
            return False
        replies, batch = paced
        due = {wait.digest for index in chosen for wait in waits.get(index, ())}
        if batch.total.given_up or not due.issubset(batch.total.requests):
            return False
        return outcomes(some, replies) == outcomes(some, [tried[index][0] for index in chosen])

    async def _waits_one_by_one(self, calls: Sequence[Call], tried: Tried) -> Waits:
        """It is empty if the app does not repeat its calls, or if this would take longer than the pace itself."""
        due = defaultdict(list)
        for wait in CallLog.joined({batch.total for _, batch in tried}).skipped:
            due[wait.digest].append(wait)
        seconds = sum(wait.seconds for waits in due.values() for wait in waits) / self._concurrency
        replies = (reply for reply, _ in tried)
        logs = [batch.total for batch in await one_by_one(self._meter, self._target, calls, replies, seconds, grace=1)]
        if not due.keys() <= set(CallLog.joined(logs).requests):
            return {}
        return {index: [wait for digest in log.requests for wait in due[digest]] for index, log in enumerate(logs)}

    async def _ask(self, calls: Sequence[Call], advance: Advance) -> Tried:
        return await answer_with_retries(self._meter, self._target, calls, advance, shares=True)


def _longest_at_pace(calls: Sequence[Call], tried: Tried) -> float:
    """The seconds that an answer might take with its waits. Of calls with no label, it gets its share, the slowest."""
    own_seconds: defaultdict[CallLog, list[float]] = defaultdict(list)
    for call, (reply, batch) in zip(calls, tried, strict=True):
        own_seconds[batch.log_of(call)].append(reply.seconds)
    longest = 0.0
    for log, seconds in own_seconds.items():
        waits = nlargest(ceil(len(log.requests) / len(seconds)), (wait.seconds for wait in log.skipped))
        longest = max(longest, max(seconds) + sum(waits))
    return longest


def slowest(waits: Waits, own_seconds: Sequence[float]) -> list[int]:
    """A few answers: the slowest as a whole, and those with the longest waits in each kind of call."""

    def whole(index: int) -> float:
        return own_seconds[index] + sum(wait.seconds for wait in waits[index])

    chosen = sorted(waits, key=whole, reverse=True)[:_SLOWEST_ANSWERS]
    for calls in sorted(_kinds_of_call(waits), key=len):
        for measure in _MEASURES:
            index, longest = max(calls, key=lambda call: measure(call[1]))
            covered = max((measure(wait) for own, wait in calls if own in chosen), default=-1.0)
            if measure(longest) - covered > _AS_SLOW:
                chosen.append(index)
    return sorted(chosen)


def _kinds_of_call(waits: Waits) -> Iterator[list[tuple[int, Skipped]]]:
    """Groups of calls, each call with the index of its answer."""
    groupings: defaultdict[int, defaultdict[Hashable, list[tuple[int, Skipped]]]]
    groupings = defaultdict(lambda: defaultdict(list))
    for index, some in waits.items():
        for wait in some:
            for way, kind in enumerate(wait.kinds):
                groupings[way][kind].append((index, wait))
    count = sum(map(len, waits.values()))
    for groups in groupings.values():
        least = 1 if len(groups) <= _MOST_KINDS else max(2, count / _MOST_KINDS)
        yield from (calls for calls in groups.values() if len(calls) >= least)
