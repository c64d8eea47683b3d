"""Decides whether an earlier run's reply is played at once, or as slowly as it came."""

import asyncio
from collections.abc import Callable, Hashable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple, Self

if TYPE_CHECKING:
    from evalbot.llm.proxy.apis import ModelRequest
    from evalbot.llm.proxy.meter import CallLog
    from evalbot.llm.proxy.recording import Recording

WORTH_SKIPPING = 0.1
"""A reply that took fewer seconds than this keeps its pace, since checking would cost more than skipping saves."""
_PROMPTS = ("system", "instructions", "systemInstruction", "messages", "contents", "input", "prompt")


class Abandoned(Exception):
    """The app's work is being cancelled, so its requests get no reply."""


class Skipped(NamedTuple):
    """The wait that one call was spared."""

    digest: bytes
    kinds: tuple[Hashable, ...]
    """Several ways to group it with the calls that may have the same time-out."""
    first_byte: float
    longest_gap: float
    seconds: float


@dataclass
class Pace:
    """The terms for one piece of an app's work, which `running/pacing.py` or `running/attribution.py` sets."""

    matters: Callable[[], bool]
    """Whether the pace could change the verdict. Until it could, every wait is skipped."""
    checked: bool = False
    """The slowest answers will be played again at their pace, so waits are skipped even where it matters."""
    free: bool = False
    """The work is only a check, and is abandoned before it pays for a call."""
    at_once: bool = False
    """Even this run's replies are played with no wait."""
    skipped: list[Skipped] = field(default_factory=list)
    abandoned: asyncio.Event = field(default_factory=asyncio.Event)

    @classmethod
    def of_lookup(cls) -> Self:
        """For work that only shows which calls are made."""
        return cls(lambda: False, free=True, at_once=True)

    def skips(self, log: "CallLog", request: "ModelRequest", digest: bytes, reply: "Recording") -> bool:
        """Whether to play the reply at once. If so, the wait is logged."""
        times = [reply.first or 0.0, *(chunk.seconds for chunk in reply.chunks)]
        if times[-1] < WORTH_SKIPPING:
            return False
        if log.loading:  # no check repeats what the app asks as it starts
            return not self.matters()
        if self.matters():
            if log.skipped and not self.checked:
                self._abandon()
            # An embedding is quick, and often comes before an edited prompt, whose call would abandon the work.
            if log.paid or not (self.checked and request.sampled):
                return False
        gap = max((later - earlier for earlier, later in pairwise(times)), default=0.0)
        skipped = Skipped(digest, _kinds(request, len(log.skipped) if log.case else 0), times[0], gap, times[-1])
        log.skipped.append(skipped)
        self.skipped.append(skipped)
        return True

    def before_paying(self, log: "CallLog") -> None:
        """An answer that needs checking must be free to ask again, so it cannot both skip a wait and pay for a call."""
        if not log.loading and (self.free or (log.skipped and self.matters())):
            self._abandon()
        log.paid = True

    def _abandon(self) -> None:
        self.abandoned.set()
        raise Abandoned


def _kinds(request: "ModelRequest", place: int) -> tuple[Hashable, ...]:
    """By the model, and also by its settings, the call's place in its answer, and how the prompt begins."""
    fields = request.fields
    model = (request.url.host, request.path, request.model)
    settings = tuple((name, value if isinstance(value, int | float) else None) for name, value in fields.items())
    prompts = [fields[name] for name in _PROMPTS if fields.get(name)] or [""]
    first, last = _text(prompts[0], 0), _text(prompts[-1], -1)
    traits = (None, settings, min(place, 3), hash(first), first[:40], first[:10], last[:10])
    return tuple((model, trait) for trait in traits)


def _text(prompt: Any, at: int) -> str:
    """The text of a prompt's first or last message, in any provider's shape."""
    if isinstance(prompt, list) and prompt:
        return _text(prompt[at], 0)
    if isinstance(prompt, Mapping):
        return _text(prompt.get("content") or prompt.get("parts") or prompt.get("text"), 0)
    return prompt if isinstance(prompt, str) else ""
