"""The tokens of one call: as they were counted, or as far as they can be foreseen."""

import json
from dataclasses import dataclass

from evalbot.llm.base import Prompt

_CHARACTERS_A_TOKEN = 4
_USUAL_REPLY = 300
_FRAMING = 1000
"""Room for what a provider adds to a prompt: its chat template, and its words about the schema."""


@dataclass(frozen=True, slots=True)
class Tokens:
    input: int = 0
    """Less those that were read from, or written to, the provider's prompt cache."""
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0
    usd: float | None = None
    """The cost, where it was reported."""

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


def likely(prompt: Prompt, max_tokens: int, reply: str | None = None) -> Tokens:
    output = _USUAL_REPLY if reply is None else len(reply) // _CHARACTERS_A_TOKEN + 1
    return Tokens(len(_whole(prompt)) // _CHARACTERS_A_TOKEN + 1, min(output, max_tokens))


def at_worst(prompt: Prompt, max_tokens: int) -> Tokens:
    """No tokenizer makes more than one token of a byte."""
    return Tokens(len(_whole(prompt).encode(errors="replace")) + _FRAMING, max_tokens)


def _whole(prompt: Prompt) -> str:
    earlier = "".join(f"<|{role}|>\n{content}<|end|>\n" for role, content in prompt.earlier)
    return (prompt.system or "") + earlier + prompt.text + (json.dumps(prompt.schema) if prompt.schema else "")
