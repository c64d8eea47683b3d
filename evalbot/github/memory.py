"""What evalbot remembers about a pull request. It is hidden in the second line of evalbot's own comment."""

import re
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from evalbot.github.events import Sha
from evalbot.records import Verdict

KEPT = 100
"""More than the 51 attempts that GitHub allows one run, in a sixth of a comment."""

_LINE = re.compile(r"[^\n]*\n<!-- evalbot-state: ([^\n]*) -->")


class Attempt(BaseModel, frozen=True):
    """One verdict on one commit."""

    commit: Sha
    run: int = Field(ge=0, lt=2**63)
    attempt: int = Field(ge=0, lt=2**63)
    verdict: Verdict


class Memory(BaseModel, frozen=True):
    format: Literal[1] = 1
    attempts: tuple[Attempt, ...] = ()
    """Oldest first."""

    def earlier(self, new: Attempt) -> list[Attempt]:
        """The other verdicts on the same commit."""
        return [each for each in self._without(new) if each.commit == new.commit]

    def has_later(self, new: Attempt) -> bool:
        return any((each.run, each.attempt) > (new.run, new.attempt) for each in self.earlier(new))

    def adding(self, new: Attempt) -> "Memory":
        return self.model_copy(update={"attempts": (*self._without(new), new)[-KEPT:]})

    def line(self) -> str:
        # Without `>`, no text that is kept here can close the HTML comment.
        return "<!-- evalbot-state: {} -->".format(self.model_dump_json().replace(">", "\\u003e"))

    def _without(self, new: Attempt) -> list[Attempt]:
        same = (new.commit, new.run, new.attempt)
        return [each for each in self.attempts if (each.commit, each.run, each.attempt) != same]


def recall(body: str) -> Memory | None:
    """The memory in one of evalbot's own comments; None if it is damaged, or of another format."""
    found = _LINE.match(body)
    try:
        return Memory.model_validate_json(found[1]) if found else Memory()
    except ValidationError:
        return None
