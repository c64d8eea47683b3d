"""What every target shares."""

from abc import abstractmethod
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from evalbot.calls import Call
from evalbot.llm.gateway import Gateway
from evalbot.llm.routes import Host
from evalbot.llm.spec import ModelSpec
from evalbot.options import Many, Options
from evalbot.process.child import Environment, Reply
from evalbot.process.pool import Pool
from evalbot.process.start import Start
from evalbot.process.worker import Message
from evalbot.records import Case, Variant

DEFAULT_CONCURRENCY = 8


class Labels(NamedTuple):
    """Two ways to tell the proxy which answer a model call belongs to."""

    header: str
    variables: Mapping[str, str]
    """For a process that gives this one answer."""


class Setting(NamedTuple):
    """What a target runs with."""

    where: Environment
    timeout: float
    concurrency: int | None
    """None where the suite does not say."""
    gateway: Gateway
    host: Host
    start: Start | None = None
    """With a `start`, a server at one address may be another on the other side."""
    labels: Callable[[Call], Labels] | None = None
    on_request: Callable[[object], None] | None = None
    """Is told the text of each request that the target has evalbot send to a model."""


Advance = Callable[[int], None]
Answerer = Callable[[Sequence[Call], Advance], Awaitable[list[Reply]]]
"""Gives a reply for each call, in order, and reports how many are done as it goes."""


class Pooled:
    """The `Answerer` of a target that has long-lived workers."""

    def __init__(self, pool: Pool, message: Callable[[Call], Message]) -> None:
        self.pool = pool
        self.message = message

    async def __call__(self, calls: Sequence[Call], advance: Advance) -> list[Reply]:
        return await self.pool.map(list(map(self.message, calls)), advance)


def session_fields(call: Call) -> dict[str, str]:
    """What a target is told of the conversation, if the call is a turn of one."""
    return call.session.fields if call.session else {}


class Target(Options):
    runs_code: ClassVar[bool] = True
    """False if it can answer without running the user's code, and so in a dry run."""
    runs_shell: ClassVar[bool] = False
    runs_python: ClassVar[bool] = False
    """Its workers can also call other functions of the user's."""

    with_: Many[str] = Field(default=[], alias="with")
    """The fields of the case that the target gets besides its input."""

    @abstractmethod
    def serve(self, setting: Setting) -> AbstractAsyncContextManager[Answerer]:
        """Make the target ready, and clean up after it. Raises `Unmeasured` if it cannot run at all."""

    def files(self) -> list[str]:
        """The files, relative to the checkout, that it is known to read. A module has several possible ones."""
        return []

    def all_files(self, root: Path, variants: Sequence[Variant]) -> list[str]:
        """`files`, with those that the variants name and those that these lead to."""
        return self.files()

    def models(self, variants: Sequence[Variant]) -> list[ModelSpec]:
        """The models that evalbot calls for it."""
        return []

    def check(self, root: Path, variants: Sequence[Variant]) -> None:
        """Raise `Invalid` if it could answer no case. Called before anything runs."""

    def port(self, variables: Mapping[str, str]) -> int | None:
        """The port of this machine that it calls, given a side's environment."""
        return None

    def shares_server(self, other: "Target") -> bool:
        """Whether both would reach one server, unless `start` gives each side its own."""
        return False

    def arguments(self, call: Call) -> dict[str, Any]:
        """All that the target is told of a call, by name."""
        return {"input": call.case.input, **session_fields(call), **self.passed(call.case), **call.variant.settings}

    def values(self, call: Call) -> dict[str, Any]:
        """What a template sees: the arguments, and the keys of an input that is an object."""
        keys = call.case.input if isinstance(call.case.input, dict) else {}
        return keys | self.arguments(call)

    def passed(self, case: Case) -> dict[str, Any]:
        """The fields that `with` names. One that this case lacks is null."""
        if not self.with_:
            return {}
        fields = case.as_dict()
        return {name: fields.get(name) for name in self.with_}
