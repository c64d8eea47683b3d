"""Head and base, asked at the same time or in turn."""

from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace
from functools import partial
from typing import Self

from evalbot.errors import EvalbotError, Unmeasured
from evalbot.files.values import canonical
from evalbot.llm.base import OverBudget
from evalbot.process.tasks import together
from evalbot.records import Row
from evalbot.running.observer import Observed, Observer
from evalbot.running.side import Side
from evalbot.targets.base import Call

Work = Callable[[], Coroutine[None, None, list[Row]]]


class Sides:
    """A head that cannot run stops everything. A base that cannot gives no rows, and `base_failure` says why."""

    def __init__(self, head: Side, base: Side | None = None, base_failure: EvalbotError | None = None) -> None:
        self.head = head
        self.base = base
        self.base_failure = base_failure
        self.serial = any(side.suite.spec.serial for side in self._both())
        self.patience: float | None = None
        """Once set, a shared answer of the head's that took more seconds than this is an error."""
        self.carried = Observed()
        """What other machines saw of this run."""
        self._observer = Observer(head, base)
        self._renewing = self._base_seen_alone = False
        self._kept: tuple[dict[object, Row], dict[object, Row]] | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        self._observer.close()
        await together(side.down() for side in self._both())

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for side in self._both() for warning in side.warnings))

    @property
    def restarts(self) -> bool:
        """Whether each `ask` stops and starts the sides."""
        return self.serial and self.base is not None and self.base_failure is None

    def share(self) -> None:
        """From now on answer each call once, for those who judge the same outputs in several ways."""
        self._kept = self._kept or ({}, {})

    @property
    def shared(self) -> list[Row]:
        """The head's answers since `share`."""
        return list(self._kept[0].values()) if self._kept else []

    async def ask(self, head: Sequence[Call], base: Sequence[Call]) -> tuple[list[Row], list[Row]]:
        """Rows that are not yet scored, in the order of the calls."""
        if self._kept is None:
            return await self._ask(head, base)
        keyed = [[(_key(call, side), call) for call in calls] for calls, side in ((head, self.head), (base, self.base))]
        new = [{k: call for k, call in some if k not in kept} for some, kept in zip(keyed, self._kept, strict=True)]
        if any(new):
            answers = await self._ask(list(new[0].values()), list(new[1].values()))
            for kept, asked, rows in zip(self._kept, new, answers, strict=True):
                kept.update(zip(asked, rows, strict=False))  # a base that cannot run gives none
        head_rows, base_rows = (
            [replace(kept[key], scores={}) for key, _ in some if key in kept]
            for some, kept in zip(keyed, self._kept, strict=True)
        )
        for row in head_rows:
            if self.patience and row.error is None and row.seconds > self.patience:
                row.error = f"It took {row.seconds:.2f} seconds, and `timeout` is {self.patience:g}"
        return head_rows, base_rows

    async def _ask(self, head: Sequence[Call], base: Sequence[Call]) -> tuple[list[Row], list[Row]]:
        on_base = partial(self.base.ask, base) if self.base and base else None
        return await self.each(partial(self.head.ask, head), on_base)

    async def each(self, head: Work, base: Work | None) -> tuple[list[Row], list[Row]]:
        """Do some work on each side, at the same time or in turn."""
        self._observer.after_scoring()
        if self._renewing:
            self._renewing = False
            await together(side.renew() for side in self._both())
        if self.restarts and base:
            head_rows, base_rows = await self._in_turn(head, base)
        else:
            head_rows, base_rows = await together([head(), self._ask_base(base)])
        suspect = self._observer.after_answers()
        self._observer.check(self.head)
        self._check_base()
        if suspect and base and self.base and not self._base_seen_alone and self.base.suite.target.runs_code:
            await self.base.renew()
            base_rows = await self._base_alone(base)
            self._check_base()
        return head_rows, [] if self.base_failure else base_rows

    def renew(self) -> None:
        """Have new processes do the next work."""
        self._renewing = True

    def observed(self) -> Observed:
        return self.carried | self._observer.observed()

    def check_scorers(self, owner: Side) -> None:
        """Raise `Unmeasured` if the base's scorers took code that is not the base's."""
        if owner is self.base:
            self._observer.check(owner)

    async def _in_turn(self, head: Work, base: Work) -> tuple[list[Row], list[Row]]:
        assert self.base
        # Each side's `setup` has an environment of its own, so only the services need turns.
        await together([self._prepare_head(), self._ask_base(None)])
        # The head goes last and stays up, for scorers that need its services.
        await self.head.down()
        base_rows = await self._base_alone(base)
        await self.base.down()
        if self.base.warnings and not self.base_failure:
            raise Unmeasured(f"{self.base.warnings[0]} The head might reach the base's services, so it was not run.")
        return await head(), base_rows

    async def _base_alone(self, work: Work) -> list[Row]:
        """While the head does nothing, it is the base that reads the head's files."""
        self._observer.after_answers()
        rows = await self._ask_base(work)
        if (taken := self._observer.after_answers()) and not self.base_failure:
            self.base_failure = self._observer.taken_from_head(taken)
        self._base_seen_alone = True
        return rows

    def _check_base(self) -> None:
        try:
            if self.base and not self.base_failure:
                self._observer.check(self.base)
        except Unmeasured as error:
            self.base_failure = error

    async def _prepare_head(self) -> list[Row]:
        await self.head.prepare()
        return []

    async def _ask_base(self, work: Work | None) -> list[Row]:
        if self.base is None or self.base_failure:
            return []
        try:
            await self.base.prepare()
            if not work:
                return []
            await self.base.started()
            self._observer.base_started()
            return await work()
        except OverBudget:
            raise
        except Unmeasured as error:
            self.base_failure = error
            return []

    def _both(self) -> list[Side]:
        return [self.head, self.base] if self.base else [self.head]


def _key(call: Call, side: Side | None) -> object:
    """All that the side is told."""
    case = call.case
    told = [case.input, side and side.suite.target.passed(case), case.at_most and case.extra.get("output")]
    return case.id, call.variant.label, call.repeat, canonical(told)
