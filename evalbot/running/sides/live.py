"""A suite's own target, in one checkout."""

from collections.abc import Sequence

from evalbot.calls import Answered, Call
from evalbot.gate.reruns import RerunLimits
from evalbot.records import Case
from evalbot.running.app import App
from evalbot.running.sides.side import AppSide


class LiveSide(AppSide):
    def __init__(self, app: App) -> None:
        super().__init__(app)
        self.variants = app.suite.variants
        has_services = bool(app.suite.spec.start)
        self.rerun_limits = RerunLimits(stateful=has_services or app.suite.target.runs_code, slow_start=has_services)

    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        return [Call(case, variant, n) for variant in self.variants for case in cases for n in range(repeats)]

    async def ask(self, calls: Sequence[Call]) -> Answered:
        return list(zip(calls, await self.app.ask(calls), strict=True))
