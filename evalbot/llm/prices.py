"""What tokens cost."""

import re
from collections.abc import Mapping
from functools import cache

from evalbot.llm.spec import Price
from evalbot.llm.tokens import Tokens
from evalbot.records import Usage

_LIST = {
    "claude-haiku-4-5": (1.0, 5.0, 0.10),
    "claude-haiku-5-5": (0.10, 0.50, 0.01),
    "claude-sonnet-5-5": (2.0, 10.0, 0.10),
    "claude-sonnet-5-6": (2.0, 10.0, 0.10),
    "claude-opus-5-5": (4.0, 20.0, 0.20),
    "claude-opus-5-6": (4.0, 20.0, 0.20),
}
"""Dollars for a million tokens in, out, and read from the prompt cache. docs/cost.md repeats them."""
_LONG_PROMPTS = {"claude-haiku-5-5": (100_000, 5)}
"""Above so many tokens in, the whole call costs so many times as much."""
_CACHE_WRITE = 1.25
_CLAUDE = re.compile(r"(?:^|[./])(claude-[a-z]+-\d+(?:-\d{1,2})?)(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?$")


@cache
def plain_name(model: str) -> str:
    """A Claude model's name, less its date and what Bedrock or Vertex add."""
    found = _CLAUDE.search(model)
    return found[1] if found else model


class Prices:
    def __init__(self, own: Mapping[str, Price]) -> None:
        self._own = own

    def knows(self, model: str) -> bool:
        return self._rates(model, 0) is not None

    def usage(self, model: str, tokens: Tokens) -> Usage:
        usd = tokens.usd
        if usd is None and (rates := self._rates(model, tokens.prompt)):
            given = tokens.input + _CACHE_WRITE * tokens.cache_write
            usd = (given * rates[0] + tokens.output * rates[1] + tokens.cache_read * rates[2]) / 1e6
        return Usage(1, tokens.prompt, tokens.output, usd)

    def _rates(self, model: str, prompt_tokens: int) -> tuple[float, ...] | None:
        name = plain_name(model)
        if own := self._own.get(model) or self._own.get(name):
            return own.input, own.output, own.input if own.cache_read is None else own.cache_read
        if name not in _LIST:
            return None
        above, times = _LONG_PROMPTS.get(name, (0, 1))
        return tuple(rate * (times if prompt_tokens > above else 1) for rate in _LIST[name])
