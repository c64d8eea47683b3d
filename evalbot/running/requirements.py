"""Tells a `setup` that only installs published packages, and so makes the same environment from any checkout."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from evalbot.errors import Invalid
from evalbot.files.source import Source

_PIP = re.compile(r"(?:pip3?|python3? -m pip) install (.*)")
_PLAIN = re.compile(
    r"-q|-U|--(quiet|upgrade|pre|no-deps|no-cache-dir|require-hashes)|(-i|--(extra-)?index-url)[ =]https?://\S+"
    r"|(?P<name>[A-Za-z0-9][\w.-]*)(\[[\w., -]*\])?\s*([<>=!~;][^$`]*)?"
)
_INCLUDE = re.compile(r"(?:-r|-c|--requirement|--constraint)[ =]([\w./-]+)")
_PATH_SETTINGS = (
    "PIP_FIND_LINKS",
    "PIP_REQUIREMENT",
    "PIP_CONSTRAINT",
    "PIP_CONFIG_FILE",
    "PIP_EDITABLE",
    "PIP_TARGET",
    "PIP_PREFIX",
)
_MOST_DEPTH = 10


class _OwnFiles(Exception):
    """It may depend on other files of the checkout."""


def published_only(setup: str, root: Path) -> tuple[str, ...] | None:
    """All that it asks pip for, with what its requirements files say. None in any doubt."""
    paths = [path for name in _PATH_SETTINGS for path in os.environ.get(name, "").split()]
    if not all(re.match(r"/|\w+:/", path) for path in paths):
        return None
    try:
        return tuple(each for step in re.split(r"&&|\n", setup.strip()) for each in _step(step.strip(), root))
    except (_OwnFiles, Invalid, ValueError, OSError):
        return None


def _step(command: str, root: Path) -> Iterator[str]:
    if not (found := _PIP.fullmatch(command)):
        raise _OwnFiles
    yield command
    lexer = shlex.shlex(found[1], posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    words = iter(lexer)
    for word in words:
        takes_file = _INCLUDE.fullmatch(f"{word} FILE")
        yield from _asked(f"{word} {next(words, '')}" if takes_file else word, root, root, 0)


def _asked(line: str, root: Path, folder: Path, depth: int) -> Iterator[str]:
    yield line
    if (included := _INCLUDE.fullmatch(line)) and depth < _MOST_DEPTH:
        path = folder / included[1]
        text = re.sub(r"\\\r?\n|(?:^|(?<=\s))#.*", "", Source(path, path.name).text())
        for inner in filter(None, map(str.strip, text.splitlines())):
            yield from _asked(inner, root, path.parent, depth + 1)
    elif not (plain := _PLAIN.fullmatch(line)) or (plain["name"] and (root / plain["name"]).is_file()):
        raise _OwnFiles  # pip takes a name such as lib-1.0.zip for that file
