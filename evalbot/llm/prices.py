"""What tokens cost: by the suite's `prices`, or else by the list that comes with genai-prices."""

import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from datetime import UTC, date, datetime, time
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

from evalbot.llm.cache import Cache
from evalbot.llm.providers.access import access_to
from evalbot.llm.spec import ModelSpec, Price
from evalbot.llm.tokens import Tokens
from evalbot.records import Usage

_CACHE_WRITE = 1.25
_REGIONAL = 1.1
"""What Bedrock and Vertex charge outside their global endpoints, for Claude 4.5 and later."""
_BEFORE_REGIONAL = re.compile(r"claude-[a-z]+-4(-[01])?")
_CLAUDE = re.compile(r"(?:^|[./])(claude-[a-z]+-\d+(?:-\d{1,2})?)(?:[-@]\d{8})?(?:-v\d+(?::\d+)?)?$")
_CLOSED = re.compile(r"claude|gpt-(?!oss)|o\d|gemini|grok", re.IGNORECASE)
"""The models that nobody can run for themselves, so that any server of them pays their maker."""
_PREFIXED = re.compile(r"([\w-]+)[:/](.+)")
_BEDROCK_ID = re.compile(r"[a-z-]+\.[a-z]")


class Tariff(NamedTuple):
    """Dollars for a million tokens of each kind, and for the request itself."""

    input: float
    output: float
    cache_read: float
    cache_write: float
    request: float = 0.0
    above: int = -1
    """They apply to a prompt of more tokens than this."""


class Listing(NamedTuple):
    tiers: tuple[Tariff, ...] = ()
    """For ever longer prompts. There is none if the price is unknown."""
    assumed: bool = False
    """The price is the maker's, though the server is another."""


@cache
def plain_name(model: str) -> str:
    """A Claude model's name, less its date and what Bedrock or Vertex add."""
    found = _CLAUDE.search(model)
    return found[1] if found else model


class Prices:
    """A model is given as a suite names it, or by the bare name that a target reports."""

    def __init__(self, own: Mapping[str, Price], store: Cache, warn: Callable[[str], None]) -> None:
        self._own = own
        self._store = store
        self._warn = warn
        self._tiers = cache(self._find)

    def knows(self, model: ModelSpec | str) -> bool:
        return bool(self._tiers(model))

    def usage(self, model: ModelSpec | str, tokens: Tokens) -> Usage:
        usd = tokens.usd
        if usd is None and (tiers := self._tiers(model)):
            rates = next(tier for tier in reversed(tiers) if tokens.prompt > tier.above)
            given = tokens.input * rates.input + tokens.cache_write * rates.cache_write
            usd = (given + tokens.output * rates.output + tokens.cache_read * rates.cache_read) / 1e6 + rates.request
        return Usage(1, tokens.prompt, tokens.output, usd)

    def _find(self, model: ModelSpec | str) -> tuple[Tariff, ...]:
        name = model if isinstance(model, str) else model.name
        if own := self._own.get(name) or self._own.get(plain_name(name)):
            cache_read = own.input if own.cache_read is None else own.cache_read
            return (Tariff(own.input, own.output, cache_read, own.input * _CACHE_WRITE),)
        if isinstance(model, str):
            return listed(name).tiers if name else ()
        region = os.environ.get("CLOUD_ML_REGION") if model.provider == "vertex" else None
        listing = self._remembered(name, model.provider, access_to(model).url, region)
        if listing.assumed:
            self._warn(
                f"`{name}` is counted at its maker's price, since that of its server is unknown. "
                "Add it to `prices` to confirm or correct that."
            )
        return listing.tiers

    def _remembered(self, *model: Any) -> Listing:
        """The library takes as long to import as a whole cached run, so the cache keeps its answer for the day."""
        library = find_spec("genai_prices")
        installed = Path(library.origin).stat().st_mtime if library and library.origin else None
        key = json.dumps([*model, installed, str(_today())])
        with suppress(ValueError, TypeError):
            tiers, assumed = json.loads(self._store.price(key) or "")
            return Listing(tuple(Tariff(*tier) for tier in tiers), assumed)
        listing = listed(*model)
        self._store.put_price(key, json.dumps(listing))
        return listing


def listed(name: str, provider: str | None = None, url: str | None = None, region: str | None = None) -> Listing:
    """The list price of whoever sells the model: the owner of the server's address, or else whom its name points to."""
    plain = plain_name(name)
    if _CLAUDE.search(name):
        on_bedrock = provider == "bedrock" or "anthropic.claude" in name
        regional = "global." not in name if on_bedrock else region not in (None, "", "global")
        times = _REGIONAL if regional and not _BEFORE_REGIONAL.fullmatch(plain) else 1.0
        return Listing(_tiers(plain, "anthropic", times=times))
    if provider in ("bedrock", "vertex"):
        return Listing(_tiers(name, "aws" if provider == "bedrock" else "google"))
    if url and (tiers := _tiers(name, url=url)):
        return Listing(tiers)
    if _BEDROCK_ID.match(name) and not url:
        return Listing(_tiers(name, "aws"))
    # As in `openai/gpt-4o` and `groq:llama-3.3-70b-versatile`. Ollama's `deepseek-r1:8b` so names no seller.
    prefixed = _PREFIXED.fullmatch(name.removeprefix("models/"))
    seller, bare = prefixed.groups() if prefixed else (None, name.removeprefix("models/"))
    seller = seller or ("openai" if bare.startswith("text-embedding-") else None)  # which the library cannot place
    tiers = _tiers(bare, seller) if _CLOSED.match(bare) or not (url or bare.startswith("gpt-oss")) else ()
    return Listing(tiers, assumed=bool(url and tiers))


def _tiers(name: str, seller: str | None = None, url: str | None = None, times: float = 1.0) -> tuple[Tariff, ...]:
    """The library fetches newer prices only when it is asked to, which evalbot never does."""
    from genai_prices.data_snapshot import get_snapshot

    try:
        _, model = get_snapshot().find_provider_model(name, None, seller, url)
    except LookupError:
        return ()
    # A price that follows the clock is taken at its peak, so that the hour of a run changes no cost.
    hourly = (model.get_prices(datetime.combine(_today(), time(hour), UTC)) for hour in range(24))
    price = max(hourly, key=lambda each: _rate(each.input_mtok, 0))
    if price.input_mtok is None:
        return ()
    cached = (price.input_mtok if rate is None else rate for rate in (price.cache_read_mtok, price.cache_write_mtok))
    rates = (price.input_mtok, price.output_mtok, *cached)
    starts = sorted({-1, *(tier.start for rate in rates for tier in getattr(rate, "tiers", ()))})
    request = _rate(price.requests_kcount, 0) / 1000
    return tuple(
        Tariff._make([*(times * _rate(rate, above + 1) for rate in rates), request, above]) for above in starts
    )


def _rate(price: Any, prompt_tokens: int) -> float:
    reached = [tier.price for tier in getattr(price, "tiers", ()) if prompt_tokens > tier.start]
    return float(reached[-1] if reached else getattr(price, "base", price) or 0)


def _today() -> date:
    return datetime.now(UTC).date()
