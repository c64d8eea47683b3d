"""Ties model calls that have no label to their answers, by asking the app again for one answer at a time.

The proxy plays the replies that it has, at once. The work is abandoned before it would pay for a call.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial

from evalbot.calls import Answer, Call
from evalbot.files import limits
from evalbot.files.values import canonical
from evalbot.llm.proxy.meter import CallLog, Meter
from evalbot.llm.proxy.pace import Pace
from evalbot.process.child import Reply
from evalbot.running.retries import RunningTarget, no_progress

_GRACE_SECONDS = 10


async def logs_of(
    meter: Meter, target: RunningTarget, calls: Sequence[Call], answers: Sequence[Answer], concurrency: int
) -> list[CallLog | None]:
    """For each answer of the planned run, the calls that may have shaped it. None unless the app repeats the answer.

    This may take as long as a run in which the model answers.
    """
    planned, loading = meter.planned, meter.planned_loading
    seconds = sum(answer.seconds for answer in answers) + sum(wait.seconds for wait in planned.skipped)
    again = await one_by_one(meter, target, calls, seconds / concurrency, _GRACE_SECONDS)
    if again is None:
        await target.renew()
        meter.restart()
        meter.pace = None
        return [None] * len(calls)
    repeated = CallLog.joined([loading, *(log for _, log in again)])
    # What the app asked only the first time, and then remembered, may have shaped any answer.
    remembered = Counter(planned.requests) - Counter(repeated.requests)
    origins = {(digest, run) for digest, run in planned.origins if digest in remembered}
    of_all = CallLog(requests=list(remembered.elements()), origins=origins | loading.origins)
    by_outcome = defaultdict(list)  # a case's repeats get its replies in any order
    for call, (reply, log) in zip(calls, again, strict=True):
        by_outcome[outcome(call, reply.output, reply.error, reply.context)].append(CallLog.joined([log, of_all]))
    pairs = zip(calls, answers, strict=True)
    found = (by_outcome[outcome(call, answer.output, answer.error, answer.context)] for call, answer in pairs)
    return [logs.pop() if logs else None for logs in found]


async def one_by_one(
    meter: Meter, target: RunningTarget, calls: Sequence[Call], seconds: float, grace: float
) -> list[tuple[Reply, CallLog]] | None:
    """Each call's reply with its model calls. None if the app makes a new request, or falls behind.

    It has `seconds` for all the calls, and may be late by `grace` at any point. After None, restart the app.
    """

    async def work() -> list[tuple[Reply, CallLog]] | None:
        answered = []
        batch, deadline = None, time.monotonic() + grace
        for call in calls:
            answer = partial(target.answer, [call], no_progress)
            [reply], batch = await meter.watch(answer, [call], renewed=False, planned=False, after=batch)
            answered.append((reply, batch.total))
            deadline += seconds / len(calls)
            if time.monotonic() > deadline:
                return None
        return answered

    return await meter.unless_abandoned(Pace(lambda: False, free=True, at_once=True), work)


def outcome(call: Call, output: object, error: str | None, context: object) -> object:
    """It is equal for two answers to a case that would be scored alike."""
    given = [output, context]
    return call.case.id, call.variant.label, error, limits.TOO_DEEP if limits.too_deep(given) else canonical(given)
