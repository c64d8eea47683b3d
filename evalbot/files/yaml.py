"""YAML read as JSON values, so that `no`, `007`, `12:30` and dates stay the text that they are."""

import math
import re
from collections.abc import Iterator
from typing import Any, Self

import yaml

from evalbot.files import limits
from evalbot.files.lookalikes import BLANKS, QUOTES, lookalike
from evalbot.files.source import Place, Source
from evalbot.files.yaml_lines import Parser

_WORDS = {"": None, "~": None} | {
    spelling: value
    for word, value in {"null": None, "true": True, "false": False}.items()
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,99}")
_DECIMAL = re.compile(r"-?((0|[1-9][0-9]*)?\.[0-9]+([eE][-+]?[0-9]+)?|[1-9][0-9]*[eE][-+][0-9]+)")
_CORE_TAGS = {f"tag:yaml.org,2002:{name}" for name in ("str", "int", "float", "bool", "null", "seq", "map")}
_PASTED_KEY = rf"[{BLANKS}]|(-|[a-z_]+:)[{BLANKS}]|[a-z_]+[{BLANKS}]$|[{QUOTES}][a-z_]+[{QUOTES}]$"
_PASTED_LINE = rf"(-|[a-z_]+:)[{BLANKS}]|[{BLANKS}]+(-|[a-z_]+:)"
"""A line that was meant as a key or an item, but that YAML takes for text."""


class Written(float):
    """A number that remembers its spelling, so that as an id or as expected text `1.10` is not `1.1`."""

    __slots__ = ("_text",)
    _text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number._text = str(text)
        return number

    def __str__(self) -> str:
        return self._text


def scalar(text: str) -> Any:
    """What an unquoted word means."""
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text) and math.isfinite(float(text)):
        return Written(text)
    return text


def load(source: Source, text: str) -> Any:
    """The one document in `text`."""
    try:
        return _Builder(source, text).document()
    except yaml.MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        if "nesting depth" in (error.problem or ""):  # newer parsers look ahead, and stop at a limit of their own
            raise Place(source, line=mark.line + 1 if mark else 1).error(limits.FLATTEN) from None
        began = f" ({error.context} from line {error.context_mark.line + 1})" if error.context_mark else ""
        fault = f"this is not valid YAML: {error.problem}{began}."
        last = mark.line if mark else 0
        # The parser may stumble a line or two after the cause.
        for number, written in reversed(list(enumerate(text.splitlines(), 1))[max(last - 2, 0) : last + 1]):
            if cause := _cause(written):
                raise Place(source, line=number).error(f"{fault} {cause}") from None
        raise Place(source, line=last + 1).error(
            f"{fault} Indent with spaces, and quote text that holds `: `, ` #` or braces."
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Place(source, line=line).error("YAML allows no control character here. Remove it.") from None


def _cause(line: str) -> str | None:
    """What is wrong with a line that is not valid, where the parser's words would not tell."""
    if re.match(r"[ -]*\t", line):
        return "This line is indented with a tab. Indent with spaces."
    if re.match(r" *[\u2013\u2014\u2022] ", line):
        return "This line starts with a dash or a bullet. Start an item with a plain hyphen (-)."
    if line.startswith("```"):
        return "Remove the Markdown fence."
    if re.fullmatch(r'\{".*\}', line):
        return "If each line is a JSON object, rename the file to end in .jsonl."
    start = re.match(rf"[\w :{BLANKS}{QUOTES}-]*?(: .|:.|$)", line)  # as far as the start of its value
    return lookalike(start[0] if start else line)


class _Builder:
    """Builds values from the parser's events. PyYAML's own constructor is slow, and has no limits."""

    def __init__(self, source: Source, text: str) -> None:
        self._source = source
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, Parser)
        self._anchors: dict[str, tuple[Any, int]] = {}
        self._values = 0
        self._aliased = 0

    def document(self) -> Any:
        value = None
        for event in self._events:
            if isinstance(event, yaml.DocumentStartEvent):
                following = self._value(next(self._events), 0)
                if value is not None and following is not None:
                    raise self._error(event, "a second YAML document starts here. Join them in one list.")
                value = following if value is None else value
        return value

    def _error(self, event: Any, message: str) -> Exception:
        return Place(self._source, line=event.start_mark.line + 1).error(message)

    def _opens_line(self, event: Any) -> bool:
        mark = event.start_mark
        return not "".join(self._text.splitlines()[mark.line : mark.line + 1])[: mark.column].strip(" -")

    def _pasted(self, event: Any) -> Exception:
        return self._error(event, f"YAML reads this line in another way than it looks. {lookalike(event.value)}")

    def _value(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.AliasEvent):
            return self._alias(event)
        if depth > limits.NESTING:
            raise self._error(event, limits.FLATTEN)
        if event.tag and event.tag not in _CORE_TAGS:
            raise self._error(event, f"the tag `{event.tag}` is not supported. Quote text that starts with !.")
        before = self._values
        self._values += 1
        value: Any
        if isinstance(event, yaml.ScalarEvent):
            plain = not event.tag.endswith("str") if event.tag else not event.style
            if plain and not event.value.isascii() and re.match(_PASTED_LINE, event.value) and self._opens_line(event):
                raise self._pasted(event)
            value = scalar(event.value) if plain else event.value
        elif isinstance(event, yaml.SequenceStartEvent):
            value = []
            while not isinstance(item := next(self._events), yaml.SequenceEndEvent):
                value.append(self._value(item, depth + 1))
        else:
            value = self._mapping(depth + 1)
        if event.anchor:
            self._anchors[event.anchor] = (value, self._values - before)
        return value

    def _alias(self, event: Any) -> Any:
        if event.anchor not in self._anchors:
            raise self._error(event, f"no `&{event.anchor}` is complete above. Quote text that starts with *.")
        value, size = self._anchors[event.anchor]
        self._values += size
        self._aliased += size
        if self._aliased > limits.YAML_ALIAS_VALUES:
            raise self._error(event, f"aliases repeat over {limits.YAML_ALIAS_VALUES:,} values. Use fewer.")
        return value

    def _mapping(self, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        while not isinstance(key := next(self._events), yaml.MappingEndEvent):
            if not isinstance(key, yaml.ScalarEvent):
                raise self._error(key, "a key must be plain text. Quote text that holds braces.")
            if not key.style and not key.value.isascii() and re.match(_PASTED_KEY, key.value):
                raise self._pasted(key)
            if key.value in own:
                raise self._error(key, f"the key `{key.value}` is repeated. Keep one.")
            value = self._value(next(self._events), depth)
            if key.value != "<<" or key.style:
                own[key.value] = value
                continue
            for part in value if isinstance(value, list) else [value]:
                if not isinstance(part, dict):
                    raise self._error(key, "`<<` merges mappings only. Point it at one.")
                merged = part | merged
        return merged | own if merged else own
