"""What is asked of a model, and the ways that it can go."""

from collections.abc import Callable, Iterable
from typing import Any, Generic, Literal, NamedTuple, Protocol, Self, TypeVar

from evalbot.calls import Provenance
from evalbot.errors import Unmeasured
from evalbot.files.attachments import Attachment, named_in
from evalbot.records import Usage

T = TypeVar("T")

LEAST_SECONDS = 60.0
"""The least time-out for the judge and the simulated user, since the suite's `timeout` may be tight for them."""
CONTROL_TEXT = "Reply briefly."
"""A harmless text. If a model rejects this too, the text that it rejected before was not to blame."""


class Model(Protocol):
    """A model of your own: a function, sync or async, that a suite names in `function`.

    `schema` is the JSON Schema that a judge's reply must fit, and None for a prompt target. `settings` holds
    `model`, `max_tokens`, and `temperature` and `effort` if the suite sets them. Return the reply's text, or
    `{"text": ..., "usage": {"input_tokens": ..., "output_tokens": ...}}`.

    From a conversation's second turn on, it is also passed `earlier`: the `{"role", "content"}` before `prompt`.
    Where the texts show images or PDFs, as `[file 1]` and so on, it is passed `files`: a `{"path", "media_type"}` each.
    """

    def __call__(
        self, prompt: str, *, system: str | None, schema: dict[str, Any] | None, settings: dict[str, Any]
    ) -> Any: ...


class PromptTurn(NamedTuple):
    role: Literal["user", "assistant"]
    content: str


class Prompt(NamedTuple):
    text: str
    system: str | None = None
    schema: dict[str, Any] | None = None
    """The JSON Schema of the reply: every field required, no other allowed, and no bounds."""
    earlier: tuple[PromptTurn, ...] = ()
    """The turns of a chat that come before `text`, which is the user's last."""
    files: tuple[Attachment, ...] = ()
    """Each is sent in place of its name, wherever the user's turns have that."""

    @property
    def asked(self) -> list[str]:
        """The user's turns."""
        return [*(content for role, content in self.earlier if role == "user"), self.text]

    def showing(self, files: Iterable[Attachment]) -> Self:
        """This prompt, with those of the files that it names."""
        return self._replace(files=named_in(self.asked, files))


class Question(NamedTuple, Generic[T]):
    prompt: Prompt
    read: Callable[[str], T]
    """Turns the reply's text into a value, or raises `ValueError` with what is wrong with it."""
    draw: tuple[int, ...] = ()
    """Tells apart the samples of one prompt: the repeat, and the vote."""
    attempts: int = 1
    """How often to ask while the reply is refused, cut off or cannot be read."""
    control: Callable[[], Prompt] | None = None
    """Gives the prompt less the part that may be to blame if the model rejects it."""
    fresh: bool = False
    """The reply must not come from the cache."""


class Response(NamedTuple, Generic[T]):
    value: T | None = None
    error: str | None = None
    """One line on why there is no value, then perhaps the raw reply."""
    fault: bool = False
    """The error is the provider's, and says nothing about the prompt."""
    usage: Usage = Usage()
    """What the reply cost when it was made, also if this is a reuse of it."""
    seconds: float = 0.0
    """How long the model took when the reply was made, less any wait for a turn or a retry."""
    rejected: bool = False
    """The model does not take this prompt, though it takes the question's `control`."""
    provenance: Provenance = Provenance()


class OverBudget(Unmeasured):
    """The next call would cost more than the suite allows."""
