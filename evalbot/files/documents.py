"""JSON, JSON Lines and YAML files as values."""

import re
from collections.abc import Iterator
from typing import Any

import jiter

from evalbot.files import limits
from evalbot.files.lookalikes import lookalike, stray_quote
from evalbot.files.source import Place, Source

LINES = (".jsonl", ".ndjson")
TABLES = (".csv", ".tsv", ".xlsx")
"""The suffixes that `read_table` takes."""

_SURROGATES = r"(?i)(\\\\|\\ud[89ab]..\\ud[c-f]..)|\\ud[89a-f][0-9a-f]{2}"
"""The group has what must stay: an escaped backslash, or both halves of a character."""
_POSITION = r" at line (\d+) column (\d+)$"
_FIXES = {
    ("```",): "Remove the Markdown fence",
    ("//", "/*", "#"): "Remove the comment",
    ("NaN", "Infinity"): "Write a finite number or null",
    ("'",): "Write double quotes in place of single ones",
    ("True", "False", "None"): "Write true, false or null",
    ("\t",): "Write \\t in place of the tab",
}
_AFTER_THE_END = {",": "Remove the comma"} | dict.fromkeys(
    "{[", "Write one list, or one object a line. The second value starts"
)
_ONE_VALUE = re.compile(r"\s*(\[|\{[ \t]*[\r\n])")
_TWO_LINES = re.compile(r"\s*\{[^\r\n]*\}[ \t]*[\r\n]\s*\{")


def holds_lines(source: Source) -> bool:
    """Whether it is JSON Lines. That and JSON are often saved under each other's name, so the content decides."""
    suffix = source.path.suffix.lower()
    if suffix in LINES:
        return not _ONE_VALUE.match(source.text())
    return suffix == ".json" and bool(_TWO_LINES.match(source.text()))


def read_document(source: Source) -> Any:
    """The value in a JSON or YAML file; None if it is empty."""
    if source.path.suffix.lower() in (".json", *LINES):
        value = read_json(source)
    else:
        from evalbot.files import yaml

        value = yaml.load(source, source.text())
    if limits.too_deep(value):  # in YAML too, where aliases deepen what they are put in
        raise Place(source, line=1).error(limits.FLATTEN)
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
    if place.source.is_log:  # a logger that cuts a long text short may cut an emoji in half
        text = re.sub(_SURROGATES, lambda found: found[1] or r"\ufffd", text)
    try:
        return jiter.from_json(text.encode(), allow_inf_nan=False, catch_duplicate_keys=True)
    except ValueError as error:
        found = re.search(_POSITION, str(error))
        line, column = map(int, found.groups()) if found else (1, 1)
        at = Place(place.source, line=place.line or line)
        if limits.is_overflow(error):
            raise at.error(limits.FLATTEN) from None
        reason = re.sub(_POSITION, "", str(error))
        written = "".join(text.split("\n", line)[line - 1 : line])
        before = len(written.encode()[: max(column - 1, 0)].decode(errors="ignore"))  # the parser counts bytes
        raise at.error(f"this is not valid JSON: {reason}. {_fix(reason, written, before)}") from None


def _fix(reason: str, line: str, before: int) -> str:
    rest = line[before:]
    column = before + 1
    if cause := lookalike(rest[:1]):
        return f"{cause} It is at column {column}."
    fix = _AFTER_THE_END.get(rest[:1]) if reason == "trailing characters" else None
    if fix := fix or next((fix for start, fix in _FIXES.items() if rest.startswith(start)), None):
        return f"{fix} at column {column}."
    if reason == "trailing comma":
        return f"Remove the comma before column {column}."
    if re.match(r"- |[a-z_]+: ", line):
        return "This line looks like YAML. If it is, rename the file to end in .yaml."
    return stray_quote(line[:column]) or f"Correct it at column {column}."
