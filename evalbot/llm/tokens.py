"""The tokens of one call: as they were counted, or as far as they can be foreseen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalbot.files.attachments import PDF
from evalbot.llm.base import Prompt

SERVICE_TIERS = ("flex", "priority", "fast", "ultrafast")
_CHARACTERS_A_TOKEN = 4
_USUAL_REPLY = 300
_FRAMING = 1000
"""Room for what a provider adds to a prompt: its chat template, and its words about the schema."""
_USUAL_IMAGE, _USUAL_PAGE, _LARGE_PAGE = 1_600, 3_000, 10_000
"""Providers scale an image down, and read a PDF's page as its text and an image, so bytes say little of the tokens."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int = 0
    """Less those that were read from, or written to, the provider's prompt cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None
    """The cost, where it was reported."""
    details: tuple[tuple[str, float], ...] = ()
    """The rest of the usage, by genai-prices' names: `web_searches`, or the `input_audio_tokens` among the input."""
    service_tier: str = ""
    """One that has its own price, such as `priority` or `flex`."""

    def __bool__(self) -> bool:
        """No call takes no tokens, so a server that reports only zeros has not counted them."""
        return bool(self.prompt or self.output or self.details) or self.usd is not None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


def service_tier_in(fields: Mapping[str, object]) -> str:
    """Of a request, a reply or a usage. Anthropic calls its fast tier a `speed`."""
    named = (fields.get(key) for key in ("speed", "service_tier", "serviceTier"))
    return next((str(tier) for tier in named if tier in SERVICE_TIERS), "")


def likely(prompt: Prompt, max_tokens: int, reply: str | None = None) -> Tokens:
    output = _USUAL_REPLY if reply is None else len(reply) // _CHARACTERS_A_TOKEN + 1
    files = _shown(prompt, _USUAL_IMAGE, _USUAL_PAGE)
    return Tokens(len(_whole(prompt)) // _CHARACTERS_A_TOKEN + 1 + files, min(output, max_tokens))


def at_worst(prompt: Prompt, max_tokens: int) -> Tokens:
    """No tokenizer makes more than one token of a byte."""
    files = _shown(prompt, _LARGE_PAGE, _LARGE_PAGE)
    return Tokens(len(_whole(prompt).encode(errors="replace")) + _FRAMING + files, max_tokens)


def to_embed(texts: Sequence[str]) -> Tokens:
    return Tokens(sum(len(text) // _CHARACTERS_A_TOKEN + 1 for text in texts))


def _shown(prompt: Prompt, image: int, page: int) -> int:
    times = {file: sum(text.count(file) for text in prompt.asked) for file in prompt.files}
    return sum(count * (file.pages * page if file.media_type == PDF else image) for file, count in times.items())


def _whole(prompt: Prompt) -> str:
    earlier = "".join(f"<|{role}|>\n{content}<|end|>\n" for role, content in prompt.earlier)
    return (prompt.system or "") + earlier + prompt.text + (json.dumps(prompt.schema) if prompt.schema else "")
