"""Tells the comments, formatting and imports of a file that is not Python from what has an effect."""

import re
from collections.abc import Collection, Sequence
from typing import Any

import yaml

from evalbot.change.coverage.file_kinds import WITH_HASH_COMMENTS, WITH_SLASH_COMMENTS

STRING = r""""(?:\\.|[^"\\\n])*+"?|'(?:\\.|[^'\\\n])*+'?|`(?:\\.|[^`\\])*+`?"""
"""One that is never closed matches too, or each of its quotes would start another search to the end."""
_LONG_STRING = r"""(?P<quotes>"{3}|'{3}).*?(?:(?P=quotes)|\Z)"""
_HERE_DOCUMENT = r"""<<[-~]?['"]?(?P<end>[A-Z_]++).*?(?:\n\s*+(?P=end)\b|\Z)"""
_SLASH_COMMENT = re.compile(rf"{_LONG_STRING}|{STRING}|\\.|(?P<comment>//[^\n]*|/\*.*?(?:\*/|\Z))", re.DOTALL)
_HASH_COMMENT = re.compile(rf"{_LONG_STRING}|{_HERE_DOCUMENT}|{STRING}|(?P<comment>(?<!\S)#(?!!)[^\n]*)", re.DOTALL)
_IMPORT = re.compile(r"""import\s(?P<names>[^"']*)\bfrom\s*+["'](?P<source>[^"']*)["'];?\s*""")
_NAME = re.compile(r"\b(?!type\s)(\w+)(?:\s+as\s+(\w+))?")
_TOKEN = re.compile(r"\w+|\S")
_YAML = (".yaml", ".yml")
_WITH_COMMENTS = (*WITH_SLASH_COMMENTS, *WITH_HASH_COMMENTS, ".toml")


def without_comments(name: str, text: str) -> str:
    """Each line keeps its number. What looks like a comment inside a string, such as a prompt's heading, stays."""
    if name.endswith(_YAML):
        return _yaml_without_comments(text)
    if not name.endswith(_WITH_COMMENTS):
        return text
    pattern = _SLASH_COMMENT if name.endswith(WITH_SLASH_COMMENTS) else _HASH_COMMENT
    return pattern.sub(lambda found: "\n" * found[0].count("\n") if found["comment"] else found[0], text)


def may_have_comments(name: str, lines: Sequence[str]) -> bool:
    """YAML is slow to read, so it is read only for lines that hold a `#`."""
    if name.endswith(_YAML):
        return any("#" in line for line in lines)
    return name.endswith(_WITH_COMMENTS)


def have_same_effect(name: str, old: Sequence[str], new: Sequence[str], rebound: Collection[str]) -> bool:
    """Of lines that have no comments. An import has no effect of its own, unless it holds a `rebound` name."""
    if not name.endswith(WITH_SLASH_COMMENTS):  # indentation and line breaks may matter
        return [line.rstrip() for line in old if line.strip()] == [line.rstrip() for line in new if line.strip()]

    def counts(line: str) -> bool:
        bound = _imported([line])
        return not bound or any(each in rebound for each in bound)

    before, after = (_TOKEN.findall("\n".join(filter(counts, side))) for side in (old, new))
    return before == after


def rebound_names(old: Sequence[str], new: Sequence[str]) -> set[str]:
    """The names that two versions of a JavaScript or TypeScript file import from different places."""
    before, after = _imported(old), _imported(new)
    return {name for name in before.keys() & after.keys() if before[name] != after[name]}


def _imported(lines: Sequence[str]) -> dict[str, tuple[str, str]]:
    """By name, its module and its name there."""
    imports = filter(None, map(_IMPORT.fullmatch, lines))
    return {alias or name: (each["source"], name) for each in imports for name, alias in _NAME.findall(each["names"])}


def _yaml_without_comments(text: str) -> str:
    try:
        tokens: list[Any] = [each for each in yaml.scan(text) if isinstance(each, yaml.ScalarToken)]
    except (yaml.YAMLError, ValueError):  # the second for an escape that is no character
        return text
    # From the start of a scalar to its end, a `#` is text. Nowhere else can there be one but in a comment.
    scalars = [(token.start_mark.index, token.end_mark.index) for token in tokens]
    kept, at = [], 0
    for start, stop in [*scalars, (len(text), len(text))]:
        kept += [re.sub("#.*", "", text[at:start]), text[start:stop]]
        at = stop
    return "".join(kept)
