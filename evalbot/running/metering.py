"""Counts what an app spends on models: by the proxy where it sees the calls, and else by the app's own word."""

import os
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from evalbot.calls import Answer, Call, Provenance, Turn
from evalbot.errors import Unmeasured, counted, listing
from evalbot.files import limits
from evalbot.llm.base import OverBudget
from evalbot.llm.gateway import Gateway
from evalbot.llm.proxy.meter import QUEUED, Batch, CallLog, Meter
from evalbot.llm.proxy.pace import Pace
from evalbot.process.child import Reply
from evalbot.records import LATENCY, Usage
from evalbot.running import dotenv
from evalbot.running.checkout import Checkout
from evalbot.running.retries import TRIES, RunningTarget, answer_with_retries
from evalbot.suite.model import Suite
from evalbot.targets.base import DEFAULT_CONCURRENCY, Advance

if TYPE_CHECKING:
    from evalbot.llm.proxy.connection import Connection
    from evalbot.running.pacing import Pacer

T = TypeVar("T")

_UNATTRIBUTED = (
    "The model calls could not be tied to their cases, as happens with a server, a queue or a thread of the app's "
    "own. So no answer has a `cost`, `tokens` or `model_calls`."
)


class Metering:
    def __init__(self, suite: Suite, checkout: Checkout, gateway: Gateway) -> None:
        self._suite, self._checkout, self._gateway = suite, checkout, gateway
        self._app: Connection | None = None
        self._scorers: Connection | None = None
        """Their calls are counted, but are no part of any answer."""
        self._turn = Turn()
        self.on_request: Callable[[object, bool], None] | None = None
        """For the app's `Meter`."""
        self.latest = Provenance()
        """That of the last run of another tool."""
        self.pace_matters: Callable[[], bool] | None = None
        """Whether the replies' pace could change the verdict. With none, they always keep it."""

    @property
    def meter(self) -> Meter | None:
        """That of the app's calls, once they lead through the proxy."""
        return self._app.meter if self._app else None

    @property
    def usage(self) -> Usage | None:
        """Of all the planned run's calls through the proxy."""
        usage = self.meter.planned.usage if self.meter else Usage()
        return usage if usage.calls else None

    @property
    def refusals(self) -> int:
        """How often a client has refused the proxy's certificate. It goes directly after that."""
        return sum(each.meter.refusals for each in (self._app, self._scorers) if each)

    async def connect(self) -> None:
        """Call it before any of the app's code runs."""
        spec = self._suite.spec
        if self._gateway.metered and not self._app and (self._suite.target.runs_code or spec.setup or spec.start):
            self._app = await self._connection(shares=bool(self._gateway.sharing))
            self._app.meter.next_turn(self._turn)
            self._app.meter.on_request = self.on_request
            self._app.meter.pace = Pace(self.pace_matters) if self.pace_matters else None

    def variables(self, label: str = "-") -> dict[str, str]:
        """Those that lead the app's calls to the proxy, for a process whose calls all have one label or none."""
        return self._app.variables(label) if self._app else {}

    async def scorer_variables(self) -> dict[str, str]:
        if self._gateway.metered and not self._scorers:
            self._scorers = await self._connection(shares=False)
        return self._scorers.variables("-") if self._scorers else {}

    def next_turn(self, turn: Turn) -> None:
        self._turn = turn
        if self.meter:
            self.meter.next_turn(turn)

    @contextmanager
    def checked(self) -> Iterator[None]:
        """Raises why the proxy stopped a call, in place of whatever failure that led to."""
        try:
            yield
        except Unmeasured:
            self._raise_if_stopped()
            raise
        self._raise_if_stopped()

    def _raise_if_stopped(self) -> None:
        for connection in filter(None, (self._app, self._scorers)):
            connection.meter.raise_if_stopped()

    async def watched(self, target: RunningTarget, work: Callable[[], Awaitable[T]]) -> tuple[T, bool]:
        """Do a run of another tool, whose calls belong to no case in particular. Also tells if it skipped a wait."""
        if not self.meter:
            return await work(), False
        watched = partial(self._watched, self.meter, work)
        with self._pacer(self.meter, target) as pacer:
            return await pacer.run_of_tool(watched) if pacer else (await watched(), False)

    @contextmanager
    def _pacer(self, meter: Meter, target: RunningTarget) -> Iterator["Pacer | None"]:
        """Only the planned run has one, since any other turn is for new replies."""
        from evalbot.running.pacing import Pacer

        while_starting, meter.pace = meter.pace, None
        try:
            matters = self.pace_matters
            yield Pacer(meter, target, matters, self._suite.spec) if matters and self._turn == Turn() else None
        finally:
            meter.pace = while_starting

    async def _watched(self, meter: Meter, work: Callable[[], Awaitable[T]]) -> T:
        renewed, earlier = False, CallLog()
        for _ in range(TRIES):
            result, batch = await meter.watch(work, (), renewed)
            batch.total.follow(earlier)
            renewed, earlier = renewed or batch.total.forgotten, batch.total
            if not (batch.spoils(batch.total) if self._gateway.sharing else batch.refused):
                break
        self._warn_if_bypassed(meter)
        self._queued(batch.total, attributed=False)
        if self._gateway.sharing:
            self._check_recovered(batch.loading, [])
            self._check_recovered(batch.total, [])
            self.latest = batch.provenance(batch.total)
        return result

    def check_setup(self) -> None:
        """Raise `Unmeasured` if a call of `setup`'s failed for good. It is not run again."""
        if self.meter and self._gateway.sharing:
            self._check_recovered(self.meter.restart(), [])

    async def answers(self, target: RunningTarget, calls: Sequence[Call], advance: Advance) -> list[Answer]:
        if self._gateway.sharing and self.meter:
            return await self._shared(self.meter, target, calls, advance)
        if self._suite.target.runs_code:
            return await self._counted(target, calls, advance)
        return [_answer(reply, reply.usage) for reply in await target.answer(calls, advance)]

    async def attributed(self, target: RunningTarget, calls: Sequence[Call], answers: Sequence[Answer]) -> list[Answer]:
        """These answers of the planned run, each with its case's requests if asking again shows them."""
        from evalbot.running.attribution import calls_by_case

        meter, concurrency = self.meter, self._suite.spec.concurrency or DEFAULT_CONCURRENCY
        found = await calls_by_case(meter, target, calls, answers, concurrency) if meter and not meter.unseen else None
        if not found:
            return list(answers)
        return [
            answer._replace(requests=self._gateway.proxy.name(log), provenance=provenance)
            for answer, (log, provenance) in zip(answers, found, strict=True)
        ]

    async def _shared(
        self, meter: Meter, target: RunningTarget, calls: Sequence[Call], advance: Advance
    ) -> list[Answer]:
        with self._pacer(meter, target) as pacer:
            ask = pacer.answers if pacer else partial(answer_with_retries, meter, target, shares=True)
            tried = await ask(calls, advance)
        self._warn_if_bypassed(meter)
        for batch in {id(batch): batch for _, batch in tried}.values():
            self._check_recovered(batch.loading, [])
            if not batch.attributed:
                self._check_recovered(batch.total, [reply for reply, own in tried if own is batch])
        answers = [self._with_calls(meter, call, *each) for call, each in zip(calls, tried, strict=True)]
        if any(answer.error and not answer.fault and answer.provenance.requests for answer in answers):
            self._gateway.note_error(self._suite.name)
        if meter.saw_calls and not calls[0].uncached:
            logs = {batch.log_of(call) for call, (_, batch) in zip(calls, tried, strict=True)}
            self._gateway.remember(self._suite.name, CallLog.joined(logs).usage.times(1000 / len(calls)))
        return answers

    def _with_calls(self, meter: Meter, call: Call, reply: Reply, batch: Batch) -> Answer:
        log = batch.log_of(call)
        answer = self._metered(call, reply, batch)._replace(provenance=batch.provenance(log))
        if log.skipped:  # it would have taken longer, by an unknown time where its calls overlap
            answer = answer._replace(seconds=0.0)
        if not (batch.attributed and meter.saw_calls):
            return answer
        # An outage is an error even where the app hides it behind a stock reply.
        if fault := log.outage(_outputs([reply])):
            answer = answer._replace(error=f"{fault.message}.\n{answer.error or ''}".rstrip(), fault=True)
        else:
            self._warn_if_fallen_back(log)
        return answer._replace(requests=None if meter.unseen else self._gateway.proxy.name(log))

    async def _counted(self, target: RunningTarget, calls: Sequence[Call], advance: Advance) -> list[Answer]:
        """While a budget depends on what the app says that it spent, ask only as much at once as surely fits."""
        answers: list[Answer] = []
        dearest = Usage()
        while len(answers) < len(calls):
            size = len(calls)
            if self._suite.spec.budget and (dearest.calls or not (self.meter and self.meter.saw_calls)):
                room = self._gateway.room(dearest) if dearest.calls else None
                size = min(room or len(calls), len(answers) + 1)
            some = calls[len(answers) : len(answers) + size]
            tried: Sequence[tuple[Reply, Batch | None]]
            if self.meter:
                tried = await answer_with_retries(self.meter, target, some, advance, shares=False)
            else:
                tried = [(reply, None) for reply in await target.answer(some, advance)]
            for call, (reply, batch) in zip(some, tried, strict=True):
                answers.append(self._metered(call, reply, batch))
                if (usage := answers[-1].usage) and usage.calls and not (batch and batch.log_of(call).usage.calls):
                    dearest = max(usage, dearest, key=lambda each: each.usd or 0)
        return answers

    def _metered(self, call: Call, reply: Reply, batch: Batch | None) -> Answer:
        answer = _answer(reply, self._usage(call, reply, batch))
        queued = self._queued(batch.log_of(call), batch.attributed) if batch else 0.0
        return answer._replace(seconds=max(0.0, answer.seconds - queued)) if queued else answer

    def _queued(self, log: CallLog, attributed: bool) -> float:
        """The seconds that an answer lost to the budget, which are not the app's."""
        if log.queued and not attributed and any(metric.name == LATENCY for metric in self._suite.row_metrics()):
            raise OverBudget(f"`{LATENCY}` cannot be measured. {QUEUED}")
        return log.queued if attributed else 0.0

    def _usage(self, call: Call, reply: Reply, batch: Batch | None) -> Usage | None:
        """What the proxy saw of an answer, or else what the answer says, which is paid for if the proxy saw nothing."""
        if not (batch and self.meter and self.meter.saw_calls):
            return self._reported(reply, counted=False, expected=True)
        if batch.log_of(call).empty:
            return self._reported(reply, counted=False, expected=False) or Usage()
        if batch.attributed:
            return batch.log_of(call).usage
        usage = self._reported(reply, counted=True, expected=False)
        if not usage and any(metric.name != LATENCY for metric in self._suite.row_metrics()):
            self._gateway.warn(_UNATTRIBUTED)
        return usage

    def _reported(self, reply: Reply, *, counted: bool, expected: bool) -> Usage | None:
        """What an answer says that it took, over all its turns."""
        turns = reply.turns or [reply]
        used = [self._gateway.reported(turn.output, turn.beside, counted=counted, expected=expected) for turn in turns]
        return sum(filter(None, used), Usage()) if any(used) else None

    def _check_recovered(self, log: CallLog, replies: Sequence[Reply]) -> None:
        """For calls that belong to no answer in particular."""
        if fault := log.outage(_outputs(replies)):
            calls = counted(len(log.faults), "model call")
            raise Unmeasured(f"{calls} of the {self._checkout.side} failed for good. {fault.message}.")
        self._warn_if_fallen_back(log)

    def _warn_if_fallen_back(self, log: CallLog) -> None:
        for fault in log.faults.values():
            self._gateway.warn(f"{fault.message} each time, so the {self._checkout.side} answered without it.")

    def _warn_if_bypassed(self, meter: Meter) -> None:
        if meter.saw_calls or meter.unseen:
            return
        fix = "If the app calls a model, set its client's base-URL variable, or name that in `proxy: {urls: [NAME]}`."
        if meter.tunnelled:
            hosts = listing(sorted(meter.tunnelled))
            fix = f"The app reached {hosts}. If a model is there, name its host in `proxy: {{hosts: [HOST]}}`."
        self._gateway.warn(f"No model call came through the proxy, so none was shared or counted. {fix}")

    async def _connection(self, shares: bool) -> "Connection":
        from evalbot.llm.proxy.connection import Caller, Connection
        from evalbot.llm.proxy.keys import own_folders

        checkout, proxy = self._checkout, self._gateway.proxy
        folders = own_folders({str(checkout.top), str((checkout.head or checkout).top)}, str(checkout.scratch))
        required = self._suite.spec.requires if self._gateway.sharing else None
        caller = Caller(os.environ, dotenv.of_project(checkout), folders, shares, required)
        connection = Connection(proxy, await proxy.listener(checkout.temporary("proxy")), caller, self._gateway.warn)
        await connection.check_addresses()
        return connection


def _outputs(replies: Sequence[Reply]) -> list[str]:
    """The longest text in each. One that is missing is empty."""
    turns = (turn for reply in replies for turn in reply.turns or [reply])
    return ["" if turn.error or limits.too_deep(turn.output) else _longest_text(turn.output) for turn in turns]


def _longest_text(output: object) -> str:
    if isinstance(output, dict | list):
        return max(map(_longest_text, output.values() if isinstance(output, dict) else output), key=len, default="")
    return output.strip() if isinstance(output, str) else ""


def _answer(reply: Reply, usage: Usage | None) -> Answer:
    if limits.too_deep(reply.output) or limits.too_deep(reply.beside):
        return Answer(error=f"The output is {limits.TOO_DEEP}", seconds=reply.seconds, usage=usage)
    answer = Answer(reply.output, reply.error, reply.seconds, reply.fault, usage, reply.context)
    if not (reply.provenance or reply.turns):
        return answer
    each = [turn.provenance for turn in reply.turns or [reply] if turn.provenance]
    runs = frozenset(run for turn in each for run in turn.runs)
    return answer._replace(provenance=Provenance("".join(turn.requests for turn in each), runs))
