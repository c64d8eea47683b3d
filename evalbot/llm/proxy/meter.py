"""One side's calls through the proxy, and which answer each belongs to."""

import asyncio
import hashlib
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple, TypeVar

from evalbot.calls import Call, Provenance, Turn
from evalbot.errors import Unmeasured
from evalbot.records import Usage

T = TypeVar("T")

LOADING, STALE = "loading", "stale"
"""Labels that `guest/labels.py` sends: the app is being imported, or the answer that began this work is over."""
_SETTLE_SECONDS = 10.0


class Fault(NamedTuple):
    """A call that failed by the provider's doing."""

    message: str
    prompt: bytes
    """A hash of what it asked, whichever model it asked."""
    replaced: bool = False
    """Another call with that prompt succeeded later, as a fallback model's does."""


@dataclass(eq=False)
class CallLog:
    """The model calls of one answer, or all those that cannot be attributed to one."""

    draw: object = 0
    rerun: bool = False
    """Its replies are for this run alone."""
    renewed: bool = False
    """It takes no reply from an earlier run."""
    input: object = None
    """That of its case."""
    requests: list[bytes] = field(default_factory=list)
    """The digests of its requests, in the order in which they came. A fault's is in `faults` instead."""
    usage: Usage = field(default_factory=Usage)
    faults: dict[bytes, Fault] = field(default_factory=dict)
    """By digest, the requests that never succeeded."""
    texts: list[str] = field(default_factory=list)
    """What the models wrote."""
    runs: set[str] = field(default_factory=set)
    """Those that the replies came from."""
    forgotten: bool = False
    """The provider no longer knew an earlier run's reply that the app built on."""
    _taken: set[tuple[bytes, int]] = field(default_factory=set)

    @classmethod
    def joined(cls, logs: Iterable["CallLog"]) -> "CallLog":
        total = cls()
        for log in logs:
            total.requests += log.requests
            total.usage += log.usage
            total.faults |= log.faults
            total.texts += log.texts
            total.runs |= log.runs
            total.forgotten |= log.forgotten
        return total

    @property
    def empty(self) -> bool:
        return not (self.requests or self.faults)

    @cached_property
    def name(self) -> str:
        """A short hash of its requests, whatever their order, once it is over. It is empty for none."""
        digests = sorted([*self.requests, *self.faults])
        return hashlib.sha256(b"".join(digests)).hexdigest()[:16] if digests else ""

    def take(self, digest: bytes) -> int:
        """Each identical request is a sample of its own. This gives its number."""
        self.requests.append(digest)
        number = next(n for n in itertools.count() if (digest, n) not in self._taken)
        self._taken.add((digest, number))
        return number

    def succeed(self, digest: bytes, usage: Usage, text: str, prompt: Callable[[], bytes]) -> None:
        self.usage += usage
        self.texts.append(text)
        self.faults.pop(digest, None)
        if self.faults:
            asked = prompt()
            self.faults |= {key: old._replace(replaced=True) for key, old in self.faults.items() if old.prompt == asked}

    def fail(self, digest: bytes, number: int, fault: Fault | None) -> None:
        """The client's next try is the same sample. With no `fault`, the request itself was to blame."""
        self._taken.discard((digest, number))
        if fault:
            self.requests.remove(digest)
            self.faults[digest] = fault

    def outage(self, outputs: Sequence[str]) -> Fault | None:
        """A fault that the app did not recover from: no fallback took its place, and an output is no model's text."""
        fault = next((fault for fault in self.faults.values() if not fault.replaced), None)
        if fault is None or not outputs:
            return fault
        written = [text.strip() for text in self.texts if text.strip()]
        said = (any(output in text or text in output for text in written) for output in outputs)
        return None if all(outputs) and all(said) else fault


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
        return self.refused or log.forgotten or bool(log.faults)


def label_of(call: Call) -> str:
    return str(id(call))


class Meter:
    def __init__(self) -> None:
        self.batch: Batch | None = None
        self.stopped: Unmeasured | None = None
        """Why a call was not let through. It ends the run, even if the app hides it."""
        self.in_flight: set[asyncio.Future[None]] = set()
        self.saw_calls = False
        self.refusals = 0
        self.unseen = False
        """Some calls to a model passed unread."""
        self.tunnelled: set[str] = set()
        """The other hosts that the app reached."""
        self._turn = Turn()
        self._loading: defaultdict[str, CallLog] = defaultdict(self._unattributed)
        self._planned: dict[object, list[CallLog]] = {}

    @property
    def planned(self) -> CallLog:
        """The calls of the planned run, with those of the first start."""
        return CallLog.joined(log for logs in self._planned.values() for log in logs)

    def provenance(self, log: CallLog) -> Provenance:
        """What the app asked as it started may have shaped any answer."""
        return Provenance(log.name, frozenset(log.runs.union(*(each.runs for each in self._loading.values()))))

    def next_turn(self, turn: Turn) -> None:
        if turn != self._turn:
            self._turn, self._loading = turn, defaultdict(self._unattributed)

    def log(self, label: str) -> CallLog:
        batch, self.saw_calls = self.batch, True
        if batch is None or label.startswith(LOADING):
            return self._loading[label]
        batch.mislabelled |= label == STALE
        return batch.logs.get(label, batch.unattributed)

    async def watch(self, work: Callable[[], Awaitable[T]], calls: Sequence[Call], renewed: bool) -> tuple[T, Batch]:
        """Do the work that answers these calls. With `renewed`, it gets no reply from an earlier run."""
        logs = [CallLog(call.draw, call.fresh, call.renewed or renewed, call.case.input) for call in calls]
        self.batch = batch = Batch(self._unattributed(), dict(zip(map(label_of, calls), logs, strict=True)))
        batch.unattributed.renewed |= renewed
        refusals = self.refusals
        try:
            result = await work()
            if self.in_flight:  # a client may have all of a stream before the proxy has seen its end
                await asyncio.wait(self.in_flight, timeout=_SETTLE_SECONDS)
        except Unmeasured:
            self.raise_if_stopped()
            raise
        finally:
            self.batch = None
        self.raise_if_stopped()
        batch.refused = self.refusals > refusals
        if self._turn == Turn():
            self._planned.setdefault(LOADING, list(self._loading.values()))
            self._planned[tuple(call.key for call in calls)] = [batch.unattributed]
            self._planned |= {(call.yardstick, *call.key): [log] for call, log in zip(calls, logs, strict=True)}
        return result, batch

    def raise_if_stopped(self) -> None:
        stopped, self.stopped = self.stopped, None
        if stopped:
            raise stopped from None

    def _unattributed(self) -> CallLog:
        number, renewed = self._turn
        return CallLog(("round", number) if number else 0, bool(number), renewed)
