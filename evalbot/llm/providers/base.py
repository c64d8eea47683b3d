"""What every provider offers, and how its calls fail."""

from collections.abc import Sequence
from typing import Literal, NamedTuple, Protocol

from evalbot.llm.base import Prompt
from evalbot.llm.spec import ModelSpec
from evalbot.llm.tokens import Tokens

FailureKind = Literal["limited", "down", "late", "crashed", "untried", "rejected", "invalid"]
"""Why a call failed.

- limited: a rate limit
- down: a server's error, or no connection
- late: a time-out
- crashed: a function's error, or a reply that is no model's
- untried: too many calls before it had failed
- rejected: a bad prompt
- invalid: a bad request, which may or may not be the prompt's doing
"""


class Completion(NamedTuple):
    """A reply that has to be paid for."""

    text: str
    tokens: Tokens
    seconds: float
    flaw: str | None = None
    """Why the text is not a whole answer, as a sentence."""
    rejected: bool = False
    """The flaw is that the model would not take the prompt."""


class Embeddings(NamedTuple):
    """A reply with a vector for each text, which has to be paid for."""

    vectors: list[str]
    """Each is packed as text, as `vectors.checked` gives them."""
    tokens: Tokens


class Failure(Exception):
    """A call that gave no reply."""

    def __init__(self, kind: FailureKind, message: str, wait: float | None = None) -> None:
        super().__init__(message)
        self.kind = kind
        self.wait = wait
        """The seconds that the server asks for."""


class Provider(Protocol):
    async def complete(self, spec: ModelSpec, prompt: Prompt, timeout: float) -> Completion:
        """Try once. Raises `Failure`, or `Unmeasured` where no other prompt would do better."""

    async def embed(self, spec: ModelSpec, texts: Sequence[str], timeout: float) -> Embeddings:
        """Try once. It raises what `complete` does."""

    async def close(self) -> None: ...
