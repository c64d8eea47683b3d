"""Head and base, asked at the same time or in turn."""

from collections.abc import Sequence
from typing import Self

from evalbot.errors import EvalbotError, Unmeasured
from evalbot.llm.base import OverBudget
from evalbot.process.tasks import together
from evalbot.records import Row
from evalbot.running.side import Side
from evalbot.targets.base import Call


class Sides:
    """A head that cannot run stops everything. A base that cannot gives no rows, and `base_failure` says why."""

    def __init__(self, head: Side, base: Side | None = None, base_failure: EvalbotError | None = None) -> None:
        self.head = head
        self.base = base
        self.base_failure = base_failure
        self.serial = any(side.suite.spec.serial for side in self._both())

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await together(side.down() for side in self._both())

    @property
    def warnings(self) -> list[str]:
        return list(dict.fromkeys(warning for side in self._both() for warning in side.warnings))

    async def ask(self, head: Sequence[Call], base: Sequence[Call]) -> tuple[list[Row], list[Row]]:
        if not self.serial or self.base is None:
            head_rows, base_rows = await together([self.head.ask(head), self._ask_base(base)])
            return head_rows, base_rows
        # Each side's `setup` has an environment of its own, so only the services need turns.
        await together([self._prepare_head(), self._ask_base([])])
        # The head goes last and stays up, for scorers that need its services.
        await self.head.down()
        base_rows = await self._ask_base(base)
        await self.base.down()
        if self.base.warnings and not self.base_failure:
            raise Unmeasured(f"{self.base.warnings[0]} The head might reach the base's services, so it was not run.")
        return await self.head.ask(head), base_rows

    async def _prepare_head(self) -> list[Row]:
        await self.head.prepare()
        return []

    async def _ask_base(self, calls: Sequence[Call]) -> list[Row]:
        if self.base is None or self.base_failure:
            return []
        try:
            await self.base.prepare()
            return await self.base.ask(calls) if calls else []
        except OverBudget:
            raise
        except Unmeasured as error:
            self.base_failure = error
            return []

    def _both(self) -> list[Side]:
        return [self.head, self.base] if self.base else [self.head]
