"""The tokens of one call: as they were counted, or as far as they can be foreseen."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalbot.files.attachments import PDF
from evalbot.llm.base import Prompt

SERVICE_TIERS = ("flex", "priority", "fast", "ultrafast")
_CHARS_PER_TOKEN = 4
_USUAL_REPLY_TOKENS = 300
_TEMPLATE_TOKENS = 1000
"""Room for what a provider adds to a prompt: its chat template, and its words about the schema."""
_USUAL_IMAGE, _USUAL_PAGE, _LARGE_PAGE = 1_600, 3_000, 10_000
"""Providers scale an image down, and read a PDF's page as its text and an image, so bytes say little of the tokens."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int = 0
    """The prompt's tokens, less those that were read from, or written to, the provider's prompt cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None
    """The cost, where it was reported."""
    details: tuple[tuple[str, float], ...] = ()
    """The rest of the usage, by genai-prices' names: `web_searches`, or the `input_audio_tokens` among the input."""
    service_tier: str = ""
    """Set only for a tier that has its own price, such as `priority` or `flex`."""

    def __bool__(self) -> bool:
        """No call takes no tokens, so a server that reports only zeros has not counted them."""
        return bool(self.prompt or self.output or self.details) or self.usd is not None

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


def service_tier_in(fields: Mapping[str, object]) -> str:
    """The service tier of a request, a reply or a usage. Anthropic calls its fast tier a `speed`."""
    named = (fields.get(key) for key in ("speed", "service_tier", "serviceTier"))
    return next((str(tier) for tier in named if tier in SERVICE_TIERS), "")


def likely_tokens(prompt: Prompt, max_tokens: int, reply: str | None = None) -> Tokens:
    output = _USUAL_REPLY_TOKENS if reply is None else len(reply) // _CHARS_PER_TOKEN + 1
    files = _file_tokens(prompt, _USUAL_IMAGE, _USUAL_PAGE)
    return Tokens(len(_full_text(prompt)) // _CHARS_PER_TOKEN + 1 + files, min(output, max_tokens))


def worst_case_tokens(prompt: Prompt, max_tokens: int) -> Tokens:
    """The most that a call can take. No tokenizer makes more than one token of a byte."""
    files = _file_tokens(prompt, _LARGE_PAGE, _LARGE_PAGE)
    return Tokens(len(_full_text(prompt).encode(errors="replace")) + _TEMPLATE_TOKENS + files, max_tokens)


def embedding_tokens(texts: Sequence[str]) -> Tokens:
    return Tokens(sum(len(text) // _CHARS_PER_TOKEN + 1 for text in texts))


def _file_tokens(prompt: Prompt, image: int, page: int) -> int:
    times = {file: sum(text.count(file) for text in prompt.asked) for file in prompt.files}
    return sum(count * (file.pages * page if file.media_type == PDF else image) for file, count in times.items())


def _full_text(prompt: Prompt) -> str:
    earlier = "".join(f"<|{role}|>\n{content}<|end|>\n" for role, content in prompt.earlier)
    return (prompt.system or "") + earlier + prompt.text + (json.dumps(prompt.schema) if prompt.schema else "")
