"""Ties model calls that have no label to their cases, by asking the app again for one answer at a time.

The proxy plays the replies that it has, at once, and pays for no other.
"""

import time
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import partial

from evalbot.calls import Answer, Call, Provenance
from evalbot.errors import Unmeasured
from evalbot.files import limits
from evalbot.files.values import canonical
from evalbot.llm.proxy.meter import Batch, CallLog, Meter
from evalbot.llm.proxy.pace import Pace
from evalbot.process.child import Reply
from evalbot.running.retries import RunningTarget, no_progress

_GRACE_SECONDS = 10


async def calls_by_case(
    meter: Meter, target: RunningTarget, calls: Sequence[Call], answers: Sequence[Answer], concurrency: int
) -> list[tuple[CallLog, Provenance]] | None:
    """For each answer of the planned run, the calls of its case. None unless the app repeats all of that run's calls.

    A case's repeats get its replies in any order, so they cannot be told apart. This may take as long as the model did.
    """
    planned = meter.planned
    seconds = sum(answer.seconds for answer in answers) + sum(wait.seconds for wait in planned.skipped)
    batches = await one_by_one(meter, target, calls, answers, seconds / concurrency, _GRACE_SECONDS)
    if not batches:
        return None
    repeated = CallLog.joined([batches[-1].loading, *(batch.total for batch in batches)])
    if not set(repeated.requests).issuperset(planned.requests):  # it took an answer from a cache of its own
        return None
    by_case = defaultdict(list)
    for call, batch in zip(calls, batches, strict=True):
        by_case[call.case.id, call.variant.label].append(batch.total)
    logs = {key: CallLog.joined(repeats) for key, repeats in by_case.items()}
    in_order = (logs[call.case.id, call.variant.label] for call in calls)
    return [(log, batches[-1].provenance(log)) for log in in_order]


async def one_by_one(
    meter: Meter,
    target: RunningTarget,
    calls: Sequence[Call],
    before: Iterable[Answer | Reply],
    seconds: float,
    grace: float,
) -> list[Batch]:
    """A batch for each call. It has `seconds` for them all, and may be late by `grace` at any point.

    There is none if the app is later, fails, sends a new request or answers otherwise than `before`. It then restarts.
    """
    left = outcomes(calls, before)

    async def work() -> list[Batch]:
        batches: list[Batch] = []
        deadline = time.monotonic() + grace
        for call in calls:
            ask = partial(target.answer, [call], no_progress)
            replies, batch = await meter.watch(
                ask, [call], False, planned=False, after=batches[-1] if batches else None
            )
            [outcome] = outcomes([call], replies)
            left[outcome] -= 1
            deadline += seconds / len(calls)
            if left[outcome] < 0 or time.monotonic() > deadline:
                return []
            batches.append(batch)
        return batches

    with suppress(Unmeasured):
        if batches := await meter.unless_abandoned(Pace.of_lookup(), work):
            return batches
    await restart(meter, target)
    return []


async def restart(meter: Meter, target: RunningTarget) -> None:
    """Have new processes answer, at the recorded pace. The old ones may remember their answers."""
    await target.renew()
    meter.restart()
    meter.pace = None


def outcomes(calls: Sequence[Call], answers: Iterable[Answer | Reply]) -> Counter[object]:
    """Two answers to a case have the same outcome if they would be scored alike."""

    def outcome(call: Call, answer: Answer | Reply) -> object:
        given = [answer.output, answer.context]
        text = limits.TOO_DEEP if limits.too_deep(given) else canonical(given)
        return call.case.id, call.variant.label, answer.error, text

    return Counter(map(outcome, calls, answers))
