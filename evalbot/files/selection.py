"""`key` and `fields`, which say where a user's own file keeps its records and their values."""

from collections.abc import Mapping
from typing import Any

from evalbot.errors import suggest
from evalbot.files.source import Place
from evalbot.files.values import MISSING, dig


def under_key(place: Place, data: Any, key: str) -> tuple[Place, Any]:
    """The part of a document at a dotted path, and its place."""
    found = dig(data, key)
    if found is MISSING:
        raise place.error(f"there is no `{key}`. {suggest(key, data if isinstance(data, dict) else ())}")
    return place.at(*key.split(".")), found


def with_fields(record: dict[str, Any], fields: Mapping[str, str]) -> dict[str, Any]:
    """A copy in which each name of `fields` holds what was at its column or dotted path."""
    if not fields:
        return dict(record)
    moved = {name: dig(record, path) for name, path in fields.items()}
    rest = {key: value for key, value in record.items() if key not in fields and key not in fields.values()}
    return rest | {name: value for name, value in moved.items() if value is not MISSING}
