"""Small operations on JSON values."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from typing import Any, Final, TypeVar, cast
from unicodedata import normalize

from evalbot.files import fences

T = TypeVar("T")

MISSING: Final[Any] = object()
SCALARS = (str, int, float)

canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":"), check_circular=False).encode
"""One text for all equal values."""


class Alternatives(list[Any]):
    """What a case expects, where any one of the items is right."""


def dig(value: Any, path: str) -> Any:
    """The part of `value` at a dotted path such as `choices.0.text`, or MISSING. JSON text is looked into."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        value = parsed(value)
        value = _fenced_json(value) if isinstance(value, str) else value
        if isinstance(value, dict) and step not in value:
            step = next((key for key in value if composed(key) == composed(step)), step)
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def _fenced_json(text: str) -> Any:
    """The list or object in a text's code fence. To pick one of several would be a guess."""
    on_one_line = text.strip().strip("`").removeprefix("json")
    values = map(parsed, [on_one_line, *(fences.blocks(text) or ())])
    found = {canonical(value): value for value in values if not isinstance(value, str)}
    return found.popitem()[1] if len(found) == 1 else text


def with_part(value: Any, keys: Sequence[str], part: Any) -> Any:
    """A copy of `value` that has `part` where `keys` lead. What is missing on the way is made."""
    if not keys:
        return part
    key, *rest = keys
    value = parsed(value)
    if isinstance(value, list) and key.isdecimal() and int(key) < len(value):
        return [with_part(item, rest, part) if at == int(key) else item for at, item in enumerate(value)]
    holder = value if isinstance(value, dict) else {}
    return holder | {key: with_part(holder.get(key), rest, part)}


def children(value: Any) -> Iterable[tuple[Any, Any]]:
    """What an object or a list holds, each with its key or index. Any other value holds nothing."""
    if isinstance(value, dict):
        return value.items()
    return enumerate(value) if isinstance(value, list) else ()


def parsed(value: Any) -> Any:
    """The list or object that a text spells in JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        from pydantic_core import from_json

        try:
            return from_json(value, allow_inf_nan=False)
        except (ValueError, TypeError):  # the second is for half a character
            pass
    return value


def as_text(value: Any) -> str:
    """Text as it is, a number as it was written, and anything else as JSON."""
    if isinstance(value, SCALARS) and not isinstance(value, bool):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def composed(value: T) -> T:
    """The value with each text in Unicode's form C, so that `é` is the same whether it is one character or two."""
    if isinstance(value, str):
        return value if value.isascii() else cast(T, normalize("NFC", value))
    if isinstance(value, dict):
        return cast(T, {composed(key): composed(part) for key, part in value.items()})
    return cast(T, list(map(composed, value))) if isinstance(value, list) else value


def folded(text: str) -> str:
    """One text for all that differ only in case or Unicode form."""
    return composed(composed(text).casefold())


def utf8(text: str) -> bytes:
    """Half a character, which JSON can spell, becomes a question mark."""
    return text.encode(errors="replace")


def digest(value: Any, length: int = 12) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:length]


def same(left: Any, right: Any, ignore_case: bool = False) -> bool:
    """Equality of JSON values. Unlike Python's, it holds `true` apart from 1, and ignores Unicode forms."""
    if isinstance(left, dict) and isinstance(right, dict):
        left, right = ({composed(key): part for key, part in each.items()} for each in (left, right))
        return left.keys() == right.keys() and all(same(left[k], right[k], ignore_case) for k in left)
    if isinstance(left, list) and isinstance(right, list):
        return len(left) == len(right) and all(same(a, b, ignore_case) for a, b in zip(left, right, strict=True))
    if isinstance(left, str) and isinstance(right, str):
        return left == right or (folded(left) == folded(right) if ignore_case else composed(left) == composed(right))
    return bool(left == right) and isinstance(left, bool) == isinstance(right, bool)


def clipped(text: str, most: int = 60) -> str:
    """Foreign text as one short line, for a note or an error."""
    line = " ".join(text.split())
    return line if len(line) <= most else f"{line[: most - 1]}…"


def slug(text: str) -> str:
    """A text's first words as a name."""
    return "-".join(re.findall(r"[^\W_]+", text.lower())[:5])[:40]


def quoted(value: Any) -> str:
    """A value as a name between backticks, which none of its own may close."""
    return "`{}`".format(clipped(as_text(value)).replace("`", "'") or '""')
