"""The one way to a model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

from evalbot.llm.base import Answer, Question, T
from evalbot.llm.spec import Budget, ModelSpec, Price
from evalbot.process.pool import Pool
from evalbot.records import Usage


class Host(Protocol):
    """The checkout on whose behalf a model is called."""

    @property
    def root(self) -> Path: ...

    async def function(self, reference: str) -> Pool: ...


class Gateway:
    """One suite's calls to models."""

    def __init__(
        self,
        root: Path,
        prices: Mapping[str, Price],
        budget: Budget | None,
        *,
        fresh: bool = False,
        dry: bool = False,
    ) -> None:
        self.spent = Usage()
        self.reused = 0
        self.warnings: list[str] = []
        self.fresh = fresh

    def check(self, spec: ModelSpec) -> None:
        """Raise `Unmeasured` if the model has no key, a missing extra, or no price under a budget in dollars."""

    async def ask(
        self, spec: ModelSpec, question: Question[T], host: Host, timeout: float, *, private: bool = False
    ) -> Answer[T]:
        """`private` says that the model may differ between checkouts: its replies are neither shared nor stored."""
        return Answer(error="not built")

    def reported(self, output: object) -> Usage | None:
        """Count the `usage` in a target's output as spent, and return it."""
        return None

    def room(self, each: Usage) -> int | None:
        """How many more calls of this cost the budget allows; None for any number. Raises `OverBudget` for none."""
        return None

    async def close(self) -> None:
        """End the connections and the cache."""
