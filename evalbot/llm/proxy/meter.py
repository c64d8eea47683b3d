"""One side's calls through the proxy, and which answer each belongs to."""

import asyncio
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, TypeVar

from evalbot.calls import Call, Provenance, Turn
from evalbot.errors import Unmeasured
from evalbot.files.values import as_text
from evalbot.llm.proxy.pace import Pace, Skipped
from evalbot.records import Case, Usage

T = TypeVar("T")

LOADING, STALE = "loading", "stale"
"""Labels that `guest/labels.py` sends: the app is being imported, or the answer that began this work is over."""
QUEUED = (
    "Calls had to wait for each other, since `budget.usd` has no room for the worst case of all at once. "
    "Raise it, or lower `concurrency` or the model's `max_tokens`."
)
_SETTLE_SECONDS = 10.0
"""How long after the app's last answer its calls may go on."""


class Fault(NamedTuple):
    """A call that failed by the provider's doing."""

    message: str
    prompt: bytes
    """A hash of what it asked, whichever model it asked."""


@dataclass(eq=False)
class CallLog:
    """The model calls of one answer, or all those that cannot be attributed to one."""

    draw: object = 0
    rerun: bool = False
    """Its replies are for this run alone."""
    renewed: bool = False
    """It takes no reply from an earlier run."""
    case: Case | None = None
    requests: list[bytes] = field(default_factory=list)
    """The digests of its requests, in the order in which they came. A fault's is in `faults` instead."""
    usage: Usage = field(default_factory=Usage)
    faults: dict[bytes, Fault] = field(default_factory=dict)
    """By digest, the requests that never succeeded."""
    answered: set[bytes] = field(default_factory=set)
    """The prompts that got a reply, as a `Fault` names them."""
    queued: float = 0.0
    """The seconds that its calls waited for room in the budget."""
    texts: list[str] = field(default_factory=list)
    """What the models wrote."""
    runs: set[str] = field(default_factory=set)
    """The ids of the runs that the replies came from."""
    forgotten: bool = False
    """The provider no longer knew an earlier run's reply that the app built on."""
    loading: bool = False
    """Its calls were made as the app started, and not for an answer."""
    skipped: list[Skipped] = field(default_factory=list)
    """The waits that it was spared, by replies that were played at once."""
    paid: bool = False
    """One of its calls went to the model."""
    given_up: bool = False
    """The app hung up before the end of a reply."""
    _taken: set[tuple[bytes, int]] = field(default_factory=set)

    @classmethod
    def joined(cls, logs: Iterable["CallLog"]) -> "CallLog":
        total = cls()
        for log in logs:
            total.requests += log.requests
            total.usage += log.usage
            total.faults |= log.faults
            total.answered |= log.answered
            total.queued += log.queued
            total.texts += log.texts
            total.runs |= log.runs
            total.forgotten |= log.forgotten
            total.skipped += log.skipped
            total.given_up |= log.given_up
        return total

    @property
    def empty(self) -> bool:
        return not (self.requests or self.faults)

    @cached_property
    def given(self) -> str | None:
        """The input of its case."""
        return as_text(self.case.input) if self.case else None

    @cached_property
    def name(self) -> str:
        """A short hash of its requests, whatever their order, once it is over. It is empty for none."""
        digests = sorted([*self.requests, *self.faults])
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16] if digests else ""

    def take(self, digest: bytes) -> int:
        """Log a request, and return its number among the identical ones. Each of those is a sample of its own."""
        self.requests.append(digest)
        number = next(n for n in itertools.count() if (digest, n) not in self._taken)
        self._taken.add((digest, number))
        return number

    def count_on_from(self, earlier: "CallLog") -> None:
        self._taken = earlier._taken

    def succeed(self, digest: bytes, prompt: bytes, usage: Usage, text: str) -> None:
        self.usage += usage
        self.texts.append(text)
        self.answered.add(prompt)
        if digest in self.faults:
            del self.faults[digest]

    def fail(self, digest: bytes, number: int, fault: Fault | None) -> None:
        """Log a failure, so that the client's retry is the same sample. With no `fault`, the request was to blame."""
        self._taken.discard((digest, number))
        if fault:
            self.requests.remove(digest)
        if fault and not (digest in self.requests and fault.prompt in self.answered):  # a retry may have ended first
            self.faults[digest] = fault

    def excuse(self, digest: bytes) -> None:
        """Take back a fault, since the request was to blame."""
        if self.faults.pop(digest, None):
            self.requests.append(digest)

    def follow(self, earlier: "CallLog") -> None:
        """Keep the faults of an earlier try if this one got no further, as when a circuit breaker has opened."""
        if len(self.requests) <= len(earlier.requests):
            kept = {
                key: old for key, old in earlier.faults.items() if old.prompt not in self.answered | earlier.answered
            }
            self.faults = kept | self.faults

    def outage(self, outputs: Sequence[str]) -> Fault | None:
        """A fault that the app did not recover from: no model answered that prompt, and an output is no model's."""
        fault = next((fault for fault in self.faults.values() if fault.prompt not in self.answered), None)
        if fault and outputs and all(self._wrote(output) for output in outputs):
            return None
        return fault

    def _wrote(self, output: str) -> bool:
        """Whether an output is, for the most part, what a model wrote."""
        pairs = (sorted((output, text.strip()), key=len) for text in self.texts)
        return any(short and short in long and 2 * len(short) >= len(long) for short, long in pairs)


