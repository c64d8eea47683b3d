"""Near misses of JSON values and of tool calls."""

import json
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

from evalbot.files.values import children, parsed
from evalbot.messages.base import ToolCall
from evalbot.scorers.mutation import text
from evalbot.scorers.mutation.rules import Edit, Path
from evalbot.scorers.tool_calls import spelled

_ASIDES = frozenset(
    {"usage", "context", "retrieved", "metadata", "model", "created", "timestamp", "latency", "confidence", "reasoning"}
)
"""Keys that come with an answer and are no part of it."""
_MOST_PARTS = 200
_LABEL_WORDS = 3


def changes(value: Any, random: Random) -> Iterator[Edit]:
    for path, part in islice(_parts(value, ()), _MOST_PARTS):
        yield from (change.under(*path) for change in _own(part, random, nested=bool(path)))


def of_calls(calls: list[ToolCall], random: Random) -> Iterator[Edit]:
    written = spelled(calls)
    for at, call in enumerate(calls):
        before, after = written[:at], written[at + 1 :]
        yield Edit("dropped call", before + after)
        yield Edit("wrong tool", [*before, written[at] | {"name": "another_tool"}, *after])
        if isinstance(call.arguments, dict):
            for change in changes(call.arguments, random):
                yield Edit("changed argument", put(written, (at, "arguments", *change.path), change.value))


def put(whole: Any, path: Path, value: Any) -> Any:
    """A copy with `value` at the path, which is made if need be. JSON text stays text."""
    if not path:
        return value
    holder = parsed(whole)
    step = path[0]
    copy: Any
    if isinstance(holder, list) and str(step).isdecimal() and int(step) < len(holder):
        copy = list(holder)
        step = int(step)
        copy[step] = put(copy[step], path[1:], value)
    else:
        copy = dict(holder) if isinstance(holder, dict) else {}
        copy[step] = put(copy.get(step), path[1:], value)
    return json.dumps(copy, ensure_ascii=False) if isinstance(whole, str) else copy


def _parts(value: Any, path: Path) -> Iterator[tuple[Path, Any]]:
    yield path, value
    for step, part in children(value):
        if step not in _ASIDES:
            yield from _parts(part, (*path, step))


def _own(value: Any, random: Random, nested: bool) -> Iterator[Edit]:
    if isinstance(value, bool):
        yield Edit("flipped boolean", not value)
    elif isinstance(value, int | float):
        yield Edit("changed number", value * 2 + (1 if value >= 0 else -1))
    elif isinstance(value, str):
        yield from text.changes(value, random)
        if nested and 0 < len(value.split()) <= _LABEL_WORDS:
            yield Edit("changed value", "something else")
    elif isinstance(value, list) and value:
        at = random.randrange(len(value))
        yield Edit("dropped item", value[:at] + value[at + 1 :])
    elif isinstance(value, dict) and (keys := [key for key in value if key not in _ASIDES and value[key] is not None]):
        dropped = random.choice(keys)
        yield Edit("dropped key", {key: part for key, part in value.items() if key != dropped})
