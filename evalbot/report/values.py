"""Shortens names, inputs and errors to what a reviewer can take in. Gives plain text, not yet escaped."""

import json
import sys
from itertools import count, islice
from typing import Any

from evalbot.report.escape import clip, uncoloured

NAME = 80
SENTENCE = 1_000
WIDTH = 84
"""Of a value's lines. With their labels, they fit a comment's code block without scrolling."""

_ITEMS = 20
_WHOLE = 10**9


def name(value: str) -> str:
    """A name as messages write it: between backticks, which it then cannot hold itself."""
    return "`" + (clip(value, NAME).replace("`", "'") or " ") + "`"


def brief(value: Any, most: int | None) -> str:
    """Any JSON value in about `most` characters, or whole. A long list or object has a line for each part."""
    most = most or sys.maxsize
    lines = max(most // 60, 2)
    if isinstance(value, str):
        # Quotes are the only way to see that a text is empty, or has a blank at its end.
        if not value or value != value.strip(" "):
            return _json(value, most)
        return _first(clip(value, most).split("\n"), lines * 2, "lines")
    if not isinstance(value, dict | list) or len(_json(value, most)) <= WIDTH:
        return _json(value, most)
    share = max(most // len(value), WIDTH)
    labels = (f"{clip(str(key), NAME)}:" for key in value) if isinstance(value, dict) else map("{}.".format, count(1))
    parts = islice(value.values() if isinstance(value, dict) else value, lines)
    shown = [f"{label} {_json(part, share)}" for label, part in zip(labels, parts, strict=False)]
    return _first(shown, lines, "fields" if isinstance(value, dict) else "items", len(value))


def glimpse(value: Any, most: int) -> str:
    """The start of a value, on one line."""
    return clip(" ".join(value[: most * 4].split()), most) if isinstance(value, str) else _json(value, most)


def ending(output: str, most: int) -> str:
    """The end of a program's error output, where the cause is."""
    lines = uncoloured(output[-most * 4 :]).replace("\r\n", "\n").rstrip().split("\n")
    whole = "\n".join(lines)
    kept = "\n".join(lines[-max(most // 40, 3) :])[-most:]
    return kept if kept == whole and len(output) <= most * 4 else "…" + kept


def failure(error: str, most: int) -> str:
    """A row's error: the line on what went wrong, and the end of the rest."""
    first, _, rest = error.partition("\n")
    return f"{uncoloured(clip(first, most))}\n{ending(rest, most)}".rstrip()


def _first(lines: list[str], most: int, noun: str, total: int | None = None) -> str:
    total = total or len(lines)
    return "\n".join(lines[:most] + ([f"… {total:,} {noun} in all"] if total > most else []))


def _json(value: Any, most: int) -> str:
    kept = value if most > _WHOLE else _pruned(value, most, depth=5)
    return clip(json.dumps(kept, ensure_ascii=False, default=str), most)


def _pruned(value: Any, most: int, depth: int) -> Any:
    """`value` with its long parts cut, so that the first does not crowd out the others."""
    if isinstance(value, str):
        return clip(value, most)
    if not isinstance(value, dict | list | tuple) or not value:
        return value
    if depth == 0:
        return "…"
    share = max(most // len(value), 60)
    if isinstance(value, dict):
        kept = {clip(str(k), share): _pruned(v, share, depth - 1) for k, v in islice(value.items(), _ITEMS)}
        return kept | ({"…": "…"} if len(value) > _ITEMS else {})
    items = [_pruned(item, share, depth - 1) for item in value[:_ITEMS]]
    return [*items, "…"] if len(value) > _ITEMS else items
