"""What evalbot remembers about a pull request. It is hidden in the second line of evalbot's own comment."""

import re
from datetime import datetime
from typing import Literal

from pydantic import AwareDatetime, BaseModel, Field, ValidationError

from evalbot.gate.acceptance import Waiver, Waivers
from evalbot.github.events import Sha
from evalbot.github.shown import Shown, Sizes, hidden
from evalbot.records import Accepted, Result, Verdict

KEPT = 100
"""More than the 51 attempts that GitHub allows one run, in a sixth of a comment."""

_LINE = re.compile(r"[^\n]*\n<!-- evalbot-state: ([^\n]*) -->")


class Attempt(BaseModel, frozen=True):
    """One verdict on one commit."""

    commit: Sha
    run: int = Field(ge=0, lt=2**63)
    attempt: int = Field(ge=0, lt=2**63)
    verdict: Verdict


class Acceptance(BaseModel, frozen=True):
    """One `/eval accept`."""

    command: int
    """The id of its comment."""
    by: str
    reason: str
    at: AwareDatetime
    of: Attempt
    """The verdict that it answers."""
    findings: tuple[str, ...]
    sizes: Sizes


class Memory(BaseModel, frozen=True):
    format: Literal[1] = 1
    attempts: tuple[Attempt, ...] = ()
    """Oldest first. The comment shows the last."""
    shown: Shown = Shown()
    accepted: tuple[Acceptance, ...] = ()
    """Oldest first. Each key is in one only: the one that allows it most."""
    lapsed: tuple[int, ...] = ()
    """The commands of those that the latest verdict had no use for, as when a later push mended the drop."""

    @property
    def waivers(self) -> Waivers:
        return {
            key: Waiver(size, Accepted(each.by, each.reason))
            for each in self.accepted
            for key, size in each.sizes.items()
        }

    @property
    def standing(self) -> Waivers:
        """The waivers that a merge takes to the default branch."""
        kept = tuple(each for each in self.accepted if each.command not in self.lapsed)
        return self.model_copy(update={"accepted": kept}).waivers

    def noting_lapsed(self, result: Result) -> "Memory":
        used = {breach.key for suite in result.suites for finding in suite.findings for breach in finding.breaches}
        lapsed = tuple(each.command for each in self.accepted if used.isdisjoint(each.sizes))
        return self.model_copy(update={"lapsed": lapsed})

    def acceptance(self, command: int) -> Acceptance | None:
        return next((each for each in self.accepted if each.command == command), None)

    def accepting(self, new: Acceptance) -> "Memory":
        if self.acceptance(new.command):
            return self
        old = self.waivers
        raised = {key: size for key, size in new.sizes.items() if key not in old or size > old[key].size}
        earlier = (
            each.model_copy(update={"sizes": {key: size for key, size in each.sizes.items() if key not in raised}})
            for each in self.accepted
        )
        return self.model_copy(update={"accepted": (*earlier, new.model_copy(update={"sizes": raised}))})

    def dated(self, edited_at: datetime) -> "Memory":
        """Note when the findings appeared, before another edit moves the comment's own time on."""
        shown = self.shown.model_copy(update={"since": self.shown.since or edited_at})
        return self.model_copy(update={"shown": shown})

    def showing(self, run: Attempt, shown: Shown) -> "Memory":
        """The same findings on the same commit keep their date."""
        same_commit = self.attempts and self.attempts[-1].commit == run.commit
        same = same_commit and self.shown.model_copy(update={"since": None}) == shown
        return self.adding(run).model_copy(update={"shown": self.shown if same else shown})

    def earlier(self, new: Attempt) -> list[Attempt]:
        """The other verdicts on the same commit."""
        return [each for each in self._without(new) if each.commit == new.commit]

    def has_later(self, new: Attempt) -> bool:
        return any((each.run, each.attempt) > (new.run, new.attempt) for each in self.earlier(new))

    def adding(self, new: Attempt) -> "Memory":
        return self.model_copy(update={"attempts": (*self._without(new), new)[-KEPT:]})

    def line(self) -> str:
        return f"<!-- evalbot-state: {hidden(self)} -->"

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
