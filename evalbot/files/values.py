"""Small operations on JSON values."""

import hashlib
import json
from typing import Any, Final

MISSING: Final[Any] = object()

_canonical = json.JSONEncoder(sort_keys=True, separators=(",", ":")).encode


def dig(value: Any, path: str) -> Any:
    """The part of `value` at a dotted path such as `choices.0.text`, or MISSING. JSON text is looked into."""
    if isinstance(value, dict) and path in value:
        return value[path]
    for step in path.split("."):
        value = parsed(value)
        if isinstance(value, dict) and step in value:
            value = value[step]
        elif isinstance(value, list) and step.isdecimal() and int(step) < len(value):
            value = value[int(step)]
        else:
            return MISSING
    return value


def parsed(value: Any) -> Any:
    """The list or object that a text spells in JSON; any other value as it is."""
    if isinstance(value, str) and value.lstrip()[:1] in ("[", "{"):
        from pydantic_core import from_json

        try:
            return from_json(value, allow_inf_nan=False)
        except ValueError:
            pass
    return value


def as_text(value: Any) -> str:
    """Text as it is, a number as it was written, and anything else as JSON."""
    if isinstance(value, str | int | float) and not isinstance(value, bool):
        return str(value)
    return json.dumps(value, ensure_ascii=False)


def utf8(text: str) -> bytes:
    """Half a character, which JSON can spell, becomes a question mark."""
    return text.encode(errors="replace")


def canonical(value: Any) -> str:
    """One text for all equal values."""
    return _canonical(value)


def digest(value: Any, length: int = 12) -> str:
    return hashlib.sha256(canonical(value).encode()).hexdigest()[:length]
