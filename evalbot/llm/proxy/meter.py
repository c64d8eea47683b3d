"""One side's calls through the proxy, and which answer each belongs to."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple, TypeVar

from evalbot.calls import Call
from evalbot.errors import Unmeasured
from evalbot.records import Usage

T = TypeVar("T")

LOADING, STALE = "loading", "stale"
"""Labels that `guest/labels.py` sends: the app is being imported, or the answer that began this work is over."""
_SETTLE_SECONDS = 10.0
_MOST_PASSES = 3


class Failed(NamedTuple):
    message: str
    fault: bool
    """It is the provider's doing, and not the request's."""


@dataclass(eq=False)
class Tab:
    """The model calls of one answer, or of all that cannot be tied to one."""

    draw: object
    fresh: bool
    input: object = None
    """That of its case."""
    requests: list[bytes] = field(default_factory=list)
    """The digests of those that succeeded, in the order in which they came."""
    usage: Usage = field(default_factory=Usage)
    failed: dict[bytes, Failed] = field(default_factory=dict)
    """The requests that never succeeded."""
    last_failed: Failed | None = None
    """Unless a call succeeded after it."""
    _taken: set[tuple[bytes, int]] = field(default_factory=set)

    @property
    def failure(self) -> Failed | None:
        """What spoils its answer. An app may mend a bad request by sending another, but not a provider's fault."""
        return next((each for each in self.failed.values() if each.fault), self.last_failed)

    def take(self, digest: bytes) -> int:
        """Each identical request is a sample of its own. This gives its number."""
        self.requests.append(digest)
        self._taken.add(taken := next(each for n in itertools.count() if (each := (digest, n)) not in self._taken))
        return taken[1]

    def succeed(self, digest: bytes, usage: Usage) -> None:
        self.usage, self.last_failed = self.usage + usage, None
        self.failed.pop(digest, None)

    def fail(self, digest: bytes, number: int, failed: Failed | None) -> None:
        """The client's next try is the same sample."""
        self.requests.remove(digest)
        self._taken.discard((digest, number))
        if failed:
            self.last_failed = self.failed[digest] = failed


@dataclass
class Batch:
    """The calls that were made while a side answered some calls of evalbot's."""

    untied: Tab
    tabs: dict[str, Tab]
    """By label."""
    mislabelled: bool = False
    """Some work outlived the answer that began it, as a shared queue does, so no label can be trusted."""
    forgotten: bool = False
    """The provider no longer knew a replayed reply that the app built on."""

    @property
    def tied(self) -> bool:
        return not (self.mislabelled or self.untied.requests or self.untied.failed)

    @property
    def untied_failures(self) -> list[str]:
        return [] if self.tied else [each.message for tab in self.all for each in tab.failed.values()]

    @property
    def all(self) -> list[Tab]:
        return [self.untied, *self.tabs.values()]


def label_of(call: Call) -> str:
    return str(id(call))


class Meter:
    def __init__(self, variables: Callable[[str], Mapping[str, str]]) -> None:
        self.variables = variables
        """For a process whose calls all have one label, or with `-` none: the variables that lead to the proxy."""
        self.batch: Batch | None = None
        self.stopped: Unmeasured | None = None
        """Why a call was not let through. It ends the run, even if the app hides it."""
        self.in_flight: set[asyncio.Future[None]] = set()
        self._round = 0
        self._loading: defaultdict[str, Tab] = defaultdict(self._untied)
        self._planned: dict[object, list[Tab]] = {}

    @property
    def planned(self) -> list[Tab]:
        """The calls of the planned run, with those of the first start."""
        return [tab for tabs in self._planned.values() for tab in tabs]

    def bypassed(self, batch: Batch) -> bool:
        """Whether no call came through, in this batch or in the planned run."""
        return not any(tab.requests or tab.failed for tab in (*batch.all, *self.planned))

    def next_turn(self, number: int) -> None:
        """Both sides of a round of re-runs get one number, and share its draw. The planned run has 0."""
        self._round, self._loading = number, defaultdict(self._untied)

    def tab(self, label: str) -> Tab:
        batch = self.batch
        if batch is None or label.startswith(LOADING):
            return self._loading[label]
        batch.mislabelled |= label == STALE
        return batch.tabs.get(label, batch.untied)

    async def watch(self, work: Callable[[], Awaitable[T]], calls: Sequence[Call] = ()) -> tuple[T, Batch]:
        """Do the work that answers these calls.

        It is done again if it built on a reply that is forgotten, or if a call failed and spoilt an unknown answer.
        The calls that succeeded are then replayed.
        """
        for _ in range(_MOST_PASSES):
            self.batch = batch = Batch(
                self._untied(), {label_of(call): Tab(call.draw, call.fresh, call.case.input) for call in calls}
            )
            with self.checked():
                try:
                    result = await work()
                    if self.in_flight:  # a client may have all of a stream before the proxy has seen its end
                        await asyncio.wait(self.in_flight, timeout=_SETTLE_SECONDS)
                finally:
                    self.batch = None
            if not (batch.forgotten or batch.untied_failures):
                break
        if not self._round:
            self._planned.setdefault(LOADING, list(self._loading.values()))
            self._planned[tuple((call.case.id, call.variant.label, call.repeat) for call in calls)] = batch.all
        return result, batch

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Raises why a call was stopped, in place of whatever failure that led to."""
        try:
            yield
        except Unmeasured:
            if not self.stopped:
                raise
        stopped, self.stopped = self.stopped, None
        if stopped:
            raise stopped

    def _untied(self) -> Tab:
        return Tab(("round", self._round) if self._round else 0, fresh=bool(self._round))
