"""The tokens of one call: as a provider or a target reports them, or as far as they can be foreseen."""

import json
from dataclasses import dataclass

from evalbot.llm.base import Prompt

_CHARACTERS_A_TOKEN = 4
_USUAL_REPLY = 300
_FRAMING = 1000
"""Room for what a provider adds to a prompt: its chat template, and its words about the schema."""
_ABSURD = 1e12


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


def read_tokens(usage: object) -> Tokens | None:
    """A `usage` object in Anthropic's or OpenAI's words. What is no sound number counts as not given."""
    given = _amount(usage, "input_tokens", "prompt_tokens")
    output = _amount(usage, "output_tokens", "completion_tokens")
    usd = _amount(usage, "usd", "cost")
    if not isinstance(usage, dict) or (given is None and output is None and usd is None):
        return None
    # OpenAI counts cached tokens among the prompt's, and Anthropic beside them.
    details = usage.get("prompt_tokens_details") or usage.get("input_tokens_details")
    among = min(_amount(details, "cached_tokens") or 0, given or 0)
    beside = _amount(usage, "cache_read_input_tokens") or 0
    written = _amount(usage, "cache_creation_input_tokens") or 0
    return Tokens(int((given or 0) - among), int(output or 0), int(among or beside), int(written), usd)


def _amount(data: object, *names: str) -> float | None:
    for value in map(data.get, names) if isinstance(data, dict) else ():
        if isinstance(value, int | float) and not isinstance(value, bool) and 0 <= value < _ABSURD:
            return float(value)
    return None


def likely(prompt: Prompt, max_tokens: int, reply: str | None = None) -> Tokens:
    output = _USUAL_REPLY if reply is None else len(reply) // _CHARACTERS_A_TOKEN + 1
    return Tokens(len(_whole(prompt)) // _CHARACTERS_A_TOKEN + 1, min(output, max_tokens))


def at_worst(prompt: Prompt, max_tokens: int) -> Tokens:
    """No tokenizer makes more than one token of a byte."""
    return Tokens(len(_whole(prompt).encode(errors="replace")) + _FRAMING, max_tokens)


def _whole(prompt: Prompt) -> str:
    return (prompt.system or "") + prompt.text + (json.dumps(prompt.schema) if prompt.schema else "")
