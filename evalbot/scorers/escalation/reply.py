"""Reads what the bot returned for one question."""

from dataclasses import dataclass
from typing import Any

from evalbot.errors import Unscorable
from evalbot.files.values import parsed, quoted

_MOST_COSINE = 1.001
"""Rounding can carry a cosine just past 1."""


@dataclass(frozen=True, slots=True)
class BotReply:
    retrieved: list[dict[str, Any]]
    fields: dict[str, Any]

    @property
    def cosines(self) -> list[float]:
        cosines = [item["score"] for item in self.retrieved if item.get("score") is not None]
        for cosine in cosines:
            if isinstance(cosine, bool) or not isinstance(cosine, int | float) or not abs(cosine) <= _MOST_COSINE:
                raise Unscorable(f"A `score` must be a cosine similarity, from -1 to 1, not {quoted(cosine)}.")
        return cosines

    @property
    def draft(self) -> str:
        draft = self.fields.get("draft")
        if not isinstance(draft, str | None):
            raise Unscorable(f"`draft` must be text or null, not {quoted(draft)}.")
        return (draft or "").strip()

    @property
    def message(self) -> str | None:
        message = self.fields.get("message")
        return message if isinstance(message, str) else None


def read_reply(output: Any) -> BotReply:
    fields = parsed(output)
    retrieved = parsed(fields.get("retrieved")) if isinstance(fields, dict) else None
    if not isinstance(retrieved, list) or not all(isinstance(item, dict) for item in retrieved):
        raise Unscorable(f"It must have `retrieved`, a list of `{{id, score}}`, and is {quoted(fields)}.")
    return BotReply(retrieved, fields)
