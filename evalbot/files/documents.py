"""JSON, JSON Lines and YAML files as values."""

import re
from collections.abc import Iterator
from typing import Any

import jiter

from evalbot.files import limits
from evalbot.files.source import Place, Source

_POSITION = re.compile(r" at line (\d+) column (\d+)$")
_FIXES = {
    ("```",): "Remove the Markdown fence",
    ("//", "/*", "#"): "Remove the comment",
    ("NaN", "Infinity"): "Write a finite number or null",
}


def read_document(source: Source) -> Any:
    """The value in a JSON or YAML file; None if it is empty."""
    if source.path.suffix.lower() == ".json":
        return _shallow(Place(source, line=1), read_json(source))
    from evalbot.files import yaml

    return _shallow(Place(source, line=1), yaml.load(source, source.text()))  # aliases deepen what they are put in


def _shallow(place: Place, value: Any) -> Any:
    if limits.too_deep(value):
        raise place.error(limits.FLATTEN)
    return value


def read_json(source: Source) -> Any:
    text = source.text()
    return parse_json(Place(source), text) if text.strip() else None


def read_lines(source: Source) -> Iterator[tuple[Place, Any]]:
    """The values in a JSON Lines file."""
    return ((place, parse_json(place, line)) for place, line in lines_of(source))


def lines_of(source: Source) -> Iterator[tuple[Place, str]]:
    # Not splitlines(), which also breaks at U+2028 inside a string.
    text = source.text()
    for number, line in enumerate(text.split("\n" if "\n" in text else "\r"), 1):
        if line.strip():
            yield Place(source, line=number), line


def parse_json(place: Place, text: str) -> Any:
    try:
        return jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        found = _POSITION.search(str(error))
        line, column = map(int, found.groups()) if found else (1, 1)
        if limits.is_overflow(error):
            raise Place(place.source, line=place.line or line).error(limits.FLATTEN) from None
        reason = _POSITION.sub("", str(error))
        rest = text.split("\n", line)[line - 1 :][:1] or [""]
        fix = next((fix for start, fix in _FIXES.items() if rest[0][max(column - 1, 0) :].startswith(start)), None)
        raise Place(place.source, line=place.line or line).error(
            f"this is not valid JSON: {reason}. {fix or 'Correct it'} at column {column}."
        ) from None
