"""What all sides have in common."""

from abc import ABC, abstractmethod
from collections.abc import Sequence

from evalbot.calls import Answered, Call
from evalbot.errors import Unmeasured
from evalbot.files.values import canonical
from evalbot.gate.reruns import RerunLimits
from evalbot.records import Case, Row, Run, Variant
from evalbot.running.app import App
from evalbot.suite.model import Suite


class Side(ABC):
    """Anything that answers calls."""

    suite: Suite
    """The suite, as the side's own revision has it."""
    variants: Sequence[Variant]
    rerun_limits: RerunLimits | None = None
    """How the side can answer a case again. None if it cannot."""

    @abstractmethod
    def calls(self, cases: Sequence[Case], repeats: int) -> list[Call]:
        """The calls of the planned run."""

    @abstractmethod
    async def ask(self, calls: Sequence[Call]) -> Answered:
        """An answer to each call, and perhaps to others that came with them. Only the experiment calls this."""

    @abstractmethod
    def as_run(self, rows: list[Row]) -> Run:
        """The side's scored rows, with the commit that they come from and what they took."""

    def like(self, other: "Side") -> "Side":
        """This side, made ready to answer the cases that `other` has answered."""
        return self

    def told(self, call: Call) -> str:
        """All that the side learns from a call. Calls that tell it the same can share an answer."""
        return canonical([call.case.input, call.case.at_most and call.case.extra.get("output")])

    @property
    def failure(self) -> Unmeasured | None:
        """Why the side answers no more."""
        return None

    @property
    def warnings(self) -> Sequence[str]:
        return ()

    @property
    def requests_sent(self) -> list[bytes] | None:
        """The digests of the planned run's requests to models. None if no proxy was there to see them."""
        return None


class AppSide(Side):
    """A side whose answers come from running the user's code."""

    def __init__(self, app: App) -> None:
        self.app = app
        self.suite = app.suite

    def as_run(self, rows: list[Row]) -> Run:
        app = self.app
        return Run(app.checkout.commit, rows, app.seconds, app.checkout.dirty, usage=app.metering.usage)

    def told(self, call: Call) -> str:
        return canonical([super().told(call), self.suite.target.passed(call.case), self.app.users.identity(call)])

    @property
    def failure(self) -> Unmeasured | None:
        return self.app.failure

    @property
    def warnings(self) -> Sequence[str]:
        return self.app.warnings

    @property
    def requests_sent(self) -> list[bytes] | None:
        meter = self.app.metering.meter
        return meter.planned.requests if meter else None