@dataclass
class Batch:
    """The calls that were made while a side answered some calls of evalbot's."""

    unattributed: CallLog
    logs: dict[str, CallLog]
    """By label."""
    mislabelled: bool = False
    """Some work outlived the answer that began it, as a shared queue does, so no label can be trusted."""
    refused: bool = False
    """A client refused the proxy's certificate, and may have lost a call by that."""
    loading: CallLog = field(default_factory=CallLog)
    """What the app asked as it started, which may have shaped any answer."""

    @property
    def attributed(self) -> bool:
        return self.unattributed.empty and not self.mislabelled

    @cached_property
    def total(self) -> CallLog:
        return CallLog.joined([self.unattributed, *self.logs.values()])

    def log_of(self, call: Call) -> CallLog:
        """The calls that may have shaped its answer."""
        return self.logs[label_of(call)] if self.attributed else self.total

    def spoils(self, log: CallLog) -> bool:
        """Whether the answers that rest on this log might be others, had nothing gone wrong."""
        return self.refused or any(each.forgotten or each.faults for each in (log, self.loading))

    def provenance(self, log: CallLog) -> Provenance:
        return Provenance(log.name, frozenset(log.runs | self.loading.runs))


def label_of(call: Call) -> str:
    return str(id(call))


class Meter:
    def __init__(self) -> None:
        self.batch: Batch | None = None
        self.stopped: Unmeasured | None = None
        """Why a call was not let through. It ends the run, even if the app hides it."""
        self.saw_calls = False
        self.on_request: Callable[[object, bool], None] | None = None
        """Is told each request's fields, and whether it asks a model to write something for a case."""
        self.pace: Pace | None = None
        """With none, every reply is played as slowly as it came."""
        self.refusals = 0
        self.unseen = False
        """Some calls to a model passed unread."""
        self.models: set[str] = set()
        """The models that the app asked for."""
        self.tunnelled: set[str] = set()
        """The other hosts that the app reached."""
        self._in_flight: dict[asyncio.Task[object], asyncio.Future[None]] = {}
        self._turn = Turn()
        self._loading: defaultdict[str, CallLog] = defaultdict(self._while_loading)
        self._planned: dict[object, list[CallLog]] = {}

    @property
    def planned(self) -> CallLog:
        """The calls of the planned run, with those of the first start."""
        return CallLog.joined(log for logs in self._planned.values() for log in logs)

    def next_turn(self, turn: Turn) -> None:
        if turn != self._turn:
            self._turn = turn
            self.restart()

    def restart(self) -> CallLog:
        """Call it before the app starts anew. Returns what it asked during its last start."""
        loading = self._loading
        self._loading = defaultdict(self._while_loading)
        return CallLog.joined(loading.values())

    @contextmanager
    def answering(self) -> Iterator[None]:
        """Marks a request as in flight. Its task is cancelled if it long outlasts the app's own answers."""
        task = asyncio.current_task()
        assert task
        self._in_flight[task] = done = asyncio.get_running_loop().create_future()
        try:
            yield
        finally:
            del self._in_flight[task]
            done.set_result(None)

    def log(self, label: str) -> CallLog:
        batch = self.batch
        self.saw_calls = True
        if batch is None or label.startswith(LOADING):
            return self._loading[label]
        batch.mislabelled |= label == STALE
        return batch.logs.get(label, batch.unattributed)

    def note_request(self, label: str, fields: object, sampled: bool) -> None:
        if self.on_request:
            self.on_request(fields, sampled and self.batch is not None and not label.startswith(LOADING))

    async def watch(
        self,
        work: Callable[[], Awaitable[T]],
        calls: Sequence[Call],
        renewed: bool,
        planned: bool = True,
        after: Batch | None = None,
    ) -> tuple[T, Batch]:
        """Do the work that answers these calls. With `renewed`, it gets no reply from an earlier run.

        Work that is not `planned` only checks earlier answers, and is left out of the side's totals. A request
        that was also made in the batch that this one comes `after` is a further sample.
        """
        logs = [CallLog(call.draw, call.fresh, call.renewed or renewed, call.case) for call in calls]
        self.batch = batch = Batch(self._unattributed(), dict(zip(map(label_of, calls), logs, strict=True)))
        batch.unattributed.renewed |= renewed
        if after:
            batch.unattributed.count_on_from(after.unattributed)
        refusals = self.refusals
        try:
            result = await work()
            await self._settle()
        except Unmeasured:
            self.raise_if_stopped()
            raise
        finally:
            self.batch = None
        self.raise_if_stopped()
        batch.refused = self.refusals > refusals
        batch.loading = CallLog.joined(self._loading.values())
        if planned and self._turn == Turn():
            self._planned.setdefault(LOADING, list(self._loading.values()))
            self._planned[tuple(call.key for call in calls)] = [batch.unattributed]
            self._planned |= {(call.yardstick, *call.key): [log] for call, log in zip(calls, logs, strict=True)}
        return result, batch

    async def unless_abandoned(self, pace: Pace, work: Callable[[], Awaitable[T]]) -> T | None:
        """Do the work on these terms. If the proxy abandons it, the app's calls are refused until `pace` is reset."""
        self.pace = pace
        working = asyncio.ensure_future(work())
        abandoned = asyncio.ensure_future(pace.abandoned.wait())
        try:
            await asyncio.wait([working, abandoned], return_when=asyncio.FIRST_COMPLETED)
        finally:
            working.cancel()
            abandoned.cancel()
            await asyncio.gather(working, abandoned, return_exceptions=True)
        if pace.abandoned.is_set():
            return None
        self.pace = None
        return working.result()

    def raise_if_stopped(self) -> None:
        stopped = self.stopped
        self.stopped = None
        if stopped:
            raise stopped from None

    async def _settle(self) -> None:
        """Wait for the calls in flight. A client may have all of a stream before its end, or have given up on it."""
        if flying := dict(self._in_flight):
            await asyncio.wait(flying.values(), timeout=_SETTLE_SECONDS)
            for task in (task for task, done in flying.items() if not done.done()):
                task.cancel()
            await asyncio.wait(flying.values())

    def _while_loading(self) -> CallLog:
        return replace(self._unattributed(), loading=True)

    def _unattributed(self) -> CallLog:
        number = self._turn.round
        return CallLog(("round", number) if number else 0, bool(number), self._turn.renewed)
