"""Messages and tool calls as plain values, the same whichever SDK wrote them."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from evalbot.files.values import MISSING

RawMessage = dict[str, Any]
"""A message as JSON, in the shape of whoever wrote it."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    """Two calls are equal if their names and arguments are."""

    name: str
    arguments: Any = MISSING
    """MISSING where none are stated."""
    id: Any = field(default=None, compare=False)
    result: Any = field(default=MISSING, compare=False)
    """MISSING where there is none, or none was looked for."""
    raw: Any = field(default=None, compare=False, repr=False)
    """The JSON that it was read from."""

    @property
    def arguments_or_empty(self) -> Any:
        return {} if self.arguments is MISSING else self.arguments


class ToolResult(NamedTuple):
    """What a tool returned, and whatever tells which call that answers."""

    value: Any
    id: Any = None
    name: Any = None
    raw_call: Any = None
    """The JSON of the call, where that holds its own result."""


class Message(NamedTuple):
    role: str
    """`system`, `user`, `assistant` or `tool`. A role that is not known is kept, in lower case."""
    text: str
    """What it says, without thoughts, calls and results."""
    calls: list[ToolCall]
    results: list[ToolResult]
    """These may answer the calls of earlier messages."""
