"""The `python` scorer: the user's own function."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

from pydantic import model_validator

from evalbot.errors import Unscorable
from evalbot.files.attachments import with_paths
from evalbot.files.values import as_text
from evalbot.options import Function, Number, function_files, problem
from evalbot.records import Metric
from evalbot.scorers.base import Item, Scorer, Scores, Tools


class FunctionScorer(Scorer):
    short = "function"

    function: Function
    range: tuple[Number | None, Number | None] = (0.0, 1.0)
    direction: Literal["higher", "lower"] = "higher"

    @model_validator(mode="after")
    def _ordered(self) -> Self:
        low, high = self.range
        if low is not None and high is not None and low >= high:
            raise problem("`range` must be [lowest, highest]. Put the smaller number first.", "range")
        return self

    @property
    def label(self) -> str:
        return self.name or self.function.rpartition(":")[2]

    def metrics(self) -> list[Metric]:
        """None: only the function's results tell whether it gives one score or several."""
        return []

    def metric(self, name: str) -> Metric:
        return Metric(name, *self.range, direction=self.direction, pass_at=self.pass_at)

    def sources(self) -> list[str]:
        return function_files(self.function)

    async def score_all(self, items: Sequence[Item], tools: Tools) -> list[Scores | Unscorable]:
        pool = await tools.function(self.function)
        calls = [{"args": [item.output, with_paths(item.case).as_dict()], "kwargs": {}} for item in items]
        replies = await pool.map(calls)
        return [Unscorable(reply.error) if reply.error else self._read(reply.output) for reply in replies]

    def _read(self, value: Any) -> Scores | Unscorable:
        named = value if isinstance(value, dict) else {self.label: value}
        scores = {name: score for name, score in named.items() if score is not None}
        if all(isinstance(score, int | float) and abs(score) < math.inf for score in scores.values()):
            return scores
        return Unscorable(f"It returned `{as_text(value)[:80]}`. Return a bool, a number or a dict of them.")
