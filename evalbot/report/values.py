"""Shortens inputs, outputs and errors to what a reviewer can take in. Gives plain text, not yet escaped."""

import json
from itertools import islice
from textwrap import indent
from typing import Any

from evalbot.report.escape import clip, line, uncoloured

NAME = 80
SENTENCE = 1_000
WIDTH = 84
"""Of a value's lines. With their labels, they fit a comment's code block without scrolling."""

_ITEMS = 20
_ID_KEYS = ("id", "doc_id", "chunk_id", "source")
_TEXT_KEYS = ("text", "content", "page_content")


def name(value: str) -> str:
    """A name as messages write it: between backticks, which it then cannot hold itself."""
    return "`" + (clip(value, NAME).replace("`", "'") or " ") + "`"


def brief(value: Any, most: int) -> str:
    """Any JSON value in about `most` characters."""
    lines = max(most // 60, 2)
    if isinstance(value, str):
        # Quotes are the only way to see that an answer is empty, or wrong by a blank at its end.
        if not value or value != value.strip():
            return _json(value, most)
        return _first(clip(value, most).split("\n"), lines * 2, "lines")
    if _objects(value):
        items = [f"{rank}. {_item(item, WIDTH - 6)}" for rank, item in enumerate(value[:lines], 1)]
        return _first(items, lines, "items", len(value))
    if isinstance(value, dict) and len(_json(value, most)) > WIDTH:
        share = max(most // len(value), WIDTH // 2)
        fields = [f"{clip(str(key), 30)}:{_field(part, share)}" for key, part in islice(value.items(), lines)]
        return _first(fields, lines, "fields", len(value))
    return _json(value, most)


def glimpse(value: Any, most: int) -> str:
    """The start of a value, on one line."""
    return clip(" ".join(value[: most * 4].split()), most) if isinstance(value, str) else _json(value, most)


def from_difference(base: Any, head: Any, most: int) -> tuple[Any, Any]:
    """Two long texts without their common start, which would be all that `brief` shows of either."""
    if isinstance(base, str) and isinstance(head, str) and base != head:
        differences = (at for at, (a, b) in enumerate(zip(base, head, strict=False)) if a != b)
        common = base[: next(differences, len(head))]
        if len(common) > most // 2 or common.count("\n") > most // WIDTH:
            start = len(common) - min(WIDTH // 2, most // 4)
            return "…" + base[start:], "…" + head[start:]
    return base, head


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


def _objects(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _field(value: Any, most: int) -> str:
    return "\n" + indent(brief(value, most), "  ") if _objects(value) else " " + _json(value, most)


def _item(item: Any, most: int) -> str:
    """A retrieved object as its id and the start of its text; anything else as JSON."""
    if isinstance(item, dict) and "role" not in item:
        label = next((item[key] for key in _ID_KEYS if key in item), None)
        body = next((item[key] for key in _TEXT_KEYS if isinstance(item.get(key), str)), None)
        if body is not None:
            prefix = "" if label is None else f"{glimpse(label, most)}: "
            return clip(line(prefix + glimpse(body, most)), most)
    return _json(item, most * 2)


def _json(value: Any, most: int) -> str:
    return clip(json.dumps(_pruned(value, most, depth=5), ensure_ascii=False, default=str), most)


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
    return [_pruned(item, share, depth - 1) for item in value[:_ITEMS]] + ["…"] * (len(value) > _ITEMS)
